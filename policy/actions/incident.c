#include "policy/actions/incident.h"

#include <stdio.h>

#include "policy/actions/barrier.h"
#include "policy/checks/node-limits.h"
#include "policy/checks/shared-limits.h"
#include "policy/pass/member.h"
#include "policy/pass/progress.h"
#include "policy/triggers/group.h"
#include "policy/triggers/incident-reports.h"
#include "policy/triggers/membership.h"

/* Most stops are over by then, and need not be announced. */
#define SLOW_STOP_USEC (5 * USEC_PER_SEC)
/* On top of the grace period, for a pod's drain and its SIGKILL. */
#define STOP_MARGIN_USEC (10 * USEC_PER_SEC)
/* Often enough to write the record again before it expires. */
#define REREAD_USEC (12 * USEC_PER_HOUR)
#define START_REREAD_USEC (30 * USEC_PER_SEC)
#define FAREWELL_USEC (10 * USEC_PER_MINUTE)

static SharedCopy *record_of(const Pass *pass) {
    return shared_ensure(pass->limiter->shared, pass->policy->group, pass->now);
}

static Edit edit_of(const Pass *pass, EditKind kind) {
    const Membership *member = &pass->history->member;
    Edit edit = {
        .kind = kind,
        .pod = pass->pod->ref.uid,
        .group = {.seat = {.id = seat_id(&pass->pod->ref), .generation = member->generation},
                  .incident_stamp = member->incident_stamp},
    };

    group_edit_set_name(&edit.group, pass->pod->ref.name);
    return edit;
}

/* Most writes ring no watch, so what rests on them is read when it matters. Returns whether it has been. */
static bool read_from(Pass *pass, usec_t when) {
    SharedCopy *copy = record_of(pass);

    pass_wake_at(pass, when);
    if (pass->now >= when && copy->clock.asked_usec < when)
        shared_read(copy);
    return copy->clock.asked_usec >= when;
}

void incident_open(Pass *pass, const Candidate *candidate) {
    Edit edit = edit_of(pass, EDIT_OPEN);

    pass_debug(pass, "Opening an incident in the shared record %s.", pass->policy->group);
    group_describe_opening(pass, candidate, &edit.group);
    pass_edit(pass, record_of(pass), edit);
}

/* The deletion is charged before the vote, so that none of its evictions has to wait for a limit. */
void incident_agree(Pass *pass, const Candidate *candidate) {
    if (shared_limits_take(pass, candidate->cause) == 0)
        return;
    if (!pass->history->member.has_agreed) {
        charge_group_deletion(pass);
        pass->history->member.has_agreed = true;
        pass->history->revision++;
    }
    if (!pass_is_recorded(pass))
        return;
    pass->history->member.voted_stamp = pass->history->member.incident_stamp;
    pass_edit(pass, record_of(pass), edit_of(pass, EDIT_VOTE));
}

/* A poll whose end was missed counts as a deletion. */
static void settle_charges(Pass *pass, const Group *group) {
    Membership *member = &pass->history->member;
    bool is_same = member->voted_stamp == group->incident.opened_stamp;

    if (group->incident.refusal)
        refund_group_deletion(pass);
    if (member->voted_stamp == 0 || (is_same && group->phase == GROUP_POLLING))
        return;
    member->voted_stamp = 0;
    shared_leave_places(pass->limiter->shared, pass->pod->ref.uid,
                        is_same && group->incident.refusal ? PLACE_UNUSED : PLACE_USED, pass->now);
}

static void refuse_if_blocked(Pass *pass, const Decision *decision) {
    const Candidate *eviction = decision_find(decision, METHOD_EVICT, CAUSE_GROUP);
    Edit edit = edit_of(pass, EDIT_VOTE);

    if (candidate_is_blocked(eviction))
        (void)snprintf(edit.group.text, sizeof(edit.group.text), "is blocked by %s",
                       blocks[eviction->result.block].name);
    else if (!group_deletion_origin(pass->policy))
        (void)snprintf(edit.group.text, sizeof(edit.group.text), "has a policy that deletes no group");
    if (!isempty(edit.group.text))
        pass_edit(pass, record_of(pass), edit);
}

static void claim_blame(Pass *pass, const Group *group) {
    _cleanup_(group_failures_done) GroupFailures failures = group_failures(pass);
    Edit edit = edit_of(pass, EDIT_BLAME);
    usec_t settles = incident_blame_settles(pass);
    bool any_awaited = false;

    edit.group.culprit = group->incident.culprit;
    FOREACH(failure, failures.items, failures.n) {
        Culprit own = group_failure_culprit(pass, failure);

        if (*failure->notification != NOTIFICATION_AWAITED)
            continue;
        any_awaited = true;
        if (culprit_precedes(&own, &edit.group.culprit))
            group_name_culprit(pass, failure, &edit.group);
    }
    if (settles != 0 && !isempty(edit.group.text) && !streq(edit.group.name, group->incident.culprit.name)) {
        edit.group.culprit.name = edit.group.culprit.how = NULL;
        pass_edit(pass, record_of(pass), edit);
    } else
        shared_cancel(record_of(pass), EDIT_BLAME, edit.pod);
    if (settles != 0 && (any_awaited || group->incident.reporter == edit.group.seat.id))
        (void)read_from(pass, settles);
}

static usec_t slow_stop_span(Pass *pass) {
    const Restart *restart = &pass->history->restart;

    if (restart->state != RESTART_STOPPING)
        return 0;
    pass_wake_at(pass, restart->began_usec + SLOW_STOP_USEC);
    return pass->now >= restart->began_usec + SLOW_STOP_USEC ? usec_add(pass->pod->grace_usec, STOP_MARGIN_USEC) : 0;
}

static uint64_t workload_of(const Pod *pod) {
    return pod->has_generated_name ? string_hash(string_or(pod->ref.deployment, string_or(pod->ref.owner_uid, "-")))
                                   : 0;
}

static bool can_catch_up(const Decision *decision) {
    FOREACH(candidate, decision->candidates, decision->n_candidates)
        if (candidate->method == METHOD_RESTART_GROUP && candidate->n_targets > 0)
            return candidate->result.status != CHECK_BLOCKED;
    return false;
}

/* A start that was held goes ahead when the pod is thawed. */
static bool may_still_run(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (member_run(pass, container) && container_last_run(pass, container)->only_created)
            return true;
    return member_has_live_run(pass) || pass->facts->is_frozen;
}

static void keep_seat(Pass *pass, const Decision *decision, const Group *group) {
    const Membership *member = &pass->history->member;
    Edit edit = edit_of(pass, EDIT_SIT);
    GroupEdit *wish = &edit.group;

    wish->seat.owner = pass->pod->ref.owner_uid ? string_hash(pass->pod->ref.owner_uid) : 0;
    wish->seat.workload = workload_of(pass->pod);
    wish->seat.created_stamp = pass->pod->created_stamp;
    wish->seat.has_run = member->ran_usec != 0;
    wish->seat.ran_stamp = wish->seat.has_run ? server_time(&pass->facts->group->clock, member->ran_usec).earliest : 0;
    if (pass->limiter->upgraded_usec != 0)
        wish->spare_usec = usec_sub(pass->limiter->upgraded_usec + UPGRADE_USEC, pass->now);
    if (pod_is_ending(pass)) {
        wish->seat.state = may_still_run(pass) ? SEAT_LEAVING : SEAT_VACANT;
        wish->busy_usec = usec_add(pass->pod->grace_usec, STOP_MARGIN_USEC);
    } else if (group->phase == GROUP_STOPPING && barrier_is_reached(pass))
        wish->seat.generation = group->generation;
    else {
        wish->busy_usec = slow_stop_span(pass);
        wish->is_held_back = member->behind_usec != 0 && !can_catch_up(decision);
    }

    if (member_seat(pass) && !wish->seat.has_run)
        pass_wake_at(pass, member_local_time(pass, member_seat(pass)->heard_stamp + STARTING_RENEW_USEC).latest);
    if (group_seat_differs(group, wish, member_stamp(pass)))
        pass_edit(pass, record_of(pass), edit);
    else
        shared_cancel(record_of(pass), EDIT_SIT, edit.pod);
}

/* The deadline moves with each answer, and with the last reading's doubt about the time. The write that has opened an
 * incident can have landed long after its stamp, and the others have known of it no longer than this node. */
static void at_deadline(Pass *pass, const Group *group, EditKind kind) {
    usec_t deadline = MAX(member_local_time(pass, group_deadline(group)).latest,
                          pass->history->member.heard_usec + GROUP_PATIENCE_USEC);

    pass_wake_at(pass, deadline);
    if (pass->now >= deadline)
        pass_edit(pass, record_of(pass), edit_of(pass, kind));
}

/* A pod with a generated name cannot tell by that whether it replaces one that was lost with its node. */
static void call_roll(Pass *pass, const Group *group, const Seat *seat) {
    if (!group_find_unheard(group, seat) || group->asked_stamp >= seat->created_stamp)
        return;
    if (group_count_awaited(group) == 0)
        pass_edit(pass, record_of(pass), edit_of(pass, EDIT_CALL_ROLL));
    else
        at_deadline(pass, group, EDIT_CALL_ROLL);
}

static void say_farewell(Shared *shared, const char *name, const PodRef *pod, EditKind kind, GroupEdit edit,
                         usec_t now) {
    edit.seat.id = seat_id(pod);
    shared_edit(shared_ensure(shared, name, now),
                &(Edit){kind, pod->uid, .group = edit, .lapses_usec = now + FAREWELL_USEC});
}

static bool any_failure_awaits_start(const Pass *pass) {
    _cleanup_(group_failures_done) GroupFailures failures = group_failures(pass);

    FOREACH(failure, failures.items, failures.n)
        if (*failure->notification == NOTIFICATION_AWAITED && membership_find_latecomer(pass, failure))
            return true;
    return false;
}

static void follow_incident(Pass *pass, const Decision *decision, const Group *group) {
    const Seat *seat = member_seat(pass);

    if (group->phase != GROUP_RUNNING) {
        pass_wake_at(pass, member_stops_until(pass));
        claim_blame(pass, group);
        at_deadline(pass, group, EDIT_TIME_OUT);
    } else
        shared_cancel(record_of(pass), EDIT_TIME_OUT, pass->pod->ref.uid);
    if (group->phase == GROUP_POLLING && seat)
        refuse_if_blocked(pass, decision);
    if (group->phase == GROUP_RUNNING && seat && seat->state == SEAT_TAKEN)
        call_roll(pass, group, seat);
    if (group->phase == GROUP_RUNNING && any_failure_awaits_start(pass))
        (void)read_from(pass, pass->facts->group->clock.heard_usec + START_REREAD_USEC);
}

void incident_end_pass(Pass *pass, const Decision *decision) {
    Membership *member = &pass->history->member;
    _cleanup_free_ char *former = TAKE_PTR(member->former_group);
    const Group *group = member_group(pass);
    Shared *shared = pass->limiter->shared;

    if (former && shared && !pass->policy->dry_run)
        say_farewell(shared, former, &pass->pod->ref, EDIT_QUIT, (GroupEdit){0}, pass->now);
    if (!group)
        return;
    settle_charges(pass, group);
    if (!member_takes_part(pass)) {
        Edit edit = edit_of(pass, EDIT_QUIT);

        edit.group.is_released = recycle_is_ending_tenancy(&pass->history->recycle);
        if (member_seat(pass))
            pass_edit(pass, record_of(pass), edit);
        return;
    }

    if (!decision->winner || decision->winner->method > METHOD_RESTART_GROUP)
        shared_cancel(record_of(pass), EDIT_OPEN, pass->pod->ref.uid);
    if (!pod_is_ending(pass)) {
        follow_incident(pass, decision, group);
        (void)read_from(pass, pass->facts->group->clock.heard_usec + REREAD_USEC);
    }
    if (!pass->facts->node.blind)
        keep_seat(pass, decision, group);
}

void incident_pod_gone(const PodRef *pod, const Membership *member, bool still_runs, Shared *shared, usec_t now) {
    Seat seat = {.state = still_runs ? SEAT_LEAVING : SEAT_VACANT,
                 .generation = member->generation,
                 .has_run = member->ran_usec != 0};

    if (shared && member->group && member->has_generation && pod->uid)
        say_farewell(shared, member->group, pod, EDIT_SIT, (GroupEdit){.seat = seat, .busy_usec = GROUP_PATIENCE_USEC},
                     now);
}
