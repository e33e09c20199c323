/* Connects a pod's driver to the simulated node, as agent/daemon/entry.c does to the real one. */
#include "agent/store/ledger.h"
#include "test/fleet/fleet.h"

static usec_t read_clock(void *pod) {
    return node_time(((const SimPod *)pod)->node, world.now);
}

/* The runtime tells of every change, so a view is current until it does. */
static usec_t read_view_time(void *userdata) {
    const SimPod *pod = userdata;
    usec_t outdated = pod->entry->view_outdated_usec;

    return node_time(pod->node, outdated != 0 ? outdated - 1 : world.now);
}

static NodeFacts read_node_facts(void *pod) {
    static const Labels no_labels;
    static const Strv no_namespaces;
    const Node *node = ((const SimPod *)pod)->node;

    return (NodeFacts){
        .name = node->name,
        .labels = &no_labels,
        .protected_namespaces = &no_namespaces,
        /* So high that only the shared limits hold a deletion back. */
        .delete_limit = {DELETE_LIMIT_MAX, USEC_PER_MINUTE},
        .cluster_delete_limit = world.cluster_limit,
        .paused = node->is_paused,
        .blind = node->agent->is_blind,
        .state_writable = true,
        .wall_usec = world.now + node->clock_ahead_usec,
    };
}

static void on_recorded(const Alarm *alarm) {
    SimPod *pod = alarm->subject;

    if (pod->entry && !pod->node->agent->is_dying)
        pod_driver_note_recorded(&pod->entry->driver, alarm->number);
}

static void save(void *userdata) {
    SimPod *pod = userdata;
    PodDriver *driver = &pod->entry->driver;

    if (!pod_driver_queue_revision(driver))
        return;

    bool is_slow = faults_strike(10);
    if (is_slow)
        node_disturb(pod->node, SECONDS(3));
    alarm_in(between(MSEC(2), is_slow ? SECONDS(3) : MSEC(20)),
             (Alarm){on_recorded, .subject = pod, .number = driver->queued_revision, .node = pod->node});
}

static void report(void *pod, const Outcome *outcome) {
    note_outcome(pod, outcome);
}

static void on_reconciled(void *userdata, Outcome *outcome) {
    SimPod *pod = userdata;

    note_outcome(pod, outcome);
    patch_send(pod, &outcome->patch);
}

static void wake_at(void *pod, usec_t when) {
    entry_wake_at(pod, world_time(((const SimPod *)pod)->node, when));
}

static void on_send_by(const Alarm *alarm) {
    SimPod *pod = alarm->subject;

    if (pod->entry && timer_has_rung(&pod->entry->expire_usec))
        step_queue_expire(&pod->entry->driver.steps);
}

static void expire_steps_at(void *userdata, usec_t when) {
    SimPod *pod = userdata;

    timer_advance_to(&pod->entry->expire_usec, world_time(pod->node, when),
                     (Alarm){on_send_by, .subject = pod, .node = pod->node});
}

static void refresh_view(void *pod) {
    entry_runtime_changed(pod);
}

static bool set_frozen(void *pod, bool is_wanted) {
    return pod_set_frozen(pod, is_wanted);
}

const DriverHandlers fleet_handlers = {
    .node_facts = read_node_facts,
    .wake_at = wake_at,
    .reconciled = on_reconciled,
    .report = report,
    .save = save,
    .freeze = set_frozen,
    .steps = {.now = read_clock,
              .view_usec = read_view_time,
              .refresh_view = refresh_view,
              .expire_at = expire_steps_at,
              .start = operation_start,
              .is_unsent = operation_is_queued,
              .cancel = operation_cancel},
};

void entry_close(SimPod *pod) {
    Entry *entry = TAKE_PTR(pod->entry);

    if (!entry)
        return;
    pod_driver_done(&entry->driver);
    runtime_view_done(&entry->view);
    free(entry);
}

static void update_view(SimPod *pod) {
    Entry *entry = pod->entry;

    if (entry->view_outdated_usec == 0)
        return;
    runtime_view_done(&entry->view);
    entry->view = view_runtime(pod);
    entry->view_outdated_usec = 0;
}

static void entry_remove(SimPod *pod) {
    pod_driver_note_gone(&pod->entry->driver);
    entry_close(pod);
    if (!pod->node->agent->is_dying)
        string_set(&pod->file, NULL);
    watches_regroup(pod->node);
}

static void on_wake(const Alarm *alarm) {
    SimPod *pod = alarm->subject;

    if (!pod->entry || !timer_has_rung(&pod->entry->wake_usec))
        return;
    update_view(pod);
    if (pod->entry->driver.pod)
        pod_driver_reconcile(&pod->entry->driver);
    else
        entry_remove(pod);
    link_touch(pod->node);
}

void entry_wake_at(SimPod *pod, usec_t when) {
    if (pod->entry)
        timer_advance_to(&pod->entry->wake_usec, when, (Alarm){on_wake, .subject = pod, .node = pod->node});
}

void entry_runtime_changed(SimPod *pod) {
    if (!pod->entry)
        return;
    if (pod->entry->view_outdated_usec == 0)
        pod->entry->view_outdated_usec = world.now;
    entry_wake_at(pod, world.now + MSEC(10));
}

static void entry_open(SimPod *pod) {
    Entry *entry = pod->entry = NEW(Entry);
    _cleanup_json_ cJSON *json = pod->file ? agent_read_file(pod->file) : NULL;
    History history = {0};
    Error error;

    entry->view_outdated_usec = world.now;
    pod_driver_init(&entry->driver, &pod->node->agent->driver, &entry->view, pod);
    if (json)
        require(ledger_decode_pod(json, &entry->driver.ref, &history, &error) >= 0, pod->uid, error.message);
    else
        history.counts_from_usec = node_time(pod->node, world.born_usec - USEC_PER_HOUR);
    pod_driver_load_history(&entry->driver, &history);
    watches_regroup(pod->node);
}

void entry_take_version(SimPod *pod, size_t version) {
    const ApiPod *api = &pod->versions[version - 1];

    if (!pod->entry && api->is_gone && !pod->file)
        return;
    if (!pod->entry)
        entry_open(pod);
    else if (version <= pod->entry->version)
        return;

    PodDriver *driver = &pod->entry->driver;
    pod->entry->version = version;
    pod_driver_set_pod(driver, api->is_gone ? NULL : view_pod(pod, version));
    (void)pod_driver_resolve(driver, pod->workload->sections, pod->node->is_dry_run ? 3 : 2);
}
