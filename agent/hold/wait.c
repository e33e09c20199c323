/* Waits for the moment at which a hold has done its work. The kubelet's health says nothing about admission; the one
 * sign is that it lists a pod on its pod-resources socket, which it does just before it judges the pod. */
#include "agent/base/loop.h"
#include "agent/config/discover.h"
#include "agent/hold/holder.h"
#include "agent/runtime/probe.h"

#define POLL_USEC (200 * USEC_PER_MSEC)
#define MARGIN_USEC (3 * USEC_PER_SEC)
#define QUESTION_USEC (3 * USEC_PER_SEC)
#define RELEASE_USEC (15 * USEC_PER_SEC)
#define RETRY_FIRST_USEC (500 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (5 * USEC_PER_SEC)

static void pause_for(usec_t span_usec) {
    static const bool never = false;

    (void)loop_run_until(&never, span_usec);
}

/* Whether the file still describes this hold, and neither a renewal nor none. */
static bool is_current(const HoldIntent *intent) {
    _cleanup_(hold_intent_done) HoldIntent now = hold_intent_read();

    return now.exists && now.written_usec == intent->written_usec;
}

static usec_t question_deadline(const HoldIntent *intent) {
    usec_t deadline_usec = clock_monotonic() + QUESTION_USEC;

    return MIN(deadline_usec, intent->deadline_usec);
}

/* A pod that was deleted or has finished meanwhile will never be listed. */
static void forget_ended_pods(Holder *holder, HoldIntent *intent) {
    Survey *survey = &holder->survey;
    Strv left = {0};
    Error error;

    if (survey_fetch_node(survey, holder->api, question_deadline(intent), &error) < 0 ||
        survey_fetch_pods(survey, holder->api, question_deadline(intent), &error) < 0)
        return;
    FOREACH(each, survey->pods, survey->n_pods)
        if (strv_contains(&intent->saved, each->title) && !each->pod->terminating)
            strv_push(&left, each->title);
    strv_done(&intent->saved);
    intent->saved = left;
}

static bool kubelet_lists_all(const Holder *holder, const HoldIntent *intent) {
    _cleanup_(strv_done) Strv listed = {0};
    Error error;

    if (probe_kubelet_pods(discover_kubelet_root(holder->config), time_left(question_deadline(intent)), &listed,
                           &error) < 0)
        return false;
    FOREACH(title, intent->saved.items, intent->saved.n)
        if (!strv_contains(&listed, *title))
            return false;
    return true;
}

/* Also returns, with any ending, as soon as the hold is no longer current. */
static Ending await_ending(Holder *holder, HoldIntent *intent) {
    usec_t refresh_usec = clock_monotonic() + QUESTION_USEC;

    if (intent->deadline_usec == 0)
        return ENDING_STALE;
    if (intent->is_only_cordon) {
        while (clock_monotonic() < intent->deadline_usec && is_current(intent))
            pause_for(POLL_USEC);
        return ENDING_REPLACED;
    }

    while (clock_monotonic() < intent->deadline_usec && is_current(intent)) {
        usec_t left_usec = time_left(intent->deadline_usec);

        if (kubelet_lists_all(holder, intent)) {
            pause_for(MIN(MARGIN_USEC, left_usec));
            return ENDING_ADMITTED;
        }
        if (clock_monotonic() >= refresh_usec) {
            forget_ended_pods(holder, intent);
            refresh_usec = clock_monotonic() + QUESTION_USEC;
        }
        pause_for(MIN(POLL_USEC, left_usec));
    }
    return ENDING_TIMEOUT;
}

static int release_if_current(Holder *holder, const HoldIntent *intent, Ending ending, Error *error) {
    holder->deadline_usec = clock_monotonic() + RELEASE_USEC;

    _cleanup_close_ int lock = hold_lock(holder->deadline_usec, error);
    if (lock < 0)
        return lock;
    return is_current(intent) ? holder_release_locked(holder, intent, ending, error) : 0;
}

static void see_through(HoldIntent *intent) {
    _cleanup_(holder_done) Holder holder = holder_make_for_release(RELEASE_USEC);
    Ending ending = await_ending(&holder, intent);
    Error error;

    for (uint64_t failures = 0; release_if_current(&holder, intent, ending, &error) < 0; failures++) {
        if (failures == 0)
            holder_report(&holder, EVENT_HOLD_FAILED, "Release", "The label hold cannot be ended yet; trying again: %s",
                          error.message);
        pause_for(jitter(usec_doubled(RETRY_FIRST_USEC, failures, RETRY_MAX_USEC)));
    }
}

void hold_await_and_release(void) {
    for (;;) {
        _cleanup_(hold_intent_done) HoldIntent intent = hold_intent_read();

        if (!intent.exists)
            return;
        see_through(&intent);
    }
}
