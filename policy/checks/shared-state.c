#include "policy/checks/shared-state.h"

CheckResult check_record_is_reachable(const Pass *pass, const SharedCopy *copy) {
    if (copy && copy->failure) {
        CheckResult result = check_blocked_until(BLOCK_SHARED_STATE, copy->retry_usec);

        result.detail = xstrdup(copy->failure);
        return result;
    }
    if (!copy || copy->clock.stamp == 0)
        return check_asking("a shared record", 0);

    usec_t rests = shared_rests_until(copy, pass->now);
    return rests != 0 ? check_contended(pass, rests) : check_passed();
}

CheckResult check_optional_record(const Pass *pass, const SharedCopy *copy) {
    return check_record_is_reachable(pass, copy && copy->absent_usec != 0 ? NULL : copy);
}

SharedCopy *ask_record(Pass *pass, const char *name) {
    SharedCopy *copy = shared_ensure(pass->limiter->shared, name, pass->now);

    if (copy->failure || copy->clock.stamp == 0)
        shared_read(copy);
    return copy;
}

CheckResult check_group_record(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_record_is_reachable(pass, pass->facts->group);
}

/* A member's leaving rings no watch, so an opening needs a reading from after its cause. */
CheckResult check_group_record_is_fresh(const Pass *pass, const Candidate *candidate) {
    const SharedCopy *copy = pass->facts->group;
    usec_t asked = copy ? copy->clock.asked_usec : 0, expiry = asked + FRESH_READ_MAX_AGE_USEC;
    bool opens = candidate->method != methods[candidate->method].effect;

    if (!copy || pass->now >= expiry || (opens && asked < candidate->due_usec))
        return check_asking("a fresh reading of the group's record", 0);
    return check_passed_until(expiry);
}

void ask_group_record(Pass *pass, const Candidate *candidate) {
    SharedCopy *copy = ask_record(pass, pass->policy->group);

    if (candidate->stage == STAGE_READINGS)
        shared_read(copy);
}
