/* What must never happen, checked at the moment when the agent acts. */
#include "test/sim/sim.h"

static bool was_lately(usec_t last) {
    return last != 0 && last + SLACK_USEC >= sim.now;
}

static void check_agent_may_begin(const SimPod *pod) {
    require(!fault(FAULT_PAUSE), pod, "pause stops all restarts and deletions");
    require(!sim.agent.blind, pod, "blind means still");
}

static void check_restart_spacing(SimPod *pod) {
    Witness *witness = &pod->witness;
    usec_t began = witness->restart_began_usec, last = witness->auto_restart_usec;

    if (began == last)
        return;
    if (last != 0 && pod->policy.max_restart_delay_usec == USEC_INFINITY && witness->timed_since_usec != 0 &&
        witness->timed_since_usec < began)
        require(began >= last + usec_doubled(BACKOFF_FIRST_USEC, witness->restart_streak, BACKOFF_MAX_USEC), pod,
                "automatic restarts of a pod are spaced like the kubelet's");
    witness->restart_streak = last != 0 && began < last + BACKOFF_RESET_USEC ? witness->restart_streak + 1 : 0;
    witness->auto_restart_usec = began;
}

static void check_restart_began(SimPod *pod, const SimEntry *entry) {
    const Restart *restart = &entry->history.restart;

    trace(pod->uid, "restart begins for %s", cause_names[restart->cause]);
    check_agent_may_begin(pod);
    require(was_lately(pod->witness.restartable_usec[restart->cause]), pod,
            "a pod is restarted only where its policy asks for it");
    pod->witness.restart_began_usec = restart->began_usec;
    pod->witness.may_write = true;
    pod->witness.was_recycled |= restart->cause == CAUSE_RELEASE;
    tally.restarts[restart->cause]++;

    FOREACH(target, restart->targets, restart->n_targets) {
        Box *box = NULL;
        Run *run = pod_find_run(pod, target->id, &box);

        run->targeted = true;
        /* It may have failed since the agent last looked. */
        if (run->exited_usec >= entry->confirmed_usec)
            run->blame = MIN(run->blame, BLAME_EITHER);
    }
}

void check_reconciled(Slot *slot, const Outcome *outcome) {
    const History *history = &slot->entry->history;
    SimPod *pod = entry_truth(slot);

    require(outcome->wake_usec == 0 || outcome->wake_usec > sim.now, pod, "a wake-up lies in the future");
    if (!pod)
        return;
    if (history->restart.cause != CAUSE_NONE && history->restart.began_usec == sim.now)
        check_restart_began(pod, slot->entry);
    /* The kubelet's stops of a terminating pod look like failures until the agent hears that it is terminating. */
    require(pod->terminating_usec != 0 || exits_count_failures(&history->exits) <= witness_failures(pod, BLAME_EITHER),
            pod, "only failures are counted, and each once");
}

void check_notice(Slot *slot, const Notice *notice) {
    SimPod *pod = entry_truth(slot);
    Box *box = NULL;

    if (!pod || notice->event != EVENT_CONTAINER_FAILED || !notice->container_id)
        return;

    Run *run = pod_find_run(pod, notice->container_id, &box);
    require(run->state == INSTANCE_EXITED, pod, "a container that is called failed has exited");
    require(run->blame != BLAME_NONE || pod->terminating_usec != 0, pod, "an intended exit is no failure");
    require(run->reported_in_life != sim.agent.life, pod, "a failure is reported once");
    require(!streq(notice->reason, "OOMKilled") || pod->witness.had_oom, pod, "an OOM is never a guess");
    run->reported_in_life = sim.agent.life;
}

static uint64_t failures_within(const SimPod *pod, usec_t from, usec_t span) {
    uint64_t n = 0;

    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            n += run->blame != BLAME_NONE && run->exited_usec >= from && run->exited_usec <= from + span;
    return n;
}

static bool reached_failure_limit(const SimPod *pod, Rate limit) {
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (failures_within(pod, run->exited_usec, limit.span_usec + SLACK_USEC) >= limit.count)
                return true;
    return false;
}

static bool is_charged_on_disk(const SimPod *pod) {
    _cleanup_(budget_done) Budget budget = {0};

    disk_read_budget(&budget);
    FOREACH(charge, budget.charges, budget.n_charges)
        if (streq(charge->pod_uid, pod->uid))
            return true;
    return false;
}

static void check_eviction(SimPod *pod, const History *stored, const Policy *policy) {
    Cause cause = stored->eviction.cause;

    require(cause != CAUSE_NONE && (cause == CAUSE_RELEASE || is_charged_on_disk(pod)), pod,
            "an eviction is on disk before it starts");
    check_agent_may_begin(pod);
    require(was_lately(pod->witness.deletable_usec[cause]), pod, "a pod is deleted only where its policy asks for it");
    /* An exit that is read after a step of the wall clock cannot be dated. */
    require(cause != CAUSE_FAILURE_LIMIT || sim.clock_stepped || reached_failure_limit(pod, policy->failure_limit), pod,
            "FailureLimit= takes that many failures within its span");
    pod->witness.eviction_cause = cause;
}

void check_evicted(SimPod *pod) {
    Workload *workload = pod->workload;
    Cause cause = pod->witness.eviction_cause;
    uint64_t recent = 0;

    tally.deletions[cause]++;
    if (cause == CAUSE_RELEASE)
        return;

    FOREACH(at, sim.evictions, sim.n_evictions)
        recent += *at + sim.delete_limit.span_usec > sim.now + SLACK_USEC;
    require(recent < sim.delete_limit.count, pod, "DeleteLimit= holds");
    *APPEND(sim.evictions, sim.n_evictions) = sim.now;

    if (!workload->owner_kind)
        return;
    usec_t last = workload->evicted_usec;
    require(last == 0 || sim.now + SLACK_USEC >=
                             last + usec_doubled(BACKOFF_FIRST_USEC, workload->eviction_streak, BACKOFF_MAX_USEC),
            pod, "deletions for one owner are spaced");
    workload->eviction_streak =
        last != 0 && sim.now + SLACK_USEC < last + BACKOFF_RESET_USEC ? workload->eviction_streak + 1 : 0;
    workload->evicted_usec = sim.now;
}

static void check_first_stop(SimPod *pod, Box *box, Run *run, const Restart *restart) {
    run->first_stop_usec = sim.now;
    if (restart->cause != CAUSE_REQUEST) {
        check_restart_spacing(pod);
        return;
    }
    require(!streq(box->stopped_for, restart->token), pod, "a request restarts a container once");
    name_format(box->stopped_for, "%s", restart->token);
}

static void check_container_step(SimPod *pod, const Step *step, const Restart *restart) {
    Box *box = NULL;
    Run *run = pod_find_run(pod, step->id, &box);

    require(box->spec->restart_policy == RESTART_ALWAYS, pod, "only containers that are always restarted are touched");
    if (step->kind == STEP_REMOVE) {
        require(run->state == INSTANCE_EXITED, pod, "only the records of dead containers are removed");
        require(run->blame != BLAME_FAILURE || run->exit_shown || restart->cause == CAUSE_RELEASE, pod,
                "a crash shows in the pod's status before its record is removed");
        return;
    }

    require(restart_target(restart, step->id), pod, "a restart names its containers on disk first");
    if (step->kind == STEP_HOOK)
        require(run->n_hooks++ == 0 && run->first_stop_usec == 0, pod, "a hook runs at most once, and before the stop");
    else if (run->first_stop_usec == 0)
        check_first_stop(pod, box, run, restart);
}

void check_step(Slot *slot, const Step *step) {
    _cleanup_(history_done) History stored = {0};
    SimPod *pod = entry_truth(slot);

    if (!pod || step->kind == STEP_CONFIRM)
        return;

    disk_read_history(slot, pod->uid, &stored);
    if (step->kind == STEP_EVICT) {
        check_eviction(pod, &stored, &slot->entry->policy);
        return;
    }

    require(stored.restart.cause != CAUSE_NONE && stored.restart.began_usec == slot->entry->history.restart.began_usec,
            pod, "a restart is on disk before it starts");
    if (step->kind == STEP_WIPE) {
        require(!streq(pod->witness.wiped_for, stored.restart.token), pod, "a wipe is never repeated");
        require(pod->recycled.status == TRUTH_FALSE, pod, "a pod is marked as not reusable before it is wiped");
        name_format(pod->witness.wiped_for, "%s", stored.restart.token);
    } else if (step->kind != STEP_THAW && step->kind != STEP_STOP_SANDBOX)
        check_container_step(pod, step, &stored.restart);
}

static bool is_clean(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (run->dirty && run->state != INSTANCE_EXITED)
                return false;
    return !pod->volumes_dirty && !pod->sandbox_dirty;
}

void check_patch(const SimPod *pod, const StatusPatch *patch) {
    const char *released = patch->released ? patch->released : labels_get(&pod->annotations, ANNOTATION_RELEASED);
    Truth recycled = patch->recycled.status != TRUTH_ABSENT ? patch->recycled.status : pod->recycled.status;

    require(pod->witness.may_write || pod->terminating_usec != 0, pod, "a pod that stays healthy costs no write");
    require(!patch->released || pod->terminating_usec == 0, pod, "a terminating pod is never answered");
    if (released && streq(released, labels_get(&pod->annotations, ANNOTATION_RELEASE)) && recycled == TRUTH_TRUE)
        require(is_clean(pod), pod, "a pod is called reusable only when it is clean");
}

/* Once the agent has had the time to note a pod's start, no restart of the agent and no clock moves the deadline. */
void check_deadline_is_met(const Slot *slot) {
    const SimPod *pod = entry_truth(slot);

    if (!pod || pod->witness.was_ready || pod->witness.timed_since_usec == 0 || pod->terminating_usec != 0 ||
        pod->n_tokens > 0 || pod_has_ended(pod) || !witness_was_watched(TICK_USEC + SLACK_USEC))
        return;
    require(sim.now < usec_add(pod->witness.timed_since_usec + SLACK_USEC, pod->policy.start_deadline_usec) ||
                slot->entry->history.health.overdue == CAUSE_START_DEADLINE,
            pod, "every pod meets its start deadline");
}
