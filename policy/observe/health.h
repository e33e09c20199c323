/* Whether a pod is healthy, and its two deadlines. */
#pragma once

#include "policy/pass/pass.h"

typedef struct Deadline {
    Cause cause;
    const char *origin; /* borrowed from the policy */
    usec_t span_usec;   /* or USEC_INFINITY */
    usec_t since_usec;  /* 0 while it does not run */
    bool is_by_siblings;
} Deadline;

/* The one that applies to the pod now. */
Deadline health_deadline(const Facts *facts, const Health *health);
usec_t deadline_due(const Deadline *deadline);

void health_observe(Pass *pass);
bool health_may_settle(const Pass *pass, usec_t deadline);
/* By the kubelet's account the pod has recovered, though podmend has not watched it for long enough. */
bool health_seems_recovered(const Pass *pass);
/* The pod is not to blame for the time that a requested restart or a recycle took. */
void health_forgive_downtime(Pass *pass);
void health_forgive_deadlines(Pass *pass);
void health_want_condition(Pass *pass);
/* What the condition is to say once nothing keeps it up to date. */
void health_want_unwatched(const Pod *pod, ConditionPatch *patch);
