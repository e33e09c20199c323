/* What the agent's calls do to the world. The effect and the reply each take time, and either can be lost. */
#include "test/sim/sim.h"

#define RETRY_USEC SECONDS(1)

static void maybe_die(void) {
    sim.agent.dies |= !sim.calm && one_in(sim.fault_seconds / 3);
}

static bool goes_wrong(void) {
    return !sim.calm && one_in(12);
}

void steps_start(Slot *slot, const Step *step) {
    SimEntry *entry = slot->entry;

    FOREACH(operation, entry->operations, entry->n_operations)
        if (operation->step.kind == step->kind && streq(operation->step.id, step->id))
            return;

    trace(entry->uid, "step %d %s", step->kind, string_or(step->id, ""));
    tally.steps[step->kind]++;
    sim.busy_usec = sim.now;
    check_step(slot, step);
    *APPEND(entry->operations, entry->n_operations) = (Operation){
        .step = {step->kind, xstrdup(step->id), step->timeout_usec},
        .began_usec = sim.now,
        .effect_usec = after_latency(),
    };
    /* The steps of a recycle are rare, so they get more than their share of kills. */
    sim.agent.dies |= !sim.calm && step->kind >= STEP_WIPE && one_in(step->kind == STEP_THAW ? 4 : 16);
}

static StepResult evict(SimPod *pod) {
    if (fault(FAULT_API_DOWN) || goes_wrong())
        return STEP_FAILED;
    if (!pod)
        return STEP_GONE;
    if (pod->terminating_usec == 0) {
        if (!sim.calm && sim.now < pod->workload->refuses_until_usec)
            return STEP_REFUSED;
        check_evicted(pod);
        cluster_terminate(pod);
    }
    return goes_wrong() ? STEP_FAILED : STEP_DONE;
}

/* Gives false while the call goes on. SIGKILL is sent only if the caller is still there when the time is up. */
static bool stop(Slot *slot, const Operation *operation) {
    Box *box = NULL;
    Run *run = pod_find_run(slot->pod, operation->step.id, &box);

    if (run->state != INSTANCE_RUNNING)
        return true;
    if (run->quits_usec == 0 && !box->spec->ignores_sigterm)
        run->quits_usec = after_latency();
    if (sim.now < operation->began_usec + operation->step.timeout_usec)
        return false;
    require(sim.now >= slot->pod->witness.restart_began_usec + slot->workload->grace_usec, slot->pod,
            "a container gets its grace period");
    run_exit(slot, run, 137, BLAME_NONE);
    return true;
}

/* The pod is frozen first, and wiped, killed and thawed a tick later. */
static bool wipe(Slot *slot, Operation *operation) {
    SimPod *pod = slot->pod;

    pod->frozen = !pod->frozen;
    if (pod->frozen) {
        maybe_die();
        return false;
    }
    if (goes_wrong())
        operation->result = STEP_FAILED;
    else
        pod->volumes_dirty = false;
    kubelet_kill_sandbox(slot, operation->result == STEP_DONE ? BLAME_NONE : BLAME_EITHER);
    return true;
}

static void stop_sandbox(Slot *slot, const char *id) {
    Name current;

    name_format(current, "%s/%u", slot->pod->uid, slot->pod->sandbox);
    if (streq(id, current))
        kubelet_kill_sandbox(slot, BLAME_NONE);
}

/* Gives whether the call has run its course. */
static bool take_effect(Slot *slot, Operation *operation) {
    SimPod *pod = entry_truth(slot);
    StepKind kind = operation->step.kind;
    Box *box = NULL;

    if (kind == STEP_EVICT)
        operation->result = evict(pod);
    else if (kind == STEP_WIPE && pod)
        return wipe(slot, operation);
    else if (kind == STEP_THAW && pod)
        pod->frozen = false;
    else if (!pod || fault(FAULT_RUNTIME_DOWN) || (kind == STEP_CONFIRM && fault(FAULT_API_DOWN)) ||
             (kind != STEP_STOP && goes_wrong()))
        operation->result = STEP_FAILED;
    else if (kind == STEP_CONFIRM) {
        agent_read_anew(slot);
        slot->entry->confirmed_usec = operation->began_usec;
    } else if (kind == STEP_STOP)
        return stop(slot, operation);
    else if (kind == STEP_STOP_SANDBOX)
        stop_sandbox(slot, operation->step.id);
    else if (kind == STEP_REMOVE)
        pod_find_run(pod, operation->step.id, &box)->removed = slot->runtime_changed = true;
    return true;
}

static void patch_done(StatusPatch *patch) {
    Outcome outcome = {.patch = *patch};

    outcome_done(&outcome);
    *patch = (StatusPatch){0};
}

void steps_send_patch(Slot *slot, StatusPatch *patch) {
    SimEntry *entry = slot->entry;

    if (status_patch_is_empty(patch) || entry->patch_usec != 0)
        return;
    entry->patch = *patch;
    entry->patch_version = entry->pod->version;
    entry->patch_usec = after_latency();
    *patch = (StatusPatch){0};
    sim.busy_usec = sim.now;
}

static void apply_condition(Condition *condition, const ConditionPatch *patch) {
    if (patch->status == TRUTH_ABSENT)
        return;
    condition->status = patch->status;
    condition->reason = (char *)patch->reason;
}

static void apply_patch(SimPod *pod, const StatusPatch *patch) {
    trace(pod->uid, "patched: healthy=%s recycled=%s restarted=%s released=%s", string_or(patch->healthy.reason, ""),
          string_or(patch->recycled.reason, ""), string_or(patch->restarted, ""), string_or(patch->released, ""));
    check_patch(pod, patch);
    apply_condition(&pod->healthy, &patch->healthy);
    apply_condition(&pod->recycled, &patch->recycled);
    if (patch->restarted)
        labels_set(&pod->annotations, ANNOTATION_RESTARTED, patch->restarted);
    if (patch->released)
        labels_set(&pod->annotations, ANNOTATION_RELEASED, patch->released);
    if (patch->sync != 0 || patch->remove_sync)
        labels_set(&pod->annotations, ANNOTATION_SYNC, patch->remove_sync ? NULL : "sync");
    pod->version++;
}

static void advance_patch(Slot *slot) {
    SimEntry *entry = slot->entry;
    SimPod *pod = entry_truth(slot);

    if (entry->patch_usec == 0 || entry->patch_usec > sim.now)
        return;
    if (pod && !fault(FAULT_API_DOWN) && !goes_wrong() &&
        (!entry->patch.released || entry->patch_version == pod->version)) {
        apply_patch(pod, &entry->patch);
        if (entry->patch.released || entry->patch.restarted)
            maybe_die();
    }
    patch_done(&entry->patch);
    entry->patch_usec = 0;
    if (entry->wake_usec == 0 || entry->wake_usec > sim.now + RETRY_USEC)
        entry->wake_usec = sim.now + RETRY_USEC;
}

void steps_tick(Slot *slot) {
    SimEntry *entry = slot->entry;

    advance_patch(slot);
    for (size_t i = entry->n_operations; i > 0 && !sim.agent.dies; i--) {
        Operation *operation = &entry->operations[i - 1];

        if (operation->reply_usec == 0 && operation->effect_usec <= sim.now && take_effect(slot, operation)) {
            operation->reply_usec = operation->result == STEP_FAILED ? sim.now + RETRY_USEC : after_latency();
            if (operation->step.kind != STEP_CONFIRM)
                maybe_die();
        } else if (operation->reply_usec != 0 && operation->reply_usec <= sim.now) {
            agent_step_finished(slot, &operation->step, operation->result);
            free(operation->step.id);
            REMOVE(entry->operations, entry->n_operations, operation);
        }
    }
}

void steps_abandon(SimEntry *entry) {
    FOREACH(operation, entry->operations, entry->n_operations)
        free(operation->step.id);
    free(entry->operations);
    patch_done(&entry->patch);
}
