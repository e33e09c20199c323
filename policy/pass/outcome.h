/* What a pass gives: reports, steps, a patch of the status, and when to look again. It owns its strings. */
#pragma once

#include "policy/model/event.h"
#include "policy/state/describe.h"
#include "policy/state/rule-lookup.h"

typedef struct Notice {
    Event event;
    Action action;
    Cause cause;
    DiagnosisKind diagnosis;
    const char *reason; /* static, or borrowed from the pod */
    char *origin, *container, *container_id, *log_path, *message;
    const char *for_operator; /* static: the end of the message, which Events leave out; or NULL */
    bool ends_tenancy;        /* a rule takes this failure for a release */
    bool dry_run;
    bool shadow; /* a dry run of the sections with Shadow=yes */

    /* How the container ended; zero where that is not known. */
    bool has_exit_code, has_run_time;
    int32_t exit_code;
    OomScope oom_scope;
    uint64_t signal;
    char *killed_by;
    usec_t run_usec;
    MemoryUse memory;
} Notice;

typedef enum StepKind {
    STEP_CONFIRM,          /* read the pod, the Node and the containers anew */
    STEP_CHECK_ORDER,      /* ask whether the pods before this one in its StatefulSet are Ready */
    STEP_CHECK_START,      /* ask whether the container of that name, or else a new pod, has what it needs to start */
    STEP_CHECK_QUOTA,      /* ask whether a new pod would be admitted; STEP_DEFERRED for only once this one has gone */
    STEP_CHECK_SERVICES,   /* ask whether the pod may leave its Services: not if it is the last in all of them */
    STEP_CHECK_STANDSTILL, /* ask whether the pod has stopped doing work that a new one would have to repeat */
    STEP_PROBE_EVICTION,   /* ask whether an eviction would pass, with a dry run */
    STEP_CORDON,           /* for the step's time-out */
    STEP_EVICT,
    STEP_HOOK,
    STEP_STOP,
    STEP_REMOVE, /* the record of a dead container, which is what the kubelet's back-off rests on */
    STEP_WIPE,   /* freeze the pod, empty its volumes, kill its processes and thaw it */
    STEP_THAW,
    STEP_STOP_SANDBOX,
    STEP_CHECK_DEVICES, /* ask whether the running containers have only those that AcceptDoubts= names */
    STEP_SAVE_LOG,
    N_STEP_KINDS,
} StepKind;

typedef struct Step {
    StepKind kind;
    char *id; /* of the container or sandbox */
    usec_t timeout_usec;
    usec_t send_by_usec; /* it is dropped if it has not left the process by then; 0 for no such time */
} Step;

typedef enum StepResult {
    STEP_DONE,
    STEP_FAILED,    /* it may or may not have taken effect */
    STEP_DROPPED,   /* it never left the process */
    STEP_REFUSED,   /* by a budget, or another cordon; a check says no; a wipe has found the pod changed, and left it */
    STEP_DEFERRED,  /* by a webhook, which may go on to remove the pod by itself */
    STEP_DENIED,    /* for another reason; it took no effect */
    STEP_GONE,      /* the pod was not there to evict */
    STEP_ONLY_HERE, /* for STEP_CHECK_START: yes, but a volume binds the pod to this node */
} StepResult;

#define CONDITION_MESSAGE_MAX KIB

typedef struct ConditionPatch {
    Truth status; /* TRUTH_ABSENT leaves the condition alone */
    const char *reason;
    char *message;
} ConditionPatch;

/* One write to the pod's status. */
typedef struct StatusPatch {
    ConditionPatch ready, healthy, recycled;
    char *restarted;
    char *released;
    bool remove_released;
    uint64_t sync; /* a new value for ANNOTATION_SYNC, or 0 */
    bool remove_sync;
    uint64_t generation; /* a new value for ANNOTATION_GENERATION, or 0 */
    bool remove_generation;
} StatusPatch;

/* What reports say of a candidate. */
typedef struct Intent {
    Method method;
    Cause cause;        /* CAUSE_NONE: there is none */
    const char *origin; /* borrowed from the policy or static */
    usec_t due_usec;
    Block block;
    usec_t retry_usec; /* when a block that time ends is tried again, or 0 */
    bool presumed;     /* it rests on a failure that the kubelet has yet to confirm */
} Intent;

typedef struct Outcome {
    Intent deletion, restart;
    Notice *notices;
    size_t n_notices;
    Step *steps;
    size_t n_steps;
    StatusPatch patch;
    bool freeze;      /* until a pass no longer says so: no container runs, and none is to start */
    bool forget_logs; /* the pod was released, so its saved logs must go */
    usec_t wake_usec; /* 0 for never */
    char *debug;      /* what the pod waits for, and which states have changed; or NULL */
} Outcome;

extern const char *const step_names[N_STEP_KINDS];

/* The message, with the action and its rule at the end. The caller frees it. */
char *notice_format(const Notice *notice);
/* The same for the pod's developer, who reads it far from the node. */
char *notice_format_event(const Notice *notice, const char *node);
/* The reason of its Kubernetes Event. */
const char *notice_event_reason(const Notice *notice);
void outcome_done(Outcome *outcome);
bool status_patch_is_empty(const StatusPatch *patch);
/* Whether it holds only for the version of the pod that was judged. */
bool status_patch_needs_version(const StatusPatch *patch);
/* Adds to the report of a failure or an OOM kill the action that follows, its origin and its time. Where none follows,
 * the notice keeps its origin. */
void outcome_verdict(const Outcome *outcome, const Policy *policy, usec_t now, Notice *notice);

Notice *outcome_notice(Outcome *outcome, Event event, const char *format, ...) _printf_(3, 4);
void notice_set_action(Notice *notice, Action action, Cause cause, const char *origin);
/* exit may be NULL. */
void notice_set_exit(Notice *notice, const Exit *exit);
/* Sets the diagnosis, and adds its remedy to the message. */
void notice_add_finding(Notice *notice, Finding finding);
/* Names the rule or key that covers the exit. */
void notice_set_rule(Notice *notice, const RuleMatch *match, const Exit *exit);
/* Adds the sentence "WHAT in SPAN.", if that time is still to come. */
void notice_add_time(Notice *notice, const char *what, usec_t when, usec_t now);
/* Asks for a condition, unless the pod has it already. */
void condition_want(ConditionPatch *patch, const Condition *current, Truth status, const char *reason,
                    const char *message);
