/* What containers do: get ready, crash, answer a signal, and follow their peers. */
#include "test/fleet/fleet.h"

#define FOLLOW_MAX_USEC SECONDS(2)

Run *box_newest(const Box *box) {
    return box->n_runs > 0 ? box->runs[box->n_runs - 1] : NULL;
}

bool run_is_alive(const Run *run) {
    return run->started_usec != 0 && run->end == END_NONE;
}

static bool can_join_ring(const Run *run) {
    return run && run->is_ready && run->end == END_NONE && !run->lost_peer && run->signalled_usec == 0;
}

static void form_ring(const Workload *group) {
    size_t n = 0;

    FOREACH(pod, group->pods, group->n_pods)
        n += can_join_ring(box_newest((*pod)->boxes));
    if (n < group->size)
        return;
    FOREACH(pod, group->pods, group->n_pods)
        if (can_join_ring(box_newest((*pod)->boxes)))
            box_newest((*pod)->boxes)->is_in_ring = true;
}

static void on_peer_missed(const Alarm *alarm) {
    Run *run = alarm->subject;

    if (run->end == END_NONE)
        note_episode(run->id, run->lost_peer->end == END_CRASH ? EPISODE_FOLLOWER : EPISODE_FOLLOWER_OF_STOP);
    run_end(run, END_FOLLOWED, 1);
}

static void break_ring(const Workload *group, Run *ended) {
    FOREACH(pod, group->pods, group->n_pods) {
        Run *run = box_newest((*pod)->boxes);

        if (!run || !run->is_in_ring)
            continue;
        run->is_in_ring = false;
        if (run == ended || ((group->bond == BOND_LEADER || group->bond == BOND_LATE) && (*pod)->ordinal == 0))
            continue;
        run->lost_peer = ended;
        if (group->bond != BOND_HANG)
            alarm_in(between(MSEC(1), FOLLOW_MAX_USEC) + (group->bond == BOND_LATE ? USEC_PER_MINUTE : 0),
                     (Alarm){on_peer_missed, .subject = run});
    }
}

void run_end(Run *run, End end, int32_t code) {
    SimPod *pod = run->box->pod;

    if (!run_is_alive(run))
        return;
    trace(run->id, "exits with %" PRIi32, code);
    run->end = end;
    run->code = code;
    run->exited_usec = world.busy_usec = world.now;
    if (run->is_in_ring)
        break_ring(pod->workload, run);
    entry_runtime_changed(pod);
    kubelet_wake(pod, below(SECONDS(1)));
}

static void on_ready(const Alarm *alarm) {
    Run *run = alarm->subject;
    SimPod *pod = run->box->pod;

    if (run->end != END_NONE || (pod->broken_usec != 0 && !workload_is_group(pod->workload)))
        return;
    run->is_ready = true;
    if (pod->workload->bond != BOND_NONE)
        form_ring(pod->workload);
    kubelet_wake(pod, below(SECONDS(1)));
}

static void on_crash(const Alarm *alarm) {
    Run *run = alarm->subject;

    if (run->box->pod->broken_usec != 0)
        run_end(run, END_CRASH, 1);
}

static void run_start(Run *run) {
    Box *box = run->box;
    SimPod *pod = box->pod;

    run->started_usec = world.now;
    trace(run->id, "starts");
    world.busy_usec = world.now;
    alarm_in(pod->workload->warmup_usec, (Alarm){on_ready, .subject = run});
    if (pod->broken_usec != 0 && box == pod->boxes)
        alarm_in(between(MSEC(100), SECONDS(workload_is_group(pod->workload) ? 20 : 3)),
                 (Alarm){on_crash, .subject = run});
    entry_runtime_changed(pod);
}

/* The first run has the annotations that the pod came with. */
void run_create(Box *box) {
    SimPod *pod = box->pod;
    Run *run = NEW(Run);

    *run = (Run){.box = box, .attempt = box->n_runs, .created_usec = world.now};
    run->id = xasprintf("%s/%c%zu", pod->uid, box->name[0], box->n_runs);
    run->number = box->n_runs > 0 ? pod->api.generation : 0;
    *APPEND(box->runs, box->n_runs) = run;
    if (!pod->is_frozen) {
        run_start(run);
        return;
    }
    note_episode(run->id, EPISODE_HELD_START);
    entry_runtime_changed(pod);
}

bool pod_start_is_held(const SimPod *pod) {
    FOREACH(box, pod->boxes + 0, BOXES_MAX)
        if (box_newest(box) && box_newest(box)->started_usec == 0)
            return true;
    return false;
}

static void on_thawed(const Alarm *alarm) {
    SimPod *pod = alarm->subject;

    FOREACH(box, pod->boxes + 0, BOXES_MAX)
        if (box_newest(box) && box_newest(box)->started_usec == 0)
            run_start(box_newest(box));
    kubelet_wake(pod, below(MSEC(100)));
}

bool pod_set_frozen(SimPod *pod, bool is_wanted) {
    if (!is_wanted) {
        trace(pod->uid, "is thawed");
        alarm_in(MSEC(20), (Alarm){on_thawed, .subject = pod});
        return pod->is_frozen = false;
    }

    require(!node_is_braked(pod->node), pod->uid, "a paused or dry-run node does not act");
    FOREACH(box, pod->boxes + 0, BOXES_MAX)
        if (pod->workload->cannot_freeze || (box_newest(box) && box_newest(box)->end == END_NONE))
            return false;
    note_episode(pod->uid, EPISODE_FREEZE);
    return pod->is_frozen = true;
}

static void on_stopped(const Alarm *alarm) {
    Run *run = alarm->subject;

    run_end(run, (End)alarm->number, world.now - run->signalled_usec < GRACE_USEC ? 143 : 137);
}

usec_t run_signal(Run *run, End end, bool kills) {
    usec_t span = kills ? MSEC(30) : run->box->pod->workload->stop_usec;

    if (run->signalled_usec == 0) {
        run->signalled_usec = world.now;
        alarm_in(span, (Alarm){on_stopped, .subject = run, .number = end});
    }
    return run->signalled_usec + span;
}

void pod_break(SimPod *pod) {
    Run *run = box_newest(pod->boxes);

    pod->broken_usec = world.now;
    if (run)
        run_end(run, END_CRASH, 1);
}
