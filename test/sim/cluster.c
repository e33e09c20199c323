/* Random workloads and policies, what their users do, and what goes wrong on the node. */
#include "test/sim/sim.h"

#define TEMPLATE_TOKEN "template"

static const char *random_value(PolicyKey key) {
    switch (key) {
    case KEY_ALLOW_ANNOTATIONS:
        return PICK("yes", "yes", "yes", "yes", "restart release", "no");
    case KEY_DELETE_OWNERS:
        return PICK("Job", "none", "Node", "ReplicaSet");
    case KEY_DRY_RUN:
        return PICK("no", "no", "no", "no", "no", "yes");
    case KEY_RECOVERY:
        return PICK("Kubelet", "RestartPod", "RestartPod", "Delete", "Delete", "None");
    case KEY_ON_OOM:
        return PICK("Restart", "Restart", "Delete");
    case KEY_FAILURE_LIMIT:
        return PICK("off", "2/20s", "3/2min");
    case KEY_START_DEADLINE:
        return PICK("off", "20s", "90s");
    case KEY_UNREADY_DEADLINE:
        return PICK("off", "20s", "1min");
    case KEY_DELETE_DELAY:
        return PICK("0", "5s", "40s");
    case KEY_MAX_RESTART_DELAY:
        return PICK("off", "2s", "15s");
    case KEY_ON_DRIFT:
        return PICK("Report", "Delete");
    case KEY_ON_RELEASE:
        return PICK("Restart", "Restart", "Restart", "Restart", "Noop");
    default:
        return "data";
    }
}

static void configure(size_t index) {
    PolicySection *section = &sim.sections[index];
    bool unconfigured = one_in(12);

    policy_section_done(section);
    *section = (PolicySection){0};
    strv_push(&section->namespaces, sim.workloads[index].namespace);
    for (PolicyKey key = 0; key < N_POLICY_KEYS && !unconfigured; key++)
        if (key == KEY_ALLOW_ANNOTATIONS || key == KEY_ON_RELEASE || !one_in(3)) {
            const char *value = random_value(key);

            trace(NULL, "%s: %s=%s", sim.workloads[index].namespace, policy_settings[key].key, value);
            *APPEND(section->assignments, section->n_assignments) = (Assignment){key, xstrdup(value), xstrdup("sim")};
        }
}

static void add_box(Workload *workload, const char *name, ContainerKind kind, RestartPolicy restart_policy) {
    BoxSpec *spec = &workload->boxes[workload->n_boxes++];

    *spec = (BoxSpec){.name = name, .kind = kind, .restart_policy = restart_policy};
    spec->restarts_on_42 = restart_policy == RESTART_NEVER && one_in(2);
    spec->ignores_sigterm = one_in(3);
    spec->hook = (HookKind)below(HOOK_SLEEP + 1);
}

static void workload_init(Workload *workload, const char *namespace) {
    const char *kind = PICK("ReplicaSet", "ReplicaSet", "ReplicaSet", "ReplicaSet", "StatefulSet", "Job", "Node", NULL);
    RestartPolicy policy = streq(kind, "Job") ? (RestartPolicy)(RESTART_ON_FAILURE + below(2)) : RESTART_ALWAYS;

    *workload = (Workload){.namespace = namespace, .owner_kind = kind, .mirror = streq(kind, "Node")};
    workload->wants_label = one_in(3);
    workload->has_gates = one_in(5);
    workload->has_writable_volume = one_in(5);
    workload->born_with_tokens = one_in(8);
    workload->grace_usec = SECONDS(6 * below(3));
    if (one_in(3))
        add_box(workload, "init", CONTAINER_INIT, policy == RESTART_NEVER ? RESTART_NEVER : RESTART_ON_FAILURE);
    if (one_in(3))
        add_box(workload, "sidecar", CONTAINER_SIDECAR, RESTART_ALWAYS);
    add_box(workload, "main", CONTAINER_MAIN, policy);
    if (one_in(2))
        add_box(workload, "second", CONTAINER_MAIN, one_in(6) ? RESTART_NEVER : policy);
}

void cluster_init(void) {
    static const char *const namespaces[N_WORKLOADS] = {"a", "b", "c", "d"};

    sim.fault_seconds = 60U << below(5);
    sim.delete_limit.count = 1 + below(4);
    sim.delete_limit.span_usec = SECONDS(30 + 30 * below(3));
    labels_set(&sim.node_labels, "pool", "blue");
    strv_push(&sim.protected_namespaces, one_in(3) ? "d" : "kube-system");
    for (size_t i = 0; i < N_WORKLOADS; i++) {
        workload_init(&sim.workloads[i], namespaces[i]);
        configure(i);
    }
    for (size_t i = 0; i < N_SLOTS; i++)
        sim.slots[i].workload = &sim.workloads[i % N_WORKLOADS];
}

static void annotate(SimPod *pod, const char *key, const char *value) {
    trace(pod->uid, "annotated %s=%s", key, string_or(value, ""));
    labels_set(&pod->annotations, key, value);
    pod->version++;
    pod->witness.may_write = true;
    view_policy(pod);
}

static void request(SimPod *pod, const char *key) {
    Name token;

    name_format(token, "%u", ++pod->n_tokens);
    annotate(pod, key, token);
}

static void pod_create(Slot *slot) {
    static const unsigned crash_seconds[] = {0, 0, 2, 20, 60, 200};
    Workload *workload = slot->workload;
    SimPod *pod = slot->pod = NEW(SimPod);

    *pod = (SimPod){.workload = workload, .version = 1, .created_wall = sim.wall};
    name_format(pod->uid, "p%u", ++sim.n_pods);
    trace(pod->uid, "created in %s, owned by %s", workload->namespace, string_or(workload->owner_kind, "none"));
    for (size_t i = 0; i < workload->n_boxes; i++)
        pod->boxes[i].spec = &workload->boxes[i];
    pod->crash_seconds = crash_seconds[below(ELEMENTSOF(crash_seconds))];
    pod->never_ready = !sim.calm && one_in(8);
    pod->image_missing = !sim.calm && one_in(25);
    pod->healthy.is_gate = pod->recycled.is_gate = pod->witness.may_write = workload->has_gates;
    view_policy(pod);
    if (workload->born_with_tokens) {
        annotate(pod, ANNOTATION_RESTART, TEMPLATE_TOKEN);
        annotate(pod, ANNOTATION_RELEASE, TEMPLATE_TOKEN);
    }
}

bool pod_was_born_with(const SimPod *pod, const char *key) {
    return streq(labels_get(&pod->annotations, key), TEMPLATE_TOKEN);
}

static void pod_destroy(Slot *slot) {
    SimPod *pod = TAKE_PTR(slot->pod);

    FOREACH_BOX(box, pod)
        free(box->runs);
    labels_done(&pod->annotations);
    policy_done(&pod->policy);
    free(pod);
}

void cluster_terminate(SimPod *pod) {
    if (pod->terminating_usec != 0)
        return;
    trace(pod->uid, "terminating");
    pod->terminating_usec = sim.now;
    pod->version++;
}

static bool labels_suit(const Workload *workload) {
    return !workload->wants_label || streq(labels_get(&sim.node_labels, "pool"), "blue");
}

bool pod_drifts(const SimPod *pod) {
    return !labels_suit(pod->workload);
}

/* A tenant has left its traces everywhere. */
static void release(SimPod *pod) {
    pod->volumes_dirty = pod->sandbox_dirty = true;
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            run->dirty = true;
    request(pod, ANNOTATION_RELEASE);
}

static void use_pod(SimPod *pod) {
    if (every(250)) {
        annotate(pod, ANNOTATION_RESTART_CONTAINERS, PICK("main", NULL));
        request(pod, ANNOTATION_RESTART);
    }
    if (every(250) && pod->boxes[pod->workload->n_boxes - 1].status.ready)
        release(pod);
    if (every(500))
        annotate(pod, ANNOTATION_PREFIX "recovery", PICK("None", "Delete", "RestartPod", "nonsense", NULL));
    if (every(600))
        pod->never_ready = !pod->never_ready;
    if (every(pod->phase >= PHASE_SUCCEEDED ? 30 : 900))
        cluster_terminate(pod);
}

static void break_things(void) {
    static const char *const names[N_FAULTS] = {"API down", "runtime down", "watch silent", "disk full", "paused"};

    for (Fault kind = 0; kind < N_FAULTS; kind++)
        if (every(2 * sim.fault_seconds) && !fault(kind)) {
            uint64_t seconds = 1 + below(45);

            trace(NULL, "%s for %" PRIu64 " s", names[kind], seconds);
            sim.fault_until_usec[kind] = sim.now + SECONDS(seconds);
        }
    if (every(4 * sim.fault_seconds)) {
        bool forward = one_in(2);

        trace(NULL, "the wall clock steps %s", forward ? "forward" : "back");
        sim.wall = forward ? sim.wall + 10 * USEC_PER_MINUTE : sim.wall - 10 * USEC_PER_MINUTE;
        sim.clock_stepped = true;
    }
    if (every(streq(labels_get(&sim.node_labels, "pool"), "blue") ? 150 : 30)) {
        labels_set(&sim.node_labels, "pool", PICK("blue", "blue", "green", NULL));
        trace(NULL, "label pool=%s", string_or(labels_get(&sim.node_labels, "pool"), ""));
    }
    if (every(100)) {
        Workload *workload = &sim.workloads[below(N_WORKLOADS)];
        workload->refuses_until_usec = sim.now + SECONDS(below(90));
    }
    if (every(200)) {
        configure(below(N_WORKLOADS));
        agent_reload();
        FOREACH(slot, sim.slots + 0, N_SLOTS)
            if (slot->pod)
                view_policy(slot->pod);
    }
}

void cluster_tick(void) {
    break_things();
    FOREACH(slot, sim.slots + 0, N_SLOTS) {
        SimPod *pod = slot->pod;

        if (!pod) {
            if (labels_suit(slot->workload) && one_in(4))
                pod_create(slot);
        } else if (pod->terminating_usec == 0)
            use_pod(pod);
        else if (!pod->sandbox_ready && one_in(4)) {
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
    FOREACH(section, sim.sections + 0, N_WORKLOADS)
        policy_section_done(section);
    labels_done(&sim.node_labels);
    strv_done(&sim.protected_namespaces);
    free(sim.evictions);
    cJSON_Delete(sim.node_file);
}
