/* A member's writes to its group's record. */
#pragma once

#include "policy/pass/pass.h"

void incident_open(Pass *pass, const Candidate *candidate);
/* Returns whether the group expects its members to be stopped now; if not, it sees to that. */
bool incident_keep_quiet(Pass *pass);
void incident_end_pass(Pass *pass);
