/* Carries out a pod's steps and its status patch, by the contract of agent/act/executor.h. */
#include "test/fleet/fleet.h"

#define RETRY_USEC SECONDS(2)

static void finish_confirm(SimPod *pod, bool is_done) {
    Entry *entry = pod->entry;

    entry->confirm = NULL;
    if (is_done)
        entry->confirmed_usec = node_time(pod->node, entry->confirm_began_usec);
    else
        entry->confirm_retry_usec = world.now + RETRY_USEC;
    entry_step_finished(pod, &(Step){.kind = STEP_CONFIRM}, is_done ? STEP_DONE : STEP_FAILED);
}

static bool is_awaited(const Request *request) {
    return request->pod->entry && !request->pod->entry->is_gone;
}

static void on_node_read(Request *request) {
    if (is_awaited(request))
        finish_confirm(request->pod, request->status == 200);
}

static void on_pod_read(Request *request) {
    SimPod *pod = request->pod;

    if (!is_awaited(request))
        return;
    if (request->status != 200) {
        finish_confirm(pod, false);
        return;
    }
    entry_take_version(pod, request->pod_version);
    pod->entry->confirm = request_start((Request){VERB_GET_NODE, pod->node, pod, .done = on_node_read});
}

static void confirm(SimPod *pod) {
    Entry *entry = pod->entry;

    if (entry->confirm)
        return;
    if (world.now < entry->confirm_retry_usec) {
        entry_wake_at(pod, entry->confirm_retry_usec);
        return;
    }
    entry->confirm_began_usec = world.now;
    entry->confirm = request_start((Request){VERB_GET_POD, pod->node, pod, .done = on_pod_read});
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
    if (!is_awaited(request))
        return;
    request->pod->entry->eviction = NULL;
    entry_step_finished(request->pod, &(Step){.kind = STEP_EVICT}, eviction_result(request));
}

static void evict(SimPod *pod, const Step *step) {
    if (!pod->entry->eviction)
        pod->entry->eviction = request_start((Request){VERB_EVICT, pod->node, pod, .done = on_evicted,
                                                       .send_by_usec = world_time(pod->node, step->send_by_usec)});
}

static void on_dry_run(Request *request) {
    if (!is_awaited(request))
        return;
    request->pod->entry->dry_run = NULL;
    entry_step_finished(request->pod, &(Step){.kind = STEP_PROBE_EVICTION}, eviction_result(request));
}

static void probe_eviction(SimPod *pod) {
    if (!pod->entry->dry_run)
        pod->entry->dry_run = request_start((Request){VERB_DRY_RUN, pod->node, pod, .done = on_dry_run});
}

static void on_runtime_done(const Alarm *alarm) {
    Run *run = alarm->subject;
    SimPod *pod = run->box->pod;

    if (!pod->entry)
        return;

    Strv *calls = &pod->entry->runtime_calls;
    char **call = calls->items + string_index((const char *const *)calls->items, calls->n, run->id);
    free(*call);
    REMOVE(calls->items, calls->n, call);
    entry_step_finished(pod, &(Step){.kind = (StepKind)alarm->number, .id = run->id}, STEP_DONE);
}

static void call_runtime(Run *run, StepKind kind) {
    SimPod *pod = run->box->pod;
    usec_t done = world.now;

    if (strv_contains(&pod->entry->runtime_calls, run->id))
        return;
    trace(run->id, "podmend: %s", step_names[kind]);
    strv_push(&pod->entry->runtime_calls, run->id);
    if (kind == STEP_STOP) {
        check_restart(run);
        done = run_signal(run, END_STOPPED);
        faults_maybe_kill(pod->node);
    } else {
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

static void on_patched(Request *request) {
    SimPod *pod = request->pod;

    if (!is_awaited(request))
        return;
    pod->entry->patch = NULL;
    if (request->status == 200)
        entry_take_version(pod, request->pod_version);
    else
        pod->entry->patch_retry_usec = world.now + RETRY_USEC;
    entry_wake_at(pod, world.now);
}

static void patch_status(SimPod *pod, const StatusPatch *patch) {
    Entry *entry = pod->entry;
    StatusPatch sent = {.healthy = {patch->healthy.status, patch->healthy.reason, NULL},
                        .sync = patch->sync,
                        .remove_sync = patch->remove_sync};

    if (status_patch_is_empty(patch) || entry->patch)
        return;
    if (world.now < entry->patch_retry_usec)
        entry_wake_at(pod, entry->patch_retry_usec);
    else
        entry->patch = request_start((Request){VERB_PATCH_STATUS, pod->node, pod, .done = on_patched, .patch = sent});
}

void steps_sync(SimPod *pod, const Outcome *outcome) {
    bool lists_eviction = false;

    pod->was_kept |= outcome->deletion.block != BLOCK_NONE || outcome->deletion.retry_usec != 0;
    patch_status(pod, &outcome->patch);
    FOREACH(step, outcome->steps, outcome->n_steps) {
        lists_eviction |= step->kind == STEP_EVICT;
        if (step->kind == STEP_CONFIRM)
            confirm(pod);
        else if (step->kind == STEP_EVICT)
            evict(pod, step);
        else if (step->kind == STEP_PROBE_EVICTION)
            probe_eviction(pod);
        else {
            require(step->kind == STEP_STOP || step->kind == STEP_REMOVE, pod->uid, "no other step is needed");
            call_runtime(find_run(pod, step->id), step->kind);
        }
    }
    if (!lists_eviction)
        request_drop(pod->entry->eviction);
}
