/* podmend ends only what can come back: a pod whose replacement would be made, placed and started, and a container that
 * could be started again. A node sees only part of that. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_recreated(const Pass *pass, const Candidate *candidate);
CheckResult check_node_has_room(const Pass *pass, const Candidate *candidate);
CheckResult check_quota(const Pass *pass, const Candidate *candidate);
void ask_quota(Pass *pass, const Candidate *candidate);
void quota_checked(Pass *pass, StepResult result, const char *message);
CheckResult check_can_start(const Pass *pass, const Candidate *candidate);
void ask_can_start(Pass *pass, const Candidate *candidate);
void can_start_checked(Pass *pass, const Step *step, StepResult result, const char *message);
