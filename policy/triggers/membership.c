#include "policy/triggers/membership.h"

#include "basic/timespan.h"
#include "policy/pass/member.h"
#include "policy/pass/progress.h"

/* After this long, whoever minded a group that is not whole has seen to it. */
#define NEWS_MAX_AGE_USEC USEC_PER_HOUR
/* The longest that the report of an exit waits to learn whether it has followed a peer. */
#define BLAME_PATIENCE_USEC (2 * BLAME_USEC)
/* A pod that was made this much later is no part of the same start. */
#define SAME_START_USEC (10 * USEC_PER_MINUTE)

usec_t membership_blame_settles(const Pass *pass) {
    const Group *group = member_group(pass);

    if (!group || group->phase == GROUP_RUNNING)
        return 0;

    /* A write may be under way for as long as the server's clock leaves in doubt. */
    usec_t closed = group->incident.opened_stamp + BLAME_USEC + USEC_PER_SEC;
    return pass->facts->group->clock.stamp >= closed ? 0 : member_local_time(pass, closed).latest;
}

void membership_describe_record(const Pass *pass, char **text) {
    const Group *group = member_group(pass);
    const Rate *limit = &pass->policy->failure_limit;
    uint64_t n = group && limit->count != 0 ? group_count_restarts(group, limit->span_usec, member_stamp(pass)) : 0;

    if (n > 0)
        string_extend(text, "; ", "%" PRIu64 " incident%s, limit %" PRIu64 "/%s", n, n == 1 ? "" : "s", limit->count,
                      FORMAT_SPAN(limit->span_usec));
    string_extend(text, "; ", "record " SHARED_NAMESPACE "/%s", pass->policy->group);
}

static void describe_silent(const Group *group, char **text) {
    const Seat *first = NULL;
    size_t n = 0;

    FOREACH(seat, group->seats, group->n_seats)
        if (seat->state == SEAT_SILENT && n++ == 0)
            first = seat;
    if (!first)
        return;
    string_extend(text, "; ", "without pod %s, which has not answered within %s", first->name,
                  FORMAT_SPAN(GROUP_PATIENCE_USEC));
    if (n > 1)
        string_extend(text, ", ", "and %zu more", n - 1);
}

char *membership_describe_incident(const Pass *pass) {
    const Group *group = member_group(pass);
    const Incident *incident = &group->incident;
    const Rate *limit = &pass->policy->failure_limit;
    char *text = xasprintf("pod %s %s", string_or(incident->culprit.name, "unknown"),
                           string_or(incident->culprit.how, "failed"));

    if (incident->refusal)
        string_extend(&text, "; ", "not deleted, since %s", incident->refusal);
    else if (incident->asked_deletion && limit->count != 0 && !rule_lookup_action(pass->policy, RULE_DELETE_GROUP))
        string_extend(&text, "; ", "incidents have reached the limit %" PRIu64 "/%s", limit->count,
                      FORMAT_SPAN(limit->span_usec));
    describe_silent(group, &text);
    membership_describe_record(pass, &text);
    return text;
}

static void report_incident(Pass *pass) {
    const Group *group = member_group(pass);
    const Incident *incident = &group->incident;
    Membership *member = &pass->history->member;
    bool deletes = incident->asked_deletion && !incident->refusal;

    if (member->has_reported || incident->reporter != seat_id(&pass->pod->ref) || group->phase == GROUP_POLLING ||
        membership_blame_settles(pass) != 0)
        return;
    member->has_reported = true;

    _cleanup_free_ char *facts = membership_describe_incident(pass);
    Notice *notice = deletes ? outcome_notice(pass->outcome, EVENT_GROUP_INCIDENT,
                                              "All members of the group are deleted (%s).", facts)
                             : outcome_notice(pass->outcome, EVENT_GROUP_INCIDENT,
                                              "The group is restarted in place, as generation %" PRIu64 " (%s).",
                                              group->generation, facts);
    notice_set_action(notice, deletes ? ACTION_DELETE : ACTION_RESTART, CAUSE_GROUP,
                      deletes ? group_deletion_origin(pass->policy) : group_restart_origin(pass->policy));
}

static void report_left_out(Pass *pass, Action action, const char *message) {
    Notice *notice = outcome_notice(pass->outcome, EVENT_ACTION_CANCELLED, "%s", message);

    notice_set_action(notice, action, CAUSE_GROUP, NULL);
    notice->reason = "NotWanted";
}

/* Whether a run that may have met an earlier generation has lived on, or one of this generation was ended. */
static bool any_run_is_in_doubt(const Pass *pass, usec_t began_usec) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        const Container *container = pod_container(pass->pod, instance->name);

        if (container && container->kind != CONTAINER_INIT && instance->state == INSTANCE_RUNNING &&
            instance->started_usec <= began_usec)
            return true;
    }
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n) {
        const Container *container = pod_container(pass->pod, exit->container);

        if (container && container->kind != CONTAINER_INIT && exit->ran &&
            exit->usec > pass->history->member.down_usec &&
            (exit->stop == STOP_PODMEND || usec_sub(exit->usec, exit->run_usec) <= began_usec))
            return true;
    }
    return false;
}

static void adopt_generation(Pass *pass, uint64_t generation) {
    Membership *member = &pass->history->member;

    member->has_generation = true;
    member->generation = generation;
    member->since_usec = MIN(member_local_time(pass, member_group(pass)->began_stamp).latest, pass->now);
    member->behind_usec = 0;
    member->was_ready = false;
}

/* It is part of the generation only if it had said that it was down, and has stayed so. */
static void enter_generation(Pass *pass, uint64_t generation) {
    Membership *member = &pass->history->member;
    const Seat *seat = member_seat(pass);
    bool was_down = !member->has_generation || (seat && seat->state == SEAT_TAKEN && seat->generation >= generation);
    bool is_in_doubt = any_run_is_in_doubt(pass, member_local_time(pass, member_group(pass)->began_stamp).latest);

    adopt_generation(pass, generation);
    if (generation > 0 && member->ran_usec != 0 && (!was_down || is_in_doubt))
        member->behind_usec = MAX(member->since_usec, 1);
}

static void observe_generation(Pass *pass, const Group *group) {
    Membership *member = &pass->history->member;
    uint64_t running = group->generation - (group->phase == GROUP_STOPPING);
    /* A record that was deleted gets its number back from the members. */
    bool has_gone_back = member->generation > running && group->born_stamp != 0;

    if (member->has_generation && member->generation >= running && !has_gone_back)
        return;
    if (has_gone_back || !member_takes_part(pass) || (!member->has_generation && !member->is_new))
        adopt_generation(pass, running);
    else
        enter_generation(pass, running);
}

/* The kubelet starts a pod with the annotations that it had when it came to the node. */
static void observe_first_run(Pass *pass, const Group *group) {
    Membership *member = &pass->history->member;

    if (!member->is_new || member->ran_usec == 0 || pass->facts->group->clock.asked_usec < member->ran_usec)
        return;
    member->is_new = false;
    if (pass->pod->reads_generation && group->generation > 0 && group->phase != GROUP_STOPPING &&
        member_takes_part(pass))
        member->behind_usec = member->ran_usec;
}

static void observe_lag(Pass *pass) {
    Membership *member = &pass->history->member;
    usec_t condemned = member_condemned_until(pass);

    pass_wake_at(pass, condemned);
    if (condemned != 0 && pass->now >= condemned && pass->now < condemned + NEWS_MAX_AGE_USEC &&
        member->behind_usec == 0 && pass->history->eviction.state != EVICTION_SENDING && !pod_is_ending(pass)) {
        member->behind_usec = pass->now;
        report_left_out(pass, ACTION_DELETE,
                        "Could not be deleted in time with its group, which is restarted instead.");
    }
    if (member->behind_usec == 0)
        return;

    pass_wake_at(pass, member->behind_usec + NEWS_MAX_AGE_USEC);
    if (pass->now < member->behind_usec + NEWS_MAX_AGE_USEC)
        return;
    member->behind_usec = 0;
    report_left_out(pass, ACTION_RESTART, "Will no longer restart with its group: the incident is an hour old.");
}

static void observe_record(Pass *pass, const Group *group) {
    Membership *member = &pass->history->member;

    if (group->incident.opened_stamp != member->incident_stamp) {
        member->incident_stamp = group->incident.opened_stamp;
        member->heard_usec = pass->now;
        member->has_reported = false;
        member->unready_usec = 0;
        member->has_agreed &= group->phase != GROUP_POLLING;
    }
    member->has_agreed &= group->phase == GROUP_POLLING || member_has_agreed(pass);
    if (group->phase == GROUP_POLLING && member->unready_usec == 0 && pass->pod->ready.status != TRUTH_TRUE)
        member->unready_usec = pass->now;
    if (member_seat(pass))
        member->is_inherited = false;
    observe_generation(pass, group);
    observe_first_run(pass, group);
    observe_lag(pass);
    report_incident(pass);
}

/* Whether it is a failure of a generation that an incident has ended, or is ending. */
static bool is_covered(const Pass *pass, const GroupFailure *failure) {
    const Membership *member = &pass->history->member;
    const Group *group = member_group(pass);

    if (!group)
        return false;
    if (failure->latest_usec < member->since_usec || member->behind_usec != 0 || member_is_condemned(pass))
        return true;
    return group->phase != GROUP_RUNNING && failure->latest_usec <= pass->facts->group->clock.asked_usec;
}

static bool has_followed_peer(const Pass *pass, const GroupFailure *failure) {
    const Culprit *first = &member_group(pass)->incident.culprit;
    const Seat *seat = member_seat(pass);
    Culprit own = group_failure_culprit(pass, failure);

    return failure->exit && failure->can_restart && !failure->is_its_own && pass->history->member.behind_usec == 0 &&
           seat && first->name && !streq(first->name, seat->name) && !culprit_precedes(&own, first);
}

/* A deletion is tried once for a failure. One that has a delay may still follow the restart. */
static void cover(Pass *pass, const GroupFailure *failure) {
    bool is_final = member_group(pass)->incident.asked_deletion || pass->policy->delete_delay_usec == 0;

    *failure->notification = is_final ? NOTIFICATION_MOOT : NOTIFICATION_DONE;
    if (has_followed_peer(pass, failure))
        failure->exit->stop = STOP_PEER_LOST;
}

const Seat *membership_find_latecomer(const Pass *pass, const GroupFailure *failure) {
    const Group *group = member_group(pass);
    const Seat *found = NULL, *own = member_seat(pass);

    if (!group || group->generation != 0 || failure->is_its_own || !failure->can_restart ||
        group_find_missed(group, member_stamp(pass)))
        return NULL;

    usec_t failed = server_time(&pass->facts->group->clock, failure->latest_usec).latest;
    FOREACH(seat, group->seats, group->n_seats)
        if (seat != own && seat->created_stamp < pass->pod->created_stamp + SAME_START_USEC &&
            (seat->has_run ? seat->ran_stamp > failed : !found))
            found = seat;
    return found;
}

bool membership_failure_is_moot(const Pass *pass, const GroupFailure *failure) {
    bool is_only_reported = !member_takes_part(pass) || !pass->facts->group;

    if (failure->is_settled && (is_only_reported || (failure->deletes && pass->policy->delete_delay_usec > 0)))
        return true;
    if (failure->latest_usec + NEWS_MAX_AGE_USEC <= pass->now && (!failure->deletes || failure->is_settled))
        return true;

    const Seat *latecomer = membership_find_latecomer(pass, failure);
    return latecomer && latecomer->has_run;
}

/* Like Delete, DeleteGroup applies after a reload to each failure since the pod was last healthy. */
static bool is_news(const GroupFailure *failure) {
    return *failure->notification == NOTIFICATION_NONE &&
           (failure->is_new || (failure->deletes && failure->is_unhealed));
}

static void hold_back_report(Pass *pass, const GroupFailure *failure) {
    const NodeFacts *node = &pass->facts->node;
    usec_t until = failure->exit->seen_usec + BLAME_PATIENCE_USEC;

    pass_wake_at(pass, until);
    failure->exit->awaits_blame = pass->now < until && member_seat(pass) && !pass->facts->group->failure &&
                                  !node->paused && !node->paused_automatic && !node->blind && !pod_is_ending(pass);
}

static void observe_failure(Pass *pass, const GroupFailure *failure) {
    if (is_news(failure))
        *failure->notification = NOTIFICATION_AWAITED;
    if (*failure->notification == NOTIFICATION_DONE && member_faces_deletion(pass))
        *failure->notification = NOTIFICATION_MOOT;
    if (*failure->notification != NOTIFICATION_AWAITED)
        return;

    if (!is_covered(pass, failure) && membership_failure_is_moot(pass, failure))
        *failure->notification = NOTIFICATION_MOOT;
    else if (is_covered(pass, failure) && membership_blame_settles(pass) == 0)
        cover(pass, failure);
    else if (failure->exit && failure->can_restart && !failure->is_its_own)
        hold_back_report(pass, failure);
}

/* When the first run of a main container that is still known has started, or 0. */
static usec_t find_first_start(const Pass *pass) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        const Container *container = pod_container(pass->pod, instance->name);

        if (container && container->kind == CONTAINER_MAIN && instance->state != INSTANCE_CREATED)
            return MAX(MIN(instance->started_usec, pass->now), 1);
    }
    return 0;
}

/* What it has failed at in one group is nothing to the next, or to the same one later. */
static void change_group(Pass *pass) {
    History *history = pass->history;
    Membership old = history->member;

    FOREACH(exit, history->exits.items, history->exits.n)
        if (old.group && exit->notification != NOTIFICATION_NONE)
            exit->notification = NOTIFICATION_MOOT;
    FOREACH(past, history->containers, history->n_containers)
        if (old.group && past->oom.notification != NOTIFICATION_NONE)
            past->oom.notification = NOTIFICATION_MOOT;
    history->member = (Membership){
        .group = xstrdup(pass->policy->group),
        .former_group = old.group,
        .is_stray = old.is_stray,
        .is_inherited = old.is_inherited,
        .is_new = find_first_start(pass) == 0 ||
                  (history->health.shown_usec == 0 && pass->pod->created_usec >= history->counts_from_usec),
        .joined_revision = ++history->revision,
    };
    free(old.former_group);
}

static void observe_group(Pass *pass) {
    const Policy *policy = pass->policy;
    Membership *member = &pass->history->member;
    bool is_stray = !policy->group && policy_acts_on_group(policy) && !pod_is_ending(pass);

    if (!streq(member->group, policy->group))
        change_group(pass);
    if (member->group && member->ran_usec == 0)
        member->ran_usec = find_first_start(pass);
    if (is_stray && !member->is_stray)
        outcome_notice(pass->outcome, EVENT_INVALID_POLICY,
                       "The pod is in no group, since %s, so RestartGroup and DeleteGroup leave it to the kubelet.",
                       policy->group_by.n == 0 ? "GroupBy= is not set for it" : "it lacks a label that GroupBy= names")
            ->reason = "NoGroup";
    member->is_stray = is_stray;
}

void membership_observe(Pass *pass) {
    bool any_awaited = false;

    observe_group(pass);
    if (member_group(pass))
        observe_record(pass, member_group(pass));
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        exit->awaits_blame = false;

    _cleanup_(group_failures_done) GroupFailures failures = group_failures(pass);
    FOREACH(failure, failures.items, failures.n) {
        observe_failure(pass, failure);
        any_awaited |= *failure->notification == NOTIFICATION_AWAITED;
    }
    pass->history->member.was_ready |= pass->policy->group && !any_awaited && pod_containers_ready(pass);
}
