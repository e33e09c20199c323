/* The checks that every action meets. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_namespace(const Pass *pass, const Candidate *candidate);
CheckResult check_cordon(const Pass *pass, const Candidate *candidate);
CheckResult check_pause(const Pass *pass, const Candidate *candidate);
CheckResult check_automatic_pause(const Pass *pass, const Candidate *candidate);
CheckResult check_due(const Pass *pass, const Candidate *candidate);
CheckResult check_dry_run(const Pass *pass, const Candidate *candidate);
CheckResult check_state_is_writable(const Pass *pass, const Candidate *candidate);
