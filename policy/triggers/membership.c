#include "policy/triggers/membership.h"

#include "policy/pass/member.h"
#include "policy/pass/progress.h"
#include "policy/triggers/generation.h"
#include "policy/triggers/incident-reports.h"

/* The longest that the report of an exit waits to learn whether it has followed a peer. */
#define BLAME_PATIENCE_USEC (2 * BLAME_USEC)
/* A pod that was made this much later is no part of the same start. */
#define SAME_START_USEC (10 * USEC_PER_MINUTE)

/* Whether it is a failure of a generation that an incident has ended, or is ending. */
static bool is_covered(const Pass *pass, const GroupFailure *failure) {
    const Membership *member = &pass->history->member;
    const Group *group = member_group(pass);

    if (!group)
        return false;
    if (failure->latest_usec <= member->since_usec || member_is_condemned(pass))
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
    const SharedCopy *copy = pass->facts->group;
    const Seat *found = NULL, *own = member_seat(pass);

    if (!copy || !group || group->generation != 0 || failure->is_its_own || !failure->can_restart ||
        group_find_missed(group, member_stamp(pass)))
        return NULL;

    usec_t failed = server_time(&copy->clock, failure->latest_usec).latest;
    FOREACH(seat, group->seats, group->n_seats)
        if (seat != own && seat->created_stamp < pass->pod->created_stamp + SAME_START_USEC &&
            (seat->has_run
                 ? seat->ran_stamp > failed
                 : !found && copy->clock.stamp < seat->heard_stamp + 2 * STARTING_RENEW_USEC + USEC_PER_MINUTE))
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
    else if (is_covered(pass, failure) && incident_blame_settles(pass) == 0)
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
        generation_observe(pass, member_group(pass));
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        exit->awaits_blame = false;

    _cleanup_(group_failures_done) GroupFailures failures = group_failures(pass);
    FOREACH(failure, failures.items, failures.n) {
        observe_failure(pass, failure);
        any_awaited |= *failure->notification == NOTIFICATION_AWAITED;
    }
    pass->history->member.was_ready |= pass->policy->group && !any_awaited && pod_containers_ready(pass);
}
