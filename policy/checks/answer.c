#include "policy/checks/answer.h"

/* Longer than a fresh reading is good for, so that the other readings fit in. */
#define VALID_USEC (2 * FRESH_READ_MAX_AGE_USEC)
#define RETRY_FIRST_USEC (2 * USEC_PER_SEC)
/* A refusal stands while it is asked about again, but not for an action that is wanted much later. */
#define REFUSAL_STANDS_USEC (2 * USEC_PER_MINUTE)

static usec_t valid_until(const CheckAnswer *answer) {
    return answer->passed_usec != 0 ? answer->passed_usec + VALID_USEC : 0;
}

CheckResult answer_judge(const Pass *pass, const CheckAnswer *answer, Block block, const char *waits_for) {
    if (pass->now < valid_until(answer))
        return check_passed_until(valid_until(answer));
    if (!answer->obstacle || pass->now >= answer->retry_usec + REFUSAL_STANDS_USEC)
        return check_asking(waits_for, answer->retry_usec);

    CheckResult result = check_blocked_until(block, answer->retry_usec);
    result.detail = xstrdup(answer->obstacle);
    return result;
}

bool answer_is_wanted(const Pass *pass, const CheckAnswer *answer) {
    return pass->now >= valid_until(answer) && pass->now >= answer->retry_usec;
}

void answer_note_yes(const Pass *pass, CheckAnswer *answer) {
    free(answer->obstacle);
    *answer = (CheckAnswer){.passed_usec = pass->now};
}

void answer_note_no(const Pass *pass, CheckAnswer *answer, const char *obstacle, usec_t retry_max_usec) {
    string_set(&answer->obstacle, obstacle);
    answer->passed_usec = 0;
    answer->retry_usec = pass->now + usec_doubled(RETRY_FIRST_USEC, answer->n_refusals++, retry_max_usec);
}
