/* A group's deletion. Each member's eviction passes all other checks, and then waits until every other one has. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_is_out_of_service(const Pass *pass, const Candidate *candidate);
CheckResult check_all_have_agreed(const Pass *pass, const Candidate *candidate);
