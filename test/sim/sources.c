/* How the agent learns of pods, containers and the Node. A list comes from the server's cache, so it can be older than
 * what the agent has seen; the watch goes on from there. The confirming read is always current. */
#include "test/sim/sim.h"

static void read_runtime(Slot *slot) {
    SimEntry *entry = slot->entry;

    runtime_view_done(&entry->runtime);
    if (entry_truth(slot)) {
        entry->runtime = view_runtime(slot->pod);
        FOREACH_BOX(box, slot->pod)
            if (box->n_runs > 0)
                box_last_run(box)->seen_unstarted |= box_last_run(box)->state == INSTANCE_CREATED;
    }
    entry->view_usec = sim.now;
    entry->next_runtime_usec = 0;
    entry_wake_at(entry, sim.now);
}

static void read_node(void) {
    if (labels_equal(&sim.agent.node_labels, &sim.node_labels) && sim.agent.cordoned == sim.cordoned)
        return;
    sim.agent.cordoned = sim.cordoned;
    labels_done(&sim.agent.node_labels);
    sim.agent.node_labels = labels_copy(&sim.node_labels);
    agent_wake_all();
}

static void take_if_newer(Slot *slot, uint64_t version) {
    if (version > slot->entry->driver.pod->version)
        entry_set_pod(slot, view_pod(slot->pod, version));
}

void sources_look_up(Slot *slot, const Run *run) {
    if (!runtime_view_find(&slot->entry->runtime, run->id) && !fault(FAULT_RUNTIME_DOWN))
        read_runtime(slot);
}

void sources_read_anew(Slot *slot) {
    take_if_newer(slot, slot->pod->api.version);
    read_runtime(slot);
    read_node();
}

static void list_pod(Slot *slot, usec_t as_of) {
    const SimPod *pod = slot->pod;
    uint64_t version = pod->api.version;

    while (version > 1 && pod->versions[version - 1].written_usec > as_of)
        version--;
    if (!slot->entry)
        entry_open(slot);
    slot->entry->watched_version = version;
    slot->entry->next_pod_usec = 0;
    entry_set_pod(slot, view_pod(pod, version));
    read_runtime(slot);
}

/* A cache that is behind takes some time to catch up, and the watch is silent until it has. */
static void list_pods(void) {
    bool old = !sim.calm && one_in(3);
    usec_t as_of = old ? usec_sub(sim.now, SECONDS(1 + below(60))) : sim.now;

    if (old) {
        note_episode(NULL, EPISODE_OLD_LIST);
        fault_begin(FAULT_WATCH_SILENT, below(15));
        sim.disturbed_usec = sim.now;
    }
    FOREACH(slot, sim.slots + 0, N_SLOTS) {
        if (slot->entry && !entry_truth(slot))
            entry_pod_gone(slot);
        if (slot->pod)
            list_pod(slot, as_of);
    }
    read_node();
    sim.agent.listed = true;
}

/* Versions that arrive together are looked at as one. A backlog can arrive in parts. */
static void watch_versions(Slot *slot) {
    SimEntry *entry = slot->entry;
    const SimPod *pod = slot->pod;
    uint64_t backlog = pod->api.version - entry->watched_version;

    if (backlog > 0 && entry->next_pod_usec == 0) {
        bool in_parts = pod->versions[entry->watched_version].written_usec + 2 * LATENCY_MAX_USEC < sim.now;

        entry->next_version = entry->watched_version + (in_parts ? 1 + below(backlog) : backlog);
        entry->next_pod_usec = in_parts ? sim.now : after_latency();
        if (in_parts)
            sim.disturbed_usec = sim.now;
    }
    if (entry->next_pod_usec != 0 && entry->next_pod_usec <= sim.now) {
        entry->watched_version = entry->next_version;
        entry->next_pod_usec = 0;
        take_if_newer(slot, entry->watched_version);
    }
}

static void watch_pod(Slot *slot) {
    if (entry_truth(slot))
        watch_versions(slot);
    else if (slot->entry)
        entry_pod_gone(slot);
    else if (slot->pod && !fault(FAULT_RUNTIME_DOWN))
        list_pod(slot, sim.now);
}

static void watch_runtime(Slot *slot) {
    SimEntry *entry = slot->entry;
    SimPod *pod = entry_truth(slot);

    if (pod && pod->runtime_changed) {
        pod->runtime_changed = false;
        if (entry->next_runtime_usec == 0)
            entry->next_runtime_usec = after_latency();
    }
    if (entry->next_runtime_usec != 0 && entry->next_runtime_usec <= sim.now)
        read_runtime(slot);
}

void sources_tick(void) {
    Agent *agent = &sim.agent;
    bool blind = fault(FAULT_API_DOWN) || fault(FAULT_RUNTIME_DOWN);

    /* A source counts as up again only after it has been listed. A watch also expires now and then. */
    if (!blind && (!agent->listed || agent->blind || every(2 * sim.fault_seconds)))
        list_pods();
    if (blind != agent->blind)
        agent_wake_all();
    agent->blind = blind;

    bool watching = agent->listed && !fault(FAULT_API_DOWN) && !fault(FAULT_WATCH_SILENT);
    FOREACH(slot, sim.slots + 0, N_SLOTS) {
        if (watching)
            watch_pod(slot);
        if (slot->entry && !fault(FAULT_RUNTIME_DOWN))
            watch_runtime(slot);
    }
    if (watching)
        read_node();
}
