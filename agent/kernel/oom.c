#include "agent/kernel/oom.h"

#include <malloc.h>

#include "agent/kernel/counters.h"
#include "agent/kernel/tracer.h"

struct Oom {
    OomHandlers handlers;
    Tracer *tracer;
    Counters *counters; /* where there is no tracer */
    Error fallback;
};

Oom *oom_new(const OomHandlers *handlers) {
    Oom *oom = NEW(Oom);

    oom->handlers = *handlers;
    if (streq(getenv("PODMEND_OOM_SOURCE"), "cgroup"))
        error_format(&oom->fallback, "PODMEND_OOM_SOURCE=cgroup is set");
    else
        (void)tracer_new(&oom->handlers, &oom->tracer, &oom->fallback);

    if (!oom->tracer)
        oom->counters = counters_new(&oom->handlers, cgroup_memory_root(), cgroup_is_v2());

    /* The kernel's BTF took several MiB of heap, which would stay resident. */
    (void)malloc_trim(0);
    return oom;
}

void oom_free(Oom *oom) {
    if (!oom)
        return;
    tracer_free(oom->tracer);
    counters_free(oom->counters);
    free(oom);
}

const char *oom_fallback_reason(const Oom *oom) {
    return oom->tracer ? NULL : oom->fallback.message;
}

void oom_pod_changed(Oom *oom, const char *runtime_uid, const RuntimeView *view, bool baseline) {
    if (oom->counters)
        counters_pod_changed(oom->counters, runtime_uid, view, baseline);
}

void oom_container_exiting(Oom *oom, const char *id) {
    if (oom->counters)
        counters_container_exiting(oom->counters, id);
}
