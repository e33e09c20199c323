/* A question whose yes is good for some seconds, and whose no is asked about again with a back-off. */
#pragma once

#include "policy/checks/result.h"

/* waits_for is static. */
CheckResult answer_judge(const Pass *pass, const CheckAnswer *answer, Block block, const char *waits_for);
bool answer_is_wanted(const Pass *pass, const CheckAnswer *answer);
void answer_note_yes(const Pass *pass, CheckAnswer *answer);
void answer_note_no(const Pass *pass, CheckAnswer *answer, const char *obstacle, usec_t retry_max_usec);
