/* When a pod is deleted. The question is asked afresh before each try, so an eviction that was cut short is finished
 * only if it is still wanted, and its UID precondition keeps it from being doubled. */
#include "policy/pass.h"

#define EVICTION_RETRY_FIRST_USEC (2 * USEC_PER_SEC)
#define EVICTION_RETRY_MAX_USEC (30 * USEC_PER_SEC)
/* A pod that is still in place this long after an eviction without an answer was not evicted. */
#define EVICTION_FORGET_USEC (2 * USEC_PER_MINUTE)
/* Longer than a silent watch can hide it. */
#define DELETION_SHOWS_USEC (5 * USEC_PER_MINUTE)

/* Of several causes, the one that falls due first. */
static void consider(Intent *intent, Cause cause, const char *rule, usec_t since, usec_t delay) {
    usec_t due = usec_add(since, delay);

    if (since != 0 && (intent->cause == CAUSE_NONE || due < intent->due_usec))
        *intent = (Intent){.cause = cause, .rule = rule, .due_usec = due};
}

static bool is_deadline(Cause cause) {
    return cause == CAUSE_START_DEADLINE || cause == CAUSE_UNREADY_DEADLINE;
}

/* Readiness can come to light late: after a restart of the agent, or in the reading that precedes the eviction. A pod
 * that may have recovered in time gets its settling time. */
static void allow_settling(const Pass *pass, Intent *intent) {
    bool waits = is_deadline(intent->cause) || pass->policy->delete_delay_usec > 0;

    if (intent->cause != CAUSE_NONE && waits &&
        health_may_settle(pass, is_deadline(intent->cause) ? intent->due_usec : 0))
        intent->due_usec = MAX(intent->due_usec, pass->history->ready_since_usec + SETTLE_USEC);
}

static Intent automatic_deletion(const Pass *pass) {
    const Policy *policy = pass->policy;
    const History *history = pass->history;
    const char *const *origins = policy->origins;
    usec_t delay = policy->delete_delay_usec;
    Intent intent = {0};

    if (policy->recovery == RECOVERY_NONE)
        return intent;

    if (policy->on_oom == ON_OOM_DELETE)
        consider(&intent, CAUSE_OOM, origins[KEY_ON_OOM], history->oom_since_usec, delay);
    if (policy->recovery == RECOVERY_DELETE)
        consider(&intent, CAUSE_FAILURE, origins[KEY_RECOVERY], history->failing_since_usec, delay);
    consider(&intent, CAUSE_FAILURE_LIMIT, origins[KEY_FAILURE_LIMIT], history->limit_since_usec, delay);
    if (history->overdue == CAUSE_START_DEADLINE)
        consider(&intent, CAUSE_START_DEADLINE, origins[KEY_START_DEADLINE], history->covered_since_usec,
                 policy->start_deadline_usec);
    if (history->overdue == CAUSE_UNREADY_DEADLINE)
        consider(&intent, CAUSE_UNREADY_DEADLINE, origins[KEY_UNREADY_DEADLINE], history->unhealthy_since_usec,
                 policy->unready_deadline_usec);
    allow_settling(pass, &intent);
    if (policy->on_drift == ON_DRIFT_DELETE && history->drift_since_usec != 0) {
        /* A missing image bars the other causes, but not this one. */
        if (pod_waiting_for_image(pass->pod))
            intent = (Intent){0};
        consider(&intent, CAUSE_DRIFT, origins[KEY_ON_DRIFT], history->drift_since_usec, delay);
    }
    return intent;
}

static bool will_be_recreated(const Pod *pod, const Policy *policy) {
    FOREACH(kind, policy->delete_owners.items, policy->delete_owners.n) {
        bool bare = strcasecmp(*kind, "none") == 0;

        if (pod->ref.owner_kind ? !bare && strcasecmp(*kind, pod->ref.owner_kind) == 0 : bare)
            return !pod->mirror;
    }
    return false;
}

static Block specific_block(const Pass *pass, Cause cause) {
    if (!will_be_recreated(pass->pod, pass->policy))
        return BLOCK_OWNER_KIND;
    if (cause != CAUSE_RELEASE && cause != CAUSE_DRIFT && pod_waiting_for_image(pass->pod))
        return BLOCK_WAITING_FOR_IMAGE;
    return BLOCK_NONE;
}

/* A tentative wait is no news: a pod that was waiting for its turn keeps its reason, and any other gets none. */
static bool turn_has_come(Pass *pass, Intent *intent, Turn turn, Block block) {
    Block said = pass->history->blocked_delete.block;

    if (pass_reached(pass, turn.usec))
        return true;
    if (!turn.tentative)
        intent->block = block;
    else if (said == BLOCK_OWNER_BACKOFF || said == BLOCK_DELETE_LIMIT || said == BLOCK_DISRUPTION_BUDGET)
        intent->block = said;
    return false;
}

static bool budget_allows(Pass *pass, Intent *intent) {
    const PodRef *ref = &pass->pod->ref;

    if (intent->cause == CAUSE_RELEASE)
        return true;
    if (!turn_has_come(pass, intent, budget_owner_turn(pass->budget, ref, pass->now), BLOCK_OWNER_BACKOFF))
        return false;

    budget_join_queue(pass->budget, ref, intent->due_usec);
    Turn turn = budget_limit_turn(pass->budget, pass->facts->node.delete_limit, ref, intent->due_usec, pass->now);
    return turn_has_come(pass, intent, turn, BLOCK_DELETE_LIMIT);
}

static bool was_never_sent(const Eviction *eviction) {
    return eviction->unrecorded && eviction->only_try;
}

/* A record that has aged is made again, so that the budget is charged at the time of the eviction. One that is on its
 * way to the disk stands, however long that takes. */
static void record_eviction(Pass *pass, const Intent *intent, const char *detail) {
    History *history = pass->history;
    Eviction *eviction = &history->eviction;

    /* A crash can leave the record without its charge, which is in another file. */
    if (eviction->cause == intent->cause &&
        (intent->cause == CAUSE_RELEASE || budget_has_charge(pass->budget, &pass->pod->ref)) &&
        (eviction->unrecorded || eviction->recorded_usec + EVIDENCE_MAX_AGE_USEC > pass->now))
        return;

    bool only_try = eviction->cause == CAUSE_NONE || was_never_sent(eviction);
    eviction_done(eviction);
    *eviction = (Eviction){
        .cause = intent->cause,
        .rule = xstrdup(intent->rule),
        .detail = xstrdup(detail),
        .recorded_usec = pass->now,
        .unrecorded = true,
        .only_try = only_try,
    };
    if (intent->cause != CAUSE_RELEASE)
        budget_reserve(pass->budget, pass->facts->node.delete_limit, &pass->pod->ref, pass->now);
    history->revision++;
}

static void withdraw_eviction(Pass *pass) {
    eviction_done(&pass->history->eviction);
    budget_refund(pass->budget, &pass->pod->ref);
}

/* Whether the eviction is on its way: waiting for evidence or for the disk, or sent. */
static bool try_eviction(Pass *pass, Intent *intent, const char *detail) {
    History *history = pass->history;

    intent->block = gate_check(pass, specific_block(pass, intent->cause));
    if (intent->block != BLOCK_NONE)
        return false;
    if (!pass_reached(pass, history->eviction_retry_usec)) {
        intent->block = history->eviction_refused ? BLOCK_DISRUPTION_BUDGET : BLOCK_NONE;
        return false;
    }
    if (!budget_allows(pass, intent))
        return false;

    bool confirmed = gate_confirm(pass, intent, is_deadline(intent->cause));
    /* It holds a place in the queue only while the limit is what it waits for. */
    if (confirmed || intent->block != BLOCK_NONE)
        budget_leave_queue(pass->budget, &pass->pod->ref);
    if (!confirmed)
        return intent->block == BLOCK_NONE;

    record_eviction(pass, intent, detail);
    if (pass_is_recorded(pass)) {
        history->eviction.unrecorded = false;
        pass_step(pass, STEP_EVICT, NULL, 0);
    }
    return true;
}

static void accept_eviction(Pass *pass) {
    delete_accepted(&pass->pod->ref, pass->history, pass->budget, pass->facts->node.delete_limit, pass->now,
                    pass->outcome);
}

static void settle_open_eviction(Pass *pass) {
    Eviction *eviction = &pass->history->eviction;

    if (eviction->cause == CAUSE_NONE || was_never_sent(eviction))
        return;
    if (pass->pod->terminating)
        accept_eviction(pass);
    else if (!pass->facts->node.blind && pass_reached(pass, eviction->recorded_usec + EVICTION_FORGET_USEC))
        eviction_done(eviction); /* the charge stays, in case the view is wrong */
}

/* A pod that was missing from a stale list can be taken for deleted. It must not be ignored for ever. */
static void doubt_deletion(Pass *pass) {
    History *history = pass->history;

    if (!history->deleted || pass->pod->terminating || pass->facts->node.blind)
        history->undeleted_since_usec = 0;
    else if (history->undeleted_since_usec == 0)
        history->undeleted_since_usec = pass->now;
    if (history->undeleted_since_usec != 0 && pass_reached(pass, history->undeleted_since_usec + DELETION_SHOWS_USEC))
        history->deleted = false;
}

void delete_decide(Pass *pass) {
    History *history = pass->history;
    Intent *intent = &pass->outcome->deletion;
    _cleanup_free_ char *detail = NULL;
    bool on_its_way = false;

    settle_open_eviction(pass);
    doubt_deletion(pass);
    budget_leave_queue(pass->budget, &pass->pod->ref);

    if (!pod_is_ending(pass)) {
        detail = release_deletion_reason(pass);
        if (detail)
            *intent = (Intent){.cause = CAUSE_RELEASE, .rule = pass->policy->origins[KEY_ON_RELEASE]};
        else
            *intent = automatic_deletion(pass);
        if (is_deadline(intent->cause))
            detail = pod_describe_wait(pass->pod, history);
    }

    if (intent->cause == CAUSE_NONE) {
        history->eviction_refused = false;
        history->n_eviction_tries = history->eviction_retry_usec = 0;
    } else if (pass_reached(pass, intent->due_usec) && !pass->pod->all_restarting)
        on_its_way = try_eviction(pass, intent, detail);

    if (!on_its_way && was_never_sent(&history->eviction))
        withdraw_eviction(pass);
    else if (!on_its_way)
        history->eviction.unrecorded = false;
    gate_report(pass, ACTION_DELETE, intent, &history->blocked_delete, detail);
}

/* The charge is dated anew, since the eviction took effect at some time up to now. */
void delete_accepted(const PodRef *pod, History *history, Budget *budget, Rate limit, usec_t now, Outcome *outcome) {
    Eviction *eviction = &history->eviction;
    _cleanup_free_ char *detail = eviction->detail ? xasprintf(" (%s)", eviction->detail) : NULL;
    Notice *notice = outcome_notice(outcome, EVENT_DELETED, "Deleted the pod because %s%s.",
                                    cause_phrases[eviction->cause], string_or(detail, ""));

    notice_set_action(notice, ACTION_DELETE, eviction->cause, eviction->rule);
    if (eviction->cause != CAUSE_RELEASE)
        budget_charge(budget, limit, pod, now);
    history->deleted = true;
    eviction_done(eviction);
}

void delete_finished(Pass *pass, StepResult result, const char *message) {
    History *history = pass->history;
    Eviction *eviction = &history->eviction;

    /* The watch can bring the news before the reply does. */
    if (eviction->cause == CAUSE_NONE)
        return;

    if (result == STEP_DONE || (result == STEP_GONE && !eviction->only_try)) {
        accept_eviction(pass);
        return;
    }

    if ((result == STEP_FAILED || result == STEP_DENIED) &&
        (history->n_eviction_tries == 0 || history->eviction_refused))
        notice_set_action(outcome_notice(pass->outcome, EVENT_ACTION_FAILED,
                                         "The eviction failed, and will be tried again: %s", message),
                          ACTION_DELETE, eviction->cause, eviction->rule);
    history->eviction_refused = result == STEP_REFUSED;
    history->eviction_retry_usec =
        pass->now + usec_doubled(EVICTION_RETRY_FIRST_USEC, history->n_eviction_tries++, EVICTION_RETRY_MAX_USEC);
    eviction->only_try = false;
    if (result != STEP_FAILED)
        withdraw_eviction(pass);
}
