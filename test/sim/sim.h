/* A seeded simulation of one node around policy/. The model holds the truth; the agent sees it late, or not at all, and
 * is killed at random. The promises are checked against the truth, never against what the agent believes. */
#pragma once

#include "agent/store/ledger.h"
#include "policy/reconcile.h"

#define SECONDS(n) ((usec_t)(n)*USEC_PER_SEC)
#define TICK_USEC (250 * USEC_PER_MSEC)
/* The longest that a call, a watch event or a write takes while nothing is broken. */
#define LATENCY_MAX_USEC SECONDS(2)
/* How far the agent may trail the truth without breaking a promise. */
#define SLACK_USEC (EVIDENCE_MAX_AGE_USEC + 2 * LATENCY_MAX_USEC)

#define N_WORKLOADS 4
#define N_SLOTS 6
#define BOXES_MAX 4
#define NODE_NAME "node"
#define PICK(...) pick((const char *const[]){__VA_ARGS__}, ELEMENTSOF(((const char *const[]){__VA_ARGS__})))

typedef char Name[32];

typedef enum Blame {
    BLAME_NONE,
    BLAME_EITHER, /* the agent cannot always know */
    BLAME_FAILURE,
} Blame;

/* One run of a container. */
typedef struct Run {
    Name id;
    unsigned sandbox;
    InstanceState state;
    bool removed, exit_shown, dirty, targeted;
    int32_t exit_code;
    Blame blame;
    uint64_t created_wall, exited_wall;
    usec_t ready_usec, exited_usec, quits_usec, first_stop_usec;
    unsigned n_hooks, reported_in_life;
} Run;

typedef struct BoxSpec {
    const char *name;
    ContainerKind kind;
    RestartPolicy restart_policy;
    bool restarts_on_42, ignores_sigterm;
    HookKind hook;
} BoxSpec;

/* A container's line in the pod's status. Runs are counted from 1, and 0 is none. */
typedef struct BoxStatus {
    size_t run, exited_run;
    bool running, ready, waits_for_image;
} BoxStatus;

typedef struct Box {
    const BoxSpec *spec;
    Run *runs;
    size_t n_runs;
    uint64_t n_backoffs;
    BoxStatus status;
    Name stopped_for; /* the token of the last request */
} Box;

typedef struct Workload {
    const char *namespace, *owner_kind;
    bool mirror, wants_label, has_gates, has_writable_volume, born_with_tokens;
    usec_t grace_usec;
    BoxSpec boxes[BOXES_MAX];
    size_t n_boxes;
    usec_t refuses_until_usec; /* its disruption budget */
    usec_t evicted_usec;
    uint64_t eviction_streak;
} Workload;

/* What the checks remember about a pod. Each time is the last one at which the thing was so. */
typedef struct Witness {
    usec_t deletable_usec[N_CAUSES], restartable_usec[N_CAUSES];
    usec_t first_trouble_usec, trouble_usec, ready_since_usec, seen_healthy_usec, drift_since_usec, timed_since_usec;
    usec_t restart_began_usec, auto_restart_usec;
    uint64_t restart_streak;
    bool was_ready, had_oom, may_write, was_recycled;
    Cause eviction_cause;
    Name wiped_for;
} Witness;

typedef struct SimPod {
    Workload *workload;
    Name uid;
    uint64_t version, created_wall;
    Labels annotations;
    Condition healthy, recycled; /* the reasons are static */
    Policy policy;
    Phase phase;
    usec_t started_usec, terminating_usec;

    Box boxes[BOXES_MAX];
    unsigned sandbox, n_tokens;
    bool sandbox_ready, frozen;
    bool volumes_dirty, sandbox_dirty;

    unsigned crash_seconds; /* the mean time to a crash, or 0 */
    bool never_ready, image_missing;
    Witness witness;
} SimPod;

typedef struct Operation {
    Step step;
    usec_t began_usec, effect_usec, reply_usec;
    StepResult result;
} Operation;

/* The agent's side of a pod. */
typedef struct SimEntry {
    Name uid;
    Pod *pod, *next_pod;
    Policy policy;
    RuntimeView runtime;
    History history;
    usec_t wake_usec, confirmed_usec, next_pod_usec, next_runtime_usec;
    uint64_t recorded_revision, written_revision;
    bool unsaved;
    cJSON *writing;
    Operation *operations;
    size_t n_operations;
    StatusPatch patch;
    uint64_t patch_version;
    usec_t patch_usec;
} SimEntry;

/* A place for a pod: when one is gone, its workload fills the place again. */
typedef struct Slot {
    Workload *workload;
    SimPod *pod;
    bool runtime_changed;
    SimEntry *entry;
    cJSON *file;
} Slot;

typedef struct Agent {
    bool up, blind, writable, dies;
    unsigned life;
    Labels node_labels;
    Budget budget;
    uint64_t written_budget;
    cJSON *writing_node;
    usec_t write_usec, start_usec;
} Agent;

typedef enum Fault {
    FAULT_API_DOWN,
    FAULT_RUNTIME_DOWN,
    FAULT_WATCH_SILENT,
    FAULT_DISK_FULL,
    FAULT_PAUSE,
    N_FAULTS,
} Fault;

typedef struct Sim {
    uint64_t seed, random;
    usec_t now, born_usec;
    uint64_t wall;
    bool calm, clock_stepped;
    unsigned fault_seconds; /* the mean time between two faults of a kind */
    usec_t fault_until_usec[N_FAULTS], disturbed_usec, busy_usec;

    Labels node_labels;
    Strv protected_namespaces;
    Rate delete_limit;
    Workload workloads[N_WORKLOADS];
    PolicySection sections[N_WORKLOADS];
    Slot slots[N_SLOTS];
    unsigned n_pods;
    usec_t *evictions; /* the automatic ones that were accepted */
    size_t n_evictions;

    Agent agent;
    cJSON *node_file;
} Sim;

/* What has happened over all seeds, to show that the checks had something to judge. */
typedef struct Tally {
    uint64_t steps[N_STEP_KINDS], killed_during[N_STEP_KINDS];
    uint64_t deletions[N_CAUSES], restarts[N_CAUSES], blocks[N_BLOCKS], events[N_EVENTS];
} Tally;

extern Sim sim;
extern Tally tally;

/* main.c */
uint64_t below(uint64_t n);
bool one_in(uint64_t n);
/* True once in so many seconds, on average, when asked on each tick. Never once the faults have stopped. */
bool every(unsigned seconds);
const char *pick(const char *const *choices, size_t n);
usec_t after_latency(void);
bool fault(Fault kind);
void name_format(Name name, const char *format, ...) _printf_(2, 3);
void trace(const char *uid, const char *format, ...) _printf_(2, 3);
void require(bool holds, const SimPod *pod, const char *promise);

/* cluster.c: workloads, their users, and faults. */
void cluster_init(void);
void cluster_tick(void);
void cluster_done(void);
void cluster_terminate(SimPod *pod);
bool pod_was_born_with(const SimPod *pod, const char *key);
bool pod_drifts(const SimPod *pod);

/* kubelet.c */
#define FOREACH_BOX(box, pod) FOREACH(box, (pod)->boxes + 0, (pod)->workload->n_boxes)
void kubelet_tick(Slot *slot);
void kubelet_kill_sandbox(Slot *slot, Blame blame);
void run_exit(Slot *slot, Run *run, int32_t exit_code, Blame blame);
Run *pod_find_run(SimPod *pod, const char *id, Box **ret_box);
bool pod_has_ended(const SimPod *pod);
bool pod_is_ready(const SimPod *pod);

/* view.c: the truth as the API server and the runtime tell it. */
Pod *view_pod(const SimPod *truth);
RuntimeView view_runtime(const SimPod *pod);
void view_policy(SimPod *pod);

/* agent.c */
void agent_tick(void);
void agent_kill(void);
void agent_reload(void);
void agent_note_oom(Slot *slot, const Box *box, const Run *run);
void agent_read_anew(Slot *slot);
void agent_step_finished(Slot *slot, const Step *step, StepResult result);
/* The pod that the slot's entry is about, or NULL if that is gone. */
SimPod *entry_truth(const Slot *slot);

/* disk.c */
void disk_format(void);
void disk_tick(void);
void disk_interrupt(void);
void disk_read_budget(Budget *budget);
/* Leaves the history zeroed if the pod has no file. */
void disk_read_history(const Slot *slot, const char *uid, History *history);

/* steps.c */
void steps_start(Slot *slot, const Step *step);
void steps_send_patch(Slot *slot, StatusPatch *patch);
void steps_tick(Slot *slot);
void steps_abandon(SimEntry *entry);

/* witness.c */
void witness_tick(SimPod *pod);
void witness_trouble(SimPod *pod);
bool witness_was_watched(usec_t span);
bool witness_is_healthy(const SimPod *pod, usec_t for_usec);
bool witness_may_act(const SimPod *pod);
bool witness_may_delete(const SimPod *pod);
uint64_t witness_failures(const SimPod *pod, Blame least);
bool token_is_pending(const SimPod *pod, const char *token, const char *answer);

/* promises.c: what must never happen. */
void check_reconciled(Slot *slot, const Outcome *outcome);
void check_notice(Slot *slot, const Notice *notice);
void check_step(Slot *slot, const Step *step);
void check_evicted(SimPod *pod);
void check_patch(const SimPod *pod, const StatusPatch *patch);
void check_deadline_is_met(const Slot *slot);

/* liveness.c: what must happen in the end. Gives what is still owed, or NULL. */
const char *liveness_debt(const Slot *slot);
