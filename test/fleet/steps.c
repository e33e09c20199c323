/* Carries a pod's steps, as agent/act/executor.c does, and its status patch. */
#include "test/fleet/fleet.h"

#define RETRY_USEC SECONDS(2)

struct Operation {
    Request *request; /* NULL for a call of the runtime, which leaves at once */
};

static void send_request(SimPod *pod, QueuedStep *queued, Verb verb, void (*done)(Request *request)) {
    queued->operation->request = request_start((Request){verb, pod->node, pod, .done = done, .step = queued});
}

static void on_last_read(Request *request) {
    step_queue_finish(request->step, request->status == 200 ? STEP_DONE : STEP_FAILED, "simulated");
}

static void on_pod_read(Request *request) {
    SimPod *pod = request->pod;

    if (request->status != 200) {
        step_queue_finish(request->step, STEP_FAILED, "simulated");
        return;
    }
    entry_take_version(pod, request->pod_version);
    if (pod->entry->driver.pod)
        send_request(pod, request->step, VERB_GET_NODE, on_last_read);
}

static StepResult eviction_result(const Request *request) {
    if (!request->is_sent)
        return STEP_DROPPED;
    if (request->status == 0)
        return STEP_FAILED;
    if (request->status == 200)
        return STEP_DONE;
    return request->status == 404 ? STEP_GONE : STEP_REFUSED;
}

static void on_evicted(Request *request) {
    step_queue_finish(request->step, eviction_result(request), "simulated");
}

/* A step that runs stays in its queue for as long as the pod is known. */
static void on_runtime_done(const Alarm *alarm) {
    const Run *run = alarm->subject;
    const SimPod *pod = run->box->pod;
    QueuedStep *queued = NULL;

    if (!pod->entry)
        return;
    LIST_FOREACH(queued, &pod->entry->driver.steps.steps, link)
        if (queued->step.kind == alarm->number && streq(queued->step.id, run->id))
            step_queue_finish(queued, STEP_DONE, NULL);
}

static void call_runtime(Run *run, const Step *step) {
    StepKind kind = step->kind;
    SimPod *pod = run->box->pod;
    usec_t done = world.now;

    trace(run->id, "podmend: %s", step_names[kind]);
    if (kind == STEP_STOP) {
        check_restart(run);
        if (step->timeout_usec == 0)
            note_episode(run->id, EPISODE_EARLY_RUN);
        done = run_signal(run, END_STOPPED, step->timeout_usec == 0);
        faults_maybe_kill(pod->node);
    } else {
        require(kind == STEP_REMOVE, pod->uid, "no other step is needed");
        require(!pod->node->is_dry_run, run->id, "a paused or dry-run node does not act");
        run->is_removed = true;
        entry_runtime_changed(pod);
    }
    alarm_at(done + MSEC(5), (Alarm){on_runtime_done, .subject = run, .number = kind, .node = pod->node});
}

static Run *find_run(const SimPod *pod, const char *id) {
    FOREACH(box, pod->boxes + 0, BOXES_MAX)
        FOREACH(run, box->runs, box->n_runs)
            if (streq((*run)->id, id))
                return *run;
    abort();
}

void operation_start(void *pod, QueuedStep *queued) {
    StepKind kind = queued->step.kind;

    queued->operation = NEW(Operation);
    if (kind == STEP_CONFIRM)
        send_request(pod, queued, VERB_GET_POD, on_pod_read);
    else if (kind == STEP_CHECK_START || kind == STEP_CHECK_QUOTA)
        send_request(pod, queued, VERB_GET_POD, on_last_read);
    else if (kind == STEP_EVICT)
        send_request(pod, queued, VERB_EVICT, on_evicted);
    else if (kind == STEP_PROBE_EVICTION)
        send_request(pod, queued, VERB_DRY_RUN, on_evicted);
    else
        call_runtime(find_run(pod, queued->step.id), &queued->step);
}

/* A reading of several requests is seen through. */
bool operation_is_queued(const Operation *operation) {
    const Request *request = operation->request;

    return request && !request->is_sent && request->step->step.kind != STEP_CONFIRM;
}

/* A request that has left still takes effect. */
void operation_cancel(Operation *operation) {
    if (operation->request)
        operation->request->is_finished = true;
    free(operation);
}

static void on_patched(Request *request) {
    SimPod *pod = request->pod;

    if (!pod->entry || !pod->entry->driver.pod)
        return;
    pod->entry->patch = NULL;
    if (request->status == 200)
        entry_take_version(pod, request->pod_version);
    else
        pod->entry->patch_retry_usec = world.now + RETRY_USEC;
    entry_wake_at(pod, world.now);
}

void patch_send(SimPod *pod, const StatusPatch *patch) {
    Entry *entry = pod->entry;
    StatusPatch sent = {.healthy = {patch->healthy.status, patch->healthy.reason, NULL},
                        .sync = patch->sync,
                        .remove_sync = patch->remove_sync,
                        .generation = patch->generation,
                        .remove_generation = patch->remove_generation};

    if (status_patch_is_empty(patch) || entry->patch)
        return;
    if (world.now < entry->patch_retry_usec)
        entry_wake_at(pod, entry->patch_retry_usec);
    else
        entry->patch = request_start((Request){VERB_PATCH_STATUS, pod->node, pod, .done = on_patched, .patch = sent});
}
