/* Private to policy/: one pass over one pod. A function that takes it as const changes nothing that it points to. */
#pragma once

#include "policy/pass/candidate.h"
#include "policy/pass/facts.h"

typedef struct Pass {
    const Facts *facts;
    const Pod *pod;
    const RuntimeView *runtime;
    const Policy *policy;
    usec_t now;
    History *history;
    DeleteLimiter *limiter;
    Outcome *outcome;
    bool new_trouble;       /* a failure or an OOM kill has come to light in this pass */
    bool is_first_healthy;  /* the pod has just become healthy for the first time */
    bool awaits[N_AWAITED]; /* what its candidates have asked for */
} Pass;

Pass pass_make(const Facts *facts, History *history, DeleteLimiter *limiter, Outcome *outcome);

/* Whether the history is on disk, as far as it must be before a step. */
bool pass_is_recorded(const Pass *pass);
/* When the last reading of the pod, its Node and its containers becomes too old to act on. */
usec_t pass_fresh_until(const Pass *pass);

Step *pass_step(Pass *pass, StepKind kind, const char *id);
/* For a step that concerns the whole pod, and that several candidates may need. */
void pass_ask(Pass *pass, StepKind kind);
void pass_edit(Pass *pass, SharedCopy *copy, Edit edit);
/* The pod is looked at again then, unless that time has come already. */
void pass_wake_at(Pass *pass, usec_t when);
void pass_debug(Pass *pass, const char *format, ...) _printf_(2, 3);
