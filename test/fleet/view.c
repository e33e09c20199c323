/* The truth as the API server and the runtime tell it, dated by the node's own clock. */
#include "test/fleet/fleet.h"

static usec_t whole_seconds(usec_t usec) {
    return usec - usec % USEC_PER_SEC;
}

static Container view_container(const Box *box, const BoxStatus *status) {
    bool runs = status->run && status->run != status->exited_run;

    return (Container){
        .name = xstrdup(box->name),
        .id = status->run ? xstrdup(status->run->id) : NULL,
        .exited_id = status->exited_run ? xstrdup(status->exited_run->id) : NULL,
        .waiting_reason = status->run && !runs ? xstrdup("CrashLoopBackOff") : NULL,
        .restart_count = status->run ? status->run->attempt : 0,
        .running = runs,
        .started = runs,
        .ready = status->is_ready,
    };
}

/* Groups share a namespace, so that only their labels tell them apart. */
Pod *view_pod(const SimPod *truth, size_t version) {
    const Workload *workload = truth->workload;
    const ApiPod *api = &truth->versions[version - 1];
    usec_t ready_changed = whole_seconds(MAX(api->ready_changed_usec, truth->created_usec));
    Pod *pod = NEW(Pod);

    *pod = (Pod){
        .ref = {.namespace = xstrdup(workload_is_group(workload) ? "groups" : workload->name),
                .name = xstrdup(truth->name),
                .uid = xstrdup(truth->uid),
                .runtime_uid = xstrdup(truth->uid),
                .owner_kind = xstrdup("ReplicaSet"),
                .owner_uid = xstrdup(workload->name),
                .template_hash = xstrdup("first")},
        .version = version,
        .generation = 1,
        .created_usec = node_time(truth->node, whole_seconds(truth->created_usec)),
        .created_stamp = whole_seconds(truth->created_usec),
        .has_generated_name = workload->replaces_at_once,
        .reads_generation = workload->reads_generation,
        .grace_usec = GRACE_USEC,
        .phase = api->boxes[0].run ? PHASE_RUNNING : PHASE_PENDING,
        .started = api->boxes[0].run,
        .terminating = api->is_terminating,
        .readiness = {.ready = api->is_ready,
                      .has_changed = api->ready_changed_usec != 0,
                      .stamp = ready_changed / USEC_PER_SEC,
                      .since_usec = node_time(truth->node, ready_changed)},
        .healthy = {.status = api->healthy, .reason = xstrdup(api->healthy_reason)},
    };
    _cleanup_free_ char *generation = api->generation != 0 ? xasprintf("%" PRIu64, api->generation) : NULL;
    labels_set(&pod->annotations, ANNOTATION_GENERATION, generation);
    labels_set(&pod->labels, "group", workload->name);
    labels_set(&pod->annotations, ANNOTATION_SYNC, api->has_sync ? "sync" : NULL);
    for (size_t i = 0; i < workload->n_boxes; i++)
        *APPEND(pod->containers, pod->n_containers) = view_container(&truth->boxes[i], &api->boxes[i]);
    return pod;
}

static Instance view_instance(const SimPod *pod, const Run *run) {
    bool has_exited = run->end != END_NONE;

    return (Instance){
        .id = xstrdup(run->id),
        .sandbox_id = xstrdup(pod->uid),
        .name = xstrdup(run->box->name),
        .attempt = run->attempt,
        .created_at = run->created_usec,
        .created_usec = node_time(pod->node, run->created_usec),
        .state = has_exited               ? INSTANCE_EXITED
                 : run->started_usec != 0 ? INSTANCE_RUNNING
                                          : INSTANCE_CREATED,
        .started_usec = run->started_usec != 0 ? node_time(pod->node, run->started_usec) : 0,
        .ran = has_exited,
        .exit_code = run->code,
        .exited_usec = has_exited ? node_time(pod->node, run->exited_usec) : 0,
        .run_usec = has_exited ? run->exited_usec - run->started_usec : 0,
    };
}

RuntimeView view_runtime(const SimPod *pod) {
    RuntimeView view = {.sandbox_id = pod->boxes[0].n_runs > 0 ? xstrdup(pod->uid) : NULL};

    FOREACH(box, pod->boxes + 0, BOXES_MAX)
        FOREACH(run, box->runs, box->n_runs)
            if (!(*run)->is_removed)
                *APPEND(view.instances, view.n_instances) = view_instance(pod, *run);
    return view;
}
