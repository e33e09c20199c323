/* The kubelet's worker for one pod. It syncs about once a second, and does nothing else, not even write a status,
 * while it starts or stops a container. */
#include "test/sim/sim.h"

#define KUBELET_GRACE_MIN_USEC SECONDS(2)

bool pod_is_over(const SimPod *pod) {
    return pod->worker.end_reason || pod->worker.stopping || pod->api.terminating || pod_has_finished(pod);
}

static bool is_doomed(const Box *box) {
    return box_is_running(box) && box_last_run(box)->doomed_usec != 0;
}

static void doom(const Box *box, Blame blame) {
    Run *run = box_last_run(box);

    run->doomed_usec = sim.now;
    if (run->quits_usec == 0)
        run->quit_blame = blame;
}

/* Gives whether there were any. */
static bool doom_all(SimPod *pod) {
    bool any = false;

    FOREACH_BOX(box, pod)
        if (box_is_running(box)) {
            doom(box, BLAME_NONE);
            any = true;
        }
    return any;
}

static bool sidecar_is_needed(const SimPod *pod, const Box *sidecar) {
    FOREACH_BOX(box, pod)
        if (box > sidecar && is_doomed(box))
            return true;
    return false;
}

static bool has_lost_a_peer(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        if (box->n_runs > 0 && box_last_run(box)->doomed_usec != 0 &&
            box_last_run(box)->exited_usec + TICK_USEC >= sim.now)
            return true;
    return false;
}

/* The preStop hook, SIGTERM (for sidecars last, and in reverse order), and SIGKILL after the grace period. */
static void go_on_stopping(SimPod *pod, const Box *box) {
    Run *run = box_last_run(box);
    usec_t hook_ends = run->doomed_usec + (box->spec->hook != HOOK_NONE ? SLEEP_HOOK_USEC : 0);
    bool waits = sim.now < hook_ends || (box->spec->kind == CONTAINER_SIDECAR && sidecar_is_needed(pod, box));
    bool is_overdue = sim.now >= run->doomed_usec + MAX(pod->workload->grace_usec, KUBELET_GRACE_MIN_USEC);
    bool hook_says_quit = box->spec->hook == HOOK_EXEC && sim.now < hook_ends && one_in(32);

    if (is_overdue || (!waits && run->signalled_usec == 0))
        run_signal(run);
    if (is_overdue)
        run_exit(pod, run, 137, run->quit_blame);
    else if (hook_says_quit || (!waits && !box->spec->ignores_sigterm))
        run_quit_soon(run, run->quit_blame);
    else if (waits && pod->worker.stopping && has_lost_a_peer(pod) && one_in(16)) {
        note_episode(pod->uid, EPISODE_FOLLOWER);
        run_quit_soon(run, run->quit_blame);
    }
}

static bool is_busy(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        if (is_doomed(box) || (box->n_runs > 0 && box_last_run(box)->state == INSTANCE_CREATED))
            return true;
    return false;
}

static void decide_to_end(SimPod *pod) {
    static const char *const reasons[] = {
        [EPISODE_EVICTION] = "Evicted", [EPISODE_REJECTION] = "NodeAffinity", [EPISODE_DEADLINE] = "DeadlineExceeded"};
    Episode episode = (Episode)PICK_NUMBER(EPISODE_EVICTION, EPISODE_REJECTION, EPISODE_DEADLINE);

    note_episode(pod->uid, episode);
    pod->worker.end_reason = reasons[episode];
    blame_confuse(pod);
}

/* The status that says so comes first, with the containers still running. The final phase comes last. */
static void sync_ending_pod(SimPod *pod) {
    Worker *worker = &pod->worker;

    worker->seamless = worker->all_restarting = false;
    if (!worker->stopping) {
        worker->stopping = true;
        worker->ending = worker->end_reason || pod_has_finished(pod);
        status_update(pod);
        (void)doom_all(pod);
    } else if (pod->sandbox_ready) {
        if (one_in(2))
            status_update(pod);
        sandbox_kill(pod, 137, BLAME_NONE);
    } else {
        worker->stopped = true;
        status_update(pod);
    }
}

static bool has_set_off_restart_of_all(const Box *box) {
    const Run *run = box_newest_record(box);

    return box->spec->rule_restarts_all && run && run->state == INSTANCE_EXITED && run->exit_code == RULE_EXIT_CODE;
}

/* There is no grace period, and each record is removed right after the kill. */
static void restart_all(SimPod *pod) {
    note_episode(pod->uid, EPISODE_RESTART_ALL);
    pod->worker.all_restarting = true;
    pod->worker.seamless = false;
    status_update(pod);
    FOREACH_BOX(box, pod) {
        if (box_is_running(box)) {
            run_signal(box_last_run(box));
            run_exit(pod, box_last_run(box), 137, BLAME_NONE);
        }
        FOREACH(run, box->runs, box->n_runs) {
            run->code_may_be_lost |= !run->removed && run->exited_usec >= pod->witness.heard_usec;
            run->removed = true;
        }
    }
    pod->runtime_changed = true;
}

static void maybe_go_seamless(SimPod *pod) {
    pod->worker.seamless = !one_in(3);
    if (pod->worker.seamless)
        note_episode(pod->uid, EPISODE_SEAMLESS);
}

/* A kubelet waits for the init container. One that does not shows whether podmend takes that on trust. */
static void create_sandbox(SimPod *pod) {
    trace(pod->uid, "new sandbox");
    pod->sandbox++;
    pod->sandbox_began_usec = sim.now;
    pod->sandbox_ready = pod->runtime_changed = true;
    pod->sandbox_dirty = false;
    pod->worker.hasty = !sim.calm && pod->sandbox > 1 && pod->boxes[0].spec->kind == CONTAINER_INIT &&
                        !workload_can_finish(pod->workload) && one_in(4);
    if (pod->worker.hasty)
        note_episode(pod->uid, EPISODE_HASTY_START);
}

static bool is_outdated(const SimPod *pod, const Box *box, const Run *run) {
    return run->image != pod->api.images[box->index] || run->size != box->size;
}

/* Gives whether there were any. */
static bool doom_unfit(SimPod *pod) {
    bool any = false;

    FOREACH_BOX(box, pod) {
        const Run *run = box_last_run(box);

        if (!box_is_running(box))
            continue;
        if (is_outdated(pod, box, run)) {
            note_episode(pod->uid, run->size != box->size ? EPISODE_RESIZE : EPISODE_IMAGE_EDIT);
            doom(box, BLAME_NONE);
            maybe_go_seamless(pod);
        } else if (box->spec->restart_policy == RESTART_ALWAYS && every(2 * box_crash_seconds(pod, box))) {
            note_episode(pod->uid, EPISODE_PROBE);
            doom(box, BLAME_FAILURE);
        }
        any |= is_doomed(box);
    }
    return any;
}

static void create_run(SimPod *pod, Box *box) {
    Run *run = APPEND(box->runs, box->n_runs);

    *run = (Run){
        .sandbox = pod->sandbox,
        .boot = sim.boot,
        .image = pod->api.images[box->index],
        .size = box->size,
        .state = INSTANCE_CREATED,
        .created_wall = sim.wall,
    };
    name_format(run->id, "%s.%s.%zu", pod->uid, box->spec->name, box->n_runs - 1);
    pod->runtime_changed = true;
}

/* Gives whether the containers after this one may start. */
static bool sync_box(SimPod *pod, Box *box) {
    static const unsigned backoff_seconds[] = {0, 10, 20, 40, 80};
    const Run *run = box_newest_record(box);
    usec_t backoff = SECONDS(backoff_seconds[MIN(box->n_backoffs, ELEMENTSOF(backoff_seconds) - 1)]);
    bool is_init = box->spec->kind == CONTAINER_INIT;

    if (box_is_finished(box) && (!is_init || run->sandbox == pod->sandbox))
        return true;
    if (!run || (run->state == INSTANCE_EXITED && is_outdated(pod, box, run)))
        create_run(pod, box);
    else if (run->state == INSTANCE_EXITED && run->exited_usec + backoff <= sim.now) {
        box->n_backoffs++;
        create_run(pod, box);
    }
    return !is_init || pod->worker.hasty;
}

static void sync_live_pod(SimPod *pod) {
    Worker *worker = &pod->worker;

    FOREACH_BOX(box, pod) {
        if (sim.now >= worker->defers_resize_until_usec)
            box->size = pod->api.sizes[box->index];
        if (has_set_off_restart_of_all(box)) {
            restart_all(pod);
            return;
        }
    }
    worker->all_restarting = false;
    if (!worker->seamless)
        status_update(pod);

    if (!pod->sandbox_ready && doom_all(pod)) {
        maybe_go_seamless(pod);
        return;
    }
    if (!pod->sandbox_ready)
        create_sandbox(pod);
    if (doom_unfit(pod))
        return;
    FOREACH_BOX(box, pod)
        if (pod->image_missing || !sync_box(pod, box))
            break;

    if (worker->seamless && !is_busy(pod)) {
        worker->seamless = false;
        status_update(pod);
    }
}

/* One dead record is kept per container. */
static void collect_garbage(SimPod *pod, Box *box) {
    bool kept = false;

    for (size_t i = box->n_runs; i > 0 && (i == box->n_runs || !box->runs[i - 1].removed); i--) {
        Run *run = &box->runs[i - 1];

        if (run->state != INSTANCE_EXITED || run->removed)
            continue;
        if (kept) {
            run->removed = pod->runtime_changed = true;
            blame_record_removed(pod, run);
        }
        kept = true;
    }
}

void kubelet_tick(Slot *slot) {
    SimPod *pod = slot->pod;
    bool syncs = (sim.now / TICK_USEC + (usec_t)(slot - sim.slots)) % 4 == 0;

    if (sim.now < sim.kubelet_start_usec)
        return;
    status_tick(pod);
    if (pod->frozen)
        return;

    if (every(2 * sim.kubelet_seconds) && pod->started_usec != 0 && !pod_is_over(pod))
        decide_to_end(pod);
    FOREACH_BOX(box, pod)
        if (is_doomed(box))
            go_on_stopping(pod, box);
    if (!syncs || is_busy(pod))
        return;

    if (pod->started_usec == 0)
        pod->started_usec = sim.now;
    if (pod_is_over(pod))
        sync_ending_pod(pod);
    else
        sync_live_pod(pod);
    FOREACH_BOX(box, pod)
        if (one_in(4))
            collect_garbage(pod, box);
}
