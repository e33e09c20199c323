/* What a group asks of one member. The node of a failed member opens an incident in the group's record, where it would
 * otherwise act. Each node then restarts or deletes its own members, as far as their own policy and brakes allow. */
#include "policy/triggers/group.h"

#include "basic/timespan.h"
#include "policy/checks/checks.h"
#include "policy/checks/shared-limits.h"
#include "policy/observe/rule-causes.h"
#include "policy/pass/progress.h"
#include "policy/triggers/membership.h"

static SharedCopy *group_copy(const Pass *pass) {
    return shared_ensure(pass->limiter->shared, pass->policy->group, pass->now);
}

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

/* The failure for which an incident is to be opened, and the intent to do so. */
static Intent find_news(const Pass *pass, Action action, ExitCertainty least, GroupFailure *ret) {
    _cleanup_(group_failures_done) GroupFailures failures = group_failures(pass);
    const Policy *policy = pass->policy;
    Intent intent = {0};

    FOREACH(failure, failures.items, failures.n) {
        bool is_awaited = *failure->notification == NOTIFICATION_AWAITED;
        usec_t since = is_awaited && failure->deletes == (action == ACTION_DELETE) ? failure->counted_usec : 0;
        const char *rule = failure->origin;

        if ((!failure->is_confirmed && least == CERTAINTY_CONFIRMED) ||
            (action == ACTION_DELETE && failure->is_settled))
            continue;
        if (action == ACTION_DELETE && !failure->deletes &&
            (is_awaited || *failure->notification == NOTIFICATION_DONE)) {
            since = limit_reached_since(pass, failure);
            rule = policy->origins[KEY_FAILURE_LIMIT];
        }

        usec_t due = usec_add(since, action == ACTION_DELETE ? policy->delete_delay_usec : 0);
        if (since != 0 && (intent.cause == CAUSE_NONE || due < intent.due_usec)) {
            intent =
                (Intent){.cause = CAUSE_GROUP, .origin = rule, .due_usec = due, .presumed = !failure->is_confirmed};
            *ret = *failure;
        }
    }
    return intent;
}

Intent group_wants_condemned(const Pass *pass, ExitCertainty least) {
    return group_has_condemned(pass) ? (Intent){0} : find_news(pass, ACTION_DELETE, least, &(GroupFailure){0});
}

Intent group_deletion(const Pass *pass) {
    const Incident *incident = group_incident(pass);

    if (!group_has_condemned(pass))
        return (Intent){0};
    return (Intent){
        .cause = CAUSE_GROUP,
        .origin = group_deletes_by(pass),
        .due_usec = incident->deletes ? incident_due(pass, incident) : pass->history->member.heard_usec,
    };
}

/* Also in an incident that deletes: the deletion goes first, unless it is blocked. */
bool group_restart_concerns(const Pass *pass, const Container *container) {
    const Membership *member = &pass->history->member;
    const Incident *incident = group_incident(pass);
    const LastRun *run = container_last_run(pass, container);
    const Instance *instance = runtime_view_find(pass->runtime, run->id);
    const Exit *exit = exits_find(&pass->history->exits, run->id);

    if (!incident || member->until_usec < member->joined_usec)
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

Intent group_restart(const Pass *pass, usec_t ready_usec) {
    Intent intent = find_news(pass, ACTION_RESTART, CERTAINTY_PRESUMED, &(GroupFailure){0});
    const char *rule = restart_is_asked_by(pass, CAUSE_GROUP);

    if (intent.cause != CAUSE_NONE || !rule)
        return intent;
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (group_restart_concerns(pass, container))
            intent_consider(&intent, CAUSE_GROUP, rule, MAX(incident_due(pass, group_incident(pass)), ready_usec));
    return intent;
}

bool group_must_be_told(const Pass *pass, Action action) {
    if (action == ACTION_DELETE)
        return !group_has_condemned(pass);
    return find_news(pass, action, CERTAINTY_PRESUMED, &(GroupFailure){0}).cause != CAUSE_NONE;
}

void group_tell(Pass *pass, Intent *intent, Action action) {
    const Policy *policy = pass->policy;
    SharedCopy *copy = group_copy(pass);
    GroupFailure failure = {0};

    if (!shared_is_reachable(pass, copy, intent) || !gate_confirm(pass, intent, false))
        return;
    (void)find_news(pass, action, CERTAINTY_CONFIRMED, &failure);

    bool is_at_limit = action == ACTION_DELETE && !failure.deletes;
    usec_t spacing_max = action == ACTION_RESTART ? policy->max_restart_delay_usec : USEC_INFINITY;
    Opening opening = {
        .after_stamp = copy->record.incident.began.earliest,
        .after_quiet_stamp = copy->record.incident.quiet_stamp,
        .failed_usec = failure.usec,
        .spacing_max_usec = is_at_limit ? 0 : MIN(spacing_max, BACKOFF_MAX_USEC),
        .keep_usec = policy->failure_limit.count != 0 ? policy->failure_limit.span_usec : 0,
        .deletes = action == ACTION_DELETE,
    };
    pass_debug(pass, "Opening an incident in the shared record %s.", copy->name);
    pass_edit(pass, copy, (Edit){.kind = EDIT_OPEN, .pod = pass->pod->ref.name, .opening = opening});
}

/* Returns whether the group expects its members to be stopped now; if not, it sees to that. */
static bool keep_quiet(Pass *pass, SharedCopy *copy) {
    const Incident *incident = &copy->record.incident;

    pass_wake_at(pass, local_time(&copy->clock, usec_sub(incident->quiet_stamp, INCIDENT_QUIET_USEC / 2)).earliest);
    if (incident_is_quiet(incident, server_time(&copy->clock, pass->now)))
        return true;
    pass_edit(pass, copy, (Edit){.kind = EDIT_KEEP_QUIET});
    return false;
}

bool group_is_ready(Pass *pass, Intent *intent) {
    SharedCopy *copy = group_copy(pass);

    if (!shared_is_reachable(pass, copy, intent))
        return false;
    if (copy->clock.asked_usec + FRESH_READ_MAX_AGE_USEC > pass->now)
        return keep_quiet(pass, copy);
    shared_read(copy);
    return false;
}

static bool any_container_runs(const Pass *pass) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (instance->state == INSTANCE_RUNNING)
            return true;
    return false;
}

static bool is_held_back(const Pass *pass, const Intent *intent, Action action) {
    bool is_blocked = intent->block != BLOCK_NONE && intent->block != BLOCK_DRY_RUN;

    return intent->cause == CAUSE_GROUP && is_blocked && !group_must_be_told(pass, action);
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

static void observe_hold_back(Pass *pass) {
    const SharedCopy *copy = pass->facts->group;
    Membership *member = &pass->history->member;

    report_left_out(pass);
    if (is_held_back(pass, &pass->outcome->deletion, ACTION_DELETE))
        member->held_back = ACTION_DELETE;
    else
        member->held_back = is_held_back(pass, &pass->outcome->restart, ACTION_RESTART) ? ACTION_RESTART : ACTION_NONE;
    if (member->held_back == ACTION_NONE)
        return;

    usec_t since = member->held_back == ACTION_DELETE ? copy->record.condemned_stamp : copy->record.incident.due_stamp;
    pass_wake_at(pass, local_time(&copy->clock, since + INCIDENT_LIFE_USEC).earliest);
}

/* A member can take its whole grace period to stop, and only then do its peers miss it. */
void group_end_pass(Pass *pass) {
    const History *history = pass->history;
    bool is_stopping = history->restart.cause == CAUSE_GROUP && history->restart.state == RESTART_STOPPING;
    bool is_leaving = history->deletion.accepted && group_has_condemned(pass) && any_container_runs(pass);

    if (pass->limiter->shared && group_incident(pass) && (is_stopping || is_leaving))
        (void)keep_quiet(pass, group_copy(pass));
    observe_hold_back(pass);
}

char *group_describe(const Pass *pass, Action action) {
    const Incident *incident = group_incident(pass);
    const Rate *limit = &pass->policy->failure_limit;
    const char *opener = group_must_be_told(pass, action) || !incident ? pass->pod->ref.name : incident->opener;
    char *text = xasprintf("pod %s", string_or(opener, "unknown"));
    uint64_t n = count_restarts(pass);

    if (limit->count != 0 && n > 0)
        string_extend(&text, "; ", "%" PRIu64 " incident%s, limit %" PRIu64 "/%s", n, n == 1 ? "" : "s", limit->count,
                      FORMAT_SPAN(limit->span_usec));
    else if (action == ACTION_DELETE && group_deletes_by(pass) == pass->policy->origins[KEY_FAILURE_LIMIT])
        string_extend(&text, "; ", "incidents have reached the limit %" PRIu64 "/%s", limit->count,
                      FORMAT_SPAN(limit->span_usec));
    string_extend(&text, "; ", "record " SHARED_NAMESPACE "/%s", pass->policy->group);
    return text;
}
