/* What keeps a pod from being deleted, for as long as it holds. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_owner_kind(const Pass *pass, const Candidate *candidate);
CheckResult check_image(const Pass *pass, const Candidate *candidate);
CheckResult check_keep_annotation(const Pass *pass, const Candidate *candidate);
CheckResult check_local_data(const Pass *pass, const Candidate *candidate);
CheckResult check_replace_limit(const Pass *pass, const Candidate *candidate);
void ask_replace_limit(Pass *pass, const Candidate *candidate);
CheckResult check_mass_failure(const Pass *pass, const Candidate *candidate);
