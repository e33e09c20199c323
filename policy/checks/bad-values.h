/* An allowed annotation with a bad value blocks the actions that some good value of it could have prevented. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_bad_values(const Pass *pass, const Candidate *candidate);
