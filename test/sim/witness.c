/* Works out from the truth alone what the manual allows for a pod at each moment. */
#include "test/sim/sim.h"

void witness_trouble(SimPod *pod) {
    Witness *witness = &pod->witness;

    if (witness->first_trouble_usec == 0)
        witness->first_trouble_usec = sim.now;
    witness->trouble_usec = sim.now;
    witness->may_write = true;
}

/* Whether the agent has been running, with all its sources and its disk, for this long. */
bool witness_was_watched(usec_t span) {
    return sim.disturbed_usec + span <= sim.now;
}

bool witness_is_healthy(const SimPod *pod, usec_t for_usec) {
    const Witness *witness = &pod->witness;

    return witness->ready_since_usec != 0 &&
           MAX(witness->ready_since_usec, witness->trouble_usec) + SETTLE_USEC + for_usec <= sim.now;
}

bool witness_may_act(const SimPod *pod) {
    return !pod->policy.invalid && !pod->policy.dry_run && pod->terminating_usec == 0 && !pod_has_ended(pod) &&
           !strv_contains(&sim.protected_namespaces, pod->workload->namespace);
}

bool witness_may_delete(const SimPod *pod) {
    return witness_may_act(pod) && !pod->workload->mirror &&
           strv_contains(&pod->policy.delete_owners, string_or(pod->workload->owner_kind, "none"));
}

uint64_t witness_failures(const SimPod *pod, Blame least) {
    uint64_t n = 0;

    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            n += run->blame >= least;
    return n;
}

bool token_is_pending(const SimPod *pod, const char *token, const char *answer) {
    return token && !streq(token, labels_get(&pod->annotations, answer));
}

static void note(usec_t *last, bool holds) {
    if (holds)
        *last = sim.now;
}

static void note_since(usec_t *since, bool holds) {
    if (!holds)
        *since = 0;
    else if (*since == 0)
        *since = sim.now;
}

static bool has_lasted(usec_t since, usec_t span) {
    return since != 0 && usec_add(since, span) <= sim.now;
}

static void note_automatic_deletions(SimPod *pod) {
    const Policy *policy = &pod->policy;
    Witness *witness = &pod->witness;
    usec_t *last = witness->deletable_usec, delay = policy->delete_delay_usec;
    bool unwell = !witness_is_healthy(pod, 0) && !pod->image_missing;
    /* Without a delay, a failure that is found late still counts. */
    bool troubled = has_lasted(witness->first_trouble_usec, delay) &&
                    (unwell || (delay == 0 && witness->seen_healthy_usec <= witness->trouble_usec));

    note(&last[CAUSE_FAILURE], troubled && policy->recovery == RECOVERY_DELETE);
    note(&last[CAUSE_OOM], troubled && witness->had_oom && policy->on_oom == ON_OOM_DELETE);
    note(&last[CAUSE_FAILURE_LIMIT], troubled && policy->failure_limit.span_usec != USEC_INFINITY);
    note(&last[CAUSE_START_DEADLINE],
         unwell && witness->seen_healthy_usec == 0 && has_lasted(pod->started_usec, policy->start_deadline_usec));
    note(&last[CAUSE_UNREADY_DEADLINE],
         unwell && witness->was_ready &&
             has_lasted(MAX(witness->seen_healthy_usec, pod->started_usec), policy->unready_deadline_usec));
    note(&last[CAUSE_DRIFT],
         policy->on_drift == ON_DRIFT_DELETE && pod_drifts(pod) && has_lasted(witness->drift_since_usec, delay));
}

static void note_restarts(SimPod *pod, bool released) {
    const Policy *policy = &pod->policy;
    Witness *witness = &pod->witness;
    usec_t *last = witness->restartable_usec;
    bool automatic = policy->recovery != RECOVERY_NONE && witness->trouble_usec != 0;

    note(&last[CAUSE_FAILURE], automatic && policy->recovery == RECOVERY_RESTART_POD);
    note(&last[CAUSE_OOM], automatic && witness->had_oom && policy->on_oom == ON_OOM_RESTART);
    note(&last[CAUSE_MAX_RESTART_DELAY],
         policy->recovery != RECOVERY_NONE && policy->max_restart_delay_usec != USEC_INFINITY);
    note(&last[CAUSE_REQUEST], token_is_pending(pod, policy->restart_token, ANNOTATION_RESTARTED));
    note(&last[CAUSE_RELEASE], released && policy->on_release == ON_RELEASE_RESTART);
}

void witness_tick(SimPod *pod) {
    const Policy *policy = &pod->policy;
    Witness *witness = &pod->witness;
    bool released = token_is_pending(pod, policy->release_token, ANNOTATION_RELEASED) &&
                    !pod_was_born_with(pod, ANNOTATION_RELEASE);

    note_since(&witness->ready_since_usec, pod_is_ready(pod));
    witness->was_ready |= witness->ready_since_usec != 0;
    note(&witness->seen_healthy_usec,
         witness_is_healthy(pod, SLACK_USEC) && witness_was_watched(SETTLE_USEC + SLACK_USEC));

    /* The agent cannot know of a match that came and went while it was not looking. */
    if (pod_drifts(pod) || witness_was_watched(TICK_USEC + SLACK_USEC))
        note_since(&witness->drift_since_usec, pod_drifts(pod));
    if (witness->timed_since_usec == 0 && pod->started_usec != 0 && witness_was_watched(2 * SLACK_USEC))
        witness->timed_since_usec = sim.now;
    else if (!witness_was_watched(2 * SLACK_USEC) && sim.now < witness->timed_since_usec + 2 * SLACK_USEC)
        witness->timed_since_usec = 0;
    witness->may_write |=
        policy->start_deadline_usec != USEC_INFINITY || policy->unready_deadline_usec != USEC_INFINITY;

    /* A release that is forbidden for a while, and so goes unanswered, is a new one when it is allowed again. */
    if (!policy->release_token)
        witness->wiped_for[0] = '\0';

    if (witness_may_act(pod))
        note_restarts(pod, released);
    if (!witness_may_delete(pod))
        return;
    note(&witness->deletable_usec[CAUSE_RELEASE], released && policy->on_release != ON_RELEASE_NOOP);
    if (policy->recovery != RECOVERY_NONE)
        note_automatic_deletions(pod);
}
