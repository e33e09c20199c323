/* What a pod's group asks of it, and what it asks of its group. */
#pragma once

#include "policy/triggers/group-failures.h"

void group_propose(const Pass *pass, Decision *decision);
/* Fills in what the opening of this candidate's incident is for. */
void group_describe_opening(const Pass *pass, const Candidate *candidate, GroupEdit *edit);
/* Makes the failure the edit's culprit. */
void group_name_culprit(const Pass *pass, const GroupFailure *failure, GroupEdit *edit);
