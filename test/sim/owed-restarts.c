/* The automatic restarts and recycles that the manual promises. Each is worked out alone, so no other cause excuses it,
 * whether that is blocked or not. A pod on which nothing moves must get what it is owed within seconds. */
#include "test/sim/sim.h"

/* A view, a confirming read, a dry run, a write and the step, each at its slowest, and the wait for the kubelet. */
#define PATIENCE_USEC SECONDS(20)

const char *const owed_promises[N_OWED] = {
    [OWED_MAX_RESTART_DELAY] = "MaxRestartDelaySec= cuts a back-off short",
    [OWED_RESTART_NOW] = "Action=RestartNow cuts a back-off short",
    [OWED_FRESH_BACKOFF] = "a tenant inherits no back-off",
    [OWED_RESTART_POD] = "RestartPod restarts the other containers",
    [OWED_RECYCLE] = "Action=Recycle cleans a pod that has not recovered",
    [OWED_ON_OOM] = "OnOOM=Restart restarts a container that survives a kill",
    [OWED_RULE_FOR_SURVIVOR] = "a rule restarts a container that survives a kill",
    [OWED_MEMORY] = "a container that has grown over its threshold is restarted",
};

typedef struct Debt {
    Owed what;
    usec_t due_usec;
} Debt;

static void owe(Debt *debt, Owed what, usec_t due) {
    if (debt->what == OWED_NOTHING || due < debt->due_usec)
        *debt = (Debt){what, due};
}

static bool is_always_restarted(const Box *box) {
    return box->spec->restart_policy == RESTART_ALWAYS;
}

/* A restart that has named a run may have been called off. */
static bool runs_untouched(const Box *box) {
    return box_is_running(box) && box_last_run(box)->targeted_usec == 0;
}

static bool all_can_be_restarted(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        if (!is_always_restarted(box) && (box->spec->kind != CONTAINER_INIT || box_is_running(box)))
            return false;
    return true;
}

/* The agent was there, and had these rules, from before that time until now. */
static bool still_counts(const SimPod *pod, usec_t trouble_usec) {
    return trouble_usec > pod->witness.lapsed_usec + SLACK_USEC;
}

/* At the latest, since the streak may have been reset. */
static usec_t spacing_ends(const SimPod *pod) {
    const Witness *witness = &pod->witness;

    if (witness->n_spaced_restarts == 0)
        return 0;
    return witness->spaced_restart_usec +
           MIN(manual_spacing(witness->n_spaced_restarts - 1), pod->rules.max_restart_delay_usec);
}

bool may_be_done_hurrying(const SimPod *pod) {
    return pod->witness.n_hurried >= MANUAL_HURRIED_MAX;
}

static bool is_first_failure_of_tenant(const SimPod *pod, const Box *box, const Run *run) {
    usec_t answered = pod->witness.answered_usec;

    return answered != 0 && run->blame == BLAME_FAILURE && run->started_usec < answered && run == box_last_run(box) &&
           run->exited_usec > answered + SLACK_USEC && run->exited_usec < run->started_usec + MANUAL_QUIET_USEC &&
           answered > MAX(sim.agent.up_usec, sim.clock_step_usec);
}

static void owe_cut_of_backoff(Debt *debt, const SimPod *pod, const Box *box) {
    const Run *run = box_newest_record(box);

    if (!run || run->state != INSTANCE_EXITED || !is_always_restarted(box) || run->sandbox != pod->sandbox ||
        run->exited_usec <= MAX(sim.boot_usec, sim.clock_step_usec))
        return;
    if (pod->rules.max_restart_delay_usec != USEC_INFINITY && !may_be_done_hurrying(pod))
        owe(debt, OWED_MAX_RESTART_DELAY, run->exited_usec + pod->rules.max_restart_delay_usec);
    if (is_first_failure_of_tenant(pod, box, run))
        owe(debt, OWED_FRESH_BACKOFF, run->exited_usec);
    if (run->blame == BLAME_FAILURE && rulings_for_exit(&pod->rules, box, run) == RULING_RESTART_NOW)
        owe(debt, OWED_RESTART_NOW, run->exited_usec);
}

static bool has_bystander(const SimPod *pod, const Box *culprit, usec_t trouble_usec) {
    FOREACH_BOX(box, pod)
        if (box != culprit && runs_untouched(box) && box_last_run(box)->started_usec + SLACK_USEC < trouble_usec)
            return true;
    return false;
}

static void owe_for_failure(Debt *debt, const SimPod *pod, const Box *box, const Run *run) {
    unsigned rulings = rulings_for_exit(&pod->rules, box, run);
    unsigned restarting = RULING_RESTART_POD | (streq(pod->rules.recovery, "RestartPod") ? RULING_NONE : 0);
    bool kubelet_restarts_all = box->spec->rule_restarts_all && run->exit_code == RULE_EXIT_CODE;

    if (!(rulings & ~restarting) && !kubelet_restarts_all && !run->code_may_be_lost && all_can_be_restarted(pod) &&
        has_bystander(pod, box, run->exited_usec))
        owe(debt, OWED_RESTART_POD, spacing_ends(pod));
    if (rulings == RULING_RECYCLE && witness_may_clean(pod, &pod->rules) && !pod->witness.is_in_doubt &&
        !guards_may_stop_recycle(pod))
        owe(debt, OWED_RECYCLE, exit_rules_release() ? run->exited_usec : spacing_ends(pod));
}

/* RestartPod is all or none. */
static bool oom_may_concern_unrestartable(const SimPod *pod) {
    return rulings_in_use(&pod->rules) & RULING_RESTART_POD && !all_can_be_restarted(pod);
}

static void owe_for_survivor(Debt *debt, const SimPod *pod, const Box *box) {
    const Run *run = box_last_run(box);

    if (!is_always_restarted(box) || !runs_untouched(box) || run->oom_seen_in_life != sim.agent.life ||
        !still_counts(pod, run->oom_usec) || oom_may_concern_unrestartable(pod))
        return;

    unsigned ruling = rulings_for_survivor(&pod->rules, box, run);
    if (ruling == RULING_NONE && streq(pod->rules.on_oom, "Restart"))
        owe(debt, OWED_ON_OOM, spacing_ends(pod));
    if (ruling & (RULING_RESTART_NOW | RULING_RESTART_POD))
        owe(debt, OWED_RULE_FOR_SURVIVOR, spacing_ends(pod));
}

static void owe_for_memory(Debt *debt, const SimPod *pod, const Box *box) {
    const Workload *workload = pod->workload;
    usec_t sibling_is_back =
        workload->turn_usec != 0 ? workload->turn_usec + workload->grace_usec + 2 * MANUAL_RETURN_USEC : 0;

    if (is_always_restarted(box) && memory_restart_is_owed(pod, box))
        owe(debt, OWED_MEMORY, MAX(sim.calm ? 0 : workload->refuses_until_usec, sibling_is_back));
}

static Debt first_debt(const SimPod *pod) {
    Debt debt = {0};

    if (!witness_may_act_automatically(pod) || pod_is_over(pod) || !pod->sandbox_ready || pod->image_missing)
        return debt;

    FOREACH_BOX(box, pod) {
        owe_cut_of_backoff(&debt, pod, box);
        owe_for_survivor(&debt, pod, box);
        owe_for_memory(&debt, pod, box);
        FOREACH(run, box->runs, box->n_runs)
            if (run->blame == BLAME_FAILURE && still_counts(pod, run->exited_usec) &&
                run->exited_usec > pod->witness.ready_usec)
                owe_for_failure(&debt, pod, box, run);
    }
    return debt;
}

const char *owed_restart(const SimPod *pod) {
    return owed_promises[first_debt(pod).what];
}

/* It is being stopped, or has just ended, or is about to be started. */
static bool box_is_in_motion(const Box *box) {
    const Run *run = box_last_run(box);

    if (!run)
        return false;
    if (run->state == INSTANCE_RUNNING)
        return run->doomed_usec != 0 || run->signalled_usec != 0;
    return run->state == INSTANCE_CREATED || run->removed || run->exited_usec == sim.now;
}

static bool recycle_may_be_under_way(const SimPod *pod) {
    const Witness *witness = &pod->witness;

    return witness->recycle_open_usec != 0 && sim.now < witness->recycle_open_usec + MANUAL_RECYCLE_USEC;
}

static bool pod_is_in_motion(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        if (box_is_in_motion(box))
            return true;
    return recycle_may_be_under_way(pod);
}

static bool status_trails(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        if (box->status_true_usec != sim.now)
            return true;
    return false;
}

void owed_restarts_note_setback(SimPod *pod) {
    pod->witness.held_up_usec = sim.now;
    pod->witness.owed_since_usec = 0;
}

/* A restart that was held up lapses once the pod has recovered without it. */
static void note_lapse(SimPod *pod) {
    Witness *witness = &pod->witness;
    bool is_ready = witness->ready_since_usec != 0;

    if (fault(FAULT_PAUSE) || !witness_may_act_automatically(pod) || status_trails(pod) ||
        pod_lacks_need(pod, MANUAL_RETRY_USEC) || sim.now < witness->start_unknown_usec)
        owed_restarts_note_setback(pod);
    if (is_ready) {
        witness->ready_usec = sim.now;
        witness->lapsed_usec = MAX(witness->lapsed_usec, witness->held_up_usec);
    }
    if (recycle_may_be_under_way(pod))
        witness->lapsed_usec = sim.now;
    witness->lapsed_usec = MAX(witness->lapsed_usec, MAX(sim.disturbed_usec, sim.clock_step_usec));
}

static void check_debt(SimPod *pod, Debt debt) {
    usec_t *since = &pod->witness.owed_since_usec;

    if (debt.what == OWED_NOTHING || sim.now < debt.due_usec) {
        *since = 0;
        return;
    }
    if (*since == 0) {
        *since = sim.now;
        trace(pod->uid, "owed: %s", owed_promises[debt.what]);
        tally.owed[debt.what]++;
    }
    require(sim.now < *since + PATIENCE_USEC, pod, owed_promises[debt.what]);
}

void check_owed_restarts(SimPod *pod) {
    note_lapse(pod);
    if (!witness_was_watched(SLACK_USEC) || pod_is_in_motion(pod))
        pod->witness.owed_since_usec = 0;
    else if (sim.now % USEC_PER_SEC == 0)
        check_debt(pod, first_debt(pod));
}
