/* What must never happen, checked at the moment when the agent acts: the checks that all actions share, and those of
 * the pod's status. */
#include "test/sim/sim.h"

/* A pause and a reload hold from the moment that they return. An annotation and a cordon hold once the agent has them.
 */
Rules check_brakes(const Slot *slot, Cause cause) {
    const SimPod *pod = slot->pod;
    Rules rules = rules_of(slot->workload, &pod->versions[slot->entry->driver.pod->version - 1]);

    require(!fault(FAULT_PAUSE), pod, "pause stops all restarts and deletions");
    require(!rules.dry_run, pod, "a dry run does nothing");
    require(!sim.agent.blind, pod, "blind means still");
    if (cause != CAUSE_REQUEST && cause != CAUSE_RELEASE) {
        require(!sim.paused_automatic, pod, "pause --automatic stops all automatic actions");
        require(!rules.pauses_when_cordoned || !sim.agent.cordoned, pod, "a cordon stops all automatic actions");
    } else if (guards_hold_node(&rules))
        note_episode(pod->uid, EPISODE_ASKED_WHILE_HELD);
    return rules;
}

void check_fresh_read(const SimPod *pod, const char *promise) {
    require(pod->witness.read_usec + MANUAL_FRESH_READ_USEC >= sim.now, pod, promise);
}

void check_status_is_current(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        require(was_lately(box->status_true_usec), pod,
                "no deadline or restart rests on a status that trails the runtime");
}

void check_reconciled(Slot *slot, const Outcome *outcome) {
    SimPod *pod = entry_truth(slot);

    require(outcome->wake_usec == 0 || outcome->wake_usec > sim.now, pod, "a wake-up lies in the future");
    if (!pod)
        return;
    check_verdicts(pod, &slot->entry->driver.history);
    check_restart_began(slot);
    check_doubt(slot);
    if (pod->rules.dry_run && outcome->deletion.block == BLOCK_DELETE_LIMIT)
        note_episode(pod->uid, EPISODE_REHEARSAL_WAITS);
    check_guard_blocks(slot, outcome->deletion.block);
    FOREACH(step, outcome->steps, outcome->n_steps)
        check_step_listed(pod, step);
}

void check_step_leaves(Slot *slot, const Step *step) {
    _cleanup_(history_done) History stored = {0};

    if (!entry_truth(slot))
        return;
    (void)disk_read_history(slot, slot->pod->uid, &stored);
    if (step->kind == STEP_EVICT)
        check_eviction_leaves(slot, &stored);
    else
        check_restart_step_leaves(slot, step, &stored);
}

static bool is_clean(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (run->dirty && run->state != INSTANCE_EXITED)
                return false;
    return !pod->volumes_dirty && !pod->sandbox_dirty;
}

static bool was_initialized_anew(const SimPod *pod) {
    const Box *first = &pod->boxes[0];

    FOREACH(run, first->runs, first->n_runs)
        if (run->sandbox > pod->witness.wiped_sandbox && run->state == INSTANCE_EXITED && run->exit_code == 0)
            return true;
    return first->spec->kind != CONTAINER_INIT;
}

void check_tenancy(const SimPod *pod, Cause cause, const char *request) {
    const Witness *witness = &pod->witness;
    bool for_trouble =
        cause == CAUSE_FAILURE || cause == CAUSE_OOM || cause == CAUSE_FAILURE_LIMIT || cause == CAUSE_RELEASING_EXIT;
    bool is_old = cause == CAUSE_REQUEST ? streq(request, witness->old_request)
                                         : for_trouble && witness->trouble_usec < witness->old_until_usec;

    require(!is_old, pod, "nothing that the last tenant caused happens after the answer");
}

static void note_cleaned(SimPod *pod) {
    Witness *witness = &pod->witness;

    if (witness->wipe_ends_tenancy) {
        witness->old_until_usec = witness->wiped_usec;
        witness->answered_usec = sim.now;
    }
    witness->recycle_open_usec = 0;
    memcpy(witness->old_request, pod->api.restart, sizeof(Name));
    witness->recycles_by_rule = witness->is_in_doubt = witness->is_half_wiped = false;
}

/* A token that the policy does not take may have come since the wipe. */
static void check_cleaned_by_rule(const SimPod *pod) {
    note_episode(pod->uid, EPISODE_RULE_CLEANS);
    require(is_clean(pod) || !streq(pod->api.release, pod->api.released), pod,
            "a rule's recycle calls a pod reusable only when it is clean");
}

void check_patch(SimPod *pod, const StatusPatch *patch) {
    const ApiPod *api = &pod->api;
    const char *released = patch->released ? patch->released : api->released;
    Truth recycled = patch->recycled.status != TRUTH_ABSENT ? patch->recycled.status : api->recycled.status;

    require(pod->witness.may_write, pod, "a pod that stays healthy costs no write");
    require(!patch->released || !api->terminating, pod, "a terminating pod is never answered");
    if (!isempty(released) && streq(released, api->release) && recycled == TRUTH_TRUE)
        require(is_clean(pod), pod, "a pod is called reusable only when it is clean");
    require(!streq(patch->recycled.reason, "Cleaned") || was_initialized_anew(pod), pod,
            "init containers have finished in the new sandbox before Cleaned");

    if (streq(patch->recycled.reason, "Cleaned") && !patch->released)
        check_cleaned_by_rule(pod);
    if (streq(patch->recycled.reason, "Cleaned"))
        note_cleaned(pod);
}

/* A deadline waits for a recycle, and for a restart on request or for memory. */
static bool may_be_excused(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        if (box->was_restarted_for_memory)
            return true;
    return pod->n_tokens > 0 || pod->witness.was_recycled;
}

/* Once the agent has had the time to note a pod's start, no restart of the agent and no clock moves the deadline. */
void check_deadline_is_met(const Slot *slot) {
    const SimPod *pod = entry_truth(slot);

    if (!pod || pod->witness.was_ready || pod->witness.timed_since_usec == 0 || may_be_excused(pod) ||
        pod_is_over(pod) || !witness_was_watched(TICK_USEC + SLACK_USEC))
        return;
    require(sim.now < usec_add(pod->witness.timed_since_usec + SLACK_USEC, pod->rules.start_deadline_usec) ||
                slot->entry->driver.history.health.overdue == CAUSE_START_DEADLINE,
            pod, "every pod meets its start deadline");
}
