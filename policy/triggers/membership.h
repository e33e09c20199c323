/* A pod's part in its group: which one it is in, and which of its failures are news. */
#pragma once

#include "policy/triggers/group-failures.h"

/* Looks at new failures and OOM kills, so it comes before verdicts_report() and ooms_observe(). */
void membership_observe(Pass *pass);
/* A member that gives up on a peer which has yet to start is part of the group's first start. Gives a peer that has
 * started after the failure, or else one that has not said that it has; or NULL. */
const Seat *membership_find_latecomer(const Pass *pass, const GroupFailure *failure);
/* Nothing is to follow from it any more. */
bool membership_failure_is_moot(const Pass *pass, const GroupFailure *failure);
