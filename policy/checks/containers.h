/* Whether the pod's containers can be restarted or recycled now. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_restart_policy(const Pass *pass, const Candidate *candidate);
CheckResult check_hurried_restarts(const Pass *pass, const Candidate *candidate);
CheckResult check_new_run(const Pass *pass, const Candidate *candidate);
CheckResult check_no_restart_under_way(const Pass *pass, const Candidate *candidate);
CheckResult check_targets_exist(const Pass *pass, const Candidate *candidate);
CheckResult check_exits_are_shown(const Pass *pass, const Candidate *candidate);
CheckResult check_kubelet_has_restarted(const Pass *pass, const Candidate *candidate);
CheckResult check_marked_not_reusable(const Pass *pass, const Candidate *candidate);
