/* What a group asks of one member. The node of a failed member opens an incident in the group's record, where it would
 * otherwise act. Each node then restarts or deletes its own members, as far as their own policy and brakes allow. */
#pragma once

#include "policy/pass/pass.h"

void group_propose(const Pass *pass, Decision *decision);
void group_note_decision(Pass *pass, const Decision *decision);
/* The incident that a candidate with METHOD_DELETE_GROUP or METHOD_RESTART_GROUP is to open. */
Opening group_opening(const Pass *pass, const Candidate *candidate);
