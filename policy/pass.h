/* Private to policy/: one pass over one pod, and the rules that take part in it. */
#pragma once

#include "policy/reconcile.h"

typedef struct Pass {
    const Facts *facts;
    const Pod *pod;
    const RuntimeView *runtime;
    const Policy *policy;
    usec_t now;
    History *history;
    Budget *budget;
    Outcome *outcome;
    bool awaits_evidence;
} Pass;

/* outcome.c */
Notice *outcome_notice(Outcome *outcome, Event event, const char *format, ...) _printf_(3, 4);
void notice_set_action(Notice *notice, Action action, Cause cause, const char *rule);
void pass_step(Pass *pass, StepKind kind, const char *id, usec_t timeout_usec);
/* Whether the time has come. If not, the pod is looked at again then. */
bool pass_reached(Pass *pass, usec_t when);
/* Asks for a condition, unless the pod has it already. */
void condition_want(ConditionPatch *patch, const Condition *current, Truth status, const char *reason,
                    const char *message);

/* gate.c: what stands between an intent and its action. */
bool pass_is_recorded(const Pass *pass);
bool pod_is_ending(const Pass *pass);
/* specific is the bar that only this kind of action meets, or BLOCK_NONE. */
Block gate_check(const Pass *pass, Block specific);
/* Whether the evidence is fresh; if not, it asks for more, and calls the intent blocked when that takes too long. */
bool gate_confirm(Pass *pass, Intent *intent, bool needs_kubelet);
void gate_report(Pass *pass, Action action, const Intent *intent, Blocked *said, const char *detail);

/* failures.c */
void failures_observe(Pass *pass);
bool container_is_finished(const Container *container, const History *history);
bool pod_is_finished(const Pod *pod, const History *history);

/* health.c */
void health_observe(Pass *pass);
bool health_may_settle(const Pass *pass, usec_t deadline);
void health_want_condition(Pass *pass);
bool pod_containers_ready(const Pod *pod, const History *history);
char *pod_describe_wait(const Pod *pod, const History *history);

/* drift.c */
void drift_observe(Pass *pass);

/* delete.c */
void delete_decide(Pass *pass);
void delete_finished(Pass *pass, StepResult result, const char *message);
void delete_accepted(const PodRef *pod, History *history, Budget *budget, Rate limit, usec_t now, Outcome *outcome);

/* restart.c */
void restart_advance(Pass *pass);
void restart_decide(Pass *pass, bool may_begin);
void restart_begin(Pass *pass, const Intent *intent, const char *token);
void restart_add_target(Restart *restart, const char *name, const char *id);
void restart_remove_record(Pass *pass, const Instance *instance);
void restart_nudge_kubelet(Pass *pass);

/* recycle.c */
bool release_is_pending(const Pass *pass);
/* Why a pending release can only end in deletion; else NULL. The caller frees it. */
char *release_deletion_reason(const Pass *pass);
void recycle_begin(Pass *pass, const Intent *intent);
void recycle_advance(Pass *pass);
void recycle_give_up(Pass *pass, const char *why);
void recycle_want_condition(Pass *pass);
