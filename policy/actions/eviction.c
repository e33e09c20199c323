/* One eviction, from its record to its result. Its UID precondition keeps a repeated try from deleting twice. */
#include "policy/actions/eviction.h"

#include "basic/timespan.h"
#include "policy/actions/elsewhere.h"
#include "policy/actions/save-logs.h"
#include "policy/checks/shared-limits.h"
#include "policy/state/describe.h"

#define SLOW_WRITE_USEC USEC_PER_SEC
#define RETRY_UNSENT_USEC USEC_PER_SEC
#define RETRY_FIRST_USEC (2 * USEC_PER_SEC)
#define RETRY_MAX_USEC (30 * USEC_PER_SEC)
/* A pod that is still in place this long after a try was not evicted by it. */
#define FORGET_USEC (2 * USEC_PER_MINUTE)
/* Longer than a silent watch can hide it. */
#define DELETION_SHOWS_USEC (5 * USEC_PER_MINUTE)
/* After its grace period, for the kubelet to take the pod down. */
#define TEARDOWN_USEC (30 * USEC_PER_SEC)

static void eviction_set_state(Pass *pass, EvictionState state) {
    Eviction *eviction = &pass->history->eviction;

    pass_debug(pass, "Eviction: %s -> %s.", eviction_state_names[eviction->state], eviction_state_names[state]);
    eviction->state = state;
    if (state == EVICTION_IDLE)
        eviction_done(eviction);
    else if (state == EVICTION_RECORDING)
        pass->history->revision++;
}

static bool may_have_taken_effect(const Eviction *eviction) {
    return eviction->state == EVICTION_SENDING || eviction->open_usec != 0;
}

/* The charge is dated anew, since the eviction took effect at some time up to now. */
static void charge_accepted(const PodRef *pod, const Eviction *eviction, DeleteLimiter *limiter, Rate limit,
                            usec_t now) {
    limiter_charge(limiter, limit, pod, now);
    if (limiter->dry_runs)
        limiter_charge(limiter->dry_runs, limit, pod, now);
    if (cause_has(eviction->cause, CAUSE_BLAMES_POD))
        replacements_add(&limiter->replacements, pod, eviction->pod_age_usec, now);
}

static void accept(const PodRef *pod, History *history, DeleteLimiter *limiter, Rate limit, usec_t now,
                   Outcome *outcome) {
    Eviction *eviction = &history->eviction;
    const char *what = eviction->denied
                           ? "A webhook denied the eviction, and the pod was then deleted by someone else. "
                             "That counts as a deletion, which was wanted"
                           : "Deleted the pod";
    _cleanup_free_ char *report = cause_report(what, eviction->cause, eviction->detail);
    Notice *notice = outcome_notice(outcome, EVENT_DELETED, "%s.%s", report,
                                    history->cordon.send_by_usec != 0
                                        ? " Its node is briefly cordoned, so that the next pod goes to another."
                                        : "");

    notice_add_finding(notice, history_finding(history, eviction->cause));
    notice_set_action(notice, ACTION_DELETE, eviction->cause, eviction->origin);
    notice_set_exit(notice, history_culprit(history, eviction->cause));
    if (cause_has(eviction->cause, CAUSE_IS_CHARGED))
        charge_accepted(pod, eviction, limiter, limit, now);
    shared_leave_places(limiter->shared, pod->uid, PLACE_USED, now);
    history->deletion.accepted = true;
    eviction_done(eviction);
}

static void eviction_accept(Pass *pass) {
    accept(&pass->pod->ref, pass->history, pass->limiter, pass->facts->node.delete_limit, pass->now, pass->outcome);
}

/* This try has had no effect. The charge stays if an earlier one may have. */
static void withdraw_try(Pass *pass) {
    if (pass->history->eviction.open_usec != 0) {
        eviction_set_state(pass, EVICTION_OPEN);
        return;
    }
    eviction_set_state(pass, EVICTION_IDLE);
    limiter_refund(pass->limiter, &pass->pod->ref);
}

/* A pod that was missing from a stale list can be taken for deleted. It must not be ignored for ever. */
static void doubt_deletion(Pass *pass) {
    Deletion *deletion = &pass->history->deletion;

    if (!deletion->accepted || pass->pod->terminating || pass->facts->node.blind) {
        deletion->unseen_since_usec = 0;
        return;
    }
    if (deletion->unseen_since_usec == 0)
        deletion->unseen_since_usec = pass->now;

    usec_t overdue = deletion->unseen_since_usec + DELETION_SHOWS_USEC;
    pass_wake_at(pass, overdue);
    if (pass->now >= overdue)
        deletion->accepted = false;
}

static char *describe_what_holds_pod(const Pass *pass) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (instance->state == INSTANCE_RUNNING)
            return xasprintf("container %s still runs", instance->name);
    if (pass->runtime->sandbox_id)
        return xstrdup("the kubelet has not stopped its sandbox");
    return xstrdup(pass->pod->finalizers ? "its containers have stopped"
                                         : "its containers have stopped, and the kubelet has not cleaned up after it");
}

static void report_stuck_deletion(Pass *pass) {
    Deletion *deletion = &pass->history->deletion;

    if (!deletion->accepted || !pass->pod->terminating || deletion->is_reported_stuck)
        return;
    if (deletion->terminating_usec == 0)
        deletion->terminating_usec = pass->now;

    usec_t overdue = deletion->terminating_usec + pass->pod->grace_usec + TEARDOWN_USEC;
    pass_wake_at(pass, overdue);
    if (pass->now < overdue || pass->facts->node.blind)
        return;

    _cleanup_free_ char *why = describe_what_holds_pod(pass);
    if (pass->pod->finalizers)
        string_extend(&why, ", and ", "it has the finalizer %s", pass->pod->finalizers);
    deletion->is_reported_stuck = true;
    outcome_notice(pass->outcome, EVENT_DELETION_STUCK, "The pod is still there %s after its deletion: %s.",
                   FORMAT_SPAN(span_round(pass->now - deletion->terminating_usec)), why)
        ->reason = pass->pod->finalizers ? "Finalizer" : "Kubelet";
}

void eviction_observe(Pass *pass) {
    const Eviction *eviction = &pass->history->eviction;

    if (pass->pod->terminating && may_have_taken_effect(eviction))
        eviction_accept(pass);
    else if (eviction->state == EVICTION_OPEN && !pass->facts->node.blind) {
        pass_wake_at(pass, eviction->open_usec + FORGET_USEC);
        if (pass->now >= eviction->open_usec + FORGET_USEC)
            eviction_set_state(pass, EVICTION_IDLE); /* the charge stays, in case the view is wrong */
    }
    doubt_deletion(pass);
    report_stuck_deletion(pass);
}

/* The places and the cordon come last, since others wait while they are held. The charge then takes over from the
 * queue. */
usec_t eviction_prepare(Pass *pass, const Candidate *candidate) {
    if (!save_logs_of_pod(pass))
        return 0;

    usec_t until = shared_limits_take(pass, candidate->cause);
    usec_t cordoned_until = until != 0 ? elsewhere_prepare(pass, candidate) : 0;

    until = MIN(until, cordoned_until);
    if (until != 0)
        limiter_leave_queue(pass->limiter, &pass->pod->ref);
    return until;
}

bool eviction_is_recording(const Pass *pass, const Candidate *candidate) {
    return pass->history->eviction.state == EVICTION_RECORDING && pass->history->eviction.cause == candidate->cause;
}

/* Each try is recorded and charged anew, so that the charge has the time of the eviction. */
void eviction_record(Pass *pass, const Candidate *candidate) {
    Eviction *eviction = &pass->history->eviction;

    eviction->cause = candidate->cause;
    string_set(&eviction->origin, candidate->origin);
    free(eviction->detail);
    eviction->detail = candidate_describe(candidate, pass->history, pass->policy);
    eviction->recorded_usec = pass->now;
    eviction->pod_age_usec = usec_sub(pass->now, pass->pod->created_usec);
    if (cause_has(candidate->cause, CAUSE_IS_CHARGED))
        limiter_reserve(pass->limiter, pass->facts->node.delete_limit, &pass->pod->ref, pass->now);
    else if (eviction->open_usec == 0)
        limiter_refund(pass->limiter, &pass->pod->ref);
    eviction_set_state(pass, EVICTION_RECORDING);
}

void eviction_list(Pass *pass) {
    limiter_leave_queue(pass->limiter, &pass->pod->ref);
    pass_step(pass, STEP_EVICT, NULL)->send_by_usec = pass->history->eviction.send_by_usec;
}

/* A slow disk leaves the charge older than the eviction, which would let the next one follow too soon. */
static void date_charge_anew(Pass *pass) {
    const Eviction *eviction = &pass->history->eviction;

    if (cause_has(eviction->cause, CAUSE_IS_CHARGED) && pass->now >= eviction->recorded_usec + SLOW_WRITE_USEC)
        limiter_reserve(pass->limiter, pass->facts->node.delete_limit, &pass->pod->ref, pass->now);
}

void eviction_send(Pass *pass, usec_t send_by_usec) {
    date_charge_anew(pass);
    pass->history->eviction.send_by_usec = send_by_usec;
    pass->history->eviction.denied = false;
    eviction_set_state(pass, EVICTION_SENDING);
    eviction_list(pass);
}

void eviction_withdraw(Pass *pass) {
    if (pass->history->eviction.state == EVICTION_RECORDING)
        withdraw_try(pass);
}

/* The node's own charge stays for as long as a try may have taken effect. */
void eviction_leave_places(const PodRef *pod, DeleteLimiter *limiter, usec_t now) {
    shared_leave_places(limiter->shared, pod->uid, limiter_has_charged(limiter, pod) ? PLACE_IN_DOUBT : PLACE_UNUSED,
                        now);
}

void eviction_forget_tries(Pass *pass) {
    Deletion *deletion = &pass->history->deletion;

    deletion->refused = deletion->is_probing = deletion->dry_run_is_counted = false;
    deletion->probe = PROBE_UNKNOWN;
    deletion->waited_for = BLOCK_NONE;
    deletion->n_tries = deletion->retry_usec = 0;
    pass->history->cordon = (Cordon){0};
}

static void schedule_retry(Pass *pass, StepResult result, const char *message) {
    Deletion *deletion = &pass->history->deletion;
    const Eviction *eviction = &pass->history->eviction;
    bool is_news = result != STEP_REFUSED && result != STEP_GONE && (deletion->n_tries == 0 || deletion->refused);

    if (is_news)
        notice_set_action(outcome_notice(pass->outcome, EVENT_ACTION_FAILED,
                                         "The eviction failed, and will be tried again: %s", message),
                          ACTION_DELETE, eviction->cause, eviction->origin);
    deletion->refused = result == STEP_REFUSED;
    if (result == STEP_REFUSED || result == STEP_DEFERRED) {
        deletion->probe = PROBE_TURNED_DOWN;
        pass->history->cordon = (Cordon){0};
    }
    deletion->retry_usec = pass->now + usec_doubled(RETRY_FIRST_USEC, deletion->n_tries++, RETRY_MAX_USEC);
}

/* A webhook gets one real try, which may be its cue. Any other trouble is for the eviction to meet, and to report. */
void eviction_probe_finished(Pass *pass, StepResult result) {
    Deletion *deletion = &pass->history->deletion;
    bool webhook_has_denied = deletion->probe == PROBE_TURNED_DOWN && !deletion->refused;

    if (!deletion->is_probing)
        return;
    deletion->is_probing = false;
    if (result == STEP_REFUSED || (result == STEP_DEFERRED && webhook_has_denied)) {
        deletion->probe = PROBE_TURNED_DOWN;
        deletion->refused = result == STEP_REFUSED;
        deletion->retry_usec = pass->now + usec_doubled(RETRY_FIRST_USEC, deletion->n_tries++, RETRY_MAX_USEC);
    } else if (result == STEP_DROPPED)
        deletion->retry_usec = pass->now + RETRY_UNSENT_USEC;
    else
        deletion->probe = PROBE_PASSED;
}

/* A refusal shows that no earlier try has taken effect so far. One that is still on its way needs its shared places. */
static bool earlier_try_may_follow(const Pass *pass) {
    const Eviction *eviction = &pass->history->eviction;

    return deletion_needs_place(pass, eviction->cause) &&
           eviction->recorded_usec < eviction->open_usec + PLACE_PENDING_USEC;
}

void eviction_finished(Pass *pass, StepResult result, const char *message) {
    Eviction *eviction = &pass->history->eviction;

    /* The watch can bring the news before the reply does. */
    if (eviction->state != EVICTION_SENDING)
        return;
    if (result == STEP_DONE || (result == STEP_GONE && eviction->open_usec != 0)) {
        eviction_accept(pass);
        return;
    }

    if (result == STEP_DROPPED)
        pass->history->deletion.retry_usec = pass->now + RETRY_UNSENT_USEC;
    else
        schedule_retry(pass, result, message);
    if (result == STEP_FAILED || result == STEP_DEFERRED)
        eviction->open_usec = pass->now;
    else if (result == STEP_REFUSED && !earlier_try_may_follow(pass))
        eviction->open_usec = 0;
    eviction->denied = result == STEP_DEFERRED;
    if (eviction->denied && cause_has(eviction->cause, CAUSE_IS_CHARGED))
        limiter_charge(pass->limiter, pass->facts->node.delete_limit, &pass->pod->ref, pass->now);
    withdraw_try(pass);
}

void eviction_pod_gone(const PodRef *pod, History *history, DeleteLimiter *limiter, Rate limit, usec_t now,
                       Outcome *outcome) {
    if (may_have_taken_effect(&history->eviction))
        accept(pod, history, limiter, limit, now, outcome);
    else if (history->eviction.state != EVICTION_IDLE) {
        eviction_done(&history->eviction);
        limiter_refund(limiter, pod);
    }
}
