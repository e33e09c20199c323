/* DeleteLimit= and the back-off per owner, as this node counts them. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_owner_backoff(const Pass *pass, const Candidate *candidate);
CheckResult check_delete_limit(const Pass *pass, const Candidate *candidate);
void join_delete_queue(Pass *pass, const Candidate *candidate);
CheckResult check_dry_run_limits(const Pass *pass, const Candidate *candidate);
void count_dry_run(Pass *pass, const Candidate *candidate);

/* For the deletion that the pod's group is voting on. */
void charge_group_deletion(Pass *pass);
void refund_group_deletion(Pass *pass);
