#include "agent/kernel/kernel.h"

#include <malloc.h>

#include "agent/kernel/counters.h"
#include "agent/kernel/tracer.h"

struct Kernel {
    KernelHandlers handlers;
    Tracer *tracer;
    Counters *counters; /* where there is no tracer */
    Error fallback;
};

Kernel *kernel_new(const KernelHandlers *handlers) {
    Kernel *kernel = NEW(Kernel);

    kernel->handlers = *handlers;
    if (streq(getenv("PODMEND_OOM_SOURCE"), "cgroup"))
        error_format(&kernel->fallback, "PODMEND_OOM_SOURCE=cgroup is set");
    else
        (void)tracer_new(&kernel->handlers, &kernel->tracer, &kernel->fallback);

    if (!kernel->tracer)
        kernel->counters = counters_new(&kernel->handlers, cgroup_memory_root(), cgroup_is_v2());

    /* The kernel's BTF took several MiB of heap, which would stay resident. */
    (void)malloc_trim(0);
    return kernel;
}

void kernel_free(Kernel *kernel) {
    if (!kernel)
        return;
    tracer_free(kernel->tracer);
    counters_free(kernel->counters);
    free(kernel);
}

const char *kernel_fallback_reason(const Kernel *kernel) {
    return kernel->tracer ? NULL : kernel->fallback.message;
}

void kernel_annotate(const Kernel *kernel, RuntimeView *view, PidNamespace namespace) {
    FOREACH(instance, view->instances, kernel->tracer ? view->n_instances : 0)
        witness_annotate(tracer_witness(kernel->tracer), instance, namespace);
}

void kernel_pod_changed(Kernel *kernel, const char *runtime_uid, const RuntimeView *view, bool baseline) {
    if (kernel->counters)
        counters_pod_changed(kernel->counters, runtime_uid, view, baseline);
}

void kernel_container_exiting(Kernel *kernel, const char *id) {
    if (kernel->counters)
        counters_container_exiting(kernel->counters, id);
}
