/* The kubelet: it restarts with a back-off that rests on the runtime's records, keeps one dead record per container,
 * and writes the status a little later. Cut off, it goes on restarting, but hears and says nothing. It does
 * nothing more for a pod while a start waits in the freezer. */
#include "test/fleet/fleet.h"

static bool box_update_status(const Box *box, BoxStatus *status) {
    BoxStatus old = *status;

    FOREACH(run, box->runs, box->n_runs)
        if ((*run)->end != END_NONE)
            status->exited_run = *run;
    status->run = box_newest(box);
    if (status->run && status->run->started_usec == 0)
        status->run = status->exited_run;
    status->is_ready = status->run && status->run->is_ready && status->run->end == END_NONE;
    return status->run != old.run || status->exited_run != old.exited_run || status->is_ready != old.is_ready;
}

static void on_status(const Alarm *alarm) {
    SimPod *pod = alarm->subject;
    bool is_ready = true, has_changed = false;

    if (pod->api.is_gone)
        return;
    if (node_is_cut_off(pod->node)) {
        kubelet_wake(pod, pod->node->cut_until_usec - world.now);
        return;
    }
    for (size_t i = 0; i < pod->workload->n_boxes; i++) {
        has_changed |= box_update_status(&pod->boxes[i], &pod->api.boxes[i]);
        is_ready &= pod->api.boxes[i].is_ready;
    }
    if (is_ready != pod->api.is_ready)
        pod->api.ready_changed_usec = world.now;
    pod->api.is_ready = is_ready;
    if (has_changed)
        server_commit_pod(pod);
}

static void sync_box(Box *box) {
    Run *last = box_newest(box);

    if ((last && last->end == END_NONE) || pod_start_is_held(box->pod))
        return;
    if (last && !last->is_removed) {
        if (last->exited_usec - last->started_usec >= BACKOFF_RESET_USEC)
            box->backoff_usec = 0;
        if (world.now < last->exited_usec + box->backoff_usec) {
            kubelet_wake(box->pod, last->exited_usec + box->backoff_usec - world.now);
            return;
        }
        box->backoff_usec = MIN(MAX(2 * box->backoff_usec, BACKOFF_FIRST_USEC), BACKOFF_MAX_USEC);
    }
    if (box->n_runs >= 2)
        box->runs[box->n_runs - 2]->is_removed = true;
    run_create(box);
}

static void terminate(SimPod *pod) {
    bool any_runs = false;

    FOREACH(box, pod->boxes + 0, pod->workload->n_boxes) {
        Run *run = box_newest(box);

        if (run && run->end == END_NONE) {
            (void)run_signal(run, END_DELETED, false);
            any_runs = true;
        }
    }
    if (any_runs)
        return;
    trace(pod->uid, "is gone");
    pod->api.is_gone = true;
    if (pod->node->is_dry_run || (!pod->was_seated && pod->node->disturbed_usec >= pod->created_usec))
        pod->workload->lost_unseen_usec = world.now;
    server_commit_pod(pod);
    if (!pod->workload->replaces_at_once)
        pod_replace(pod);
}

static void on_sync(const Alarm *alarm) {
    SimPod *pod = alarm->subject;
    bool is_cut_off = node_is_cut_off(pod->node);

    if (!timer_has_rung(&pod->sync_usec) || pod->api.is_gone || pod_start_is_held(pod))
        return;
    if (is_cut_off)
        kubelet_wake(pod, pod->node->cut_until_usec - world.now);
    if (pod->api.is_terminating && !is_cut_off)
        terminate(pod);
    else if (!pod->api.is_terminating && (!is_cut_off || pod->boxes[0].n_runs > 0))
        FOREACH(box, pod->boxes + 0, pod->workload->n_boxes)
            sync_box(box);
    alarm_in(MSEC(20) + network_delay(pod->node), (Alarm){on_status, .subject = pod});
}

void kubelet_wake(SimPod *pod, usec_t delay) {
    timer_advance_to(&pod->sync_usec, world.now + delay, (Alarm){on_sync, .subject = pod});
}
