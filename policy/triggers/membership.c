/* A pod's part in its group's incidents: which of its failures they cover, and which of its runs are older. */
#include "policy/triggers/membership.h"

#include <signal.h>

#include "policy/observe/oom.h"
#include "policy/pass/progress.h"

/* A failure that the group has not heard of by then no longer restarts it. */
#define NEWS_MAX_AGE_USEC (10 * USEC_PER_MINUTE)
/* A failure this long before an incident may be its cause, which a peer's node was the first to tell of. */
#define CAUSE_MAX_AGE_USEC USEC_PER_MINUTE

void group_failures_done(GroupFailures *failures) {
    free(failures->items);
}

/* A member does not learn how its peer has failed. It follows if some failure of its own would ask the same. */
const char *group_restart_origin(const Policy *policy) {
    return policy->group ? rule_lookup_action(policy, RULE_RESTART_GROUP) : NULL;
}

const char *group_deletion_origin(const Policy *policy) {
    const char *origin = policy->group ? rule_lookup_action(policy, RULE_DELETE_GROUP) : NULL;

    if (origin || !policy->group || policy->failure_limit.count == 0)
        return origin;
    return policy->origins[KEY_FAILURE_LIMIT];
}

static void add_if_for_group(GroupFailures *failures, GroupFailure failure, RuleMatch match) {
    failure.origin = match.origin;
    failure.deletes = match.action == RULE_DELETE_GROUP;
    if (rule_action_is_for_group(match.action))
        *APPEND(failures->items, failures->n) = failure;
}

/* As for RestartPod, the others have nothing to start anew with unless this one has run and will run again. */
static bool can_restart_group(const Pass *pass, const Exit *exit) {
    const Container *container = pod_container(pass->pod, exit->container);

    if (!exit->container)
        return true;
    if (!container || container->kind == CONTAINER_INIT || exit->create_error)
        return false;
    return container->restart_policy == RESTART_ALWAYS;
}

static void add_exit(const Pass *pass, Exit *exit, GroupFailures *failures) {
    GroupFailure failure = {
        .notification = &exit->notification,
        .container = exit->container,
        .id = exit->id,
        .started_usec = usec_sub(exit->usec, exit->run_usec),
        .usec = exit->usec,
        .counted_usec = exit->counted_usec,
        .is_new = exit_is_open(exit) || exit->just_confirmed,
        .is_confirmed = exit->certainty == CERTAINTY_CONFIRMED,
        .is_settled = exit->settled,
        .is_unhealed = !exit->settled,
        .is_its_own = exit->oom || (exit->code == EXIT_CODE_OF_SIGNAL(SIGKILL) && exit->killer != KILLER_RUNTIME),
    };

    if (exit_verdict(exit) != VERDICT_FAILURE)
        return;

    RuleMatch match = rule_lookup_exit(pass->policy, exit);
    if (match.action != RULE_RESTART_GROUP || can_restart_group(pass, exit))
        add_if_for_group(failures, failure, match);
}

/* An exit that the kill has caused speaks for itself. */
static void add_oom(const Pass *pass, ContainerHistory *past, GroupFailures *failures) {
    const Instance *instance = runtime_view_find(pass->runtime, past->oom.id);
    GroupFailure failure = {
        .notification = &past->oom.notification,
        .container = past->name,
        .id = past->oom.id,
        .usec = past->oom.usec,
        .counted_usec = past->oom.counted_usec != 0 ? past->oom.counted_usec : pass->now,
        .is_new = oom_is_ready(pass, past),
        .is_confirmed = true,
        .is_settled = past->oom.counted_usec == 0 && !past->oom.is_new,
        .is_unhealed = past->oom.counted_usec != 0 && !past->oom.is_new,
        .is_its_own = true,
    };

    if (!instance || !streq(past->oom.id, past->run.id) || past->run.exited)
        return;
    failure.started_usec = instance->started_usec;
    add_if_for_group(failures, failure, rule_lookup_oom(pass->policy, pass->history, past));
}

GroupFailures group_failures(const Pass *pass) {
    GroupFailures failures = {0};

    if (!pass->policy->group)
        return failures;
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        add_exit(pass, exit, &failures);
    FOREACH(past, pass->history->containers, pass->history->n_containers)
        add_oom(pass, past, &failures);
    return failures;
}

static bool is_within_life(const Pass *pass, usec_t stamp) {
    return stamp != 0 && server_time(&pass->facts->group->clock, pass->now).latest < stamp + INCIDENT_LIFE_USEC;
}

const Incident *group_incident(const Pass *pass) {
    const SharedCopy *copy = pass->facts->group;

    if (!copy || copy->record.incident.began.earliest == 0 || !is_within_life(pass, copy->record.incident.due_stamp))
        return NULL;
    return &copy->record.incident;
}

bool group_has_condemned(const Pass *pass) {
    const SharedCopy *copy = pass->facts->group;

    if (!group_incident(pass) || !is_within_life(pass, copy->record.condemned_stamp) ||
        !group_deletion_origin(pass->policy))
        return false;
    return pass->pod->created_stamp < copy->record.condemned_stamp &&
           pass->history->member.joined_usec <= local_time(&copy->clock, copy->record.condemned_stamp).latest;
}

/* The dates alone cannot tell, since the kubelet starts a container again within the second that they are unsure by. */
bool group_run_is_older(const Pass *pass, const char *container, const char *id, usec_t started_usec) {
    const Membership *member = &pass->history->member;

    FOREACH(exit, pass->history->exits.items, pass->history->exits.n) {
        if (!streq(exit->container, container))
            continue;
        if (id && streq(exit->id, id))
            break;
        if (exit->stop == STOP_PODMEND ? exit->seen_usec >= member->heard_usec : exit->usec >= member->from_usec)
            return false;
    }
    return started_usec <= member->until_usec;
}

static void report_opening(Pass *pass, const GroupFailure *failure) {
    const SharedCopy *copy = pass->facts->group;
    const Incident *incident = &copy->record.incident;
    Notice *notice = outcome_notice(pass->outcome, EVENT_GROUP_INCIDENT,
                                    "Told the group of this pod's failure, in the record " SHARED_NAMESPACE
                                    "/%s. Each member is to be %s by its own node.",
                                    copy->name, incident->deletes ? "deleted" : "restarted in place");

    notice_set_action(notice, incident->deletes ? ACTION_DELETE : ACTION_RESTART, CAUSE_GROUP,
                      incident->deletes && !failure->deletes ? pass->policy->origins[KEY_FAILURE_LIMIT]
                                                             : failure->origin);
    notice_add_time(notice, "Incidents are spaced like crashes, so that is due",
                    local_time(&copy->clock, incident->due_stamp).earliest, pass->now);
}

/* An incident is dated on the node's timeline once, so that no later step of a clock can bring it back. */
static void hear_of_incident(Pass *pass, const GroupFailures *failures) {
    const Incident *incident = group_incident(pass);
    Membership *member = &pass->history->member;

    if (!incident || incident->began.earliest == member->incident)
        return;

    const ServerClock *clock = &pass->facts->group->clock;
    member->incident = incident->began.earliest;
    member->heard_usec = pass->now;
    member->from_usec = MIN(local_time(clock, incident->began.earliest).earliest, pass->now);
    member->until_usec = MIN(local_time(clock, incident->began.latest).latest, pass->now);
    if (failures->n > 0 && streq(incident->opener, pass->pod->ref.name))
        report_opening(pass, &failures->items[failures->n - 1]);
}

static bool incident_covers(const Pass *pass, const GroupFailure *failure) {
    const Incident *incident = group_incident(pass);

    /* A deletion that has to wait does not keep the group from being restarted. */
    if (group_has_condemned(pass) && (failure->deletes || pass->history->member.held_back != ACTION_DELETE))
        return true;
    if (!incident || (failure->deletes && !incident->deletes))
        return false;
    if (!failure->deletes && failure->container &&
        pass->history->member.joined_usec <= pass->history->member.until_usec &&
        group_run_is_older(pass, failure->container, failure->id, failure->started_usec))
        return true;

    /* No peer's stop makes the kernel kill. But a peer that has followed the kill may be the first to tell. */
    usec_t stamp = server_time(&pass->facts->group->clock, failure->usec).earliest;
    return stamp <= (failure->is_its_own ? MAX(incident->due_stamp, incident->began.latest) : incident->quiet_stamp);
}

/* A node that was away may have missed the incident that the failure belongs to. */
static bool may_be_the_cause(const Pass *pass, const GroupFailure *failure) {
    const SharedCopy *copy = pass->facts->group;
    size_t n = copy->record.n_restarts;
    usec_t stamp = server_time(&copy->clock, failure->usec).earliest;

    if (n >= 2 && stamp <= copy->record.restarts[n - 2] + INCIDENT_QUIET_USEC)
        return false;
    return failure->usec + CAUSE_MAX_AGE_USEC >= pass->history->member.from_usec;
}

/* As with RestartPod, the end of a brake does not bring back what the pod has long got over. */
static bool is_moot(const Pass *pass, const GroupFailure *failure) {
    if (failure->deletes)
        return failure->is_settled;
    if (failure->usec + NEWS_MAX_AGE_USEC <= pass->now)
        return true;
    return failure->is_settled && pass->history->member.opening_is_braked;
}

/* Like Delete, DeleteGroup applies after a reload to each failure since the pod was last healthy, even to one that
 * the group has been restarted for. */
static bool is_news(const Pass *pass, const GroupFailure *failure) {
    const Incident *incident = group_incident(pass);

    if (!failure->deletes || !failure->is_unhealed)
        return failure->is_new && *failure->notification == NOTIFICATION_NONE;
    return *failure->notification != NOTIFICATION_DONE || (incident && !incident->deletes);
}

static void observe_failure(Pass *pass, const GroupFailure *failure) {
    Membership *member = &pass->history->member;

    if (is_news(pass, failure))
        *failure->notification = NOTIFICATION_AWAITED;
    if (*failure->notification != NOTIFICATION_AWAITED)
        return;

    if (incident_covers(pass, failure)) {
        *failure->notification = NOTIFICATION_DONE;
        if (may_be_the_cause(pass, failure))
            member->from_usec = MIN(member->from_usec, failure->usec);
    } else if (is_moot(pass, failure))
        *failure->notification = NOTIFICATION_MOOT;
    else
        pass_wake_at(pass, failure->usec + NEWS_MAX_AGE_USEC);
}

static void observe_group(Pass *pass) {
    const Policy *policy = pass->policy;
    Membership *member = &pass->history->member;
    bool is_stray = !policy->group && policy_acts_on_group(policy) && !pod_is_ending(pass);

    if (policy->group && member->group_hash != string_hash(policy->group))
        *member = (Membership){
            .group_hash = string_hash(policy->group),
            .joined_usec = pass->history->health.shown_usec != 0 ? pass->now : 0,
        };
    if (is_stray && !member->is_stray)
        outcome_notice(pass->outcome, EVENT_INVALID_POLICY,
                       "The pod is in no group, since %s, so RestartGroup and DeleteGroup leave it to the kubelet.",
                       policy->group_by.n == 0 ? "GroupBy= is not set for it" : "it lacks a label that GroupBy= names")
            ->reason = "NoGroup";
    member->is_stray = is_stray;
}

void membership_observe(Pass *pass) {
    _cleanup_(group_failures_done) GroupFailures failures = group_failures(pass);

    observe_group(pass);
    hear_of_incident(pass, &failures);
    FOREACH(failure, failures.items, failures.n)
        observe_failure(pass, failure);
}
