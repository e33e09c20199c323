/* A pod's part in its group: which generation its runs are of, and which of its failures are news. */
#pragma once

#include "policy/triggers/group-failures.h"

/* Looks at new failures and OOM kills, so it comes before verdicts_report() and ooms_observe(). */
void membership_observe(Pass *pass);
/* From when a reading of the record shows who has died first; 0 if the last one does. */
usec_t membership_blame_settles(const Pass *pass);
/* A member that gives up on a peer which has yet to start is part of the group's first start. Gives a peer that has
 * started after the failure, or else one that has not said that it has; or NULL. */
const Seat *membership_find_latecomer(const Pass *pass, const GroupFailure *failure);
/* Nothing is to follow from it any more. */
bool membership_failure_is_moot(const Pass *pass, const GroupFailure *failure);
/* The facts of the group's last incident. The caller frees them. */
char *membership_describe_incident(const Pass *pass);
/* Adds the count of incidents, and the record's name. */
void membership_describe_record(const Pass *pass, char **text);
