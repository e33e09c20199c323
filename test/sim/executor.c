/* The contract of agent/act/executor.h. A step that has not left the process is dropped when it is no longer listed,
 * at its send-by time and on a recall. One that has left is seen through. */
#include "test/sim/sim.h"

#define RETRY_FIRST_USEC (100 * USEC_PER_MSEC)
#define RETRY_DOUBLINGS_MAX 6

static bool only_reads(StepKind kind) {
    return kind == STEP_CONFIRM || kind == STEP_CHECK_ORDER || kind == STEP_PROBE_EVICTION || kind == STEP_SAVE_LOG;
}

static bool uses_api(StepKind kind) {
    return kind == STEP_CONFIRM || kind == STEP_CHECK_ORDER || kind == STEP_PROBE_EVICTION || kind == STEP_EVICT;
}

static bool changes_runtime(StepKind kind) {
    return kind == STEP_STOP || kind == STEP_REMOVE || kind == STEP_WIPE || kind == STEP_STOP_SANDBOX;
}

static void finish(Slot *slot, Operation *operation, StepResult result) {
    SimEntry *entry = slot->entry;

    if (operation->state != OPERATION_WAITING) {
        operation->retry_usec = sim.now + (RETRY_FIRST_USEC << MIN(operation->n_tries, RETRY_DOUBLINGS_MAX));
        operation->n_tries++;
        if (changes_runtime(operation->step.kind)) {
            operation->view_after_usec = sim.now;
            if (entry->next_runtime_usec == 0)
                entry->next_runtime_usec = after_latency();
        }
    }
    trace(entry->uid, "%s %s has result %u", step_names[operation->step.kind], string_or(operation->step.id, ""),
          result);
    operation->state = OPERATION_FINISHED;
    agent_step_finished(slot, &operation->step, result);
}

static void drop(Slot *slot, Operation *operation, Episode why) {
    bool is_unsent = operation->state == OPERATION_QUEUED && !only_reads(operation->step.kind);

    if (operation->state != OPERATION_WAITING && !is_unsent)
        return;
    note_episode(slot->entry->uid, why);
    finish(slot, operation, STEP_DROPPED);
}

static bool is_too_old(const Operation *operation) {
    return operation->step.send_by_usec != 0 && sim.now >= operation->step.send_by_usec;
}

static void leave(Slot *slot, Operation *operation) {
    StepKind kind = operation->step.kind;

    trace(slot->entry->uid, "%s %s leaves", step_names[kind], string_or(operation->step.id, ""));
    tally.steps[kind]++;
    if (!only_reads(kind))
        check_step_leaves(slot, &operation->step);
    operation->state = OPERATION_SENT;
    operation->sent_usec = sim.now;
    operation->next_usec = after_latency();
    /* The steps of a recycle are rare, so they get more than their share of kills. */
    sim.agent.dies |= !sim.calm && kind >= STEP_WIPE && !only_reads(kind) && one_in(kind == STEP_THAW ? 4 : 16);
}

static void try_step(Slot *slot, Operation *operation, const Step *step) {
    SimEntry *entry = slot->entry;

    if (operation->state != OPERATION_WAITING && operation->state != OPERATION_FINISHED)
        return;
    operation->state = OPERATION_WAITING;
    operation->step.timeout_usec = step->timeout_usec;
    operation->step.send_by_usec = step->send_by_usec;
    if (is_too_old(operation)) {
        drop(slot, operation, EPISODE_TOO_OLD);
        return;
    }
    if (entry->view_usec < operation->view_after_usec)
        return;
    if (sim.now < operation->retry_usec) {
        entry_wake_at(entry, operation->retry_usec);
        return;
    }

    /* Nothing tells the agent when the pods on other nodes are ready, so it has to go on asking. */
    if (step->kind != STEP_CHECK_ORDER)
        sim.busy_usec = sim.now;
    operation->state = OPERATION_QUEUED;
    operation->began_usec = sim.now;
    operation->next_usec = one_in(2) ? sim.now : after_latency();
    operation->result = STEP_DONE;
    operation->n_peers_read = 0;
    if (step->kind == STEP_EVICT && !sim.calm && one_in(16))
        fault_begin(FAULT_API_STALLED, 1 + below(45));
    /* These have no queue. */
    if (step->kind == STEP_WIPE || step->kind == STEP_THAW || step->kind == STEP_SAVE_LOG)
        leave(slot, operation);
}

static bool steps_are_same(const Step *a, const Step *b) {
    return a->kind == b->kind && streq(a->id, b->id);
}

static bool is_listed(const Operation *operation, const Step *steps, size_t n_steps) {
    FOREACH(step, steps, n_steps)
        if (steps_are_same(step, &operation->step))
            return true;
    return false;
}

static Operation *ensure_operation(SimEntry *entry, const Step *step) {
    FOREACH(operation, entry->operations, entry->n_operations)
        if (steps_are_same(&operation->step, step))
            return operation;

    Operation *operation = APPEND(entry->operations, entry->n_operations);
    operation->step = (Step){.kind = step->kind, .id = xstrdup(step->id)};
    return operation;
}

void operations_sync(Slot *slot, const Step *steps, size_t n_steps) {
    SimEntry *entry = slot->entry;

    for (size_t i = entry->n_operations; i > 0; i--) {
        Operation *operation = &entry->operations[i - 1];

        if (is_listed(operation, steps, n_steps))
            continue;
        drop(slot, operation, EPISODE_UNLISTED);
        if (operation->state == OPERATION_FINISHED) {
            free(operation->step.id);
            REMOVE(entry->operations, entry->n_operations, operation);
        }
    }
    FOREACH(step, steps, n_steps)
        try_step(slot, ensure_operation(entry, step), step);
}

void operations_recall(Slot *slot) {
    FOREACH(operation, slot->entry->operations, slot->entry->n_operations)
        if (!only_reads(operation->step.kind))
            drop(slot, operation, EPISODE_RECALLED);
}

void operations_forget_logs(Slot *slot) {
    FOREACH(operation, slot->entry->operations, slot->entry->n_operations)
        if (operation->step.kind == STEP_SAVE_LOG && operation->state == OPERATION_SENT)
            finish(slot, operation, STEP_DROPPED);
    if (entry_truth(slot))
        FOREACH_BOX(box, slot->pod)
            FOREACH(run, box->runs, box->n_runs)
                run->log_saved = false;
}

void operations_send(Slot *slot) {
    FOREACH(operation, slot->entry->operations, slot->entry->n_operations) {
        bool stalled = uses_api(operation->step.kind) && fault(FAULT_API_STALLED);

        if (sim.agent.dies)
            return;
        if (is_too_old(operation))
            drop(slot, operation, EPISODE_TOO_OLD);
        if (operation->state == OPERATION_QUEUED && operation->next_usec <= sim.now && !stalled)
            leave(slot, operation);
    }
}

/* The effect and the reply each take time. */
void operations_receive(Slot *slot) {
    FOREACH(operation, slot->entry->operations, slot->entry->n_operations) {
        if (sim.agent.dies || operation->next_usec > sim.now)
            continue;
        if (operation->state == OPERATION_ANSWERED)
            finish(slot, operation, operation->result);
        else if (operation->state == OPERATION_SENT && step_take_effect(slot, operation)) {
            operation->state = OPERATION_ANSWERED;
            operation->next_usec = after_latency();
            if (!only_reads(operation->step.kind))
                maybe_die();
        }
    }
}

void operations_abandon(SimEntry *entry) {
    FOREACH(operation, entry->operations, entry->n_operations) {
        tally.killed_during[operation->step.kind]++;
        free(operation->step.id);
    }
    free(entry->operations);
}
