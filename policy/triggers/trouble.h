/* The deletions that a pod's failures, its deadlines and its drift ask for. */
#pragma once

#include "policy/pass/pass.h"

/* Adds a candidate like the model for each failure and OOM kill, since the pod was last healthy, whose rule has this
 * action. The model's due time is the delay. */
void trouble_propose_by_rule(const Pass *pass, RuleAction action, Candidate model, Decision *decision);
/* When a deletion for trouble is due, given the time at which the policy has it. */
usec_t trouble_deletion_due(const Pass *pass, Cause cause, usec_t due_usec);

void trouble_propose(const Pass *pass, Decision *decision);
void drift_propose(const Pass *pass, Decision *decision);
