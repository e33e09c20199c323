/* The nodes, the workloads and their controllers. */
#include "test/fleet/fleet.h"

void world_begin(uint64_t seed, size_t n_nodes) {
    world = (World){.seed = seed, .random = string_hash("fleet") * (seed + 1), .n_nodes = n_nodes};
    world.now = world.born_usec = world.calm_usec = 20000 * USEC_PER_DAY + below(USEC_PER_SEC);
    world.nodes = xcalloc(n_nodes, sizeof(Node));
    FOREACH(node, world.nodes, n_nodes) {
        node->name = xasprintf("node%td", node - world.nodes);
        node->origin_usec = between(USEC_PER_DAY, 1000 * USEC_PER_DAY);
        agent_start(node);
    }
}

static void pod_destroy(SimPod *pod) {
    FOREACH(box, pod->boxes + 0, BOXES_MAX) {
        FOREACH(run, box->runs, box->n_runs) {
            free((*run)->id);
            free(*run);
        }
        free(box->runs);
    }
    free(pod->uid);
    free(pod->name);
    free(pod->versions);
    free(pod->file);
    free(pod);
}

static void workload_free(Workload *workload) {
    FOREACH(pod, workload->pods, workload->n_pods)
        pod_destroy(*pod);
    FOREACH(section, workload->sections + 0, ELEMENTSOF(workload->sections))
        policy_section_done(section);
    free(workload->name);
    free(workload->pods);
    free(workload->evictions);
    free(workload->outbreaks);
    free(workload);
}

void world_end(void) {
    FOREACH(node, world.nodes, world.n_nodes) {
        agent_free(node);
        free(node->name);
        free(node->pods);
        free(node->file);
    }
    FOREACH(workload, world.workloads, world.n_workloads)
        workload_free(*workload);
    free(world.nodes);
    free(world.workloads);
    free(world.evictions);
    server_done();
    network_done();
    alarms_done();
}

static void assign(PolicySection *section, PolicyKey key, const char *value) {
    *APPEND(section->assignments, section->n_assignments) =
        (Assignment){key, xstrdup(value), xstrdup(policy_settings[key].key)};
}

static void assign_rate(PolicySection *section, PolicyKey key, Rate rate) {
    _cleanup_free_ char *text = xasprintf("%" PRIu64 "/%" PRIu64 "s", rate.count, rate.span_usec / USEC_PER_SEC);

    if (rate.count != 0)
        assign(section, key, text);
}

Workload *workload_add(Workload model) {
    static const char *const recoveries[] = {"Kubelet", "Delete", "RestartGroup", "DeleteGroup"};
    Workload *workload = *APPEND(world.workloads, world.n_workloads) = NEW(Workload);
    _cleanup_free_ char *replace_limit = xasprintf("%" PRIu64, model.replace_limit);

    *workload = model;
    workload->name = xasprintf("w%zu", world.n_workloads);
    assign(workload->sections, KEY_RECOVERY, recoveries[model.kind]);
    assign(workload->sections, KEY_GROUP_BY, "group");
    assign_rate(workload->sections, KEY_OWNER_DELETE_LIMIT, model.owner_limit);
    assign_rate(workload->sections, KEY_FAILURE_LIMIT, model.failure_limit);
    assign(workload->sections, KEY_REPLACE_LIMIT, model.replace_limit != 0 ? replace_limit : "off");
    workload->sections[1].is_shadow = true;
    workload->sections[1].origin = xstrdup("shadow");
    assign(&workload->sections[1], KEY_RECOVERY, recoveries[model.kind]);
    assign(&workload->sections[2], KEY_DRY_RUN, "yes");
    return workload;
}

bool workload_is_group(const Workload *workload) {
    return workload->kind == KIND_RESTART_GROUP || workload->kind == KIND_DELETE_GROUP;
}

SimPod *pod_create(Workload *workload, size_t ordinal, Node *node) {
    SimPod *pod = NEW(SimPod);

    *pod = (SimPod){
        .workload = workload,
        .node = node,
        .ordinal = ordinal,
        .number = workload->n_pods,
        .name = xasprintf("%s-%zu", workload->name, workload->replaces_at_once ? workload->n_pods : ordinal),
        .uid = xasprintf("%s-p%zu", workload->name, workload->n_pods),
        .created_usec = world.now,
        .boxes = {{.pod = pod, .name = "app"}, {.pod = pod, .name = "helper"}},
    };
    *APPEND(workload->pods, workload->n_pods) = pod;
    *APPEND(node->pods, node->n_pods) = pod;
    node->has_covered_pod |= workload->kind != KIND_UNCOVERED;
    trace(pod->uid, "is created on %s as member %zu", node->name, ordinal);
    if (workload->is_hopeless && (ordinal == 0 || !workload_is_group(workload)))
        pod_break(pod);
    server_commit_pod(pod);
    return pod;
}

static void on_replace(const Alarm *alarm) {
    const SimPod *old = alarm->subject;

    (void)pod_create(old->workload, old->ordinal, node_pick());
}

void pod_replace(SimPod *pod) {
    if (!pod->workload->is_removed)
        alarm_in(between(MSEC(10), MSEC(500)), (Alarm){on_replace, .subject = pod});
}

void pod_lose(SimPod *pod) {
    trace(pod->uid, "is lost");
    entry_close(pod);
    string_set(&pod->file, NULL);
    pod->api.is_terminating = pod->api.is_gone = true;
    server_commit_pod(pod);
    FOREACH(box, pod->boxes + 0, pod->workload->n_boxes)
        run_end(box_newest(box), END_DELETED, 137);
    watches_regroup(pod->node);
    alarm_in(between(SECONDS(1), MINUTES(6)), (Alarm){on_replace, .subject = pod});
}

Node *node_pick(void) {
    return &world.nodes[1 + below(world.n_nodes - 1)];
}

bool node_is_braked(const Node *node) {
    return node->is_paused || node->is_dry_run;
}

usec_t node_time(const Node *node, usec_t usec) {
    return usec + node->origin_usec - world.born_usec;
}

usec_t world_time(const Node *node, usec_t node_usec) {
    return node_usec + world.born_usec - node->origin_usec;
}
