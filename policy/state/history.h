/* What is remembered about one pod. All of it is in the ledger, except the fields marked as volatile. Each part names
 * the file that writes it. */
#pragma once

#include "policy/model/action.h"
#include "policy/model/block.h"
#include "policy/state/exits.h"
#include "policy/state/memory-watch.h"

/* A stop that is known to be coming, or to be possible. It explains the next exit, or lapses. */
typedef struct ExpectedStop {
    Stop stop;
    usec_t since_usec;
} ExpectedStop;

/* A container's newest run. runs.c */
typedef struct LastRun {
    char *id, *sandbox_id; /* NULL before the first */
    uint64_t attempt, created_at;
    usec_t seen_usec;
    bool only_created; /* it has not been seen to start */
    Shown shown;
    bool exited;
    int64_t exit_code;
    usec_t exited_usec;
    ExpectedStop expected;
} LastRun;

/* The parts of a container's spec whose edit makes the kubelet replace it. spec-changes.c */
typedef struct KnownSpec {
    bool known;
    bool resizing; /* a resize was in progress at the last look */
    uint64_t image_hash, size_hash;
    ExpectedStop change;  /* the last one; it explains each run that had begun by then */
    usec_t deferred_usec; /* when its resize was seen to wait, or 0 */
} KnownSpec;

/* oom.c */
typedef struct LastOom {
    char *id; /* of the run */
    usec_t usec;
    Shortage shortage;
    Diagnosis diagnosis;
    bool awaits_diagnosis; /* volatile */
    bool is_new;           /* no policy has looked at it yet */
    usec_t new_since_usec; /* volatile */
    usec_t counted_usec;   /* the first since the pod was last healthy, or 0 */
    GroupNotification notification;

    /* Volatile: the kill before this one, which still counts while this one is new. */
    char *judged_id;
    OomScope judged_scope;
    DiagnosisKind judged_diagnosis;
} LastOom;

/* Why a run is to be restarted. pending-restarts.c */
typedef struct PendingRestart {
    Cause cause;
    char *id;
    usec_t due_usec;
    bool was_blocked; /* volatile */
} PendingRestart;

/* Volatile. answer.c */
typedef struct CheckAnswer {
    usec_t passed_usec, retry_usec;
    uint64_t n_refusals;
    char *obstacle; /* of the last refusal */
} CheckAnswer;

typedef struct ContainerHistory {
    char *name;
    LastRun run;
    KnownSpec spec;
    LastOom oom;
    PendingRestart pending;
    MemoryWatch memory;
    CheckAnswer start_check;  /* whether its next run would have what it needs. comeback.c */
    usec_t create_error_usec; /* volatile: since when the status has shown one, or 0. failed-create.c */
} ContainerHistory;

/* The last sandbox that was seen ready, until it is seen dead. runs.c */
typedef struct LastSandbox {
    char *id;
    ExpectedStop expected;
} LastSandbox;

/* drift.c */
typedef struct Admission {
    bool admitted, labels_known;
    Labels labels;
    usec_t drift_since_usec;
} Admission;

/* oom.c */
typedef struct Ooms {
    uint64_t n;
    usec_t since_usec, last_usec; /* the first and the last since the pod was last healthy */
} Ooms;

/* health.c */
typedef struct Health {
    bool healthy, was_healthy;
    usec_t ready_since_usec, unhealthy_since_usec, covered_since_usec;
    usec_t start_span_usec; /* how long it took to become ready, at most; 0 before it is healthy */
    Cause overdue;
    bool waited_for_image; /* while it was overdue */

    /* The last Readiness that was seen, and when it was first seen. */
    bool shown_ready;
    uint64_t shown_stamp;
    usec_t shown_usec;
    bool watched; /* volatile: the last look was not blind, and was this process's */
} Health;

/* foreign-gate.c */
typedef struct ForeignGate {
    usec_t since_usec; /* volatile: since when the pod has been waiting for nothing else */
    bool reported;
} ForeignGate;

typedef struct SavedLog {
    char *id; /* of the run */
    usec_t asked_usec;
    bool was_running, done;
} SavedLog;

/* save-logs.c */
typedef struct SavedLogs {
    usec_t released_usec;     /* a run that was created by then may be a released tenant's */
    uint64_t open_token_hash; /* of a release that has no answer yet, or 0 */
    bool may_be_released;     /* and it was not ending when it was last seen */

    /* Volatile. */
    SavedLog *logs;
    size_t n_logs;
} SavedLogs;

/* requests.c */
typedef struct Requests {
    bool seen;
    char *restart_done;   /* the last token that needs no further action */
    char *release_exempt; /* a token that came before the first container */
    uint64_t complaints_hash;
} Requests;

typedef enum ReleaseAnswer {
    RELEASE_FRESH,
    RELEASE_CLEANED,
    RELEASE_NOT_CLEANED,
    N_RELEASE_ANSWERS,
} ReleaseAnswer;

typedef enum ReleaseState {
    RELEASE_UNKNOWN, /* the pod is new to the ledger, or its record is of format version 1 */
    RELEASE_NONE,
    RELEASE_ANSWERING,
    RELEASE_DONE,
    RELEASE_REPLACED, /* the pod has had another token since, or neither token nor answer; the same token would be a new
                         release */
    N_RELEASE_STATES,
} ReleaseState;

/* The last release that was answered. release.c */
typedef struct Release {
    ReleaseState state;
    char *token;
    ReleaseAnswer answer;
} Release;

/* The patches that make the kubelet look at the pod. Volatile. */
typedef struct Nudges {
    uint64_t n;
    usec_t next_usec;
} Nudges;

typedef enum TargetState {
    TARGET_UNTOUCHED,
    TARGET_HOOK,       /* its preStop hook is listed or running */
    TARGET_HOOKED,     /* its hook has run, may have run, or does not exist */
    TARGET_SIGNALLING, /* its first stop is listed, and may or may not have been sent */
    TARGET_SIGNALLED,
    N_TARGET_STATES,
} TargetState;

typedef struct Target {
    char *name, *id;
    usec_t kill_usec;    /* the end of its grace period, from the first request to stop */
    TargetState state;   /* volatile, so that a hook is never run twice */
    usec_t send_by_usec; /* volatile: of its hook or first stop, or 0 */
    usec_t held_usec;    /* volatile: since when its signal has waited for a reading while others went ahead, or 0 */
} Target;

typedef enum RestartState {
    RESTART_IDLE,
    RESTART_RECORDING,
    RESTART_STOPPING,
    RESTART_HOLDING, /* until all members of its group are down */
    RESTART_STARTING,
    N_RESTART_STATES,
} RestartState;

typedef enum DrainState {
    DRAIN_UNDECIDED,
    DRAIN_LEAVING,
    DRAIN_STAYING, /* no other pod could take its requests */
} DrainState;

/* How a restart takes the pod out of its Services. drain.c */
typedef struct Drain {
    DrainState state;
    usec_t began_usec;
    usec_t unready_usec; /* when the pod showed it */
} Drain;

/* A restart in place. restart.c */
typedef struct Restart {
    RestartState state;
    Cause cause;
    char *origin, *token;
    char *detail; /* the figures of its cause, where the history does not keep them */
    usec_t began_usec;
    bool was_unhealthy;  /* the pod, when it began */
    usec_t stopped_usec; /* when the old runs were seen gone */
    Target *targets;
    size_t n_targets;

    /* Volatile. */
    usec_t send_by_usec; /* until a hook or a stop has left the process; then USEC_INFINITY */
    usec_t grace_began_usec;
    Drain drain;
    bool failure_reported;
    Nudges nudges;
} Restart;

/* The automatic restarts and recycles so far. */
typedef struct RestartSpacing {
    uint64_t streak;
    usec_t last_usec;
    uint64_t n_hurried; /* for MaxRestartDelaySec=, before the pod was first healthy */
} RestartSpacing;

/* The pod's place in its group. membership.c and generation.c */
typedef struct Membership {
    char *group;        /* the name of its record, or NULL */
    char *former_group; /* one in which it has yet to give up its seat */
    bool is_stray;      /* it was reported to be in no group */
    bool is_new;        /* it was made as one, and has not read the record since it runs */
    usec_t ran_usec;    /* when its first main container started, or 0 */

    bool has_generation, was_ready;
    uint64_t generation;
    usec_t since_usec;  /* what has ended before this was of an earlier generation */
    usec_t behind_usec; /* since when its runs are not of the group's generation, or 0 */
    usec_t down_usec;   /* runs that had ended by then cannot have met the next generation. barrier.c */

    usec_t incident_stamp, heard_usec; /* the last one */
    bool has_reported;
    bool has_agreed; /* to the last poll that it has heard of; a record alone condemns no pod */

    /* Volatile. */
    uint64_t joined_revision;
    usec_t voted_stamp;                /* of the poll for which it keeps its places in the shared limits, or 0 */
    usec_t unready_usec;               /* when the pod showed it, during a poll */
    usec_t numbered_usec, frozen_usec; /* since when it shows its next number, and is frozen; or 0. barrier.c */
} Membership;

/* The pod's turn among the planned restarts of its owner's pods. turn.c */
typedef struct RestartTurn {
    usec_t began_usec; /* 0 once the pod is ready again */
    bool is_shared;    /* the owner's shared record may name this pod */

    /* Volatile. */
    usec_t wanted_usec; /* since when it has been waiting for one, or 0 */
} RestartTurn;

/* The dry run of an eviction that a restart for memory must pass. Volatile. memory-restart.c */
typedef struct RestartProbe {
    usec_t asked_usec, passed_usec, retry_usec;
} RestartProbe;

typedef enum RecycleState {
    RECYCLE_IDLE,
    RECYCLE_RECORDING,
    RECYCLE_WIPING,
    RECYCLE_THAWING, /* after a wipe that was interrupted */
    RECYCLE_STOPPING_SANDBOX,
    RECYCLE_STARTING,
    N_RECYCLE_STATES,
} RecycleState;

/* recycle.c */
typedef struct Recycle {
    RecycleState state;
    Cause cause;          /* for a rule's; see recycle_cause() */
    char *origin, *token; /* only a release has a token */
    usec_t began_usec;
    char *sandbox_id; /* the one that it replaces */
    Strv runs;        /* the IDs of the last tenant's */
    Strv kept;        /* the volumes that the wipe has spared */

    /* Volatile. */
    usec_t sent_usec, send_by_usec; /* of the wipe */
    uint64_t n_failed_steps;
    usec_t stopped_usec;      /* when the old sandbox was seen to be stopped */
    usec_t message_seen_usec; /* since when the pod has been back, with an old termination message */
    bool devices_are_checked;
    uint64_t n_failed_checks;
    Nudges nudges;
} Recycle;

/* The tries of a recycle that the kubelet's own work has upset. recycle.c */
typedef struct Upsets {
    uint64_t n;
    usec_t retry_usec;
} Upsets;

/* A recycle that has failed, and why. recycle.c */
typedef struct Doubt {
    char *token, *why; /* of a release */

    /* Of a rule's recycle. */
    Cause cause;
    char *origin, *rule_why;
} Doubt;

typedef enum EvictionState {
    EVICTION_IDLE,
    EVICTION_RECORDING,
    EVICTION_SENDING, /* it is listed, and has no result yet */
    EVICTION_OPEN,    /* no try is under way, but an earlier one may take effect */
    N_EVICTION_STATES,
} EvictionState;

/* eviction.c */
typedef struct Eviction {
    Cause cause;
    char *origin, *detail;
    usec_t recorded_usec;
    usec_t pod_age_usec;

    /* Volatile. */
    EvictionState state;
    usec_t open_usec; /* the last try that may take effect, or 0 */
    usec_t send_by_usec;
    bool denied; /* a webhook has denied the last try */
} Eviction;

/* What a dry run, or the last try, says of the next eviction. */
typedef enum ProbeResult {
    PROBE_UNKNOWN,
    PROBE_TURNED_DOWN, /* by a disruption budget or a webhook */
    PROBE_PASSED,
} ProbeResult;

/* What has come of the evictions so far. eviction.c */
typedef struct Deletion {
    bool accepted, refused;
    usec_t terminating_usec; /* since when the pod has shown that it was accepted, or 0 */
    bool is_reported_stuck;
    uint64_t n_tries;
    usec_t retry_usec;
    usec_t unseen_since_usec; /* volatile: it was accepted, and the pod does not show it */

    /* Volatile. */
    ProbeResult probe;
    bool is_probing;
    Block waited_for;        /* the last limit or budget that it has had to wait for */
    bool dry_run_is_counted; /* against the limits of later dry runs */
} Deletion;

/* Whether a StatefulSet would recreate the pod. Volatile. ordered-start.c */
typedef struct OrderCheck {
    usec_t asked_usec; /* of the check that is under way, or 0 */
    usec_t passed_usec, retry_usec;
    uint64_t n_refusals;
    bool settling; /* the last answer was yes, and the one before it no */
} OrderCheck;

/* The cordon that keeps the pod's replacement off this node. Volatile. elsewhere.c */
typedef struct Cordon {
    usec_t wanted_usec;  /* when it was first asked for, or 0 */
    usec_t send_by_usec; /* of an eviction that is to profit from it, or 0 */
    bool has_failed;
} Cordon;

typedef enum Awaited {
    AWAITED_READING,
    AWAITED_STATUS,
    N_AWAITED,
} Awaited;

/* Since when some candidate has been waiting for each, or 0. Volatile. fresh-read.c */
typedef struct Waits {
    usec_t since_usec[N_AWAITED];
} Waits;

typedef struct ReportedBlock {
    Block block;
    Cause cause;
    usec_t since_usec;
} ReportedBlock;

/* What has been said already, so that it is said once. report.c */
typedef struct Reported {
    ReportedBlock deletion, restart;
} Reported;

/* The pod's resource versions. reconcile.c */
typedef struct Versions {
    uint64_t saved; /* the last that changed something else here too; saving each would cost a write */

    /* Volatile. */
    uint64_t newest;
    usec_t went_back_usec;
} Versions;

typedef struct History {
    /* Raised by every change that must be on disk before the next step is taken. */
    uint64_t revision;
    usec_t counts_from_usec; /* exits before this are not ours to judge */
    bool risk_reported;      /* by the daemon, which sees all pods */
    bool is_on_trial;        /* it may have replaced a deleted pod, and has yet to show that this helped. replaced.c */

    Versions versions;
    ContainerHistory *containers;
    size_t n_containers;
    LastSandbox sandbox;
    Exits exits;
    Ooms ooms;
    Health health;
    ForeignGate foreign_gate;
    SavedLogs saved_logs;
    Admission admission;
    Requests requests;
    Release release;
    Membership member;

    Restart restart;
    RestartSpacing spacing;
    RestartTurn turn;
    RestartProbe restart_probe;
    Recycle recycle;
    Upsets upsets;
    usec_t no_sandbox_usec; /* volatile: since when the pod has had none, or 0 */
    Doubt doubt;
    usec_t tenancy_usec;        /* what came before was an earlier tenant's; 0 until the first release. tenancy.c */
    uint64_t n_brief_tenancies; /* that an exit has ended, since the pod was last healthy */
    Eviction eviction;
    Deletion deletion;
    OrderCheck order;
    CheckAnswer start_check; /* whether a new pod would have what it needs. comeback.c */
    bool is_only_here;       /* volatile: by the last such yes, a volume binds the pod to this node */
    CheckAnswer quota;       /* whether a new pod would be admitted. comeback.c */
    bool quota_may_be_full;  /* volatile: for the deletion that has last asked about it */
    CheckAnswer standstill;  /* whether its start has stopped getting further. standstill.c */
    Cordon cordon;
    Waits waits;
    Reported reported;
} History;

extern const char *const release_answer_names[N_RELEASE_ANSWERS]; /* the reasons of the condition */
extern const char *const release_state_names[N_RELEASE_STATES];
extern const char *const target_state_names[N_TARGET_STATES];
extern const char *const restart_state_names[N_RESTART_STATES];
extern const char *const recycle_state_names[N_RECYCLE_STATES];
extern const char *const eviction_state_names[N_EVICTION_STATES];

void history_done(History *history);
/* With its volatile parts. */
History history_copy(const History *history);
void target_done(Target *target);
void restart_done(Restart *restart);
void recycle_done(Recycle *recycle);
void eviction_done(Eviction *eviction);

ContainerHistory *history_container(const History *history, const char *name);
ContainerHistory *history_ensure_container(History *history, const char *name);
bool history_is_restarting(const History *history); /* or recycling */
Target *restart_target(const Restart *restart, const char *id);
/* It is no longer only a record, which a decision can withdraw. */
bool restart_has_begun(const Restart *restart);
/* Nothing has failed, so the pod's deadlines wait for it. A pod that leaks while it is unhealthy gets no such time. */
bool restart_is_excused(const Restart *restart);
/* Whether the run is the target of a restart that has begun. */
bool restart_is_stopping(const Restart *restart, const char *id);
/* The latest failure or OOM kill since the pod was last healthy. */
Trouble history_trouble(const History *history);
/* The container with the latest OOM kill; without any, one that is all zero. */
const ContainerHistory *history_last_oom(const History *history);
Cause recycle_cause(const Recycle *recycle);
/* It can no longer be called off. */
bool recycle_has_begun(const Recycle *recycle);
/* The same, for a release. */
bool recycle_is_ending_tenancy(const Recycle *recycle);
/* A rule's recycle has wiped the pod, was upset, and has tries left. */
bool recycle_is_repeating_wipe(const History *history);
bool recycle_may_be_frozen(const Recycle *recycle);
/* The kubelet has run the pod since the node's last boot, whether or not anything of it runs now. */
bool history_ran_since_boot(const History *history);

/* For a history that was read from the disk: whatever was recorded may have been done. */
void history_resume(History *history);
/* The kernel killed in this instance. It needs no Pod, since the kill may be the first that is heard of it. */
void history_note_oom(History *history, const char *name, const char *id, uint64_t count, Shortage shortage,
                      usec_t now);
/* The node has rebooted: that is no fault of the containers, and the pod gets its time to start again. */
void history_note_reboot(History *history, usec_t now);
