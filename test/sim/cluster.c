/* Random workloads, their controllers, and what their users do. */
#include "test/sim/sim.h"

static void add_box(Workload *workload, const char *name, ContainerKind kind, RestartPolicy restart_policy) {
    BoxSpec *spec = &workload->boxes[workload->n_boxes++];

    *spec = (BoxSpec){.name = name, .kind = kind, .restart_policy = restart_policy};
    spec->has_rule = restart_policy == RESTART_NEVER && one_in(2);
    spec->ignores_sigterm = one_in(3);
    spec->restarts_on_resize = restart_policy == RESTART_ALWAYS && one_in(2);
    spec->hook = kind == CONTAINER_INIT ? HOOK_NONE : (HookKind)below(HOOK_SLEEP + 1);
    spec->appetite = one_in(5) ? (Appetite)PICK_NUMBER(APPETITE_LARGE, APPETITE_LATE, APPETITE_FAST_LEAK, APPETITE_LEAK,
                                                       APPETITE_LEAK, APPETITE_LEAK, APPETITE_WARMING, APPETITE_WARMING,
                                                       APPETITE_FILES, APPETITE_GARBAGE)
                               : APPETITE_SMALL;
}

static void add_boxes(Workload *workload, RestartPolicy policy) {
    if (one_in(3))
        add_box(workload, "init", CONTAINER_INIT, policy == RESTART_NEVER ? RESTART_NEVER : RESTART_ON_FAILURE);
    if (one_in(3)) {
        add_box(workload, "sidecar", CONTAINER_SIDECAR, RESTART_ALWAYS);
        if (one_in(2))
            add_box(workload, "proxy", CONTAINER_SIDECAR, RESTART_ALWAYS);
    }
    add_box(workload, "main", CONTAINER_MAIN, policy);
    if (one_in(2))
        add_box(workload, "second", CONTAINER_MAIN, one_in(6) ? RESTART_NEVER : policy);

    BoxSpec *trigger = &workload->boxes[below(workload->n_boxes)];
    if (trigger->kind != CONTAINER_INIT && one_in(5))
        trigger->has_rule = trigger->rule_restarts_all = true;
}

static void workload_init(Workload *workload, const char *namespace) {
    const char *kind =
        PICK("ReplicaSet", "ReplicaSet", "ReplicaSet", "StatefulSet", "StatefulSet", "Job", "Node", NULL);

    *workload = (Workload){.namespace = namespace, .owner_kind = kind, .mirror = streq(kind, "Node")};
    workload->wants_label = one_in(3);
    workload->has_gates = one_in(5);
    workload->has_writable_volume = one_in(5);
    workload->born_with_tokens = one_in(8);
    workload->has_webhook = one_in(6);
    workload->has_local_data = one_in(3);
    workload->is_broken = one_in(10);
    workload->grace_usec = SECONDS(PICK_NUMBER(0, 6, 6, 30));
    add_boxes(workload, streq(kind, "Job") ? (RestartPolicy)(RESTART_ON_FAILURE + below(2)) : RESTART_ALWAYS);
    workload->is_short_of_memory = one_in(10);
    if (workload->is_short_of_memory)
        workload->boxes[below(workload->n_boxes)].appetite = APPETITE_LARGE;
}

void cluster_init(void) {
    static const char *const namespaces[N_WORKLOADS] = {"a", "b", "c", "d"};
    static const size_t workloads[N_SLOTS] = {0, 0, 0, 1, 1, 2, 3};

    sim.fault_seconds = 60U << below(5);
    sim.kubelet_seconds = 200U << below(4);
    sim.delete_limit.count = 1 + below(4);
    sim.delete_limit.span_usec = SECONDS(30 + 30 * below(3));
    labels_set(&sim.node_labels, "pool", "blue");
    strv_push(&sim.protected_namespaces, one_in(3) ? "d" : "kube-system");
    for (size_t i = 0; i < N_WORKLOADS; i++) {
        workload_init(&sim.workloads[i], namespaces[i]);
        rules_configure(i);
    }
    for (size_t i = 0; i < N_SLOTS; i++) {
        sim.slots[i].workload = &sim.workloads[workloads[i]];
        if (i > 0 && workloads[i] == workloads[i - 1])
            sim.slots[i].ordinal = sim.slots[i - 1].ordinal + 1;
    }
}

void api_commit(SimPod *pod) {
    pod->api.version++;
    pod->api.written_usec = sim.now;
    *APPEND(pod->versions, pod->n_versions) = pod->api;
}

static void commit_annotations(SimPod *pod) {
    const ApiPod *api = &pod->api;

    api_commit(pod);
    trace(pod->uid, "v%" PRIu64 " annotated: restart=%s (%s) release=%s recovery=%s keep=%s", api->version,
          api->restart, string_or(api->restart_container, "all"), api->release, string_or(api->recovery, ""),
          string_or(api->mark, ""));
    pod->rules = rules_of(pod->workload, api);
    pod->witness.may_write = true;
    pod->witness.timed_since_usec = 0;
    pod->witness.lapsed_usec = sim.now;
}

static void trace_creation(const SimPod *pod) {
    const Workload *workload = pod->workload;

    trace(pod->uid, "created as %s-%zu, owned by %s, grace %" PRIu64 " s", workload->namespace, pod->ordinal,
          string_or(workload->owner_kind, "none"), workload->grace_usec / USEC_PER_SEC);
    FOREACH(spec, workload->boxes + 0, workload->n_boxes)
        trace(pod->uid, "has %s: restart policy %u, hook %u%s", spec->name, spec->restart_policy, spec->hook,
              spec->rule_restarts_all ? ", restarts all" : "");
}

static void pod_create(Slot *slot) {
    Workload *workload = slot->workload;
    SimPod *pod = slot->pod = NEW(SimPod);

    *pod = (SimPod){.workload = workload, .ordinal = slot->ordinal, .api.generation = 1, .created_wall = sim.wall};
    name_format(pod->uid, "p%u", ++sim.n_pods);
    trace_creation(pod);
    for (size_t i = 0; i < workload->n_boxes; i++)
        pod->boxes[i] = (Box){.spec = &workload->boxes[i], .index = i};
    pod->crash_seconds = PICK_NUMBER(0, 0, 0, 2, 20, 60, 200);
    pod->oom_seconds = workload->is_short_of_memory || one_in(12) ? PICK_NUMBER(1, 20, 40, 60) : 0;
    pod->only_crasher = one_in(2) ? &pod->boxes[below(workload->n_boxes)] : NULL;
    pod->revision = workload->revision;
    pod->api.mark = PICK("true", "false", NULL, NULL);
    pod->never_ready = !sim.calm && (one_in(8) || (workload->is_broken && pod->revision == 0));
    pod->image_missing = !sim.calm && one_in(25);
    pod->api.healthy.is_gate = pod->api.recycled.is_gate = workload->has_gates;
    if (sim.now < sim.boot_usec)
        pod->witness.confused_usec = sim.boot_usec;
    pod->witness.may_write = workload->has_gates || workload->born_with_tokens;
    if (workload->born_with_tokens) {
        name_format(pod->api.restart, TEMPLATE_TOKEN);
        name_format(pod->api.release, TEMPLATE_TOKEN);
    }
    api_commit(pod);
    pod->rules = rules_of(workload, &pod->api);
}

static void pod_destroy(Slot *slot) {
    SimPod *pod = TAKE_PTR(slot->pod);

    FOREACH_BOX(box, pod)
        free(box->runs);
    free(pod->losses);
    free(pod->versions);
    free(pod);
}

void cluster_terminate(SimPod *pod) {
    if (pod->api.terminating)
        return;
    pod->api.terminating = true;
    api_commit(pod);
    trace(pod->uid, "v%" PRIu64 " terminating", pod->api.version);
}

static bool labels_suit(const Workload *workload) {
    return !workload->wants_label || streq(labels_get(&sim.node_labels, "pool"), "blue");
}

bool pod_drifts(const SimPod *pod) {
    return !labels_suit(pod->workload);
}

bool workload_is_ordered(const Workload *workload) {
    return streq(workload->owner_kind, "StatefulSet");
}

bool slot_is_ready(const Slot *slot) {
    return slot->pod && slot->pod->api.status.ready && !slot->pod->api.terminating;
}

bool slot_is_in_order(const Slot *slot) {
    if (workload_is_ordered(slot->workload))
        FOREACH(lower, slot - slot->ordinal, slot->ordinal)
            if (!slot_is_ready(lower))
                return false;
    return true;
}

void pod_leave_traces(SimPod *pod) {
    pod->volumes_dirty = pod->sandbox_dirty = true;
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            run->dirty = true;
}

static void release(SimPod *pod) {
    pod_leave_traces(pod);
    name_format(pod->api.release, "%u", ++pod->n_tokens);
    commit_annotations(pod);
}

static void edit(SimPod *pod) {
    size_t index = below(pod->workload->n_boxes);
    const BoxSpec *spec = &pod->workload->boxes[index];
    bool resizes = spec->restarts_on_resize && !one_in(4);

    if (spec->restart_policy != RESTART_ALWAYS || pod->workload->mirror)
        return;
    if (resizes)
        pod->api.sizes[index]++;
    else
        pod->api.images[index]++;
    pod->api.generation++;
    api_commit(pod);
    trace(pod->uid, "v%" PRIu64 " %s has a new %s", pod->api.version, spec->name, resizes ? "size" : "image");
    blame_confuse(pod);

    if (resizes && one_in(3)) {
        note_episode(pod->uid, EPISODE_DEFERRED_RESIZE);
        pod->witness.deferral_usec = sim.now;
        pod->worker.defers_resize_until_usec = sim.now + SECONDS(PICK_NUMBER(5, 30, 200));
    }
}

static bool kubelet_is_at_work(const SimPod *pod) {
    FOREACH_BOX(box, pod) {
        const Run *run = box_last_run(box);

        if (run && box->spec->kind != CONTAINER_INIT &&
            (run->state != INSTANCE_RUNNING || run->doomed_usec != 0 || run->started_usec + SECONDS(1) > sim.now))
            return true;
    }
    return false;
}

static void use_pod(SimPod *pod) {
    ApiPod *api = &pod->api;

    if (every(250)) {
        api->restart_container = PICK("main", NULL);
        name_format(api->restart, "%u", ++pod->n_tokens);
        commit_annotations(pod);
    }
    if (every(250) && api->status.boxes[pod->workload->n_boxes - 1].ready)
        release(pod);
    else if (every(60) && pod->witness.was_ready && kubelet_is_at_work(pod)) {
        note_episode(pod->uid, EPISODE_RELEASE_IN_MOTION);
        release(pod);
    }
    if (every(500)) {
        api->recovery = PICK("None", "Delete", "RestartPod", "nonsense", NULL);
        commit_annotations(pod);
    }
    if (every(1000)) {
        api->mark = PICK("true", "false", NULL);
        commit_annotations(pod);
    }
    if (every(1000))
        pod->workload->revision = (unsigned)below(N_REVISIONS);
    if (every(sim.kubelet_seconds / 2))
        edit(pod);
    if (every(600))
        pod->never_ready = !pod->never_ready;
    if (every(api->status.phase >= PHASE_SUCCEEDED ? 30 : 900))
        cluster_terminate(pod);
    if (pod->webhook_usec != 0 && pod->webhook_usec <= sim.now)
        cluster_terminate(pod);
}

void cluster_tick(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS) {
        SimPod *pod = slot->pod;

        if (!pod) {
            if (labels_suit(slot->workload) && slot_is_in_order(slot) && one_in(4))
                pod_create(slot);
        } else if (!pod->api.terminating)
            use_pod(pod);
        else if (pod->worker.stopped && one_in(4)) {
            trace(pod->uid, "gone");
            pod_destroy(slot);
        }
    }
}

void cluster_done(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS) {
        if (slot->pod)
            pod_destroy(slot);
        cJSON_Delete(slot->file);
    }
    FOREACH(section, sim.sections + 0, N_SECTIONS)
        policy_section_done(section);
    labels_done(&sim.node_labels);
    strv_done(&sim.protected_namespaces);
    free(sim.evictions);
    free(sim.rehearsals);
    cJSON_Delete(sim.node_file);
}
