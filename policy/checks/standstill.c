#include "policy/checks/standstill.h"

#include "policy/checks/answer.h"
#include "policy/observe/health.h"

#define RETRY_MAX_USEC (5 * USEC_PER_MINUTE)

/* These two only guess that the pod is stuck. A rule, or a deadline that someone has set, says so. */
static bool is_guess(const Pass *pass, Cause cause) {
    return cause == CAUSE_FAILURE_LIMIT ||
           (cause == CAUSE_START_DEADLINE && health_deadline(pass->facts, &pass->history->health).is_by_siblings);
}

CheckResult check_standstill(const Pass *pass, const Candidate *candidate) {
    if (!pass->policy->keep_progress || pass->history->health.was_healthy || !is_guess(pass, candidate->cause))
        return check_passed();
    return answer_judge(pass, &pass->history->standstill, BLOCK_PROGRESSING, "word of whether it gets further");
}

void ask_standstill(Pass *pass, _unused_ const Candidate *candidate) {
    if (answer_is_wanted(pass, &pass->history->standstill))
        pass_ask(pass, STEP_CHECK_STANDSTILL);
}

void standstill_checked(Pass *pass, StepResult result, const char *message) {
    if (result == STEP_DONE)
        answer_note_yes(pass, &pass->history->standstill);
    else if (result != STEP_DROPPED)
        answer_note_no(pass, &pass->history->standstill, message, RETRY_MAX_USEC);
}
