#include "policy/observe/diagnoses.h"

#include "policy/observe/diagnose-oom.h"
#include "policy/observe/diagnose-stop.h"

/* A run that has outlived a refused fork by this long has not died of it. */
#define REFUSAL_MATTERS_USEC (30 * USEC_PER_SEC)
/* Twice the longest time between two samples. */
#define SAMPLE_HOLDS_USEC (2 * USEC_PER_MINUTE)

static const RunVitals no_vitals;

static const RunVitals *vitals_of(const Pass *pass, const char *id) {
    const RunVitals *vitals = pod_vitals_find(pass->facts->vitals, id);

    return vitals ? vitals : &no_vitals;
}

static StartState start_state(const Container *container, Shown shown) {
    if (!container->has_startup_probe && !container->has_readiness_probe)
        return START_UNKNOWN;
    return (container->has_startup_probe ? shown.started : shown.ready) ? START_DONE : START_PENDING;
}

static Diagnosis diagnose_kill(const Pass *pass, const Container *container, const char *id, Shown shown) {
    const Instance *instance = runtime_view_find(pass->runtime, id);
    const RunVitals *vitals = vitals_of(pass, id);

    if (!instance)
        return (Diagnosis){0};
    return diagnose_oom(&vitals->oom, usec_sub(vitals->oom.usec, MAX(instance->started_usec, instance->created_usec)),
                        start_state(container, shown));
}

/* The kernel only counts refusals. The samples say whether the last one is recent. */
static Diagnosis diagnose_forks(const Exit *exit, const Death *death, const ForkVitals *forks) {
    usec_t known_usec = forks->sampled_usec != 0 ? forks->sampled_usec : usec_sub(exit->usec, exit->run_usec);
    bool is_new = death->n_refused_forks > forks->n_refused && known_usec + SAMPLE_HOLDS_USEC > exit->usec;

    if (death->n_refused_forks == 0 || death->pids_limit == 0 ||
        (!is_new && forks->refused_usec + REFUSAL_MATTERS_USEC <= exit->usec))
        return (Diagnosis){0};
    return (Diagnosis){DIAGNOSIS_PID_LIMIT,
                       xasprintf("probably failed for lack of process IDs: the kernel refused it %" PRIu64
                                 " new %s at the limit of %" PRIu64 " (pids.max)",
                                 death->n_refused_forks,
                                 death->n_refused_forks == 1 ? "process or thread" : "processes or threads",
                                 death->pids_limit)};
}

static Diagnosis diagnose_run(const Pass *pass, const Container *container, const Exit *exit,
                              const Instance *instance) {
    const RunVitals *vitals = vitals_of(pass, exit->id);

    if (exit->oom)
        return diagnose_kill(pass, container, exit->id, exit->shown);
    if (!exit->ran)
        return (Diagnosis){DIAGNOSIS_START_ERROR, xasprintf("could not be started: %s",
                                                            string_or(instance->start_error, "no reason is given"))};

    Diagnosis stop =
        exit->spontaneous ? (Diagnosis){0} : diagnose_stop(container, exit->shown, &instance->death, vitals);
    if (stop.kind == DIAGNOSIS_NONE ? exit->killer != KILLER_NONE || exit->code == 0
                                    : stop.kind != DIAGNOSIS_PROBE_FAILED)
        return stop;

    Diagnosis forks = diagnose_forks(exit, &instance->death, &vitals->forks);
    if (forks.kind == DIAGNOSIS_NONE)
        return stop;
    if (stop.text)
        string_extend(&forks.text, ", and it ", "%s", stop.text);
    diagnosis_done(&stop);
    return forks;
}

static void diagnose_exit(const Pass *pass, Exit *exit) {
    const Container *container = pod_container(pass->pod, exit->container);
    const Instance *instance = runtime_view_find(pass->runtime, exit->id);

    if (vitals_of(pass, exit->id)->log.is_awaited)
        return;
    exit->awaits_diagnosis = false;
    if (container && instance && (exit->stop == STOP_NONE || exit->stop == STOP_COMPLETED))
        exit->diagnosis = diagnose_run(pass, container, exit, instance);
}

void diagnoses_observe(Pass *pass) {
    History *history = pass->history;

    FOREACH(past, history->containers, history->n_containers) {
        const Container *container = pod_container(pass->pod, past->name);

        if (container && past->oom.awaits_diagnosis && streq(past->oom.id, past->run.id))
            past->oom.diagnosis = diagnose_kill(pass, container, past->oom.id, past->run.shown);
        past->oom.awaits_diagnosis = false;
    }
    FOREACH(exit, history->exits.items, history->exits.n)
        if (exit->awaits_diagnosis)
            diagnose_exit(pass, exit);
}
