#include "agent/daemon/manager.h"

#include <malloc.h>
#include <systemd/sd-daemon.h>

#include "agent/base/file.h"
#include "agent/base/journal.h"
#include "agent/config/discover.h"
#include "agent/config/review.h"
#include "agent/daemon/discovery.h"
#include "agent/daemon/log-expiry.h"
#include "agent/daemon/metrics.h"
#include "agent/daemon/node-condition.h"
#include "agent/daemon/pausing.h"
#include "agent/daemon/publish.h"
#include "agent/daemon/report.h"
#include "agent/daemon/risk.h"
#include "agent/daemon/sharing.h"
#include "agent/daemon/sources.h"
#include "agent/daemon/upkeep.h"
#include "agent/hold/hold.h"
#include "agent/store/store.h"
#include "agent/wipe/start-hold.h"
#include "agent/wipe/wipe.h"

const char *const source_names[N_SOURCES] = {
    [SOURCE_RUNTIME] = "runtime", [SOURCE_PODS] = "pods",   [SOURCE_NODE] = "node",
    [SOURCE_OOM] = "oom",         [SOURCE_STATE] = "state",
};

static const char *const source_troubles[N_SOURCES] = {
    [SOURCE_RUNTIME] = "The container runtime cannot be read",
    [SOURCE_PODS] = "The node's pods cannot be watched",
    [SOURCE_NODE] = "The Node cannot be watched",
    [SOURCE_OOM] = "OOM kills cannot be seen",
    [SOURCE_STATE] = "The state cannot be written",
};

NodeFacts manager_node_facts(const Manager *manager) {
    const Source *sources = manager->sources;
    const Node *node = manager->node;

    return (NodeFacts){
        .name = node ? node->name : NULL,
        .labels = node ? &node->labels : NULL,
        .no_execute_taints = node ? &node->taints : NULL,
        .no_schedule_taints = node ? &node->no_schedule_taints : NULL,
        .allocatable = node ? &node->allocatable : NULL,
        .protected_namespaces = &manager->config->protected_namespaces,
        .delete_limit = manager->config->delete_limit,
        .cluster_delete_limit = manager->config->cluster_delete_limit,
        .hold_labels = manager->config->hold_labels,
        .paused = manager->paused_fully,
        .paused_automatic = manager->paused,
        .cordoned = node && (node->cordoned || node->draining),
        .blind = !sources[SOURCE_RUNTIME].up || !sources[SOURCE_PODS].up || !sources[SOURCE_NODE].up || !node ||
                 node->kubelet_silent,
        /* Until the first write has ended, an action simply waits for its own. */
        .state_writable = !sources[SOURCE_STATE].reported_down,
        .wall_usec = clock_wall(),
        .debug = journal_wants_debug(),
    };
}

void manager_wake_all(Manager *manager) {
    Entry *entry = NULL;

    LIST_FOREACH(entry, &manager->entries, link)
        entry_wake(entry);
    risk_touch(manager);
}

static char *describe_activity(const Manager *manager) {
    _cleanup_free_ char *down = NULL;

    for (size_t i = 0; i < N_SOURCES; i++)
        if (!manager->sources[i].up)
            string_extend(&down, ", ", "%s", source_names[i]);
    if (down)
        return xasprintf("Waiting for: %s", down);
    if (manager->paused)
        return xasprintf("Paused: %s", manager->paused_fully ? "only reporting" : "no automatic action");
    return xstrdup("Watching");
}

void manager_notify_status(const Manager *manager) {
    _cleanup_free_ char *text = describe_activity(manager), *refusal = config_describe_refusal(manager->config);

    /* Its error has been escaped, so it cannot add a line to the notification. */
    if (refusal)
        string_extend(&text, ". ", "%s", refusal);
    (void)sd_notifyf(false, "STATUS=%s", text);
}

static void announce_start(Manager *manager) {
    for (size_t i = 0; i < N_SOURCES; i++)
        if (!manager->sources[i].synced && !(i == SOURCE_STATE && manager->sources[i].reported_down))
            return;

    manager->started = true;
    journal_event(EVENT_STARTED, NULL, "podmend " PODMEND_VERSION " is watching node %s (%s; OOM kills from %s).",
                  manager->node->name, manager->sources[SOURCE_RUNTIME].detail, manager->sources[SOURCE_OOM].detail);
    (void)malloc_trim(0); /* what loading eBPF and the first lists needed */
}

void manager_set_source(Manager *manager, SourceKind kind, bool up, const char *detail) {
    Source *source = &manager->sources[kind];

    string_set(&source->detail, detail);
    if (up ? source->up : source->reported_down)
        return;

    _cleanup_free_ char *message = up ? xasprintf("The source %s works again.", source_names[kind])
                                      : xasprintf("%s, so actions wait: %s", source_troubles[kind], detail);
    bool is_news = !up || source->reported_down;
    /* An API server that has just come back can do without an Event about its outage from every node. */
    if (is_news && (kind == SOURCE_PODS || kind == SOURCE_NODE))
        journal_event(up ? EVENT_RESTORED : EVENT_DEGRADED, source_names[kind], "%s", message);
    else if (is_news)
        report_node(manager, up ? EVENT_RESTORED : EVENT_DEGRADED, source_names[kind], message);

    source->up = up;
    source->synced |= up;
    source->reported_down = !up;
    source->since_usec = clock_now();
    if (!manager->started)
        announce_start(manager);
    manager_notify_status(manager);
    metrics_touch(manager->metrics);
    publisher_touch(manager->publisher);
    manager_wake_all(manager);
}

void manager_recall_steps(Manager *manager) {
    Entry *entry = NULL;

    LIST_FOREACH(entry, &manager->entries, link)
        entry_recall_steps(entry);
    sharing_recall(manager->sharing);
}

static bool same_connections(const Config *a, const Config *b) {
    return streq(a->node_name, b->node_name) && streq(a->kubeconfig, b->kubeconfig) &&
           streq(a->runtime_endpoint, b->runtime_endpoint);
}

static void log_warnings(Config *config) {
    review_config(config);
    FOREACH(warning, config->warnings.items, config->warnings.n) {
        _cleanup_free_ char *text = flaw_format(warning);

        journal_event(EVENT_CONFIG_WARNING, NULL, "%s", text);
    }
}

static void set_config(Manager *manager, Config *config) {
    manager->config = config;
    free(manager->config_hash);
    manager->config_hash = config_hash(config);
    journal_set_level(config->log_level);
    log_warnings(config);
}

int manager_reload(Manager *manager, Error *error) {
    _cleanup_(config_freep) Config *old = NULL;
    Config *config = NULL;
    Entry *entry = NULL;

    int r = config_load(NULL, &config, error);
    metrics_touch(manager->metrics);
    publisher_touch(manager->publisher);
    if (r < 0) {
        string_set(&manager->config->refusal, error->message);

        _cleanup_free_ char *refusal = config_describe_refusal(manager->config);
        journal_event(EVENT_RELOAD_FAILED, NULL, "%s", refusal);
        manager_notify_status(manager);
        return r;
    }

    manager_recall_steps(manager);
    old = manager->config;
    config->kubelet = old->kubelet;
    old->kubelet = (KubeletFacts){0};
    set_config(manager, config);
    upkeep_save_config(manager->upkeep);
    manager_notify_status(manager);
    api_set_config(manager->api, config);
    LIST_FOREACH(entry, &manager->entries, link)
        entry_resolve_policy(entry);
    risk_reload(manager);
    discovery_touch(manager->discovery);
    log_expiry_run(manager->log_expiry);
    pausing_check(manager);
    manager->reconnect |= !same_connections(old, config);
    journal_event(EVENT_RELOADED, NULL, "Reloaded the configuration from %zu files.", config->files.n);
    return 0;
}

int manager_can_restart(Error *error) {
    return getenv("NOTIFY_SOCKET") ? 0 : error_set(error, -ENOTSUP, "systemd has not started this process");
}

static void on_loaded(void *userdata, PodRef *ref, History *history) {
    Entry *entry = entry_ensure(userdata, ref->namespace, ref->name, ref->runtime_uid);
    Error error;

    /* This does not wait for the API server. If it fails, the reconcile tries again and says why. */
    if (recycle_may_be_frozen(&history->recycle))
        (void)wipe_thaw(ref->runtime_uid, &error);
    else if (history->member.group || history->member.former_group)
        (void)start_hold_end(ref->runtime_uid, &error);

    pod_ref_copy(&entry->driver.ref, ref);
    pod_driver_load_history(&entry->driver, history);
    entry->stored = true;
}

static void on_written(void *userdata, const char *failure) {
    if (failure && upkeep_check(((Manager *)userdata)->upkeep))
        return;
    manager_set_source(userdata, SOURCE_STATE, !failure, failure);
    entries_recorded(userdata);
}

static void on_hold_lingers(void *userdata) {
    hold_adopt_orphan();
    timer_set(&((Manager *)userdata)->hold_timer, USEC_PER_MINUTE);
}

Manager *manager_new(Config *config) {
    Manager *manager = NEW(Manager);

    set_config(manager, config);
    manager->driver = (NodeDriver){.handlers = &entry_handlers, .limiter = &manager->limiter};
    manager->risk = risk_new(manager);
    timer_init(&manager->hold_timer, on_hold_lingers, manager);
    pausing_init(manager);

    discover_kubelet(config);
    manager->discovery = discovery_new(manager);
    manager->api = api_new(config);
    manager->events = events_new(manager->api);
    manager->metrics = metrics_new(manager);
    manager->publisher = publisher_new(manager);
    manager->sharing = sharing_new(manager);
    manager->node_condition = node_condition_new(manager);
    sources_start(manager);
    manager->upkeep = upkeep_new(manager);
    manager->log_expiry = log_expiry_new(manager);
    manager->store = store_open(STATE_DIR, &manager->limiter, &(StoreHandlers){on_loaded, on_written, manager});
    FOREACH(source, manager->sources, N_SOURCES)
        source->since_usec = clock_now();
    pausing_check(manager);
    upkeep_save_config(manager->upkeep);
    manager_notify_status(manager);
    return manager;
}

Config *manager_finish(Manager *manager) {
    Config *config = manager->config;

    while (!LIST_EMPTY(&manager->entries))
        entry_free(LIST_FIRST(&manager->entries));
    upkeep_free(manager->upkeep);
    discovery_free(manager->discovery);
    log_expiry_free(manager->log_expiry);
    store_free(manager->store);
    sources_stop(manager);
    node_condition_free(manager->node_condition);
    sharing_free(manager->sharing);
    metrics_free(manager->metrics);
    workloads_done(&manager->workloads);
    publisher_free(manager->publisher);
    events_free(manager->events);
    api_free(manager->api);
    risk_free(manager->risk);
    timer_done(&manager->hold_timer);
    pausing_done(manager);

    FOREACH(source, manager->sources, N_SOURCES)
        free(source->detail);
    limiter_done(&manager->limiter);
    node_free(manager->node);
    free(manager->config_hash);
    free(manager);
    return config;
}
