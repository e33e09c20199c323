/* KeepProgress=: a pod that is slowly getting through its first start is not replaced, since a new one would begin from
 * nothing. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_standstill(const Pass *pass, const Candidate *candidate);
void ask_standstill(Pass *pass, const Candidate *candidate);
void standstill_checked(Pass *pass, StepResult result, const char *message);
