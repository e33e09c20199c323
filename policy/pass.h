/* Private to policy/: one pass over one pod, and the rules that take part in it. A file calls only those above it. */
#pragma once

#include "policy/reconcile.h"
#include "policy/rulings.h"

/* On top of the grace period. A stop that has not come by then, in a pod that runs, is not coming. */
#define EXPECTED_STOP_PATIENCE_USEC (2 * USEC_PER_MINUTE)
/* The kernel's report of an OOM kill comes before the exit that it may cause. */
#define OOM_SURVIVAL_USEC (2 * USEC_PER_SEC)

typedef struct Pass {
    const Facts *facts;
    const Pod *pod;
    const RuntimeView *runtime;
    const Policy *policy;
    usec_t now;
    History *history;
    DeleteLimiter *limiter;
    Outcome *outcome;
    bool new_trouble; /* a failure or an OOM kill has come to light in this pass */
    bool awaits_evidence;
    bool recycles_by_rule;     /* nothing blocks that, so the pod is to be marked as not reusable */
    const SharedCopy *barrier; /* the record that blocks the intent at hand, or NULL */
} Pass;

/* An exit, or an OOM kill that the container has survived, that is a matter for the pod's group. */
typedef struct GroupFailure {
    GroupNotification *notification;
    const char *container, *id, *origin;
    usec_t started_usec, usec, counted_usec;
    bool deletes, is_new, is_confirmed, is_settled;
    bool is_its_own; /* it is not how a process answers the loss of a peer */
} GroupFailure;

typedef struct GroupFailures {
    GroupFailure *items;
    size_t n;
} GroupFailures;

/* outcome.c */
Notice *outcome_notice(Outcome *outcome, Event event, const char *format, ...) _printf_(3, 4);
void notice_set_action(Notice *notice, Action action, Cause cause, const char *origin);
/* exit may be NULL. */
void notice_set_exit(Notice *notice, const Exit *exit);
/* Names the [Rule] that covers the exit. rule may be NULL. */
void notice_set_rule(Notice *notice, const PolicySection *rule, const Exit *exit);
/* Adds the sentence "WHAT in SPAN.", if that time is still to come. */
void notice_add_time(Notice *notice, const char *what, usec_t when, usec_t now);
/* Of several causes, keeps the one that is due first. */
void intent_consider(Intent *intent, Cause cause, const char *origin, usec_t due);
Step *pass_step(Pass *pass, StepKind kind, const char *id);
void pass_edit(Pass *pass, SharedCopy *copy, Edit edit);
/* For a short wait that is not worth a report: a deletion that was waiting for its turn keeps its reason. */
void intent_keep_waiting(const Pass *pass, Intent *intent);
/* The pod is looked at again then, unless that time has come already. */
void pass_wake_at(Pass *pass, usec_t when);
void pass_debug(Pass *pass, const char *format, ...) _printf_(2, 3);
/* Asks for a condition, unless the pod has it already. */
void condition_want(ConditionPatch *patch, const Condition *current, Truth status, const char *reason,
                    const char *message);

/* progress.c: how far the pod has come. None of these has an effect. */
const LastRun *container_last_run(const Pass *pass, const Container *container);
bool pod_is_finished(const Pass *pass);
bool pod_is_ending(const Pass *pass);
bool pod_containers_ready(const Pass *pass);
/* The container whose image is being pulled or cannot be, or NULL. */
const Container *pod_waiting_for_image(const Pass *pass);
/* The same, unless IgnoreBlocks= says that it does not matter. */
bool image_blocks_deletion(const Pass *pass);
/* The kubelet writes no status while it waits for a pull or a postStart hook. */
bool kubelet_is_busy_starting(const Pass *pass);
char *pod_describe_wait(const Pass *pass);

/* ruled.c */
void ruled_ignore_exits(Pass *pass);
/* For the trouble whose rules say this, due so long after it began. */
Intent ruled_intent(const Pass *pass, RuleAction action, ExitCertainty least, usec_t delay);
/* Since when there has been trouble that no rule covers, or 0. */
usec_t unruled_failing_since(const Pass *pass, ExitCertainty least);
usec_t unruled_oom_since(const Pass *pass);
/* The rule by which the container's last exit is to have no back-off, or NULL. */
const PolicySection *rule_against_backoff(const Pass *pass, const ContainerHistory *past);
/* These give the origin of the rule or key that asks for a restart, or NULL. */
const char *exit_restarts_pod_by(const Pass *pass, const Exit *exit);
const char *oom_restarts_by(const Pass *pass, const ContainerHistory *past);
const char *restart_is_asked_by(const Pass *pass, Cause cause);
/* Likewise for an action on the whole group; and for deleting this pod with its group. */
const char *exit_calls_group_by(const Pass *pass, const Exit *exit, bool *ret_deletes);
const char *oom_calls_group_by(const Pass *pass, const ContainerHistory *past, bool *ret_deletes);
const char *group_deletes_by(const Pass *pass);

/* shared-limits.c */
bool shared_limits_apply(const Pass *pass);
/* Whether the record has been read, and may be written now; if not, it asks, or says why. */
bool shared_is_reachable(Pass *pass, SharedCopy *copy, Intent *intent);
bool shared_limits_have_room(Pass *pass, Intent *intent);
/* Until when the pod's places allow its eviction. If it lacks one, that is 0, and it asks for the place. */
usec_t shared_limits_take(Pass *pass, const Intent *intent);
/* The pod has become healthy, so replacing has helped. */
void shared_limits_forgive(Pass *pass);

/* guards.c */
Block guards_check_deletion(const Pass *pass, Cause cause);
/* When a block may end with nothing to say so. */
usec_t guards_recheck_usec(const Pass *pass, Block block);
/* The figures of a guard that blocks, or NULL. The caller frees them. */
char *guards_describe(const Pass *pass, Block block);

/* memory.c */
void memory_observe(Pass *pass);
bool memory_is_over(const Pass *pass, const Container *container);
bool memory_needs_restart(const Pass *pass, const Container *container);
/* Of the containers that are over the threshold, or only of those that need a restart. The caller frees it. */
char *memory_describe(const Pass *pass, bool only_due);
/* Whether the pod may be out of service now; if not, it says why, or asks. */
bool memory_take_turn(Pass *pass, Intent *intent);
void memory_probe_finished(Pass *pass, StepResult result, const char *message);
void memory_note_restart(Pass *pass, const Target *target);
/* Tells the other pods of its owner whether this one is away. */
void memory_hold_turn(Pass *pass, bool is_ending);
void memory_end_pass(Pass *pass);

/* gate.c: what stands between an intent and its action. */
bool pass_is_recorded(const Pass *pass);
/* specific is the bar that only this kind of action meets, or BLOCK_NONE. */
Block gate_check(const Pass *pass, Cause cause, Block specific);
void pass_read_anew(Pass *pass);
/* Whether the evidence is fresh; if not, it asks for more, and calls the intent blocked when that takes too long. */
bool gate_confirm(Pass *pass, Intent *intent, bool needs_kubelet);
void gate_report(Pass *pass, Action action, const Intent *intent, const char *detail);
void gate_end_pass(Pass *pass);

/* spontaneous.c */
/* Whether the kernel has shown that the kubelet cannot have caused the instance's end. */
bool death_is_spontaneous(const Pass *pass, const Instance *instance);

/* runs.c */
void runs_observe(Pass *pass);
/* The container's run, or its next one if it has none, may end for this reason. */
void runs_expect_stop(Pass *pass, const char *name, Stop stop);
/* The same for the sandbox and all that runs in it. */
void runs_expect_sandbox_stop(Pass *pass, const char *id, Stop stop);

/* edits.c */
void spec_changes_observe(Pass *pass);

/* failed-create.c */
void failed_creates_observe(Pass *pass);

/* verdicts.c */
void verdicts_observe(Pass *pass);

/* verdict-reports.c */
void verdicts_report(Pass *pass);

/* oom.c */
/* Whether the container has a new kill, which this pass is to judge. */
bool oom_is_ready(const Pass *pass, const ContainerHistory *past);
void ooms_observe(Pass *pass);
void ooms_settle(History *history, usec_t before_usec);
void ooms_forgive(History *history);

/* membership.c */
/* Looks at new failures and OOM kills, so it comes before verdicts_report() and ooms_observe(). */
void membership_observe(Pass *pass);
GroupFailures group_failures(const Pass *pass);
void group_failures_done(GroupFailures *failures);
/* The last one, unless it is too old to act on; or NULL. */
const Incident *group_incident(const Pass *pass);
bool group_has_condemned(const Pass *pass);
/* Whether the run began before the incident. */
bool group_run_is_older(const Pass *pass, const char *container, const char *id, usec_t started_usec);

/* group.c */
/* For a failure of this pod that is to delete the group; and for the pod's deletion once that is settled. */
Intent group_wants_condemned(const Pass *pass, ExitCertainty least);
Intent group_deletion(const Pass *pass);
/* ready_usec is when the pod's own spacing allows a restart. */
Intent group_restart(const Pass *pass, usec_t ready_usec);
bool group_restart_concerns(const Pass *pass, const Container *container);
/* Whether the intent is still to open an incident, which group_tell() does. */
bool group_must_be_told(const Pass *pass, Action action);
void group_tell(Pass *pass, Intent *intent, Action action);
/* Whether the record is fresh, and its other readers expect this member to be stopped; if not, it sees to that. */
bool group_is_ready(Pass *pass, Intent *intent);
void group_end_pass(Pass *pass);
/* The caller frees it. */
char *group_describe(const Pass *pass, Action action);

/* release.c */
void release_observe(Pass *pass);
/* Comes after the recycle has seen that its release is done. */
void release_end_pass(Pass *pass);
/* The pod's token, whether or not the policy takes it; or NULL. */
const char *release_token_shown(const Pass *pass);
bool release_is_done(const Pass *pass, const char *token);
bool release_is_pending(const Pass *pass);
/* It would be pending, but it is not allowed, or its token is bad. */
bool release_is_refused(const Pass *pass);
/* The pod carries an answer that podmend has not given. */
bool release_shows_false_answer(const Pass *pass);
void release_want_condition(Pass *pass, ReleaseAnswer answer);
/* Records the answer, and asks for its patch once it is on disk. */
void release_answer(Pass *pass, const char *token, ReleaseAnswer answer);

/* requests.c */
void requests_observe(Pass *pass);
bool restart_request_is_pending(const Pass *pass);
void requests_note_restarted(Pass *pass, const char *token);
/* The pod's restart request, if it has one, needs no restart any more. */
void requests_settle_restart(Pass *pass);
void requests_want_answer(Pass *pass);

/* evidence.c: both kinds of saving return whether the action may go on. */
void save_logs_observe(Pass *pass);
/* Before the run's record is removed. */
bool save_logs_of_run(Pass *pass, const Instance *instance);
/* Before the pod is deleted. */
bool save_logs_of_pod(Pass *pass);
void save_logs_step_finished(Pass *pass, const Step *step, StepResult result, const char *message);

/* foreign-gate.c */
void foreign_gate_observe(Pass *pass);

/* health.c */
void health_observe(Pass *pass);
bool health_may_settle(const Pass *pass, usec_t deadline);
/* By the kubelet's account the pod has recovered, though podmend has not watched it for long enough. */
bool health_seems_recovered(const Pass *pass);
/* The pod is not to blame for the time that a requested restart or a recycle took. */
void health_forgive_downtime(Pass *pass);
void health_forgive_deadlines(Pass *pass);
void health_want_condition(Pass *pass);

/* drift.c */
void drift_observe(Pass *pass);

/* backoff.c: getting the kubelet to start a container at once. */
void backoff_remove_record(Pass *pass, const Instance *instance);
void backoff_nudge_kubelet(Pass *pass, Nudges *nudges);

/* restart.c */
void restart_begin(Pass *pass, const Intent *intent);
void restart_add_target(Pass *pass, const Container *container);
void restart_advance(Pass *pass);
void restart_suspend(Pass *pass);
/* A wipe has killed the containers, so the restart has nothing left to do. */
void restart_give_way(Pass *pass);
/* The restarts so far no longer space the next one. */
void restart_forgive(History *history);
void restart_step_finished(Pass *pass, const Step *step, StepResult result, const char *message);

/* doubts.c: the caller frees what these give. */
/* What in the spec keeps a recycle from being complete, or NULL. */
char *pod_spec_doubt(const Pod *pod, const Policy *policy);
/* Why a pending release can only end in deletion, or NULL. */
char *release_deletion_reason(const Pass *pass);
/* The recycle that a rule asks for; and why that can only end in deletion, with the intent for it, or NULL. */
Intent ruled_recycle(const Pass *pass);
char *ruled_deletion_reason(const Pass *pass, Intent *ret);

/* recycle.c */
void recycle_begin(Pass *pass, const Intent *intent);
void recycle_advance(Pass *pass);
void recycle_step_finished(Pass *pass, const Step *step, StepResult result, const char *message);

/* recycled.c */
void recycled_want_condition(Pass *pass);

/* eviction.c */
void eviction_observe(Pass *pass);
/* Records a try, and lists it once it is on disk. */
void eviction_try(Pass *pass, const Intent *intent, const char *detail, usec_t send_by_usec);
/* Gives up a try that has not been listed. */
void eviction_hold_back(Pass *pass);
/* Gives back the shared places that no eviction has used, or may have. */
void eviction_leave_places(const PodRef *pod, DeleteLimiter *limiter, usec_t now);
void eviction_forget_tries(Pass *pass);
/* Where a try costs other nodes something, a dry run must pass first. If none has, it asks for one. */
bool eviction_may_pass(Pass *pass, Intent *intent);
void eviction_probe_finished(Pass *pass, StepResult result);
void eviction_finished(Pass *pass, StepResult result, const char *message);
void eviction_pod_gone(const PodRef *pod, History *history, DeleteLimiter *limiter, Rate limit, usec_t now,
                       Outcome *outcome);

/* delete.c */
void delete_decide(Pass *pass);
void delete_order_checked(Pass *pass, StepResult result, const char *message);

/* restart-intent.c */
/* Looks at new failures and OOM kills, so it comes before verdicts_report() and ooms_observe(). */
void restart_wishes_observe(Pass *pass);
void restart_decide(Pass *pass);
