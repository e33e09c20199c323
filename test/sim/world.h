/* The truth: workloads, pods, their containers, and what the API server holds. */
#pragma once

#include "policy/model/memory-trend.h"
#include "policy/reconcile.h"

#define SECONDS(n) ((usec_t)(n)*USEC_PER_SEC)
#define BOXES_MAX 5
#define EXIT_RULES_MAX 3
#define N_REVISIONS 2
#define FOREACH_BOX(box, pod) FOREACH(box, (pod)->boxes + 0, (pod)->workload->n_boxes)

/* The exit code that restartPolicyRules name. */
#define RULE_EXIT_CODE 42
#define SLEEP_HOOK_USEC SECONDS(3)

/* Empty for none. */
typedef char Name[32];

/* A [Rule]'s Action=, as a bit of a set. */
typedef enum Ruling {
    RULING_KUBELET = 1 << 0,
    RULING_RESTART_POD = 1 << 1,
    RULING_DELETE = 1 << 2,
    RULING_IGNORE = 1 << 3,
    RULING_RESTART_NOW = 1 << 4,
    RULING_RECYCLE = 1 << 5,
    RULING_NONE = 1 << 6, /* no rule covers it */
} Ruling;

/* A [Rule]. A condition that is zero is left out. */
typedef struct SimRule {
    const char *container;
    bool excludes_container, has_codes, excludes_codes;
    int32_t first_code, last_code, signal;
    OomScope scope;
    Ruling ruling;
} SimRule;

/* A policy in the manual's words. A span of USEC_INFINITY is off. */
typedef struct Rules {
    bool allows_requests, allows_keys, dry_run, keeps_data, ignores_order, ignores_image;
    const char *extra_owner, *recovery, *on_oom, *on_drift, *on_release;
    unsigned failure_count;
    usec_t failure_span_usec, start_deadline_usec, unready_deadline_usec, delete_delay_usec, max_restart_delay_usec;
    SimRule exit_rules[EXIT_RULES_MAX];
    size_t n_exit_rules;
    bool keeps_marked, keeps_local_data, pauses_when_cordoned;
    unsigned failing_percent, replace_limit, memory_percent; /* 0 is off */

    /* From a pod's annotations. */
    bool invalid, is_marked;
    Name restart_token, release_token;
    const char *restart_container; /* NULL for all */
} Rules;

typedef enum Blame {
    BLAME_NONE,
    BLAME_EITHER, /* the agent cannot always know */
    BLAME_FAILURE,
} Blame;

/* One run of a container. */
typedef struct Run {
    Name id;
    unsigned sandbox, boot, image, size;
    InstanceState state;
    bool removed, dirty;
    int32_t exit_code;
    uint64_t created_wall, exited_wall;
    usec_t started_usec, ready_usec, oom_usec, exited_usec;
    usec_t doomed_usec; /* when the kubelet began to stop it */
    usec_t quits_usec;  /* when it will answer a signal or a hook */
    Blame quit_blame;
    Killer killer;
    usec_t signalled_usec;
    bool log_saved, survived_oom;
    OomScope oom_scope;
    unsigned memory; /* in thousandths of its limit */
    MemoryTrend trend;
    usec_t gauged_usec; /* since when, or 0 */
    unsigned gauged_in_life;

    /* For the checks. */
    Blame blame;
    bool exit_shown, hooked, seen_unstarted, needs_date;
    bool code_may_be_lost, stopped_for_memory;
    usec_t targeted_usec; /* when the last restart that named it began */
    usec_t first_step_usec, first_stop_usec;
    unsigned reported_in_life, stop_listed_in_life, ignored_in_life, oom_seen_in_life;
} Run;

/* The death of a sandbox that nobody asked for. */
typedef struct Loss {
    usec_t usec;
    Blame blame;
} Loss;

typedef enum Appetite {
    APPETITE_SMALL,
    APPETITE_LARGE, /* flat, and over any threshold from the start */
    APPETITE_LATE,  /* the same after a warm-up */
    APPETITE_LEAK,
    APPETITE_FAST_LEAK,
    APPETITE_WARMING, /* grows like a leak, but stops */
    APPETITE_FILES,   /* the same, in a tmpfs */
    APPETITE_GARBAGE, /* a sawtooth */
} Appetite;

typedef struct BoxSpec {
    const char *name;
    ContainerKind kind;
    RestartPolicy restart_policy;
    bool has_rule, rule_restarts_all, ignores_sigterm, restarts_on_resize;
    HookKind hook;
    Appetite appetite;
} BoxSpec;

typedef struct Box {
    const BoxSpec *spec;
    size_t index;
    Run *runs;
    size_t n_runs;
    uint64_t n_backoffs;
    unsigned size; /* the one that the kubelet has accepted */

    /* For the checks. */
    Name stopped_for; /* the token of the last request */
    size_t n_excused_runs;
    bool was_restarted_for_memory;
    usec_t status_true_usec; /* the last time at which the status named what runs */
} Box;

/* A container's line in the pod's status. Runs are counted from 1, and 0 is none. */
typedef struct BoxStatus {
    size_t run, exited_run;
    bool running, ready;
    const char *waiting_reason;
} BoxStatus;

typedef struct PodStatus {
    BoxStatus boxes[BOXES_MAX];
    Phase phase;
    Resize resize;
    bool ending, all_restarting, ready;
    const char *end_reason;
    uint64_t start_second, ready_second; /* by the wall clock */
} PodStatus;

/* One version of a pod in the API server. It owns no memory: the strings are static. */
typedef struct ApiPod {
    uint64_t version, generation;
    usec_t written_usec;
    bool terminating, has_sync;
    bool marked_unready; /* by the agent, until the kubelet writes the status again */
    Name restart, restarted, release, released;
    const char *restart_container, *recovery, *mark;
    unsigned images[BOXES_MAX], sizes[BOXES_MAX];
    Condition healthy, recycled;
    PodStatus status;
} ApiPod;

/* Bounds on the deletions that ReplaceLimit= counts for one revision. */
typedef struct Replaced {
    uint64_t least, most;
    usec_t changed_usec;
} Replaced;

typedef struct Workload {
    const char *namespace, *owner_kind;
    bool mirror, wants_label, has_gates, has_writable_volume, born_with_tokens, has_webhook;
    bool is_short_of_memory; /* one container needs much, and the main one loses processes */
    bool has_local_data, has_shadow;
    bool is_broken; /* its first revision does not become ready */
    unsigned revision;
    usec_t grace_usec;
    BoxSpec boxes[BOXES_MAX];
    size_t n_boxes;
    Rules rules;
    usec_t refuses_until_usec; /* its disruption budget */
    usec_t lacks_until_usec;   /* something that a start needs */

    /* For the checks. */
    usec_t evicted_usec;
    uint64_t eviction_streak;
    usec_t turn_usec; /* when the last planned restart of any of its pods may have been under way */
    Replaced replaced[N_REVISIONS];
} Workload;

/* What the kubelet keeps about a pod. */
typedef struct Worker {
    const char *end_reason;
    bool stopping, ending, stopped; /* for good; ending is not for a deletion */
    bool all_restarting;
    bool seamless; /* it writes no status until the successors run, and they are ready at once */
    bool hasty;    /* it does not wait for the init container in this sandbox */
    usec_t defers_resize_until_usec;
    PodStatus status;
    usec_t status_usec, post_usec; /* when the status was made, and when it will be posted */
    usec_t posted_status_usec;     /* when the one in the API server was last found true */
} Worker;

/* What the checks remember about a pod. Each time is the last one at which the thing was so. */
typedef struct Witness {
    usec_t deletable_usec[N_CAUSES], restartable_usec[N_CAUSES];
    usec_t undeleted_usec;
    usec_t first_trouble_usec, trouble_usec, ready_since_usec, seen_healthy_usec, drift_since_usec, timed_since_usec;
    usec_t status_late_usec, in_order_usec, sandbox_usec;
    usec_t heard_usec;    /* the agent has had time to judge, and to save, all up to this */
    usec_t confused_usec; /* something happened that can explain an exit away */
    usec_t deferral_usec; /* a resize was deferred, and the agent may not know */
    usec_t read_usec;     /* the confirming read */
    usec_t auto_restart_usec;
    uint64_t restart_streak;
    unsigned restart_life; /* of the agent that began the last restart */
    bool restart_has_left; /* a hook or a signal of it has left the process */
    usec_t spaced_restart_usec;
    uint64_t n_spaced_restarts;
    usec_t ready_usec, held_up_usec;
    usec_t lapsed_usec;     /* no restart is owed for trouble up to this */
    usec_t owed_since_usec; /* a restart has been due, with nothing in its way; or 0 */
    bool was_ready, had_oom, may_write, was_recycled, was_released, wipe_ends_tenancy;
    Cause eviction_cause;
    Name wiped_for;
    Name old_request;                  /* the restart token that the pod had when it was last called clean */
    usec_t wiped_usec, old_until_usec; /* the second is the wipe before that answer */
    usec_t recycle_open_usec; /* when it was wiped, or found on disk by a new agent; 0 once it is called clean */
    usec_t answered_usec;     /* when it was last called clean for a new tenant */
    unsigned wiped_sandbox;
    bool recycles_by_rule, is_in_doubt, is_half_wiped; /* each until the pod is called clean */
    bool was_rehearsed;
    usec_t in_trouble_since_usec; /* as PauseWhenFailing= must count it */
    uint64_t n_hurried;           /* at most */
    usec_t start_unknown_usec;    /* a check has failed, and the next may be this late */
    usec_t pdb_passed_usec, could_start_usec, out_of_service_usec;
    usec_t away_usec; /* when it was stopped for its memory, until it is back */
    size_t away_box, away_run;
} Witness;

typedef struct SimPod {
    Workload *workload;
    Name uid;
    size_t ordinal;
    unsigned revision;
    uint64_t created_wall;
    ApiPod api;
    ApiPod *versions; /* the first has version 1 */
    size_t n_versions;
    Rules rules;
    usec_t started_usec, webhook_usec;
    Worker worker;

    Box boxes[BOXES_MAX];
    Loss *losses;
    size_t n_losses;
    unsigned sandbox, n_tokens;
    usec_t sandbox_began_usec;
    bool sandbox_ready, frozen, runtime_changed;
    bool volumes_dirty, sandbox_dirty;

    unsigned crash_seconds;  /* the mean time to a crash, or 0 */
    unsigned oom_seconds;    /* the same for a further OOM kill that the main container survives */
    const Box *only_crasher; /* or NULL if all of its containers crash */
    bool never_ready, image_missing;
    Witness witness;
} SimPod;
