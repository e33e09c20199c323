#include "agent/daemon/sources.h"

#include "agent/base/journal.h"
#include "agent/base/pace.h"
#include "agent/config/discover.h"
#include "agent/daemon/discovery.h"
#include "agent/daemon/node-condition.h"
#include "agent/daemon/pausing.h"
#include "agent/daemon/publish.h"
#include "agent/daemon/risk.h"
#include "agent/daemon/runtime-check.h"
#include "agent/kernel/oom-vitals.h"
#include "agent/kube/decode.h"
#include "agent/kube/watch.h"
#include "agent/runtime/runtime.h"

#define PENDING_KILLS_MAX 256
#define ORPHAN_HOLD_USEC (30 * USEC_PER_SEC)

/* OOM kills in containers that the runtime has yet to name. */
struct PendingKills {
    OomKill *items;
    size_t n;
    usec_t drop_report_usec;
};

static bool deliver_kill(Manager *manager, const OomKill *kill) {
    const RuntimePod *pod = runtime_find(manager->runtime, kill->ids[0]);

    if (!pod)
        return false;

    const Instance *instance = runtime_view_find(&pod->view, kill->ids[0]);
    entry_note_oom(entry_ensure(manager, pod->namespace, pod->name, pod->uid), instance ? instance->name : "POD", kill);
    return true;
}

static void on_dropped(void *userdata, uint64_t count) {
    Manager *manager = userdata;

    manager->counters.ooms_dropped += count;
    if (pace_take(&manager->pending_kills->drop_report_usec, USEC_PER_MINUTE, 1, clock_now()) == 0)
        journal_event(EVENT_DEGRADED, source_names[SOURCE_OOM],
                      "OOM kills came faster than they could be read: %" PRIu64 " are lost so far.",
                      manager->counters.ooms_dropped);
}

static Entry *find_entry(const Manager *manager, const char *id) {
    const RuntimePod *pod = runtime_find(manager->runtime, id);

    return pod ? pod->owner : NULL;
}

static void on_killed_too(void *userdata, const OomKill *kill) {
    const Entry *entry = find_entry(userdata, kill->ids[0]);
    RunVitals *vitals = entry ? pod_vitals_find(entry->driver.vitals, kill->ids[0]) : NULL;

    if (vitals)
        oom_vitals_add_process(&vitals->oom, &kill->victim);
}

static void on_stopping(void *userdata, const char *id) {
    Entry *entry = find_entry(userdata, id);

    if (entry)
        examiner_note_stop(entry->examiner, id);
}

static void on_killed(void *userdata, const OomKill *kill) {
    Manager *manager = userdata;
    PendingKills *pending = manager->pending_kills;

    if (kill->n_ids == 0 || deliver_kill(manager, kill))
        return;

    FOREACH(waiting, pending->items, pending->n)
        if (memcmp(waiting->ids, kill->ids, sizeof kill->ids) == 0) {
            waiting->count += kill->count;
            return;
        }
    if (pending->n == PENDING_KILLS_MAX) {
        on_dropped(manager, kill->count);
        return;
    }
    *APPEND(pending->items, pending->n) = *kill;
    runtime_look_up(manager->runtime, kill->ids[0]);
}

/* It is not the kubelet's container, but one further in may be. */
static void on_unknown(void *userdata, const char *id) {
    Manager *manager = userdata;
    PendingKills *pending = manager->pending_kills;

    for (size_t i = pending->n; i-- > 0;) {
        OomKill kill = pending->items[i];

        if (!streq(kill.ids[0], id))
            continue;
        REMOVE(pending->items, pending->n, &pending->items[i]);
        memmove(kill.ids[0], kill.ids[1], --kill.n_ids * sizeof kill.ids[0]);
        memmove(kill.shortages, kill.shortages + 1, kill.n_ids * sizeof kill.shortages[0]);
        memmove(kill.used, kill.used + 1, kill.n_ids * sizeof kill.used[0]);
        on_killed(manager, &kill);
    }
}

/* A process that is younger than its container's start belongs to an exec. */
static void on_exited(void *userdata, const char *id, usec_t born_usec) {
    Manager *manager = userdata;
    const RuntimePod *pod = id ? runtime_find(manager->runtime, id) : NULL;
    const Instance *instance = pod ? runtime_view_find(&pod->view, id) : NULL;

    if (instance && instance->started_usec != 0 && clock_from_monotonic(born_usec) > instance->started_usec)
        return;
    if (instance && pod->owner)
        entry_wake(pod->owner);
    runtime_expect_exit(manager->runtime, id);
}

static void on_runtime_changed(void *userdata, RuntimePod *pod) {
    Manager *manager = userdata;
    PendingKills *pending = manager->pending_kills;

    for (size_t i = pending->n; i-- > 0;)
        if (deliver_kill(manager, &pending->items[i]))
            REMOVE(pending->items, pending->n, &pending->items[i]);
    kernel_pod_changed(manager->kernel, pod->uid, &pod->view, !manager->sources[SOURCE_RUNTIME].synced);
    if (pod->owner)
        entry_wake(pod->owner);
}

static void on_exiting(void *userdata, const char *id) {
    kernel_container_exiting(((Manager *)userdata)->kernel, id);
}

static void on_runtime_state(void *userdata, bool up, const char *detail) {
    Manager *manager = userdata;

    /* A container that went away while it was being looked up has had no answer. */
    FOREACH(waiting, manager->pending_kills->items, manager->pending_kills->n)
        runtime_look_up(manager->runtime, waiting->ids[0]);
    runtime_check_set_state(manager->runtime_check, up, detail);
}

static const char *locate_runtime(void *userdata) {
    return discover_runtime_endpoint(((Manager *)userdata)->config);
}

static void on_pods_list_begins(void *userdata) {
    Entry *entry = NULL;

    LIST_FOREACH(entry, &((Manager *)userdata)->entries, link)
        entry->listed = false;
}

/* Without the runtime's events, a new status is the only sign that a container has started or has been removed. */
static bool view_may_be_behind(const Entry *entry) {
    const Pod *pod = entry->driver.pod;

    if (!runtime_has_events(entry->manager->runtime) || !pod || pod->terminating || pod->ending || pod->all_restarting)
        return true;
    FOREACH(container, pod->containers, pod->n_containers) {
        const Instance *instance = runtime_view_find(entry_view(entry), container->id);

        if (!instance || instance->state != (container->running ? INSTANCE_RUNNING : INSTANCE_EXITED))
            return true;
    }
    return !entry_view(entry)->sandbox_id;
}

static int on_pod(void *userdata, const cJSON *json, WatchChange change, Error *error) {
    Manager *manager = userdata;
    _cleanup_(pod_freep) Pod *pod = NULL;

    int r = pod_decode(json, &pod, error);
    if (r < 0)
        return r;

    Entry *entry = entry_ensure(manager, pod->ref.namespace, pod->ref.name, pod->ref.runtime_uid);
    entry->listed = true;
    /* A reply to a request of ours may have been ahead of the watch. */
    bool is_known = change == WATCH_CHANGED && entry->driver.pod && pod->version <= entry->driver.pod->version;
    if (!is_known)
        entry_set_pod(entry, change == WATCH_DELETED ? NULL : TAKE_PTR(pod));
    if (change != WATCH_LISTED && view_may_be_behind(entry))
        runtime_refresh(manager->runtime, entry->runtime);
    return 0;
}

static void on_pods_listed(void *userdata) {
    Manager *manager = userdata;
    Entry *entry = NULL;

    LIST_FOREACH(entry, &manager->entries, link)
        if (!entry->listed)
            entry_set_pod(entry, NULL);
    manager_set_source(manager, SOURCE_PODS, true, NULL);
    runtime_check_run(manager->runtime_check);
}

static void on_pods_failed(void *userdata, const char *message) {
    manager_set_source(userdata, SOURCE_PODS, false, message);
}

int sources_take_node(Manager *manager, const cJSON *json, bool force, Error *error) {
    _cleanup_(node_freep) Node *old = NULL;
    Node *node = NULL;

    if (!force && manager->node && object_version(json) <= manager->node->version)
        return 0;

    int r = node_decode(json, &node, error);
    if (r < 0)
        return r;
    old = manager->node;
    manager->node = node;

    if (old && (node->cordoned > old->cordoned || node->draining > old->draining))
        manager_recall_steps(manager);
    if (!old || !labels_equal(&old->labels, &node->labels) || old->kubelet_silent != node->kubelet_silent ||
        old->cordoned != node->cordoned || !labels_equal(&old->taints, &node->taints) ||
        !labels_equal(&old->no_schedule_taints, &node->no_schedule_taints))
        manager_wake_all(manager);
    else if (old->held != node->held)
        risk_touch(manager);
    if (node->held)
        timer_advance(&manager->hold_timer, ORPHAN_HOLD_USEC);
    else
        timer_stop(&manager->hold_timer);
    pausing_check(manager);
    publisher_touch(manager->publisher);
    node_condition_touch(manager->node_condition);
    return 0;
}

static void node_is_missing(Manager *manager) {
    _cleanup_free_ char *message =
        xasprintf("there is no Node %s; if it has another name, set NodeName=", api_node_name(manager->api));

    manager->node_deleted = true;
    risk_touch(manager);
    manager_set_source(manager, SOURCE_NODE, false, message);
}

static int on_node(void *userdata, const cJSON *json, WatchChange change, Error *error) {
    Manager *manager = userdata;

    if (change == WATCH_DELETED) {
        node_is_missing(manager);
        return 0;
    }

    int r = sources_take_node(manager, json, change == WATCH_LISTED, error);
    if (r < 0)
        return r;
    manager->node_listed = true;
    manager->node_deleted = false;
    manager_set_source(manager, SOURCE_NODE, true, NULL);
    runtime_check_run(manager->runtime_check);
    discovery_touch(manager->discovery);
    return 0;
}

static void on_node_list_begins(void *userdata) {
    ((Manager *)userdata)->node_listed = false;
}

static void on_node_listed(void *userdata) {
    if (!((Manager *)userdata)->node_listed)
        node_is_missing(userdata);
}

static void on_node_failed(void *userdata, const char *message) {
    manager_set_source(userdata, SOURCE_NODE, false, message);
}

static void on_memory_changed(void *entry) {
    entry_wake(entry);
}

static void announce_kernel(Manager *manager) {
    const char *why = kernel_fallback_reason(manager->kernel);
    _cleanup_free_ char *detail = why ? xasprintf("cgroup counters: %s", why) : xstrdup("eBPF");
    if (why)
        journal_event(EVENT_DEGRADED, source_names[SOURCE_OOM],
                      "OOM kills are read from the cgroups' counters, later and without the process's name, and exits "
                      "come without their signal, sender and memory: %s",
                      why);
    manager_set_source(manager, SOURCE_OOM, true, detail);
}

void sources_start(Manager *manager) {
    manager->pending_kills = NEW(PendingKills);
    manager->runtime_check = runtime_check_new(manager);
    manager->kernel =
        kernel_new(&(KernelHandlers){on_killed, on_killed_too, on_dropped, on_exited, on_stopping, manager});
    manager->gauges = gauges_new(on_memory_changed);
    manager->sampler = sampler_new();
    manager->runtime =
        runtime_new(locate_runtime, !kernel_fallback_reason(manager->kernel),
                    &(RuntimeHandlers){on_runtime_changed, on_exiting, on_unknown, on_runtime_state, manager});
    manager->pod_watch =
        watch_new(manager->api, source_names[SOURCE_PODS], "/api/v1/pods?fieldSelector=spec.nodeName%3D{node}",
                  &(WatchHandlers){on_pods_list_begins, on_pod, on_pods_listed, on_pods_failed, manager});
    manager->node_watch =
        watch_new(manager->api, source_names[SOURCE_NODE], "/api/v1/nodes?fieldSelector=metadata.name%3D{node}",
                  &(WatchHandlers){on_node_list_begins, on_node, on_node_listed, on_node_failed, manager});
    announce_kernel(manager);
}

void sources_stop(Manager *manager) {
    kernel_free(TAKE_PTR(manager->kernel));
    gauges_free(TAKE_PTR(manager->gauges));
    sampler_free(TAKE_PTR(manager->sampler));
    watch_free(TAKE_PTR(manager->pod_watch));
    watch_free(TAKE_PTR(manager->node_watch));
    runtime_free(TAKE_PTR(manager->runtime));
    runtime_check_free(TAKE_PTR(manager->runtime_check));
    if (manager->pending_kills)
        free(manager->pending_kills->items);
    free(TAKE_PTR(manager->pending_kills));
}
