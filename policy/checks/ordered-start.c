#include "policy/checks/ordered-start.h"

#include "policy/pass/member.h"

#define ORDER_RETRY_FIRST_USEC (2 * USEC_PER_SEC)
#define ORDER_RETRY_MAX_USEC (30 * USEC_PER_SEC)

static bool may_be_ordered(const Pass *pass) {
    return streq(pass->pod->ref.owner_kind, "StatefulSet") && !(pass->policy->ignored_blocks & IGNORE_ORDERED_START);
}

/* Whether other pods of its set would go with it. */
static bool goes_with_its_set(const Pass *pass, const Candidate *candidate) {
    const Seat *own = cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP) ? member_seat(pass) : NULL;

    if (!own)
        return false;
    FOREACH(seat, member_group(pass)->seats, member_group(pass)->n_seats)
        if (seat != own && seat->owner == own->owner)
            return true;
    return false;
}

/* The first of them would have to become ready without the others. */
static CheckResult check_set_is_parallel(const Pass *pass) {
    if (group_set_is_parallel(member_group(pass), member_seat(pass)->owner))
        return check_passed();
    return check_blocked(BLOCK_ORDERED_START, xstrdup("its set may make its pods one after the other"), 0);
}

CheckResult check_ordered_start(const Pass *pass, const Candidate *candidate) {
    const OrderCheck *order = &pass->history->order;
    usec_t expiry = order->passed_usec != 0 ? order->passed_usec + FRESH_READ_MAX_AGE_USEC : 0;

    if (may_be_ordered(pass) && goes_with_its_set(pass, candidate))
        return check_set_is_parallel(pass);
    if (!may_be_ordered(pass) || pod_ordinal(pass->pod) == 0)
        return check_passed();
    if (pass->now < expiry)
        return check_passed_until(expiry);
    if (order->n_refusals > 0)
        return check_blocked_until(BLOCK_ORDERED_START, order->retry_usec);
    return check_asking("the readiness of the pods before it in its StatefulSet", order->retry_usec);
}

void ask_ordered_start(Pass *pass, const Candidate *candidate) {
    OrderCheck *order = &pass->history->order;

    if (pass->now < order->retry_usec || goes_with_its_set(pass, candidate))
        return;
    if (order->asked_usec == 0)
        order->asked_usec = pass->now;
    pass_ask(pass, STEP_CHECK_ORDER);
}

void ordered_start_checked(Pass *pass, StepResult result, const char *message) {
    OrderCheck *order = &pass->history->order;
    usec_t asked = order->asked_usec;

    order->asked_usec = 0;
    if (result == STEP_DONE && asked + FRESH_READ_MAX_AGE_USEC <= pass->now) {
        result = STEP_FAILED;
        message = "the answer came too late to be trusted";
    }
    /* A pod that was waiting for the others gets the time to follow them. */
    if (result == STEP_DONE && order->n_refusals > 0 && !order->settling) {
        order->settling = true;
        order->retry_usec = pass->now + SETTLE_USEC;
    } else if (result == STEP_DONE)
        *order = (OrderCheck){.passed_usec = asked};
    else if (result != STEP_DROPPED) {
        pass_debug(pass, "The StatefulSet may not recreate the pod: %s.", message);
        order->settling = false;
        order->passed_usec = 0;
        order->retry_usec = pass->now + usec_doubled(ORDER_RETRY_FIRST_USEC, order->n_refusals++, ORDER_RETRY_MAX_USEC);
    }
}

void ordered_start_forget(History *history) {
    history->order = (OrderCheck){.asked_usec = history->order.asked_usec};
}
