/* Running containers that are to be restarted, since another has failed or they have survived an OOM kill. */
#pragma once

#include "policy/pass/pass.h"

/* Looks at new failures and OOM kills, so it comes before verdicts_report() and ooms_observe(). */
void pending_restarts_observe(Pass *pass);
/* A pending restart ends with its run, with the policy that asked for it, with the tenancy, and once the pod has
 * recovered while the restart was blocked. */
void pending_restarts_expire(Pass *pass);
void pending_restarts_propose(const Pass *pass, Decision *decision);
void pending_restarts_note_decision(Pass *pass, const Decision *decision);

/* The origin of the rule or key that asks for restarts for CAUSE_FAILURE or CAUSE_OOM, or NULL. */
const char *pending_restart_origin(const Pass *pass, Cause cause);
