/* A StatefulSet creates a pod only while all before it are Ready, unless it is Parallel, which a node cannot read. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_ordered_start(const Pass *pass, const Candidate *candidate);
void ask_ordered_start(Pass *pass, const Candidate *candidate);
void ordered_start_checked(Pass *pass, StepResult result, const char *message);
void ordered_start_forget(History *history);
