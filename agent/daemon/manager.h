/* The daemon: it owns the sources, the store and an entry per pod. */
#pragma once

#include "agent/base/map.h"
#include "agent/daemon/entry.h"
#include "agent/daemon/workloads.h"
#include "agent/kube/events.h"
#include "agent/kube/node.h"
#include "agent/store/pause.h"

typedef enum SourceKind {
    SOURCE_RUNTIME,
    SOURCE_PODS,
    SOURCE_NODE,
    SOURCE_OOM,
    SOURCE_STATE,
    N_SOURCES,
} SourceKind;

extern const char *const source_names[N_SOURCES]; /* runtime, pods, node, oom, state */

typedef struct Source {
    bool up;
    bool synced; /* it has been up at least once */
    bool reported_down;
    char *detail; /* what it is, or what is wrong; may be NULL */
    usec_t since_usec;
} Source;

typedef enum ActionResult {
    RESULT_DONE,
    RESULT_BLOCKED,
    RESULT_FAILED,
    RESULT_DRY_RUN,
    RESULT_SHADOW,
    N_RESULTS,
} ActionResult;

/* Since the daemon started. */
typedef struct Counters {
    uint64_t failures, ooms, ooms_dropped;
    uint64_t actions[N_ACTIONS][N_CAUSES][N_RESULTS];
} Counters;

typedef struct Runtime Runtime;
typedef struct Watch Watch;
typedef struct Store Store;
typedef struct Upkeep Upkeep;
typedef struct Discovery Discovery;
typedef struct RuntimeCheck RuntimeCheck;
typedef struct LogExpiry LogExpiry;
typedef struct Risk Risk;
typedef struct Sharing Sharing;
typedef struct Metrics Metrics;
typedef struct Publisher Publisher;
typedef struct NodeCondition NodeCondition;
typedef struct PendingKills PendingKills;

struct Manager {
    Config *config;
    char *config_hash;
    bool reconnect;    /* there are other sockets or another node now, so the manager is to be made anew */
    bool must_restart; /* the process is to exit, so that systemd sets up its sandbox again */

    Api *api;
    Events *events;
    Watch *pod_watch, *node_watch;
    Runtime *runtime;
    RuntimeCheck *runtime_check;
    Kernel *kernel;
    Gauges *gauges;
    Sampler *sampler;
    Workloads workloads;
    bool is_leaving;
    size_t n_log_searches; /* under way */
    PendingKills *pending_kills;
    Store *store;
    Upkeep *upkeep;
    Discovery *discovery;
    LogExpiry *log_expiry;
    Risk *risk;
    Sharing *sharing;
    Metrics *metrics;
    Publisher *publisher;
    NodeCondition *node_condition;
    Source sources[N_SOURCES];
    Counters counters;

    Node *node; /* NULL until it has been read */
    bool paused_locally, paused;
    bool paused_fully; /* requests and releases wait too */
    Pause pause;       /* the command's; zero without one */
    Timer pause_timer;
    DeleteLimiter limiter;
    NodeDriver driver;
    Map entries_by_key;
    LIST_HEAD(, Entry) entries;
    LIST_HEAD(, Entry) unrecorded;

    Timer hold_timer;
    size_t n_at_risk;
    bool any_mismatch; /* some pod is drifted or untolerated, so that others can change its forecast */
    bool started, node_listed, node_deleted;
};

/* Takes the configuration. */
Manager *manager_new(Config *config);
/* Frees the manager, and gives back its configuration. */
Config *manager_finish(Manager *manager);

/* On failure the old configuration stays. Either way the journal is told. */
int manager_reload(Manager *manager, Error *error);
/* Whether systemd would bring up a daemon again if this one exited. */
int manager_can_restart(Error *error);
/* A brake holds from the moment that its command returns, which is before the pods are looked at again. */
void manager_recall_steps(Manager *manager);
void manager_notify_status(const Manager *manager);
void manager_set_source(Manager *manager, SourceKind kind, bool up, const char *detail);
void manager_wake_all(Manager *manager);
NodeFacts manager_node_facts(const Manager *manager);
