/* The kubelet's account of a pod. It is posted some time after it is made, and only the newest one is. */
#include "test/sim/sim.h"

static void update_box(const SimPod *pod, const Box *box, BoxStatus *status) {
    const Run *run = box_newest_record(box);

    if (run)
        status->run = box->n_runs;
    for (size_t i = status->exited_run; i < box->n_runs; i++)
        if (box->runs[i].state == INSTANCE_EXITED && !box->runs[i].removed)
            status->exited_run = i + 1;
    status->running = box_is_running(box);
    status->ready = status->running && run && run->ready_usec <= sim.now && !pod->never_ready &&
                    (sim.calm || sim.now >= sim.outage_until_usec);

    if (pod->image_missing)
        status->waiting_reason = "ImagePullBackOff";
    else if (!run)
        status->waiting_reason = "ContainerCreating";
    else
        status->waiting_reason = status->running || box_is_finished(box) ? NULL : "CrashLoopBackOff";
}

static Resize resize_condition(const SimPod *pod) {
    Resize resize = RESIZE_NONE;

    FOREACH_BOX(box, pod)
        if (box_is_running(box) && box_last_run(box)->size != box->size)
            resize = RESIZE_IN_PROGRESS;
        else if (box->size != pod->api.sizes[box->index])
            resize = MAX(resize, RESIZE_PENDING);
    return resize;
}

static void set_final_phase(SimPod *pod, PodStatus *status) {
    const char *reason = pod->worker.end_reason;
    bool succeeded = true;

    FOREACH_BOX(box, pod) {
        const Run *run = box_newest_record(box);

        if (reason || box->spec->kind != CONTAINER_SIDECAR)
            succeeded &= run && run->exit_code == 0;
    }
    status->phase = succeeded ? PHASE_SUCCEEDED : PHASE_FAILED;
    status->end_reason = succeeded ? NULL : reason;
    if (succeeded && reason)
        note_episode(pod->uid, EPISODE_END_WITHOUT_REASON);
}

void status_update(SimPod *pod) {
    Worker *worker = &pod->worker;
    PodStatus *status = &worker->status;
    bool ready = !worker->ending && !worker->all_restarting;

    FOREACH_BOX(box, pod) {
        update_box(pod, box, &status->boxes[box->index]);
        ready &= box->spec->kind == CONTAINER_INIT || status->boxes[box->index].ready;
    }
    /* A kubelet that rejects a running pod first empties its status. */
    if (worker->ending && !worker->stopped && streq(worker->end_reason, "NodeAffinity"))
        memset(status->boxes, 0, sizeof status->boxes);

    if (status->start_second == 0) {
        status->start_second = status->ready_second = sim.wall / USEC_PER_SEC;
        status->phase = PHASE_RUNNING;
    }
    if (ready != status->ready)
        status->ready_second = sim.wall / USEC_PER_SEC;
    status->ready = ready;
    status->ending = worker->ending;
    status->all_restarting = worker->all_restarting;
    status->resize = resize_condition(pod);
    if (worker->stopped && status->phase == PHASE_RUNNING)
        set_final_phase(pod, status);

    worker->status_usec = sim.now;
    if (worker->post_usec == 0)
        worker->post_usec = after_latency();
}

static bool boxes_are_equal(const BoxStatus *a, const BoxStatus *b) {
    return a->run == b->run && a->exited_run == b->exited_run && a->running == b->running && a->ready == b->ready &&
           streq(a->waiting_reason, b->waiting_reason);
}

static bool statuses_are_equal(const PodStatus *a, const PodStatus *b) {
    for (size_t i = 0; i < BOXES_MAX; i++)
        if (!boxes_are_equal(&a->boxes[i], &b->boxes[i]))
            return false;
    return a->phase == b->phase && a->resize == b->resize && a->ending == b->ending && a->ready == b->ready &&
           a->all_restarting == b->all_restarting && a->ready_second == b->ready_second;
}

static void trace_status(const SimPod *pod) {
    const PodStatus *status = &pod->api.status;
    char boxes[BOXES_MAX * sizeof(Name)] = "";

    FOREACH_BOX(box, pod) {
        const BoxStatus *line = &status->boxes[box->index];

        name_format(boxes + strlen(boxes), " %s.%d%s", box->spec->name, (int)line->run - 1, line->running ? "+" : "");
    }
    trace(pod->uid, "v%" PRIu64 " status: phase %u, resize %u%s%s%s;%s", pod->api.version, status->phase,
          status->resize, status->ready ? ", ready" : "", status->ending ? ", ending" : "",
          status->all_restarting ? ", all restarting" : "", boxes);
}

void status_tick(SimPod *pod) {
    Worker *worker = &pod->worker;

    if (!pod->api.status.ready || pod->api.marked_unready)
        pod->witness.out_of_service_usec = sim.now;
    if (worker->post_usec == 0 || worker->post_usec > sim.now || fault(FAULT_STATUS_LATE))
        return;
    worker->post_usec = 0;
    worker->posted_status_usec = worker->status_usec;
    if (statuses_are_equal(&pod->api.status, &worker->status) && !pod->api.marked_unready)
        return;

    pod->api.marked_unready = false;
    pod->api.status = worker->status;
    if (!pod->api.status.ready)
        pod->witness.out_of_service_usec = sim.now;
    api_commit(pod);
    trace_status(pod);
    FOREACH_BOX(box, pod)
        for (size_t i = worker->status.boxes[box->index].exited_run; i > 0 && !box->runs[i - 1].exit_shown; i--)
            box->runs[i - 1].exit_shown = true;
}
