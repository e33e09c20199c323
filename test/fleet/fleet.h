/* A simulation of many agents around one API server. Time jumps from one alarm to the next. */
#pragma once

#include "agent/driver/driver.h"
#include "test/fleet/world.h"

typedef struct Alarm Alarm;
typedef void Handler(const Alarm *alarm);

struct Alarm {
    Handler *handler;
    void *subject;
    uint64_t number;
    Node *node; /* if set, the alarm ends with that node's agent */

    /* Private to alarms.c. */
    usec_t usec;
    uint64_t order, life;
};

typedef struct Request Request;

struct Request {
    Verb verb;
    Node *node;
    SimPod *pod;
    void (*done)(Request *request);
    QueuedStep *step; /* that it carries, until it is finished; or NULL */

    SharedCopy *copy;
    char *name;
    cJSON *body;
    StatusPatch patch; /* without its strings */

    usec_t began_usec;
    bool is_sent, is_finished, was_braked;

    unsigned status; /* 0 without an answer */
    usec_t date_usec;
    const Stored *stored;
    size_t pod_version;
};

/* A pod as its node's agent knows it. */
struct Entry {
    PodDriver driver;
    size_t version;
    RuntimeView view;
    usec_t view_outdated_usec; /* when the runtime changed, or 0 if the view is current */
    usec_t wake_usec, expire_usec;

    Request *patch;
    usec_t patch_retry_usec;
};

struct Agent {
    DeleteLimiter limiter;
    NodeDriver driver;
    Shared shared;
    bool is_dying; /* its disk takes no more writes */
    bool is_blind, watches_pods, watches_records, is_listing;
    usec_t link_usec, watch_usec;
    Strv groups;
    Request **requests; /* for shared records */
    size_t n_requests;
};

typedef enum Episode {
    EPISODE_KILL,
    EPISODE_KILL_IN_ACTION,
    EPISODE_PAUSE,
    EPISODE_PARTITION,
    EPISODE_SLOW_NODE,
    EPISODE_LATE_WATCH,
    EPISODE_STALLED_REQUEST,
    EPISODE_LOST_REPLY,
    EPISODE_LATE_WRITE,
    EPISODE_LATE_EVICTION,
    EPISODE_CONFLICT,
    EPISODE_RECALLED_WRITE,
    EPISODE_DENIED,
    EPISODE_REFUSED_EVICTION,
    EPISODE_DAMAGE,
    EPISODE_SWEEP,
    EPISODE_UNCOVERED_CRASH,
    EPISODE_CLUSTER_LIMIT_FULL,
    EPISODE_OWNER_LIMIT_FULL,
    EPISODE_REPLACE_LIMIT_FULL,
    EPISODE_FORGIVEN,
    EPISODE_MOVE,
    EPISODE_FOLLOWER,
    EPISODE_FOLLOWER_OF_STOP,
    EPISODE_SPACED_INCIDENT,
    EPISODE_CATCH_UP,
    EPISODE_GROUP_AT_LIMIT,
    EPISODE_DELETE_GROUP,
    EPISODE_FREEZE,
    EPISODE_HELD_START,
    EPISODE_EARLY_RUN,
    EPISODE_LEFT_OUT,
    EPISODE_DELETION_REFUSED,
    EPISODE_TRIAL_SECOND_CRASH,
    EPISODE_TRIAL_MOVE,
    EPISODE_TRIAL_LOSS,
    EPISODE_TRIAL_REMOVAL,
    EPISODE_TRIAL_FIRST_START,
    EPISODE_TRIAL_RESTART,
    EPISODE_TRIAL_DELETION,
    N_EPISODES,
} Episode;

/* main.c */
uint64_t below(uint64_t n);
bool one_in(uint64_t n);
usec_t between(usec_t least, usec_t most);
void trace(const char *who, const char *format, ...) _printf_(2, 3);
void require(bool holds, const char *who, const char *promise);

/* alarms.c */
void alarm_at(usec_t when, Alarm alarm);
void alarm_in(usec_t span, Alarm alarm);
/* A timer that only moves forward. Its handler begins with timer_has_rung(). */
void timer_advance_to(usec_t *timer, usec_t when, Alarm alarm);
bool timer_has_rung(usec_t *timer);
void run_for(usec_t span);
void alarms_done(void);

/* cluster.c */
void world_begin(uint64_t seed, size_t n_nodes);
void world_end(void);
/* It has no pods yet. */
Workload *workload_add(Workload model);
bool workload_is_group(const Workload *workload);
SimPod *pod_create(Workload *workload, size_t ordinal, Node *node);
/* Its controller makes another. */
void pod_replace(SimPod *pod);
/* It goes as with its node: nothing tells of its end. */
void pod_lose(SimPod *pod);
/* Any but the first, which is kept for pods that no key covers. */
Node *node_pick(void);
bool node_is_braked(const Node *node);
usec_t node_time(const Node *node, usec_t usec);
usec_t world_time(const Node *node, usec_t node_usec);

/* runs.c */
Run *box_newest(const Box *box);
bool run_is_alive(const Run *run);
void run_create(Box *box);
/* Returns whether it is frozen now. */
bool pod_set_frozen(SimPod *pod, bool is_wanted);
bool pod_start_is_held(const SimPod *pod);
/* Does nothing to a run that has ended. */
void run_end(Run *run, End end, int32_t code);
/* Returns when it will have ended. */
usec_t run_signal(Run *run, End end, bool kills);
void pod_break(SimPod *pod);

/* kubelet.c */
void kubelet_wake(SimPod *pod, usec_t delay);

/* network.c */
usec_t network_delay(const Node *node);
bool node_is_cut_off(const Node *node);
Request *request_start(Request model);
void network_done(void);

/* server.c */
void server_handle(Request *request);
void server_commit_pod(SimPod *pod);
void server_delete_pod(SimPod *pod);
bool server_denies_records(void);
/* NULL if it does not exist. */
const Stored *server_find(const char *name);
void server_damage_a_limit(void);
void server_sweep(void);
void server_done(void);

/* view.c */
Pod *view_pod(const SimPod *truth, size_t version);
RuntimeView view_runtime(const SimPod *pod);

/* agent.c */
void agent_start(Node *node);
/* What it has not written by now is lost, and it dies a moment later. */
void agent_doom(Node *node);
void agent_free(Node *node);
void agent_set_paused(Node *node, bool is_paused);
void agent_wake_all(Node *node);
cJSON *agent_read_file(const char *text);

/* entry.c */
extern const DriverHandlers fleet_handlers;
/* Does nothing if the pod has no entry. */
void entry_close(SimPod *pod);
void entry_wake_at(SimPod *pod, usec_t when);
void entry_take_version(SimPod *pod, size_t version);
void entry_runtime_changed(SimPod *pod);

/* steps.c: the handlers of the step queue. */
void operation_start(void *pod, QueuedStep *queued);
bool operation_is_queued(const Operation *operation);
void operation_cancel(Operation *operation);
void patch_send(SimPod *pod, const StatusPatch *patch);

/* link.c */
void link_touch(Node *node);
void link_recall(Node *node);

/* watches.c */
void watches_tell_pod(SimPod *pod);
void watches_tell_record(Stored *stored, const Stored *old);
/* The agent lists what it does not watch, as soon as it can. */
void watches_repair(Node *node);
void watches_regroup(Node *node);

/* faults.c */
bool faults_strike(uint64_t one_in_so_many);
void node_disturb(Node *node, usec_t span);
/* An action has just left the agent. */
void faults_maybe_kill(Node *node);
void faults_begin(void);

/* check-limits.c */
void check_request_leaves(const Request *request);
void check_eviction(SimPod *pod);
void check_group_deletion(Workload *group);
void check_limits_are_used(void);
void check_replacements_go_on(const Workload *workload);

/* check-groups.c */
void check_record_write(const Request *request, const Stored *old);
void check_restart(const Run *run);
void check_group_eviction(const SimPod *pod);
void check_group_is_whole(const Workload *group);
/* NULL before the first. */
Outbreak *last_outbreak(const Workload *group);
/* Those that count towards FailureLimit=. */
uint64_t count_restarts(const Workload *group, usec_t since);

/* trials.c */
void run_until_settled(void);
void trials_run(Workload *group);

/* scenario.c */
void scenario_run(uint64_t seed);

/* scale.c */
void scale_run(size_t most_agents);

/* tally.c */
void note_episode(const char *who, Episode episode);
void note_outcome(const SimPod *pod, const Outcome *outcome);
bool everything_occurred(void);
