/* In a pod that goes on unchanged, the kubelet stops a container only for a probe or a postStart hook that has failed.
 * Its log says so for certain, but only from -v=1 on. */
#include "policy/observe/diagnose-stop.h"

#include "basic/timespan.h"
#include "policy/state/describe.h"

#define THROTTLED_PERIODS_MIN 5

/* The liveness probe begins when the startup probe has passed. A kubelet that restarts may run that one again. */
static ProbeKind probe_in_force(const Container *container, Shown shown) {
    if (container->has_startup_probe && (!shown.started || !container->has_liveness_probe))
        return PROBE_KIND_STARTUP;
    return container->has_liveness_probe ? PROBE_KIND_LIVENESS : PROBE_KIND_NONE;
}

/* A liveness probe that has had its answer in time has failed for what that said. */
static bool may_have_been_late(ProbeKind probe, const char *output) {
    return probe == PROBE_KIND_STARTUP || !output || strstr(output, "timed out") || strstr(output, "timeout") ||
           strstr(output, "deadline exceeded");
}

static bool was_throttled(const StopVitals *stop) {
    return stop->n_throttled >= THROTTLED_PERIODS_MIN && 2 * stop->n_throttled >= stop->n_periods;
}

static Diagnosis diagnose_probe(ProbeKind probe, const RunVitals *vitals) {
    const StopVitals *stop = &vitals->stop;
    const LoggedEnd *log = &vitals->log;
    Diagnosis diagnosis = {
        DIAGNOSIS_PROBE_FAILED,
        xasprintf("%sfailed its %s probe", log->failed_probe != PROBE_KIND_NONE ? "" : "probably ",
                  probe_kind_names[probe]),
    };

    if (!isempty(log->output))
        string_extend(&diagnosis.text, " ", "(%s)", log->output);
    if (!may_have_been_late(probe, log->output))
        return diagnosis;

    /* A thread that is throttled while it holds a lock of the kernel's has the others wait for it. */
    if (was_throttled(stop)) {
        diagnosis.kind = DIAGNOSIS_CPU_THROTTLED;
        string_extend(&diagnosis.text, ", ",
                      "probably because its CPU limit of %" PRIu64 "m throttled it in %" PRIu64 " of %" PRIu64
                      " periods over the last %s",
                      stop->limit_millicores, stop->n_throttled, stop->n_periods,
                      FORMAT_SPAN(span_round(stop->span_usec)));
    } else if (stop->n_blocked > 0) {
        diagnosis.kind = DIAGNOSIS_BLOCKED_ON_IO;
        string_extend(&diagnosis.text, ", ",
                      "probably because it was waiting for I/O: %" PRIu64 " %s blocked in the kernel (%s%s%s)",
                      stop->n_blocked, stop->n_blocked == 1 ? "thread was" : "threads were", stop->blocked_name,
                      *stop->blocked_in ? " in " : "", stop->blocked_in);
    }
    return diagnosis;
}

Diagnosis diagnose_stop(const Container *container, Shown shown, const Death *death, const RunVitals *vitals) {
    const LoggedEnd *log = &vitals->log;
    ProbeKind probe = probe_in_force(container, shown);
    bool may_be_in_hook = container->has_post_start && !shown.running;
    bool was_stopped = death->had_notice || log->was_asked_to_stop || log->by_kubelet;

    if (log->hook_has_failed && was_stopped)
        return (Diagnosis){DIAGNOSIS_START_ERROR, xasprintf("was stopped because its postStart hook failed (%s)",
                                                            string_or(log->output, "the kubelet's log says how"))};
    if (was_stopped &&
        (log->failed_probe == PROBE_KIND_LIVENESS || (log->failed_probe == PROBE_KIND_STARTUP && !shown.started)))
        return diagnose_probe(log->failed_probe, vitals);

    /* A bare SIGKILL, as from `ctr task kill`, is no stop. The kubelet's stops begin with a signal that can be caught.
     */
    if ((!death->had_sigterm && !log->was_asked_to_stop) || log->failed_probe != PROBE_KIND_NONE)
        return (Diagnosis){0};
    if (!log->by_kubelet && (log->is_complete || (probe == PROBE_KIND_NONE && !may_be_in_hook)))
        return (Diagnosis){DIAGNOSIS_STOPPED_BY_OTHER,
                           xstrdup("was stopped through the container runtime by another program than the kubelet")};
    if (log->is_complete || probe == PROBE_KIND_NONE || may_be_in_hook || !death->had_notice)
        return (Diagnosis){0};
    return diagnose_probe(probe, vitals);
}
