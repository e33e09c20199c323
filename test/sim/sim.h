/* A seeded simulation of one node around policy/. The model holds the truth; the agent sees it late, or not at all, and
 * is killed at random. The promises are checked against the truth, never against what the agent believes. */
#pragma once

#include "agent/driver/driver.h"
#include "agent/store/ledger.h"
#include "test/sim/manual.h"

#define TICK_USEC (250 * USEC_PER_MSEC)
/* The longest that a call, a watch event or a write takes while nothing is broken. */
#define LATENCY_MAX_USEC SECONDS(2)
/* How far the agent may trail the truth without breaking a promise. */
#define SLACK_USEC (MANUAL_FRESH_READ_USEC + 2 * LATENCY_MAX_USEC)

#define N_WORKLOADS 4
#define N_SLOTS 7
/* A workload's [Policy] and its rules, and a shadow of each kind. */
#define SECTIONS_PER_WORKLOAD (1 + EXIT_RULES_MAX + 2)
#define N_SECTIONS ((size_t)N_WORKLOADS * SECTIONS_PER_WORKLOAD)
#define MARK_ANNOTATION "example.com/keep"
#define NODE_NAME "node"
#define KEY_ORIGIN "sim"
#define TEMPLATE_TOKEN "template"
#define PICK(...) pick((const char *const[]){__VA_ARGS__}, ELEMENTSOF(((const char *const[]){__VA_ARGS__})))
#define PICK_NUMBER(...) ((const unsigned[]){__VA_ARGS__}[below(ELEMENTSOF(((const unsigned[]){__VA_ARGS__})))])

typedef enum OperationState {
    OPERATION_QUEUED, /* it has not left the process */
    OPERATION_SENT,
    OPERATION_ANSWERED, /* the reply is on its way */
} OperationState;

struct Operation {
    Step step; /* its ID is borrowed */
    OperationState state;
    usec_t sent_usec, next_usec;
    size_t n_peers_read;
    StepResult result;
};

typedef struct Properties Properties;

/* The agent's side of a pod. */
typedef struct SimEntry {
    Name uid;
    PodDriver driver;
    RuntimeView runtime;
    usec_t wake_usec, expire_usec, view_usec, next_pod_usec, next_runtime_usec;
    uint64_t watched_version, next_version;
    bool was_healthy, was_on_trial, was_recording_restart, was_recording_recycle; /* before this reconcile */
    bool unsaved;
    cJSON *writing;
    StatusPatch patch;
    uint64_t patch_version;
    usec_t patch_usec;
    Properties *properties; /* NULL unless they are checked */
} SimEntry;

/* A place for a pod: when one is gone, its workload fills the place again. */
typedef struct Slot {
    Workload *workload;
    size_t ordinal; /* the slots before it hold the lower ones */
    SimPod *pod;
    SimEntry *entry;
    cJSON *file;
    unsigned file_boot;
} Slot;

/* A deletion that a dry run has reported. */
typedef struct Rehearsal {
    const Workload *workload;
    usec_t usec;
    unsigned life;
} Rehearsal;

typedef struct Agent {
    bool up, listed, blind, paused, paused_automatic, cordoned, writable, dies;
    unsigned life;
    Labels node_labels;
    DeleteLimiter limiter;
    NodeDriver driver;
    uint64_t written_limiter;
    cJSON *writing_node;
    usec_t write_usec, start_usec, up_usec;
} Agent;

typedef enum Fault {
    FAULT_API_DOWN,
    FAULT_API_STALLED, /* the agent's requests wait in its queue */
    FAULT_RUNTIME_DOWN,
    FAULT_WATCH_SILENT,
    FAULT_STATUS_LATE,
    FAULT_DISK_FULL,
    FAULT_DISK_SLOW, /* a write neither fails nor ends */
    FAULT_PAUSE,
    N_FAULTS,
} Fault;

typedef enum Episode {
    EPISODE_EVICTION,
    EPISODE_REJECTION,
    EPISODE_DEADLINE,
    EPISODE_END_WITHOUT_REASON,
    EPISODE_PROBE,
    EPISODE_RESIZE,
    EPISODE_DEFERRED_RESIZE,
    EPISODE_IMAGE_EDIT,
    EPISODE_SANDBOX_LOSS,
    EPISODE_SEAMLESS,
    EPISODE_RESTART_ALL,
    EPISODE_HASTY_START,
    EPISODE_REBOOT,
    EPISODE_OLD_LIST,
    EPISODE_WEBHOOK,
    EPISODE_UNLISTED,
    EPISODE_RECALLED,
    EPISODE_TOO_OLD,
    EPISODE_PROVISIONAL,
    EPISODE_EARLY_REPORT,
    EPISODE_FOLLOWER,
    EPISODE_CORRECTED,
    EPISODE_SIDECAR_WAITED,
    EPISODE_ORDERED_DELETION,
    EPISODE_OUTAGE,
    EPISODE_RULE_DELETES,
    EPISODE_RULE_RESTARTS_POD,
    EPISODE_RULE_CUTS_BACKOFF,
    EPISODE_RULE_FOR_SURVIVOR,
    EPISODE_RULE_CLEANS,
    EPISODE_DOUBT_DELETES,
    EPISODE_RELEASE_IN_MOTION,
    EPISODE_WIPE_REFUSED,
    EPISODE_WIPE_REPEATED,
    EPISODE_ASKED_WHILE_HELD,
    EPISODE_RELEASE_PASSES_GUARD,
    EPISODE_REHEARSAL_WAITS,
    EPISODE_SHADOW_ACTS,
    N_EPISODES,
} Episode;

/* A restart that the manual promises. */
typedef enum Owed {
    OWED_NOTHING,
    OWED_MAX_RESTART_DELAY,
    OWED_RESTART_NOW,
    OWED_RESTART_POD,
    OWED_RECYCLE,
    OWED_FRESH_BACKOFF,
    OWED_ON_OOM,
    OWED_RULE_FOR_SURVIVOR,
    OWED_MEMORY,
    N_OWED,
} Owed;

typedef enum Property {
    PROPERTY_IDLE_RULE,
    PROPERTY_RULE_FOR_FATAL_KILLS,
    PROPERTY_BARE_RULE,
    PROPERTY_EQUAL_SHADOW,
    PROPERTY_FURTHER_CAUSE,
    N_PROPERTIES,
} Property;

typedef struct Sim {
    uint64_t seed, random;
    usec_t now, born_usec, clock_step_usec;
    uint64_t wall;
    bool calm, clock_stepped, has_ebpf;
    bool cordoned, paused_automatic; /* unlike the faults, these can stay */
    usec_t outage_until_usec;        /* no container is ready */
    unsigned fault_seconds;          /* the mean time between two faults of a kind */
    unsigned kubelet_seconds;        /* the same for what the kubelet does to a pod */
    usec_t fault_until_usec[N_FAULTS], disturbed_usec, busy_usec;
    unsigned boot;
    usec_t boot_usec, kubelet_start_usec;

    Labels node_labels;
    Strv protected_namespaces;
    Rate delete_limit;
    Workload workloads[N_WORKLOADS];
    PolicySection sections[N_SECTIONS];
    Slot slots[N_SLOTS];
    unsigned n_pods;
    usec_t *evictions; /* the automatic ones that were accepted */
    size_t n_evictions;
    Rehearsal *rehearsals;
    size_t n_rehearsals;

    Agent agent;
    cJSON *node_file;
} Sim;

/* What has happened over all seeds, to show that the checks had something to judge. */
typedef struct Tally {
    uint64_t steps[N_STEP_KINDS], killed_during[N_STEP_KINDS], faults[N_FAULTS], episodes[N_EPISODES];
    uint64_t deletions[N_CAUSES], restarts[N_CAUSES], blocks[N_BLOCKS], events[N_EVENTS], owed[N_OWED];
    uint64_t properties[N_PROPERTIES]; /* the reconciles in which an action was at stake */
} Tally;

extern Sim sim;
extern Tally tally;
extern bool checks_properties;

/* main.c */
uint64_t below(uint64_t n);
bool one_in(uint64_t n);
/* True once in so many seconds, on average, when asked on each tick. Never once the faults have stopped. */
bool every(unsigned seconds);
const char *pick(const char *const *choices, size_t n);
usec_t after_latency(void);
void name_format(Name name, const char *format, ...) _printf_(2, 3);
void trace(const char *uid, const char *format, ...) _printf_(2, 3);
void require(bool holds, const SimPod *pod, const char *promise);

/* tally.c */
extern const char *const fault_names[N_FAULTS];
extern const char *const property_names[N_PROPERTIES];
void note_episode(const char *uid, Episode episode);
bool everything_occurred(void);
bool every_property_was_at_stake(void);

/* rules.c: each workload's policy, and the configuration that says so. */
void rules_configure(size_t index);
Rules rules_of(const Workload *workload, const ApiPod *api);

/* exit-rules.c: random [Rule] sections. */
SimRule exit_rule_draw(const Workload *workload);
/* Whether this seed's rules say Action=Release for RULING_RECYCLE. */
bool exit_rules_release(void);
void exit_rule_write(PolicySection *section, const SimRule *rule);

/* rulings.c: what the rules may make of a pod's trouble, given what the agent may know of it. Each gives a set. */
unsigned rulings_in_use(const Rules *rules);
unsigned rulings_for_loss(const Rules *rules);
unsigned rulings_for_exit(const Rules *rules, const Box *box, const Run *run);
unsigned rulings_for_survivor(const Rules *rules, const Box *box, const Run *run);
/* Whatever the agent may yet miss or forget. */
unsigned rulings_for_exit_at_worst(const Rules *rules, const Box *box, const Run *run);
/* For all of the pod's failures, or OOM kills, from that time on. */
unsigned rulings_for_failures(const Rules *rules, const SimPod *pod, usec_t from);
unsigned rulings_for_ooms(const Rules *rules, const SimPod *pod, usec_t from);
/* For both, since the pod was last healthy or clean. */
unsigned rulings_for_trouble(const Rules *rules, const SimPod *pod);
usec_t pod_untroubled_usec(const SimPod *pod);

/* cluster.c: workloads, their controllers and their users. */
void cluster_init(void);
void cluster_tick(void);
void cluster_done(void);
void cluster_terminate(SimPod *pod);
/* Makes a new version of what has been changed in pod->api. */
void api_commit(SimPod *pod);
/* A tenant has left its traces everywhere. */
void pod_leave_traces(SimPod *pod);
bool pod_drifts(const SimPod *pod);
bool workload_is_ordered(const Workload *workload);
bool slot_is_ready(const Slot *slot);
/* Whether its controller would fill the slot now, as far as the order of a StatefulSet goes. */
bool slot_is_in_order(const Slot *slot);

/* faults.c */
bool fault(Fault kind);
void fault_begin(Fault kind, uint64_t seconds);
void faults_tick(void);

/* runtime.c: the runtime, and the processes in the containers. */
Run *box_last_run(const Box *box);
/* The kubelet knows only the records that the runtime still has. */
Run *box_newest_record(const Box *box);
bool box_is_running(const Box *box);
bool box_is_finished(const Box *box);
unsigned box_crash_seconds(const SimPod *pod, const Box *box);
bool pod_has_finished(const SimPod *pod);
bool workload_can_finish(const Workload *workload);
/* Both give NULL for the ID of a sandbox. */
Box *pod_find_box(SimPod *pod, const char *run_id);
Run *pod_find_run(SimPod *pod, const char *run_id);
void run_exit(SimPod *pod, Run *run, int32_t exit_code, Blame blame);
void run_quit_soon(Run *run, Blame blame);
void sandbox_kill(SimPod *pod, int32_t exit_code, Blame blame);
void runtime_tick(Slot *slot);

/* memory.c: the containers' memory, and the agent's gauges. */
#define MEMORY_LAST_PART 972
/* Gives whether the run has reached its limit. */
bool memory_grow(const Slot *slot, const Box *box, Run *run);
void memory_annotate_view(const Slot *slot);

/* kubelet.c */
void kubelet_tick(Slot *slot);
/* It has finished, or the kubelet or a deletion is ending it. */
bool pod_is_over(const SimPod *pod);

/* status.c: the kubelet's account of a pod. */
void status_update(SimPod *pod);
void status_tick(SimPod *pod);

/* view.c: the truth as the API server and the runtime tell it. */
Pod *view_pod(const SimPod *truth, uint64_t version);
RuntimeView view_runtime(const SimPod *pod);

/* kernel.c */
/* The runtime sends the run a signal. */
void run_signal(Run *run);
void kernel_note_exit(const SimPod *pod);
void kernel_annotate_view(const Slot *slot);

/* agent.c */
void agent_tick(void);
void agent_kill(void);
void agent_reload(void);
void agent_wake_all(void);

/* entry.c */
extern const DriverHandlers sim_handlers;
void entry_open(Slot *slot);
void entry_close(Slot *slot);
void entry_set_pod(Slot *slot, Pod *pod);
void entry_resolve(SimEntry *entry);
void entry_pod_gone(Slot *slot);
void entry_note_oom(Slot *slot, const Box *box, Run *run);
void entry_wake_at(SimEntry *entry, usec_t when);
void entry_refresh_view(void *slot);
void entry_tick(Slot *slot);
/* The pod that the slot's entry is about, or NULL if that is gone. */
SimPod *entry_truth(const Slot *slot);

/* sources.c: lists, watches and the confirming read. */
void sources_tick(void);
/* An OOM kill in a container that the agent does not know yet makes it ask the runtime. */
void sources_look_up(Slot *slot, const Run *run);
void sources_read_anew(Slot *slot);

/* disk.c */
void disk_format(void);
void disk_tick(void);
void disk_interrupt(void);
void disk_read_limiter(DeleteLimiter *limiter);
/* Leaves the history alone, and gives false, if the pod has no file. */
bool disk_read_history(const Slot *slot, const char *uid, History *history);

/* executor.c: the handlers of the step queue, and the calls on their way. */
void operation_start(void *slot, QueuedStep *queued);
bool operation_is_queued(const Operation *operation);
void operation_cancel(Operation *operation);
void operation_note_result(void *userdata, const QueuedStep *queued, StepResult result, const char *message);
void operations_send(Slot *slot);
void operations_receive(Slot *slot);
bool operations_have_queued_effect(const SimEntry *entry);
void operations_note_kill(const SimEntry *entry);

/* steps.c: what the agent's calls do to the world. */
void maybe_die(void);
bool goes_wrong(void);
/* Gives whether the call has run its course. */
/* Now, or within this time. */
bool pod_lacks_need(const SimPod *pod, usec_t lag);
void check_could_start(const SimPod *pod);
#define SIM_REFUSAL "a container has no cgroup"
/* The agent's view has a run that has ended, so the wipe will leave the pod as it is. */
bool wipe_finds_run_gone(const Slot *slot);
bool step_take_effect(Slot *slot, Operation *operation);

/* patches.c: the agent's writes to a pod's status. */
void patch_send(Slot *slot, StatusPatch *patch);
void patch_tick(Slot *slot);
void patch_done(StatusPatch *patch);

/* witness.c: what the manual allows. */
void witness_tick(const Slot *slot);
void witness_trouble(SimPod *pod);
bool witness_was_watched(usec_t span);
bool witness_is_healthy(const SimPod *pod, usec_t for_usec);
bool witness_may_act(const SimPod *pod);
bool witness_may_act_automatically(const SimPod *pod);
bool witness_may_delete(const SimPod *pod);
bool witness_restart_is_pending(const SimPod *pod);
bool witness_release_is_pending(const SimPod *pod);
bool witness_may_clean(const SimPod *pod, const Rules *rules);
bool was_lately(usec_t last);

/* guards.c: what the guards must stop, and what they may. */
void guards_tick(const Slot *slot);
void guards_note_deletion(const Slot *slot, Cause cause);
void guards_note_health(const Slot *slot);
void guards_note_kill(void);
/* A cordon or a pause stops the automatic actions. */
bool guards_hold_node(const Rules *rules);
bool guards_may_keep(const SimPod *pod);
bool guards_keep_from_wipe(const SimPod *pod, const Rules *rules);
bool guards_may_stop_recycle(const SimPod *pod);
void check_guards(const Slot *slot, const Rules *rules, Cause cause);
void check_guard_blocks(const Slot *slot, Block block);

/* blame.c: which exits must count, which may, and which must not. */
void blame_tick(SimPod *pod);
void blame_exit(SimPod *pod, Run *run, Blame blame);
void blame_record_removed(const SimPod *pod, Run *run);
void blame_clock_stepped(SimPod *pod);
void blame_loss(SimPod *pod);
void blame_confuse(SimPod *pod);
void blame_edit_shown(SimPod *pod);
void blame_apply_rules(SimPod *pod);
uint64_t blame_count(const SimPod *pod, Blame least, usec_t from, usec_t until);

/* check-*.c and promises.c: what must never happen. */
void check_reconciled(Slot *slot, const Outcome *outcome);
void check_step_leaves(Slot *slot, const Step *step);
void check_tenancy(const SimPod *pod, Cause cause, const char *request);
void check_patch(SimPod *pod, const StatusPatch *patch);
void check_deadline_is_met(const Slot *slot);
/* Gives the rules that the agent knows to be in force. */
Rules check_brakes(const Slot *slot, Cause cause);
void check_fresh_read(const SimPod *pod, const char *promise);
void check_status_is_current(const SimPod *pod);

uint64_t count_confirmed_failures(const History *history);
void check_verdicts(SimPod *pod, const History *history);
void check_notice(Slot *slot, const Notice *notice);

void check_eviction_leaves(Slot *slot, const History *stored);
void check_evicted(SimPod *pod);
void check_doubt(const Slot *slot);

void check_rehearsal(const Slot *slot, const Notice *notice);

void check_memory_restart(const Slot *slot, const Rules *rules);
void note_memory_stop(SimPod *pod, const Box *box, Run *run, usec_t began_usec);
bool memory_restart_is_owed(const SimPod *pod, const Box *box);

void check_restart_began(Slot *slot);
void check_step_listed(SimPod *pod, const Step *step);
void check_restart_step_leaves(Slot *slot, const Step *step, const History *stored);
void check_killed(const SimPod *pod, const Box *box, const Run *run);

/* properties.c: each does nothing unless the properties are checked. */
void properties_open(SimEntry *entry);
void properties_close(SimEntry *entry);
void properties_note_oom(const Slot *slot, const Box *box, const Run *run);
void properties_note_result(const Slot *slot, const Step *step, StepResult result, const char *message);
void properties_before_reconcile(const Slot *slot);
void properties_after_reconcile(const Slot *slot, const Outcome *outcome);

/* owed-restarts.c: what must happen soon. */
extern const char *const owed_promises[N_OWED];
void check_owed_restarts(SimPod *pod);
/* A step has failed, or a deletion has gone first. */
void owed_restarts_note_setback(SimPod *pod);
/* Gives the promise, whenever it is due, or NULL. */
bool may_be_done_hurrying(const SimPod *pod);
const char *owed_restart(const SimPod *pod);

/* liveness.c: what must happen in the end. Gives what is still owed, or NULL. */
const char *liveness_debt(const Slot *slot);
