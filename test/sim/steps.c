/* What the agent's calls do to the world. The effect and the reply can each be lost. */
#include "test/sim/sim.h"

void maybe_die(void) {
    sim.agent.dies |= !sim.calm && one_in(sim.fault_seconds / 3);
}

bool goes_wrong(void) {
    return !sim.calm && one_in(12);
}

/* Admission comes before the disruption budget. The webhook's operator goes on to remove the pod itself. */
static StepResult defer_to_webhook(SimPod *pod) {
    if (pod->webhook_usec == 0) {
        note_episode(pod->uid, EPISODE_WEBHOOK);
        check_evicted(pod);
        pod->webhook_usec = sim.now + SECONDS(below(20));
    }
    return STEP_DEFERRED;
}

static StepResult evict(SimPod *pod) {
    if (fault(FAULT_API_DOWN) || goes_wrong())
        return one_in(4) ? STEP_DENIED : STEP_FAILED;
    if (!pod)
        return STEP_GONE;
    if (pod->api.terminating)
        return STEP_DONE;
    if (pod->workload->has_webhook)
        return defer_to_webhook(pod);
    if (!sim.calm && sim.now < pod->workload->refuses_until_usec)
        return STEP_REFUSED;

    check_evicted(pod);
    cluster_terminate(pod);
    return goes_wrong() ? STEP_FAILED : STEP_DONE;
}

static StepResult probe_eviction(SimPod *pod) {
    if (fault(FAULT_API_DOWN) || goes_wrong())
        return STEP_FAILED;
    if (!pod)
        return STEP_GONE;
    if (!sim.calm && sim.now < pod->workload->refuses_until_usec)
        return STEP_REFUSED;

    pod->witness.pdb_passed_usec = sim.now;
    return STEP_DONE;
}

bool pod_lacks_need(const SimPod *pod, usec_t lag) {
    return pod->workload->lacks_until_usec != 0 && sim.now < pod->workload->lacks_until_usec + lag;
}

static StepResult check_start(SimPod *pod) {
    if (!pod || fault(FAULT_API_DOWN) || goes_wrong())
        return STEP_FAILED;
    if (pod_lacks_need(pod, 0))
        return STEP_REFUSED;

    pod->witness.could_start_usec = sim.now;
    return STEP_DONE;
}

void check_could_start(const SimPod *pod) {
    require(sim.now <= pod->witness.could_start_usec + MANUAL_START_CHECK_USEC + SLACK_USEC, pod,
            "nothing is ended that could not start again");
}

/* The pods before this one are read one after the other, and each request goes through the queue. The first may turn
 * unready while that is stalled. */
static bool check_order(const Slot *slot, Operation *operation) {
    if (fault(FAULT_API_DOWN) || !slot_is_ready(slot - slot->ordinal + operation->n_peers_read)) {
        operation->result = STEP_REFUSED;
        return true;
    }
    if (++operation->n_peers_read >= slot->ordinal)
        return true;

    operation->state = OPERATION_QUEUED;
    if (!sim.calm && one_in(4)) {
        fault_begin(FAULT_API_STALLED, 1 + below(45));
        (slot - slot->ordinal)->pod->never_ready = one_in(2);
    }
    return false;
}

static void confirm(Slot *slot) {
    sources_read_anew(slot);
    slot->pod->witness.read_usec = sim.now;
}

/* Some hooks tell the program to quit. */
static void hook(Run *run) {
    if (run->state == INSTANCE_RUNNING && one_in(8))
        run_quit_soon(run, BLAME_NONE);
}

/* Gives false while the call goes on. SIGKILL is sent only if the caller is still there when the time is up. */
static bool stop(SimPod *pod, const Operation *operation) {
    const Box *box = pod_find_box(pod, operation->step.id);
    Run *run = pod_find_run(pod, operation->step.id);

    if (run->state != INSTANCE_RUNNING)
        return true;
    run_signal(run);
    if (!box->spec->ignores_sigterm)
        run_quit_soon(run, BLAME_NONE);
    if (sim.now < operation->sent_usec + operation->step.timeout_usec)
        return false;
    check_killed(pod, box, run);
    run_exit(pod, run, 137, BLAME_NONE);
    return true;
}

bool wipe_finds_run_gone(const Slot *slot) {
    const RuntimeView *view = slot->entry->driver.view;

    FOREACH(instance, view->instances, view->n_instances)
        if (instance->state == INSTANCE_RUNNING && pod_find_run(slot->pod, instance->id)->state == INSTANCE_EXITED)
            return true;
    return false;
}

/* The pod is frozen first, and wiped, killed and thawed a tick later. */
static bool wipe(SimPod *pod, Operation *operation) {
    if (operation->result == STEP_REFUSED)
        return true;
    pod->frozen = !pod->frozen;
    if (pod->frozen) {
        maybe_die();
        return false;
    }
    if (goes_wrong())
        operation->result = STEP_FAILED;
    else
        pod->volumes_dirty = false;
    sandbox_kill(pod, 137, BLAME_NONE);
    return true;
}

static void thaw(SimPod *pod) {
    if (pod->frozen)
        sandbox_kill(pod, 137, BLAME_NONE);
    pod->frozen = false;
}

static void stop_sandbox(SimPod *pod, const char *id) {
    Name current;

    name_format(current, "%s/%u", pod->uid, pod->sandbox);
    if (streq(id, current))
        sandbox_kill(pod, 137, BLAME_NONE);
}

/* A disk that is full may also hang. */
static bool save_log(SimPod *pod, Operation *operation) {
    if (!fault(FAULT_DISK_FULL)) {
        pod_find_run(pod, operation->step.id)->log_saved = true;
        return true;
    }
    operation->result = STEP_FAILED;
    return one_in(16);
}

bool step_take_effect(Slot *slot, Operation *operation) {
    SimPod *pod = entry_truth(slot);
    StepKind kind = operation->step.kind;

    if (kind == STEP_EVICT)
        operation->result = evict(pod);
    else if (kind == STEP_PROBE_EVICTION)
        operation->result = probe_eviction(pod);
    else if (kind == STEP_CHECK_START)
        operation->result = check_start(pod);
    else if (kind == STEP_CHECK_ORDER)
        return check_order(slot, operation);
    else if (kind == STEP_WIPE && pod)
        return wipe(pod, operation);
    else if (kind == STEP_THAW && pod)
        thaw(pod);
    else if (kind == STEP_CHECK_DEVICES)
        operation->result = goes_wrong() ? STEP_FAILED : STEP_DONE;
    else if (kind == STEP_SAVE_LOG && pod)
        return save_log(pod, operation);
    else if (!pod || fault(FAULT_RUNTIME_DOWN) || (kind == STEP_CONFIRM && fault(FAULT_API_DOWN)) ||
             (kind != STEP_STOP && goes_wrong()))
        operation->result = STEP_FAILED;
    else if (kind == STEP_CONFIRM)
        confirm(slot);
    else if (kind == STEP_HOOK)
        hook(pod_find_run(pod, operation->step.id));
    else if (kind == STEP_STOP)
        return stop(pod, operation);
    else if (kind == STEP_STOP_SANDBOX)
        stop_sandbox(pod, operation->step.id);
    else if (kind == STEP_REMOVE)
        pod_find_run(pod, operation->step.id)->removed = pod->runtime_changed = true;
    return true;
}
