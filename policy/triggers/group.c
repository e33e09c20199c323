#include "policy/triggers/group.h"

#include "basic/timespan.h"
#include "policy/pass/progress.h"
#include "policy/triggers/membership.h"
#include "policy/triggers/pending-restarts.h"
#include "policy/triggers/trouble.h"

static usec_t incident_due(const Pass *pass, const Incident *incident) {
    return MAX(local_time(&pass->facts->group->clock, incident->due_stamp).earliest, pass->history->member.heard_usec);
}

static uint64_t count_restarts(const Pass *pass) {
    const SharedCopy *copy = pass->facts->group;
    usec_t span = pass->policy->failure_limit.span_usec;

    return copy ? shared_record_count_restarts(&copy->record, span, server_time(&copy->clock, pass->now).latest) : 0;
}

/* Since when this failure has the group at its FailureLimit=, or 0. */
static usec_t limit_reached_since(const Pass *pass, const GroupFailure *failure) {
    const SharedCopy *copy = pass->facts->group;
    uint64_t limit = pass->policy->failure_limit.count, n = count_restarts(pass);

    if (limit == 0 || n + (*failure->notification == NOTIFICATION_AWAITED) < limit)
        return 0;
    if (n < limit)
        return failure->counted_usec;

    usec_t reached = copy->record.restarts[copy->record.n_restarts - n + limit - 1];
    return MAX(failure->counted_usec, local_time(&copy->clock, reached).earliest);
}

static char *describe_incident(const Pass *pass, Method method, const char *opener) {
    const Policy *policy = pass->policy;
    const Rate *limit = &policy->failure_limit;
    char *text = xasprintf("pod %s", string_or(opener, "unknown"));
    uint64_t n = count_restarts(pass);

    if (limit->count != 0 && n > 0)
        string_extend(&text, "; ", "%" PRIu64 " incident%s, limit %" PRIu64 "/%s", n, n == 1 ? "" : "s", limit->count,
                      FORMAT_SPAN(limit->span_usec));
    else if (methods[method].action == ACTION_DELETE &&
             group_deletion_origin(policy) == policy->origins[KEY_FAILURE_LIMIT])
        string_extend(&text, "; ", "incidents have reached the limit %" PRIu64 "/%s", limit->count,
                      FORMAT_SPAN(limit->span_usec));
    string_extend(&text, "; ", "record " SHARED_NAMESPACE "/%s", policy->group);
    return text;
}

/* The candidate that would open an incident for this failure; its due time is USEC_INFINITY if there is none. */
static Candidate opening_for(const Pass *pass, Method method, const GroupFailure *failure) {
    const Policy *policy = pass->policy;
    GroupNotification notification = *failure->notification;
    bool deletes = method == METHOD_DELETE_GROUP;
    Candidate candidate = {
        .method = method, .cause = CAUSE_GROUP, .origin = failure->origin, .presumed = !failure->is_confirmed};
    usec_t since = notification == NOTIFICATION_AWAITED && failure->deletes == deletes ? failure->counted_usec : 0;

    if (deletes && !failure->deletes && (notification == NOTIFICATION_AWAITED || notification == NOTIFICATION_DONE)) {
        since = limit_reached_since(pass, failure);
        candidate.origin = policy->origins[KEY_FAILURE_LIMIT];
    }
    if (since == 0 || (deletes && failure->is_settled))
        candidate.due_usec = USEC_INFINITY;
    else
        candidate.due_usec = usec_add(since, deletes ? policy->delete_delay_usec : 0);
    return candidate;
}

/* The best of them, and the failure that it is for. */
static Candidate find_opening(const Pass *pass, Method method, GroupFailure *ret_failure) {
    _cleanup_(group_failures_done) GroupFailures failures = group_failures(pass);
    Candidate best = {0};

    FOREACH(failure, failures.items, failures.n) {
        Candidate candidate = opening_for(pass, method, failure);

        if (candidate.due_usec != USEC_INFINITY &&
            (best.cause == CAUSE_NONE || candidate_precedes(&candidate, &best))) {
            best = candidate;
            *ret_failure = *failure;
        }
    }
    return best;
}

static void propose_opening(const Pass *pass, Method method, Decision *decision) {
    Candidate candidate = find_opening(pass, method, &(GroupFailure){0});

    if (candidate.cause == CAUSE_NONE)
        return;
    if (method == METHOD_DELETE_GROUP)
        candidate.due_usec = trouble_deletion_due(pass, CAUSE_GROUP, candidate.due_usec);
    candidate.detail = describe_incident(pass, method, pass->pod->ref.name);
    decision_add(decision, candidate);
}

Opening group_opening(const Pass *pass, const Candidate *candidate) {
    const Policy *policy = pass->policy;
    const Incident *last = &pass->facts->group->record.incident;
    bool deletes = candidate->method == METHOD_DELETE_GROUP;
    usec_t spacing_max = deletes ? USEC_INFINITY : policy->max_restart_delay_usec;
    GroupFailure failure = {0};

    (void)find_opening(pass, candidate->method, &failure);
    bool is_at_limit = deletes && !failure.deletes;
    return (Opening){
        .after_stamp = last->began.earliest,
        .after_quiet_stamp = last->quiet_stamp,
        .failed_usec = failure.usec,
        .spacing_max_usec = is_at_limit ? 0 : MIN(spacing_max, BACKOFF_MAX_USEC),
        .keep_usec = policy->failure_limit.count != 0 ? policy->failure_limit.span_usec : 0,
        .deletes = deletes,
    };
}

static void propose_eviction(const Pass *pass, const Incident *incident, Decision *decision) {
    decision_add(decision,
                 (Candidate){
                     .method = METHOD_EVICT,
                     .cause = CAUSE_GROUP,
                     .origin = group_deletion_origin(pass->policy),
                     .due_usec = incident->deletes ? incident_due(pass, incident) : pass->history->member.heard_usec,
                     .detail = describe_incident(pass, METHOD_EVICT, incident->opener),
                 });
}

/* Also in an incident that deletes: the deletion goes first, unless it is blocked. */
static bool restart_concerns(const Pass *pass, const Container *container) {
    const Membership *member = &pass->history->member;
    const LastRun *run = container_last_run(pass, container);
    const Instance *instance = runtime_view_find(pass->runtime, run->id);
    const Exit *exit = exits_find(&pass->history->exits, run->id);

    if (member->until_usec < member->joined_usec)
        return false;
    if (container->kind == CONTAINER_INIT || !instance || run->only_created)
        return false;
    if (!streq(instance->sandbox_id, pass->runtime->sandbox_id))
        return false;
    /* Of a dead container, only the back-off is cut short. There is none after a first crash. */
    if (run->exited && (run->attempt == 0 || container->restart_policy != RESTART_ALWAYS || !exit ||
                        exit->stop != STOP_NONE || pod_waiting_for_image(pass)))
        return false;
    return group_run_is_older(pass, container->name, run->id, MAX(instance->created_usec, instance->started_usec));
}

static void propose_restart(const Pass *pass, const Incident *incident, Decision *decision) {
    Candidate candidate = {
        .method = METHOD_RESTART,
        .cause = CAUSE_GROUP,
        .origin = group_restart_origin(pass->policy),
        .due_usec = MAX(incident_due(pass, incident), restart_spacing_ends(pass)),
    };

    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (candidate.origin && restart_concerns(pass, container))
            candidate_add_target(&candidate, container);
    if (candidate.n_targets == 0)
        return;
    candidate.detail = describe_incident(pass, METHOD_RESTART, incident->opener);
    decision_add(decision, candidate);
}

void group_propose(const Pass *pass, Decision *decision) {
    const Incident *incident = group_incident(pass);
    bool is_condemned = incident && group_has_condemned(pass);
    /* A recycle either settles all trouble, or ends in a deletion of its own. */
    bool may_open = !recycle_has_begun(&pass->history->recycle);

    if (is_condemned)
        propose_eviction(pass, incident, decision);
    if (may_open && !is_condemned)
        propose_opening(pass, METHOD_DELETE_GROUP, decision);
    if (may_open)
        propose_opening(pass, METHOD_RESTART_GROUP, decision);
    if (incident)
        propose_restart(pass, incident, decision);
}

/* Its group has gone on without it, which nobody would learn from a block that just ends. */
static void report_left_out(Pass *pass) {
    Action action = pass->history->member.held_back;

    if (action == ACTION_NONE || !pass->facts->group || pod_is_ending(pass))
        return;
    if (action == ACTION_DELETE ? group_has_condemned(pass) : group_incident(pass) != NULL)
        return;

    Notice *notice = outcome_notice(pass->outcome, EVENT_ACTION_CANCELLED,
                                    "Will no longer %s with its group: the incident is an hour old, or was called off.",
                                    action_names[action]);
    notice_set_action(notice, action, CAUSE_GROUP, NULL);
    notice->reason = "NotWanted";
}

/* A short wait between two blocks does not end it. */
static bool is_held_back(const Pass *pass, const Decision *decision, Method method) {
    const Candidate *candidate = decision_find(decision, method, CAUSE_GROUP);

    if (!candidate || !candidate->is_due || candidate_goes_ahead(candidate))
        return false;
    if (candidate_is_blocked(candidate))
        return candidate->result.block != BLOCK_DRY_RUN;
    return pass->history->member.held_back == methods[method].action;
}

static void note_hold_back(Pass *pass, const Decision *decision) {
    const SharedCopy *copy = pass->facts->group;
    Membership *member = &pass->history->member;

    report_left_out(pass);
    if (is_held_back(pass, decision, METHOD_EVICT))
        member->held_back = ACTION_DELETE;
    else
        member->held_back = is_held_back(pass, decision, METHOD_RESTART) ? ACTION_RESTART : ACTION_NONE;
    if (member->held_back == ACTION_NONE)
        return;

    usec_t since = member->held_back == ACTION_DELETE ? copy->record.condemned_stamp : copy->record.incident.due_stamp;
    pass_wake_at(pass, local_time(&copy->clock, since + INCIDENT_LIFE_USEC).earliest);
}

void group_note_decision(Pass *pass, const Decision *decision) {
    const Candidate *opening = decision_find(decision, METHOD_RESTART_GROUP, CAUSE_GROUP);
    Membership *member = &pass->history->member;

    if (!opening)
        member->opening_is_braked = false;
    else if (candidate_is_blocked(opening))
        member->opening_is_braked = !block_has(opening->result.block, BLOCK_IS_OUTAGE);
    note_hold_back(pass, decision);
}
