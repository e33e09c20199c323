/* The truth as the API server and the runtime tell it, in the terms of agent/kube/decode.c and agent/runtime/. */
#include "test/sim/sim.h"

/* What a wall-clock date looks like to someone who knows only its age. */
static usec_t date_on_timeline(uint64_t wall) {
    return usec_sub(sim.now, usec_sub(sim.wall, wall));
}

static char *run_id(const Box *box, size_t number) {
    return number > 0 ? xstrdup(box->runs[number - 1].id) : NULL;
}

static Container view_container(const Box *box, const ApiPod *api) {
    const BoxStatus *status = &api->status.boxes[box->index];
    Container container = {
        .name = xstrdup(box->spec->name),
        .kind = box->spec->kind,
        .restart_policy = box->spec->restart_policy,
        .image_hash = 1 + box->index + (uint64_t)BOXES_MAX * api->images[box->index],
        .size_hash = box->spec->restarts_on_resize ? 1 + api->sizes[box->index] : 0,
        .pre_stop = {.kind = box->spec->hook, .sleep_usec = SLEEP_HOOK_USEC},
        .id = run_id(box, status->run),
        .exited_id = run_id(box, status->exited_run),
        .waiting_reason = xstrdup(status->waiting_reason),
        .restart_count = status->run > 0 ? status->run - 1 : 0,
        .running = status->running,
        .started = status->running,
        .ready = status->ready,
    };

    if (box->spec->has_rule) {
        ExitRule *rule = APPEND(container.rules, container.n_rules);

        rule->restarts_all = box->spec->rule_restarts_all;
        *APPEND(rule->codes, rule->n_codes) = RULE_EXIT_CODE;
    }
    return container;
}

static Condition view_condition(Condition condition) {
    condition.reason = xstrdup(condition.reason);
    return condition;
}

static void add_annotation(Labels *annotations, const char *key, const char *value) {
    if (!isempty(value))
        labels_set(annotations, key, value);
}

static Labels view_annotations(const ApiPod *api) {
    Labels annotations = {0};

    add_annotation(&annotations, "podmend.io/restart", api->restart);
    add_annotation(&annotations, "podmend.io/restart-containers", api->restart_container);
    add_annotation(&annotations, "podmend.io/restarted", api->restarted);
    add_annotation(&annotations, "podmend.io/release", api->release);
    add_annotation(&annotations, "podmend.io/released", api->released);
    add_annotation(&annotations, "podmend.io/recovery", api->recovery);
    add_annotation(&annotations, "podmend.io/sync", api->has_sync ? "sync" : NULL);
    return annotations;
}

static Readiness view_readiness(const PodStatus *status) {
    if (status->start_second == 0)
        return (Readiness){0};
    return (Readiness){
        .ready = status->ready,
        .has_changed = status->ready_second > status->start_second + 1,
        .stamp = status->ready_second,
        .since_usec = date_on_timeline(SECONDS(status->ready_second)),
    };
}

Pod *view_pod(const SimPod *truth, uint64_t version) {
    const Workload *workload = truth->workload;
    const ApiPod *api = &truth->versions[version - 1];
    Pod *pod = NEW(Pod);

    *pod = (Pod){
        .ref = {.namespace = xstrdup(workload->namespace),
                .name = xasprintf("pod-%zu", truth->ordinal),
                .uid = xstrdup(truth->uid),
                .runtime_uid = xstrdup(truth->uid),
                .owner_kind = xstrdup(workload->owner_kind),
                .owner_uid = workload->owner_kind ? xstrdup(workload->namespace) : NULL,
                .template_hash = xstrdup(truth->revision == 0 ? "first" : "second")},
        .version = api->version,
        .generation = api->generation,
        .created_usec = date_on_timeline(truth->created_wall),
        .annotations = view_annotations(api),
        .created_with_restart = streq(api->restart, TEMPLATE_TOKEN),
        .created_with_release = streq(api->release, TEMPLATE_TOKEN),
        .mirror = workload->mirror,
        .terminating = api->terminating,
        .grace_usec = workload->grace_usec,
        .phase = api->status.phase,
        .started = api->status.start_second != 0,
        .ending = api->status.ending,
        .end_reason = xstrdup(api->status.end_reason),
        .all_restarting = api->status.all_restarting,
        .resize = api->status.resize,
        .readiness = view_readiness(&api->status),
        .ready = {.status = api->status.ready && !api->marked_unready ? TRUTH_TRUE : TRUTH_FALSE,
                  .reason = api->marked_unready ? xstrdup(REASON_RESTARTING) : NULL},
        .healthy = view_condition(api->healthy),
        .recycled = view_condition(api->recycled),
    };
    FOREACH_BOX(box, truth)
        *APPEND(pod->containers, pod->n_containers) = view_container(box, api);
    if (workload->has_writable_volume)
        *APPEND(pod->volumes, pod->n_volumes) = (Volume){.name = xstrdup("data"), .kind = VOLUME_WRITABLE};
    if (workload->has_local_data)
        *APPEND(pod->volumes, pod->n_volumes) =
            (Volume){.name = xstrdup("scratch"), .kind = VOLUME_EMPTY_DIR, .is_local_data = true};
    add_annotation(&pod->foreign_annotations, MARK_ANNOTATION, api->mark);
    if (workload->wants_label)
        strv_push(&selector_add(&pod->affinity.node_selector, "pool", OPERATOR_IN)->values, "blue");
    return pod;
}

static Instance view_instance(const SimPod *pod, const Box *box, const Run *run) {
    bool exited = run->state == INSTANCE_EXITED, ran = exited && run->started_usec != 0;

    return (Instance){
        .id = xstrdup(run->id),
        .sandbox_id = xasprintf("%s/%u", pod->uid, run->sandbox),
        .name = xstrdup(box->spec->name),
        .attempt = (uint64_t)(run - box->runs),
        .created_at = run->created_wall,
        .created_usec = date_on_timeline(run->created_wall),
        .before_boot = run->boot != sim.boot,
        .state = run->state,
        .started_usec = run->started_usec,
        .log_path = run->started_usec != 0 ? xstrdup(run->id) : NULL,
        .ran = ran,
        .exit_code = run->exit_code,
        .exited_usec = exited ? date_on_timeline(run->exited_wall) : 0,
        .run_usec = ran ? run->exited_usec - run->started_usec : 0,
    };
}

RuntimeView view_runtime(const SimPod *pod) {
    RuntimeView view = {.sandbox_id = pod->sandbox_ready ? xasprintf("%s/%u", pod->uid, pod->sandbox) : NULL};

    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (!run->removed)
                *APPEND(view.instances, view.n_instances) = view_instance(pod, box, run);
    return view;
}
