#include "test/sim/sim.h"

/* What a wall-clock date looks like to someone who knows only its age. */
static usec_t date_on_timeline(uint64_t wall) {
    return usec_sub(sim.now, usec_sub(sim.wall, wall));
}

static char *run_id(const Box *box, size_t number) {
    return number > 0 ? xstrdup(box->runs[number - 1].id) : NULL;
}

static Container view_container(const Box *box) {
    Container container = {
        .name = xstrdup(box->spec->name),
        .kind = box->spec->kind,
        .restart_policy = box->spec->restart_policy,
        .pre_stop = {.kind = box->spec->hook, .sleep_usec = SECONDS(3)},
        .id = run_id(box, box->status.run),
        .exited_id = run_id(box, box->status.exited_run),
        .waiting_reason = box->status.waits_for_image ? xstrdup("ImagePullBackOff") : NULL,
        .running = box->status.running,
        .ready = box->status.ready,
    };

    if (box->spec->restarts_on_42) {
        ExitRule *rule = APPEND(container.rules, container.n_rules);
        *APPEND(rule->codes, rule->n_codes) = 42;
    }
    return container;
}

static Condition view_condition(Condition condition) {
    condition.reason = xstrdup(condition.reason);
    return condition;
}

Pod *view_pod(const SimPod *truth) {
    const Workload *workload = truth->workload;
    Pod *pod = NEW(Pod);

    *pod = (Pod){
        .ref = {.namespace = xstrdup(workload->namespace),
                .name = xstrdup("pod"),
                .uid = xstrdup(truth->uid),
                .runtime_uid = xstrdup(truth->uid),
                .owner_kind = xstrdup(workload->owner_kind),
                .owner_uid = workload->owner_kind ? xstrdup(workload->namespace) : NULL},
        .version = truth->version,
        .created_usec = date_on_timeline(truth->created_wall),
        .annotations = labels_copy(&truth->annotations),
        .created_with_restart = pod_was_born_with(truth, ANNOTATION_RESTART),
        .created_with_release = pod_was_born_with(truth, ANNOTATION_RELEASE),
        .mirror = workload->mirror,
        .terminating = truth->terminating_usec != 0,
        .grace_usec = workload->grace_usec,
        .phase = truth->phase,
        .started = truth->started_usec != 0,
        .healthy = view_condition(truth->healthy),
        .recycled = view_condition(truth->recycled),
    };
    FOREACH_BOX(box, truth)
        *APPEND(pod->containers, pod->n_containers) = view_container(box);
    if (workload->has_writable_volume)
        *APPEND(pod->volumes, pod->n_volumes) = (Volume){xstrdup("data"), VOLUME_WRITABLE};
    if (workload->wants_label)
        strv_push(&selector_add(&pod->affinity.node_selector, "pool", OPERATOR_IN)->values, "blue");
    return pod;
}

RuntimeView view_runtime(const SimPod *pod) {
    RuntimeView view = {.sandbox_id = pod->sandbox_ready ? xasprintf("%s/%u", pod->uid, pod->sandbox) : NULL};

    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (!run->removed)
                *APPEND(view.instances, view.n_instances) = (Instance){
                    .id = xstrdup(run->id),
                    .sandbox_id = xasprintf("%s/%u", pod->uid, run->sandbox),
                    .name = xstrdup(box->spec->name),
                    .attempt = (uint64_t)(run - box->runs),
                    .created_at = run->created_wall,
                    .state = run->state,
                    .ran = run->state == INSTANCE_EXITED && run->ready_usec != 0,
                    .exit_code = run->exit_code,
                    .exited_usec = run->state == INSTANCE_EXITED ? date_on_timeline(run->exited_wall) : 0,
                };
    return view;
}

void view_policy(SimPod *pod) {
    _cleanup_(pod_freep) Pod *view = view_pod(pod);

    policy_done(&pod->policy);
    policy_resolve(sim.sections, N_WORKLOADS, view, &pod->policy);
    pod->witness.timed_since_usec = 0;
}
