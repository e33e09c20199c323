/* Carries the steps, as agent/act/executor.c does. A call waits in a queue, leaves, takes effect and is answered. */
#include "test/sim/sim.h"

static bool uses_api(StepKind kind) {
    return kind == STEP_CONFIRM || kind == STEP_CHECK_ORDER || kind == STEP_CHECK_START ||
           kind == STEP_CHECK_SERVICES || kind == STEP_PROBE_EVICTION || kind == STEP_EVICT;
}

static void leave(Slot *slot, Operation *operation) {
    StepKind kind = operation->step.kind;

    trace(slot->entry->uid, "%s %s leaves", step_names[kind], string_or(operation->step.id, ""));
    tally.steps[kind]++;
    if (!step_only_reads(kind))
        check_step_leaves(slot, &operation->step);
    if (kind == STEP_WIPE && entry_truth(slot) && wipe_finds_run_gone(slot)) {
        note_episode(slot->pod->uid, EPISODE_WIPE_REFUSED);
        operation->result = STEP_REFUSED;
    }
    operation->state = OPERATION_SENT;
    operation->sent_usec = sim.now;
    operation->next_usec = after_latency();
    /* The steps of a recycle are rare, so they get more than their share of kills. */
    sim.agent.dies |= !sim.calm && kind >= STEP_WIPE && !step_only_reads(kind) && one_in(kind == STEP_THAW ? 4 : 16);
}

void operation_start(void *slot, QueuedStep *queued) {
    Operation *operation = queued->operation = NEW(Operation);
    StepKind kind = queued->step.kind;

    /* Nothing tells the agent when the pods on other nodes are ready, so it has to go on asking. */
    if (kind != STEP_CHECK_ORDER)
        sim.busy_usec = sim.now;
    *operation = (Operation){.step = queued->step, .next_usec = one_in(2) ? sim.now : after_latency()};
    if (kind == STEP_EVICT && !sim.calm && one_in(16))
        fault_begin(FAULT_API_STALLED, 1 + below(45));
    if (kind == STEP_CONFIRM)
        entry_refresh_view(slot);
    /* These have no queue. */
    if (kind == STEP_WIPE || kind == STEP_THAW || kind == STEP_CHECK_DEVICES || kind == STEP_SAVE_LOG)
        leave(slot, operation);
}

/* A reading of several requests is seen through. */
bool operation_is_queued(const Operation *operation) {
    StepKind kind = operation->step.kind;

    return operation->state == OPERATION_QUEUED && kind != STEP_CONFIRM && kind != STEP_CHECK_ORDER;
}

void operation_cancel(Operation *operation) {
    free(operation);
}

void operation_note_result(void *userdata, const QueuedStep *queued, StepResult result, const char *message) {
    static const Episode episodes[] = {
        [DROP_UNLISTED] = EPISODE_UNLISTED, [DROP_RECALLED] = EPISODE_RECALLED, [DROP_TOO_OLD] = EPISODE_TOO_OLD};
    const Slot *slot = userdata;

    trace(slot->entry->uid, "%s %s has result %u", step_names[queued->step.kind], string_or(queued->step.id, ""),
          result);
    properties_note_result(slot, &queued->step, result, message);
    if (entry_truth(slot) && (result == STEP_FAILED || queued->step.kind == STEP_EVICT))
        owed_restarts_note_setback(slot->pod);
    if (entry_truth(slot) && result == STEP_FAILED && queued->step.kind == STEP_CHECK_START)
        slot->pod->witness.start_unknown_usec = sim.now + MANUAL_RETRY_USEC;
    for (size_t reason = 0; reason < ELEMENTSOF(episodes); reason++)
        if (streq(message, drop_messages[reason]))
            note_episode(slot->entry->uid, episodes[reason]);
}

void operations_send(Slot *slot) {
    SimEntry *entry = slot->entry;
    QueuedStep *queued = NULL;

    if (!sim.agent.dies && entry->expire_usec <= sim.now) {
        entry->expire_usec = USEC_INFINITY;
        step_queue_expire(&entry->driver.steps);
    }
    LIST_FOREACH(queued, &entry->driver.steps.steps, link) {
        Operation *operation = queued->operation;
        bool stalled = uses_api(queued->step.kind) && fault(FAULT_API_STALLED);

        if (!sim.agent.dies && operation && operation->state == OPERATION_QUEUED && operation->next_usec <= sim.now &&
            !stalled)
            leave(slot, operation);
    }
}

/* The effect and the reply each take time. */
void operations_receive(Slot *slot) {
    QueuedStep *queued = NULL;

    LIST_FOREACH(queued, &slot->entry->driver.steps.steps, link) {
        Operation *operation = queued->operation;

        if (sim.agent.dies || !operation || operation->next_usec > sim.now)
            continue;
        if (operation->state == OPERATION_ANSWERED)
            step_queue_finish(queued, operation->result,
                              operation->step.kind == STEP_WIPE && operation->result == STEP_REFUSED ? SIM_REFUSAL
                                                                                                     : "simulated");
        else if (operation->state == OPERATION_SENT && step_take_effect(slot, operation)) {
            operation->state = OPERATION_ANSWERED;
            operation->next_usec = after_latency();
            if (!step_only_reads(queued->step.kind))
                maybe_die();
        }
    }
}

bool operations_have_queued_effect(const SimEntry *entry) {
    const QueuedStep *queued = NULL;

    LIST_FOREACH(queued, &entry->driver.steps.steps, link)
        if (queued->operation && queued->operation->state == OPERATION_QUEUED && !step_only_reads(queued->step.kind) &&
            queued->step.kind != STEP_REMOVE)
            return true;
    return false;
}

void operations_note_kill(const SimEntry *entry) {
    const QueuedStep *queued = NULL;

    LIST_FOREACH(queued, &entry->driver.steps.steps, link)
        tally.killed_during[queued->step.kind]++;
}
