#include "policy/observe/diagnose-oom.h"

#include "basic/size.h"
#include "basic/timespan.h"
#include "policy/pass/facts.h"
#include "policy/state/describe.h"

/* A container that is still not ready after this long is no longer starting. */
#define START_MAX_USEC (10 * USEC_PER_MINUTE)
/* Of one processor's time. */
#define IDLE_DIVISOR 20

static Diagnosis diagnose_volume(const OomVitals *oom) {
    if (oom->tmpfs_used <= oom->total / 2)
        return (Diagnosis){0};
    return (Diagnosis){DIAGNOSIS_MEMORY_VOLUME,
                       xasprintf("ran out of memory because files in a tmpfs took %s of %s, most of it in %s",
                                 FORMAT_SIZE(oom->tmpfs_used), FORMAT_SIZE(oom->total), oom->tmpfs_name)};
}

/* Where the node has run out, or the pod's other containers hold most, this one's limit is not what is too small. */
static Diagnosis diagnose_start(const OomVitals *oom, usec_t age_usec) {
    if (oom->scope == OOM_SCOPE_NODE || oom->held <= oom->total / 2)
        return (Diagnosis){0};
    return (Diagnosis){DIAGNOSIS_MEMORY_TOO_SMALL,
                       xasprintf("probably has too small a memory limit: it needed more than %s within %s of its start",
                                 FORMAT_SIZE(oom->total), FORMAT_SPAN(span_round(age_usec)))};
}

/* The kernel kills the largest process, which under a limit that others share need not be the one that grew. */
static bool rise_is_to_blame(const OomVitals *oom, const MemoryRise *rise) {
    return rise->span_usec != 0 && (oom->scope == OOM_SCOPE_CONTAINER || rise->from <= oom->held / 2);
}

/* A run that loads its data grows as steadily as one that leaks. But loading is work, so an idle run is not at it. */
static bool may_be_loading(const OomVitals *oom, usec_t age_usec, StartState start) {
    bool was_idle = oom->effort.cpu_usec < oom->effort.span_usec / IDLE_DIVISOR;

    return start == START_UNKNOWN && age_usec < START_MAX_USEC && !was_idle;
}

static Diagnosis diagnose_rise(const OomVitals *oom, bool is_doubtful) {
    MemoryRise growth = oom->growth, spike = oom->spike;

    if (rise_is_to_blame(oom, &growth) && !is_doubtful)
        return (Diagnosis){DIAGNOSIS_MEMORY_LEAK,
                           xasprintf("probably leaks memory: it grew by %s a minute for %s, from %s to %s",
                                     FORMAT_SIZE(growth.per_minute), FORMAT_SPAN(span_round(growth.span_usec)),
                                     FORMAT_SIZE(growth.from), FORMAT_SIZE(oom->held))};
    if (growth.span_usec == 0 && rise_is_to_blame(oom, &spike))
        return (Diagnosis){DIAGNOSIS_MEMORY_SPIKE,
                           xasprintf("had a spike of memory: from %s to %s within %s, after %s with little change",
                                     FORMAT_SIZE(spike.from), FORMAT_SIZE(oom->held),
                                     FORMAT_SPAN(span_round(spike.span_usec)),
                                     FORMAT_SPAN(span_round(spike.flat_usec)))};
    return (Diagnosis){0};
}

static void add_largest(char **text, const OomVitals *oom) {
    _cleanup_free_ char *list = NULL;

    FOREACH(process, oom->largest + 0, LARGEST_PROCESSES_MAX)
        if (process->bytes != 0)
            string_extend(&list, ", ", "%s %s", process->name, FORMAT_SIZE(process->bytes));
    if (list)
        string_extend(text, " ", "(largest processes: %s)", list);
}

Diagnosis diagnose_oom(const OomVitals *oom, usec_t age_usec, StartState start) {
    if (oom->held == 0 || oom->scope == OOM_SCOPE_UNKNOWN)
        return (Diagnosis){0};

    Diagnosis diagnosis = diagnose_volume(oom);
    if (diagnosis.text)
        return diagnosis;

    bool is_starting = age_usec < (start == START_PENDING ? START_MAX_USEC : SETTLE_USEC);
    diagnosis = is_starting ? diagnose_start(oom, age_usec) : diagnose_rise(oom, may_be_loading(oom, age_usec, start));
    if (diagnosis.text)
        add_largest(&diagnosis.text, oom);
    return diagnosis;
}
