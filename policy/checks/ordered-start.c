#include "policy/checks/ordered-start.h"

#define ORDER_RETRY_FIRST_USEC (2 * USEC_PER_SEC)
#define ORDER_RETRY_MAX_USEC (30 * USEC_PER_SEC)

static bool needs_order_check(const Pass *pass) {
    return streq(pass->pod->ref.owner_kind, "StatefulSet") && pod_ordinal(pass->pod) != 0 &&
           !(pass->policy->ignored_blocks & IGNORE_ORDERED_START);
}

CheckResult check_ordered_start(const Pass *pass, _unused_ const Candidate *candidate) {
    const OrderCheck *order = &pass->history->order;
    usec_t expiry = order->passed_usec != 0 ? order->passed_usec + FRESH_READ_MAX_AGE_USEC : 0;

    if (!needs_order_check(pass))
        return check_passed();
    if (pass->now < expiry)
        return check_passed_until(expiry);
    if (order->n_refusals > 0)
        return check_blocked_until(BLOCK_ORDERED_START, order->retry_usec);
    return check_asking("the readiness of the pods before it in its StatefulSet", order->retry_usec);
}

void ask_ordered_start(Pass *pass, _unused_ const Candidate *candidate) {
    OrderCheck *order = &pass->history->order;

    if (pass->now < order->retry_usec)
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
