#include "policy/triggers/group.h"

#include <stdio.h>

#include "basic/text.h"
#include "policy/pass/member.h"
#include "policy/triggers/incident-reports.h"
#include "policy/triggers/membership.h"
#include "policy/triggers/trouble.h"

#define OUT_OF_STEP "is out of step with the others"

static bool had_formed(const Pass *pass, const GroupFailure *failure) {
    return pass->history->member.was_ready && failure->run_usec >= SETTLE_USEC;
}

static usec_t spacing_ends(const Pass *pass, bool has_formed, usec_t max_usec) {
    const Group *group = member_group(pass);

    if (!group)
        return 0;

    usec_t seated = group->born_stamp != 0 ? group->born_stamp + SEATING_USEC : 0;
    return member_local_time(pass, MAX(seated, group_spacing_ends(group, has_formed, max_usec))).earliest;
}

/* The replacement opens the incident, if it comes in time. If the whole group is being removed, none is needed. */
static usec_t replacement_is_overdue(const Pass *pass, const GroupFailure *failure) {
    const Group *group = member_group(pass);
    const Seat *gone =
        group && !failure->is_its_own ? group_find_departure(group, group_failure_culprit(pass, failure).stamp) : NULL;

    return gone ? member_local_time(pass, gone->left_stamp + DEPARTURE_USEC).earliest : 0;
}

static bool is_at_limit(const Pass *pass, const GroupFailure *failure) {
    const Group *group = member_group(pass);
    Rate limit = pass->policy->failure_limit;
    uint64_t n = group ? group_count_restarts(group, limit.span_usec, member_stamp(pass)) : 0;

    if (limit.count == 0 || (group && !group_is_whole(group, member_stamp(pass))))
        return false;
    return n + (*failure->notification == NOTIFICATION_AWAITED) >= limit.count;
}

static usec_t deletion_due(const Pass *pass, const GroupFailure *failure) {
    usec_t due = usec_add(failure->counted_usec, pass->policy->delete_delay_usec);
    const Group *group = member_group(pass);
    /* The incidents that have led to the limit were spaced, but a poll that fails is a restart. */
    bool is_spaced = failure->deletes || (group && group->incident.refusal);

    due = MAX(due, spacing_ends(pass, had_formed(pass, failure), is_spaced ? BACKOFF_MAX_USEC : 0));
    return trouble_deletion_due(pass, CAUSE_GROUP, MAX(due, replacement_is_overdue(pass, failure)));
}

/* When the failure opens an incident of this kind; USEC_INFINITY if it does not. */
static usec_t opening_due(const Pass *pass, Method method, const GroupFailure *failure) {
    GroupNotification notification = *failure->notification;

    if (failure->is_pending || (notification != NOTIFICATION_AWAITED && notification != NOTIFICATION_DONE) ||
        membership_find_latecomer(pass, failure) || membership_failure_is_moot(pass, failure))
        return USEC_INFINITY;
    if (method == METHOD_DELETE_GROUP)
        return !failure->is_settled && (failure->deletes || is_at_limit(pass, failure)) ? deletion_due(pass, failure)
                                                                                        : USEC_INFINITY;
    if (notification != NOTIFICATION_AWAITED || !failure->can_restart)
        return USEC_INFINITY;
    /* It is the deletion's stand-in, so it does not overtake that. */
    if (failure->deletes && !failure->is_settled)
        return deletion_due(pass, failure);

    usec_t spaced = spacing_ends(pass, had_formed(pass, failure), pass->policy->max_restart_delay_usec);
    return MAX(MAX(failure->counted_usec, spaced), replacement_is_overdue(pass, failure));
}

/* The best of them, and the failure that it is for. */
static Candidate find_opening(const Pass *pass, Method method, GroupFailure *ret_failure) {
    _cleanup_(group_failures_done) GroupFailures failures = group_failures(pass);
    Candidate best = {0};

    FOREACH(failure, failures.items, failures.n) {
        bool is_for_limit = method == METHOD_DELETE_GROUP && !failure->deletes;
        Candidate candidate = {
            .method = method,
            .cause = CAUSE_GROUP,
            .origin = is_for_limit ? pass->policy->origins[KEY_FAILURE_LIMIT] : failure->origin,
            .due_usec = opening_due(pass, method, failure),
            .presumed = !failure->is_confirmed,
        };

        if (candidate.due_usec != USEC_INFINITY &&
            (best.cause == CAUSE_NONE || candidate_precedes(&candidate, &best))) {
            best = candidate;
            *ret_failure = *failure;
        }
    }
    return best;
}

static void propose_for_failure(const Pass *pass, Method method, Decision *decision) {
    GroupFailure failure = {0};
    Candidate candidate = find_opening(pass, method, &failure);

    if (candidate.cause == CAUSE_NONE)
        return;

    _cleanup_free_ char *how = group_failure_describe(&failure);
    candidate.detail = xasprintf("pod %s %s", pass->pod->ref.name, how);
    incident_describe_record(pass, &candidate.detail);
    decision_add(decision, candidate);
}

static void propose_with_runs(const Pass *pass, Candidate candidate, Decision *decision) {
    candidate.cause = CAUSE_GROUP;
    candidate.origin = group_restart_origin(pass->policy);
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (member_run(pass, container))
            candidate_add_target(&candidate, container);
    if (candidate.n_targets > 0)
        decision_add(decision, candidate);
    else
        candidate_done(&candidate);
}

/* When it is known to have taken another's place; USEC_INFINITY if it has not. */
static usec_t replacement_is_known(const Pass *pass) {
    const Group *group = member_group(pass);
    const Seat *seat = member_seat(pass);

    if (!seat || !seat->has_run)
        return USEC_INFINITY;
    if (group_find_replaced(group, seat))
        return pass->history->member.ran_usec;
    if (!group_find_unheard(group, seat) || group->asked_stamp < seat->created_stamp)
        return USEC_INFINITY;
    return member_local_time(pass, group_deadline(group)).latest;
}

/* Its runs are the targets, so that it asks the others to stop only if it can follow. */
static void propose_for_newcomer(const Pass *pass, Decision *decision) {
    const Membership *member = &pass->history->member;
    usec_t replaced = replacement_is_known(pass);
    usec_t due = member->behind_usec != 0 ? MIN(member->behind_usec, replaced) : replaced;

    if (due == USEC_INFINITY)
        return;

    Candidate candidate = {
        .method = METHOD_RESTART_GROUP,
        .due_usec = MAX(due, spacing_ends(pass, due == replaced, pass->policy->max_restart_delay_usec)),
        .detail = xasprintf("pod %s %s", pass->pod->ref.name, due == replaced ? "replaces another" : OUT_OF_STEP),
    };
    incident_describe_record(pass, &candidate.detail);
    propose_with_runs(pass, candidate, decision);
}

void group_name_culprit(const Pass *pass, const GroupFailure *failure, GroupEdit *edit) {
    _cleanup_free_ char *how = group_failure_describe(failure), *text = text_escape(how, INCIDENT_TEXT_MAX);

    edit->culprit = group_failure_culprit(pass, failure);
    (void)snprintf(edit->text, sizeof(edit->text), "%s", text);
}

void group_describe_opening(const Pass *pass, const Candidate *candidate, GroupEdit *edit) {
    GroupFailure failure = {0};

    edit->deletes = candidate->method == METHOD_DELETE_GROUP;
    if (candidate->n_targets == 0) {
        (void)find_opening(pass, candidate->method, &failure);
        edit->had_formed = had_formed(pass, &failure);
        group_name_culprit(pass, &failure, edit);
        return;
    }
    edit->reason = replacement_is_known(pass) <= pass->now ? OPENING_FOR_REPLACEMENT : OPENING_FOR_RETURN;
    edit->had_formed = edit->reason == OPENING_FOR_REPLACEMENT;
    edit->culprit.stamp = member_stamp(pass);
    (void)snprintf(edit->text, sizeof(edit->text), OUT_OF_STEP);
}

static void propose_eviction(const Pass *pass, Decision *decision) {
    const Seat *seat = member_seat(pass);
    const char *origin = group_deletion_origin(pass->policy);

    if (origin && (seat || !member_takes_part(pass)))
        decision_add(decision, (Candidate){
                                   .method = METHOD_EVICT,
                                   .cause = CAUSE_GROUP,
                                   .origin = origin,
                                   .due_usec = pass->history->member.heard_usec,
                                   .is_agreed = member_has_agreed(pass),
                                   .detail = incident_describe(pass),
                               });
}

static void propose_restart(const Pass *pass, Decision *decision) {
    const Restart *restart = &pass->history->restart;

    if (restart->cause != CAUSE_GROUP || !restart_has_begun(restart))
        propose_with_runs(pass,
                          (Candidate){.method = METHOD_RESTART,
                                      .due_usec = pass->history->member.heard_usec,
                                      .detail = incident_describe(pass)},
                          decision);
}

void group_propose(const Pass *pass, Decision *decision) {
    const Group *group = member_group(pass);

    if (member_sits_out(pass))
        return;
    if (member_faces_deletion(pass))
        propose_eviction(pass, decision);
    else if (member_is_to_stop(pass))
        propose_restart(pass, decision);
    /* A recycle either settles all trouble, or ends in a deletion of its own. */
    else if ((!group || group->phase == GROUP_RUNNING) && !recycle_has_begun(&pass->history->recycle)) {
        propose_for_failure(pass, METHOD_DELETE_GROUP, decision);
        propose_for_newcomer(pass, decision);
        propose_for_failure(pass, METHOD_RESTART_GROUP, decision);
    }
}
