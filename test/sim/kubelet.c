/* The kubelet, the runtime and the processes in the containers. */
#include "test/sim/sim.h"

#define KUBELET_BACKOFF_MAX_USEC SECONDS(80)

static Run *last_run(const Box *box) {
    return box->n_runs > 0 ? &box->runs[box->n_runs - 1] : NULL;
}

/* The kubelet knows only the records that the runtime still has. */
static Run *newest_record(const Box *box) {
    Run *run = last_run(box);

    return run && !run->removed ? run : NULL;
}

static bool is_running(const Run *run) {
    return run && run->state == INSTANCE_RUNNING;
}

static bool is_finished(const Box *box) {
    const Run *run = newest_record(box);
    const BoxSpec *spec = box->spec;

    return run && run->state == INSTANCE_EXITED && spec->restart_policy != RESTART_ALWAYS &&
           !(spec->restart_policy == RESTART_ON_FAILURE && run->exit_code != 0) &&
           !(spec->restarts_on_42 && run->exit_code == 42);
}

static bool is_ready(const SimPod *pod, const Box *box) {
    const Run *run = last_run(box);

    return is_running(run) && run->ready_usec <= sim.now && !pod->never_ready;
}

bool pod_has_ended(const SimPod *pod) {
    bool mains_finished = true;

    FOREACH_BOX(box, pod)
        if (box->spec->kind == CONTAINER_MAIN)
            mains_finished &= is_finished(box);
        else if (is_finished(box) && last_run(box)->exit_code != 0)
            return true;
    return mains_finished;
}

bool pod_is_ready(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        if (box->spec->kind != CONTAINER_INIT && !is_finished(box) && !is_ready(pod, box))
            return false;
    return true;
}

Run *pod_find_run(SimPod *pod, const char *id, Box **ret_box) {
    FOREACH_BOX(box, pod)
        for (size_t i = box->n_runs; i > 0; i--)
            if (streq(box->runs[i - 1].id, id)) {
                *ret_box = box;
                return &box->runs[i - 1];
            }
    return NULL;
}

void run_exit(Slot *slot, Run *run, int32_t exit_code, Blame blame) {
    static const char *const blames[] = {"intended", "perhaps a failure", "a failure"};

    run->state = INSTANCE_EXITED;
    run->exit_code = exit_code;
    run->exited_usec = sim.now;
    run->exited_wall = sim.wall;
    run->blame = run->targeted ? MIN(blame, BLAME_EITHER) : blame;
    slot->runtime_changed = true;
    trace(slot->pod->uid, "%s exits with %" PRIi32 ", %s", run->id, exit_code, blames[run->blame]);
    if (blame != BLAME_NONE)
        witness_trouble(slot->pod);
}

void kubelet_kill_sandbox(Slot *slot, Blame blame) {
    FOREACH_BOX(box, slot->pod)
        if (is_running(last_run(box)))
            run_exit(slot, last_run(box), 137, blame);
    slot->pod->sandbox_ready = false;
    slot->runtime_changed = true;
}

static void exit_unasked(Slot *slot, const Box *box, int32_t exit_code) {
    Blame blame = BLAME_FAILURE;

    if (exit_code == 0 && box->spec->restart_policy != RESTART_ALWAYS)
        blame = BLAME_NONE;
    /* Seen late, these look like an init container that succeeded, or a sidecar that was stopped after the others. */
    else if (box->spec->kind == CONTAINER_INIT ||
             (box->spec->kind == CONTAINER_SIDECAR && streq(slot->workload->owner_kind, "Job")))
        blame = BLAME_EITHER;
    run_exit(slot, last_run(box), exit_code, blame);
}

static void run_processes(Slot *slot, Box *box) {
    static const int32_t exit_codes[] = {0, 1, 1, 42, 137};
    SimPod *pod = slot->pod;
    Run *run = last_run(box);

    if (run && run->state == INSTANCE_CREATED && one_in(2)) {
        trace(pod->uid, "%s runs", run->id);
        run->state = INSTANCE_RUNNING;
        run->ready_usec = sim.now + SECONDS(below(4));
        slot->runtime_changed = true;
        return;
    }
    if (!is_running(run))
        return;

    pod->volumes_dirty |= run->dirty || pod->sandbox_dirty;
    if (run->quits_usec != 0 && run->quits_usec <= sim.now)
        run_exit(slot, run, (int32_t)below(2), BLAME_NONE);
    else if (every(pod->crash_seconds))
        exit_unasked(slot, box, exit_codes[below(ELEMENTSOF(exit_codes))]);
    else if (box->spec->kind == CONTAINER_INIT && run->ready_usec <= sim.now)
        exit_unasked(slot, box, 0);
    else if (every(4 * pod->crash_seconds)) {
        trace(pod->uid, "OOM in %s", run->id);
        pod->witness.had_oom = true;
        witness_trouble(pod);
        agent_note_oom(slot, box, run);
        if (one_in(3))
            exit_unasked(slot, box, 137);
    }
}

static void start_run(Slot *slot, Box *box) {
    SimPod *pod = slot->pod;
    Run *run = APPEND(box->runs, box->n_runs);

    *run = (Run){.sandbox = pod->sandbox, .state = INSTANCE_CREATED, .created_wall = sim.wall};
    name_format(run->id, "%s.%s.%zu", pod->uid, box->spec->name, box->n_runs - 1);
    slot->runtime_changed = true;
}

/* Gives whether the containers after this one may start. */
static bool sync_box(Slot *slot, Box *box) {
    const Run *run = newest_record(box);
    bool is_init = box->spec->kind == CONTAINER_INIT;
    bool done = is_finished(box) && (!is_init || run->sandbox == slot->pod->sandbox);

    if (done)
        return true;
    if (!run)
        start_run(slot, box);
    else if (run->state == INSTANCE_EXITED &&
             (box->n_backoffs == 0 ||
              run->exited_usec + usec_doubled(BACKOFF_FIRST_USEC, box->n_backoffs - 1, KUBELET_BACKOFF_MAX_USEC) <=
                  sim.now)) {
        box->n_backoffs++;
        start_run(slot, box);
    }
    return !is_init;
}

/* One dead record is kept per container. */
static void collect_garbage(Slot *slot, Box *box) {
    bool kept = false;

    for (size_t i = box->n_runs; i > 0 && (i == box->n_runs || !box->runs[i - 1].removed); i--) {
        Run *run = &box->runs[i - 1];

        if (run->state != INSTANCE_EXITED || run->removed)
            continue;
        run->removed = kept;
        slot->runtime_changed |= kept;
        kept = true;
    }
}

static void publish_status(SimPod *pod) {
    Phase phase = PHASE_RUNNING;

    FOREACH_BOX(box, pod) {
        const Run *run = newest_record(box);
        BoxStatus old = box->status, *status = &box->status;

        if (run && run->state != INSTANCE_CREATED)
            status->run = box->n_runs;
        for (size_t i = old.exited_run; i < box->n_runs; i++)
            if (box->runs[i].state == INSTANCE_EXITED && !box->runs[i].removed) {
                box->runs[i].exit_shown = true;
                status->exited_run = i + 1;
            }
        status->running = is_running(run);
        status->ready = is_ready(pod, box);
        status->waits_for_image = pod->image_missing;
        pod->version += old.run != status->run || old.exited_run != status->exited_run ||
                        old.running != status->running || old.ready != status->ready ||
                        old.waits_for_image != status->waits_for_image;
        if (is_finished(box) && run->exit_code != 0)
            phase = PHASE_FAILED;
    }

    if (pod->sandbox_ready || !pod_has_ended(pod))
        phase = PHASE_RUNNING;
    else if (phase != PHASE_FAILED)
        phase = PHASE_SUCCEEDED;
    pod->version += phase != pod->phase;
    pod->phase = phase;
}

static void sync_pod(Slot *slot) {
    SimPod *pod = slot->pod;

    if (pod->started_usec == 0)
        pod->started_usec = sim.now;
    if (pod->terminating_usec != 0 || pod_has_ended(pod)) {
        if (pod->sandbox_ready && one_in(2))
            kubelet_kill_sandbox(slot, BLAME_NONE);
    } else if (!pod->sandbox_ready) {
        trace(pod->uid, "new sandbox");
        FOREACH_BOX(box, pod) {
            Run *run = last_run(box);

            if (run && run->state == INSTANCE_CREATED)
                run_exit(slot, run, 128, BLAME_EITHER);
        }
        pod->sandbox++;
        pod->sandbox_ready = slot->runtime_changed = true;
        pod->sandbox_dirty = false;
    } else if (!pod->image_missing)
        FOREACH_BOX(box, pod)
            if (!sync_box(slot, box))
                break;
}

void kubelet_tick(Slot *slot) {
    SimPod *pod = slot->pod;

    if (!pod->frozen && pod->sandbox_ready && pod->terminating_usec == 0 && !pod_has_ended(pod)) {
        FOREACH_BOX(box, pod)
            run_processes(slot, box);
        if (every(50 * pod->crash_seconds))
            kubelet_kill_sandbox(slot, BLAME_EITHER);
    }

    /* About once a second. */
    if ((sim.now / TICK_USEC + (usec_t)(slot - sim.slots)) % 4 != 0)
        return;
    if (!pod->frozen)
        sync_pod(slot);
    publish_status(pod);
    FOREACH_BOX(box, pod)
        if (one_in(4))
            collect_garbage(slot, box);
}
