/* Whether the records that nodes share can be used, and whether a group's is fresh. */
#pragma once

#include "policy/checks/result.h"

/* Whether the record has been read, and may be written now. copy is NULL before it was first asked for. */
CheckResult check_record_is_reachable(const Pass *pass, const SharedCopy *copy);
/* Reads the record, unless the last request for it has succeeded. */
SharedCopy *ask_record(Pass *pass, const char *name);

CheckResult check_group_record(const Pass *pass, const Candidate *candidate);
CheckResult check_group_record_is_fresh(const Pass *pass, const Candidate *candidate);
void ask_group_record(Pass *pass, const Candidate *candidate);
/* As check_record_is_reachable(), where the node acts alone if shared_is_absent(). An old such answer is asked anew. */
CheckResult check_optional_record(const Pass *pass, const SharedCopy *copy);
