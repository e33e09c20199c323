/* What must hold when an eviction leaves the process, and when it takes effect. */
#include "test/sim/sim.h"

static bool reached_failure_limit(const SimPod *pod, const Rules *rules) {
    /* The agent dates the loss of a sandbox by when it learns of it, since that leaves no record. */
    uint64_t needed = rules->failure_count - MIN(pod->n_losses, rules->failure_count);

    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (blame_count(pod, BLAME_EITHER, run->exited_usec,
                            run->exited_usec + rules->failure_span_usec + SLACK_USEC) >= needed)
                return true;
    return needed == 0;
}

static bool is_charged_on_disk(const SimPod *pod) {
    _cleanup_(limiter_done) DeleteLimiter limiter = {0};

    disk_read_limiter(&limiter);
    FOREACH(charge, limiter.charges, limiter.n_charges)
        if (streq(charge->pod_uid, pod->uid))
            return true;
    return false;
}

static bool rules_allow(const Rules *rules, Cause cause) {
    if (cause == CAUSE_RELEASE)
        return !isempty(rules->release_token) && !streq(rules->on_release, "Noop");
    if (streq(rules->recovery, "None"))
        return false;

    switch (cause) {
    case CAUSE_FAILURE:
    case CAUSE_OOM:
    case CAUSE_RELEASING_EXIT:
        return true; /* see check_ruling() */
    case CAUSE_FAILURE_LIMIT:
        return rules->failure_span_usec != USEC_INFINITY;
    case CAUSE_START_DEADLINE:
        return rules->start_deadline_usec != USEC_INFINITY;
    case CAUSE_UNREADY_DEADLINE:
        return rules->unready_deadline_usec != USEC_INFINITY;
    default:
        return streq(rules->on_drift, "Delete");
    }
}

static void check_ruling(const SimPod *pod, const Rules *rules, Cause cause) {
    usec_t from = pod_untroubled_usec(pod);
    unsigned rulings = cause == CAUSE_RELEASING_EXIT ? rulings_for_trouble(rules, pod) & RULING_RECYCLE
                       : cause == CAUSE_OOM          ? rulings_for_ooms(rules, pod, from)
                                                     : rulings_for_failures(rules, pod, from);

    if (rulings & RULING_NONE && streq(cause == CAUSE_OOM ? rules->on_oom : rules->recovery, "Delete"))
        return;

    bool has_doubt = pod->witness.is_in_doubt || (rulings & RULING_RECYCLE && !witness_may_clean(pod, rules));
    require(rulings & RULING_DELETE || has_doubt, pod, "the last rule that covers the trouble decides on a deletion");
    note_episode(pod->uid, rulings & RULING_DELETE ? EPISODE_RULE_DELETES : EPISODE_DOUBT_DELETES);
}

/* A rule's recycle that has failed, or could not begin, condemns the pod whatever the rules say later. */
void check_doubt(const Slot *slot) {
    SimPod *pod = slot->pod;
    Witness *witness = &pod->witness;

    const Doubt *doubt = &slot->entry->driver.history.doubt;
    const char *why = string_or(doubt->why, "");

    require(!strstr(why, "old sandbox") && !streq(why, SIM_REFUSAL), pod,
            "no released pod is condemned for what the kubelet was doing");
    if (!doubt->origin || witness->is_in_doubt)
        return;
    require(witness->recycles_by_rule || rulings_for_trouble(&pod->rules, pod) & RULING_RECYCLE, pod,
            "only a rule's recycle in this tenancy leaves a doubt");
    witness->is_in_doubt = true;
}

void check_eviction_leaves(Slot *slot, const History *stored) {
    SimPod *pod = slot->pod;
    Cause cause = stored->eviction.cause;

    require(cause != CAUSE_NONE && (cause == CAUSE_RELEASE || is_charged_on_disk(pod)), pod,
            "an eviction is on disk before it starts");

    Rules rules = check_brakes(slot, cause);
    check_fresh_read(pod, "no eviction leaves on a reading older than 5 s");
    if (cause == CAUSE_START_DEADLINE || cause == CAUSE_UNREADY_DEADLINE)
        check_status_is_current(pod);
    require(was_lately(pod->witness.deletable_usec[cause]), pod, "a pod is deleted only where its policy asks for it");
    require(rules_allow(&rules, cause), pod, "no eviction that a reload forbids leaves after it");
    /* An exit that is read after a step of the wall clock cannot be dated. */
    require(cause != CAUSE_FAILURE_LIMIT || sim.clock_stepped || reached_failure_limit(pod, &rules), pod,
            "FailureLimit= takes that many failures within its span");
    require(rules.ignores_order || was_lately(pod->witness.in_order_usec), pod,
            "a StatefulSet's pod is deleted only if it will be recreated");
    check_tenancy(pod, cause, NULL);
    if (cause == CAUSE_FAILURE || cause == CAUSE_OOM || cause == CAUSE_RELEASING_EXIT)
        check_ruling(pod, &rules, cause);
    check_guards(slot, &rules, cause);
    pod->witness.eviction_cause = cause;
}

static void check_owner_spacing(const SimPod *pod) {
    Workload *workload = pod->workload;
    usec_t last = workload->evicted_usec;
    bool follows = last != 0 && sim.now + SLACK_USEC < last + MANUAL_QUIET_USEC;

    require(last == 0 || sim.now + SLACK_USEC >= last + manual_spacing(workload->eviction_streak), pod,
            "deletions for one owner are spaced");
    workload->eviction_streak = follows ? workload->eviction_streak + 1 : 0;
    workload->evicted_usec = sim.now;
}

void check_evicted(SimPod *pod) {
    Cause cause = pod->witness.eviction_cause;
    uint64_t recent = 0;

    tally.deletions[cause]++;
    if (workload_is_ordered(pod->workload) && pod->ordinal > 0 && !pod->rules.ignores_order)
        note_episode(pod->uid, EPISODE_ORDERED_DELETION);
    if (cause == CAUSE_RELEASE)
        return;

    FOREACH(at, sim.evictions, sim.n_evictions)
        recent += *at + sim.delete_limit.span_usec > sim.now + SLACK_USEC;
    require(recent < sim.delete_limit.count, pod, "DeleteLimit= holds");
    *APPEND(sim.evictions, sim.n_evictions) = sim.now;
    if (pod->workload->owner_kind)
        check_owner_spacing(pod);
}
