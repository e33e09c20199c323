/* Blind means still: an action needs its sources, and a reading of the pod that is at most seconds old. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_sources(const Pass *pass, const Candidate *candidate);
CheckResult check_read_is_fresh(const Pass *pass, const Candidate *candidate);
void ask_fresh_read(Pass *pass, const Candidate *candidate);
void fresh_read_end_pass(Pass *pass);
