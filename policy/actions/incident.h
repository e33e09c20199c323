/* A member's reads and writes of its group's record. */
#pragma once

#include "policy/pass/pass.h"

void incident_open(Pass *pass, const Candidate *candidate);
/* Its eviction has passed all checks, in the group's poll. */
void incident_agree(Pass *pass, const Candidate *candidate);
void incident_end_pass(Pass *pass, const Decision *decision);
void incident_pod_gone(const PodRef *pod, const Membership *member, bool still_runs, Shared *shared, usec_t now);
