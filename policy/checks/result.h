/* What a check returns. A check reads the pass and one candidate, and has no effect. Where it lacks an answer, its row
 * in checks.c names a second function that asks for it. */
#pragma once

#include "policy/pass/pass.h"

static inline CheckResult check_passed(void) {
    return (CheckResult){0};
}

static inline CheckResult check_passed_until(usec_t expiry_usec) {
    return (CheckResult){.expiry_usec = expiry_usec};
}

static inline CheckResult check_asking(const char *waits_for, usec_t recheck_usec) {
    return (CheckResult){.status = CHECK_ASKING, .waits_for = waits_for, .recheck_usec = recheck_usec};
}

static inline CheckResult check_waiting(const char *waits_for, usec_t recheck_usec) {
    return (CheckResult){.status = CHECK_WAITING, .waits_for = waits_for, .recheck_usec = recheck_usec};
}

static inline CheckResult check_blocked_until(Block block, usec_t retry_usec) {
    return (CheckResult){.status = CHECK_BLOCKED, .block = block, .retry_usec = retry_usec};
}

/* Takes the detail, which may be NULL. */
static inline CheckResult check_blocked(Block block, char *detail, usec_t recheck_usec) {
    return (CheckResult){.status = CHECK_BLOCKED, .block = block, .detail = detail, .recheck_usec = recheck_usec};
}

static inline CheckResult check_blocked_if(bool condition, Block block) {
    return condition ? check_blocked(block, NULL, 0) : check_passed();
}

/* A wait for others that is normally over in a moment, so it is not reported. It keeps a restart from overtaking the
 * deletion, unless that has had to wait already: then it is still the same wait. */
static inline CheckResult check_contended(const Pass *pass, usec_t recheck_usec) {
    CheckResult result = check_asking("other pods' evictions, or other nodes' writes", recheck_usec);

    result.block = pass->history->deletion.waited_for;
    if (result.block != BLOCK_NONE)
        result.status = CHECK_WAITING;
    return result;
}
