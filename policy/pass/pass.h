/* Private to policy/: one pass over one pod. */
#pragma once

#include "policy/pass/facts.h"
#include "policy/pass/outcome.h"

typedef struct Pass {
    const Facts *facts;
    const Pod *pod;
    const RuntimeView *runtime;
    const Policy *policy;
    usec_t now;
    History *history;
    DeleteLimiter *limiter;
    Outcome *outcome;
    bool new_trouble;      /* a failure or an OOM kill has come to light in this pass */
    bool is_first_healthy; /* the pod has just become healthy for the first time */
    bool awaits_evidence;
    bool recycles_by_rule;     /* nothing blocks that, so the pod is to be marked as not reusable */
    const SharedCopy *barrier; /* the record that blocks the intent at hand, or NULL */
} Pass;

bool pass_is_recorded(const Pass *pass);
void pass_read_anew(Pass *pass);
Step *pass_step(Pass *pass, StepKind kind, const char *id);
void pass_edit(Pass *pass, SharedCopy *copy, Edit edit);
/* For a short wait that is not worth a report: a deletion that was waiting for its turn keeps its reason. */
void intent_keep_waiting(const Pass *pass, Intent *intent);
/* The pod is looked at again then, unless that time has come already. */
void pass_wake_at(Pass *pass, usec_t when);
void pass_debug(Pass *pass, const char *format, ...) _printf_(2, 3);
