/* The runtime, and the processes in the containers. */
#include "test/sim/sim.h"

#define SLOW_INIT_USEC SECONDS(20)

Run *box_last_run(const Box *box) {
    return box->n_runs > 0 ? &box->runs[box->n_runs - 1] : NULL;
}

Run *box_newest_record(const Box *box) {
    Run *run = box_last_run(box);

    return run && !run->removed ? run : NULL;
}

bool box_is_running(const Box *box) {
    return box->n_runs > 0 && box->runs[box->n_runs - 1].state == INSTANCE_RUNNING;
}

bool box_is_finished(const Box *box) {
    const Run *run = box_newest_record(box);
    const BoxSpec *spec = box->spec;

    return run && run->state == INSTANCE_EXITED && spec->restart_policy != RESTART_ALWAYS &&
           !(spec->restart_policy == RESTART_ON_FAILURE && run->exit_code != 0) &&
           !(spec->has_rule && run->exit_code == RULE_EXIT_CODE);
}

unsigned box_crash_seconds(const SimPod *pod, const Box *box) {
    return !pod->only_crasher || pod->only_crasher == box ? pod->crash_seconds : 0;
}

bool pod_has_finished(const SimPod *pod) {
    bool mains_finished = true;

    FOREACH_BOX(box, pod)
        if (box->spec->kind == CONTAINER_MAIN)
            mains_finished &= box_is_finished(box);
        else if (box_is_finished(box) && box_last_run(box)->exit_code != 0)
            return true;
    return mains_finished;
}

bool workload_can_finish(const Workload *workload) {
    return streq(workload->owner_kind, "Job");
}

/* A run's ID is POD.CONTAINER.ATTEMPT. */
Box *pod_find_box(SimPod *pod, const char *run_id) {
    const char *dot = strchr(run_id, '.');

    FOREACH_BOX(box, pod)
        if (dot && startswith(dot + 1, box->spec->name))
            return box;
    return NULL;
}

Run *pod_find_run(SimPod *pod, const char *run_id) {
    Box *box = pod_find_box(pod, run_id);

    return box ? &box->runs[strtoul(strrchr(run_id, '.') + 1, NULL, 10)] : NULL;
}

void run_exit(SimPod *pod, Run *run, int32_t exit_code, Blame blame) {
    static const char *const blames[] = {"intended", "perhaps a failure", "a failure"};

    run->state = INSTANCE_EXITED;
    run->exit_code = exit_code;
    run->exited_usec = sim.now;
    run->exited_wall = sim.wall;
    pod->runtime_changed = true;
    kernel_note_exit(pod);
    blame_exit(pod, run, blame);
    trace(pod->uid, "%s exits with %" PRIi32 ", %s", run->id, exit_code, blames[run->blame]);
}

void run_quit_soon(Run *run, Blame blame) {
    if (run->quits_usec != 0)
        return;
    run->quits_usec = after_latency();
    run->quit_blame = blame;
}

void sandbox_kill(SimPod *pod, int32_t exit_code, Blame blame) {
    FOREACH_BOX(box, pod)
        if (box_is_running(box))
            run_exit(pod, box_last_run(box), exit_code, blame);
    pod->sandbox_ready = false;
    pod->runtime_changed = true;
}

static void exit_unasked(SimPod *pod, const Box *box, int32_t exit_code) {
    bool succeeded = exit_code == 0 && box->spec->restart_policy != RESTART_ALWAYS;

    run_exit(pod, box_last_run(box), exit_code, succeeded ? BLAME_NONE : BLAME_FAILURE);
}

static void oom_kill(Slot *slot, const Box *box, Run *run, bool is_fatal) {
    SimPod *pod = slot->pod;

    if (run->oom_usec == 0)
        run->oom_scope = one_in(3) ? OOM_SCOPE_CONTAINER : (OomScope)below(N_OOM_SCOPES);
    trace(pod->uid, "OOM in %s, scope %u", run->id, run->oom_scope);
    run->survived_oom |= !is_fatal;
    run->oom_usec = sim.now;
    pod->witness.had_oom = true;
    witness_trouble(pod);
    entry_note_oom(slot, box, run);
    if (is_fatal) {
        run->killer = KILLER_OOM;
        exit_unasked(pod, box, 137);
    }
}

static void start_process(SimPod *pod, const Box *box, Run *run) {
    usec_t warm_up = pod->worker.seamless ? 0 : SECONDS(below(4));

    if (!pod->sandbox_ready) {
        run_exit(pod, run, 128, BLAME_EITHER);
        return;
    }
    trace(pod->uid, "%s runs", run->id);
    run->state = INSTANCE_RUNNING;
    run->started_usec = sim.now;
    run->ready_usec = sim.now + (box->spec->kind == CONTAINER_INIT && pod->worker.hasty ? SLOW_INIT_USEC : warm_up);
    pod->runtime_changed = true;
}

static void run_process(Slot *slot, const Box *box, Run *run) {
    SimPod *pod = slot->pod;

    pod->volumes_dirty |= run->dirty || pod->sandbox_dirty;
    if (run->quits_usec != 0 && run->quits_usec <= sim.now) {
        run_exit(pod, run, (int32_t)PICK_NUMBER(0, 0, 1, 143), run->quit_blame);
        return;
    }
    if (run->doomed_usec != 0 || pod_is_over(pod))
        return;

    if (every(box_crash_seconds(pod, box)))
        exit_unasked(pod, box, (int32_t)PICK_NUMBER(0, 1, 1, RULE_EXIT_CODE, RULE_EXIT_CODE, 137, 143));
    else if (box->spec->kind == CONTAINER_INIT && run->ready_usec <= sim.now)
        exit_unasked(pod, box, 0);
    else if (every(4 * box_crash_seconds(pod, box)))
        oom_kill(slot, box, run, one_in(3));
    else if (streq(box->spec->name, "main") && every(pod->oom_seconds))
        oom_kill(slot, box, run, false);
    else if (box->spec->appetite != APPETITE_SMALL && memory_grow(slot, box, run))
        oom_kill(slot, box, run, true);
}

/* The containers run on, unless they share the pause process's PID namespace. */
static void lose_sandbox(SimPod *pod) {
    note_episode(pod->uid, EPISODE_SANDBOX_LOSS);
    blame_loss(pod);
    pod->sandbox_ready = false;
    pod->runtime_changed = true;
    if (one_in(4))
        sandbox_kill(pod, 137, BLAME_NONE);
}

void runtime_tick(Slot *slot) {
    SimPod *pod = slot->pod;

    if (pod->frozen)
        return;
    FOREACH_BOX(box, pod) {
        Run *run = box_last_run(box);

        if (run && run->state == INSTANCE_CREATED && !one_in(3))
            start_process(pod, box, run);
        else if (run && run->state == INSTANCE_RUNNING)
            run_process(slot, box, run);
    }
    if (pod->sandbox_ready && every(2 * sim.kubelet_seconds) && !pod_is_over(pod))
        lose_sandbox(pod);
}
