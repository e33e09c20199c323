#include "policy/actions/barrier.h"

#include "policy/checks/checks.h"
#include "policy/pass/member.h"
#include "policy/pass/progress.h"
#include "policy/triggers/group-failures.h"
#include "policy/triggers/incident-reports.h"

/* The kubelet gives up on a start after 2 min. */
#define FROZEN_MAX_USEC (90 * USEC_PER_SEC)
/* For the kubelet to confirm a failure, and the incident to open. */
#define OPENING_PATIENCE_USEC (10 * USEC_PER_SEC)
/* The kubelet may go by the pod as it was at its last listing of the containers, which it makes every second. */
#define NUMBER_TAKES_USEC (1200 * USEC_PER_MSEC)
#define NUMBER_PATIENCE_USEC (3 * USEC_PER_SEC)
#define WRITE_PATIENCE_USEC (15 * USEC_PER_SEC)
#define EARLY_BEFORE_USEC (3 * USEC_PER_SEC)
#define EARLY_MAX_AGE_USEC (10 * USEC_PER_SEC)

bool barrier_run_is_early(const Pass *pass, const Instance *instance) {
    return instance->started_usec + EARLY_BEFORE_USEC > pass->history->member.heard_usec &&
           pass->now < instance->started_usec + EARLY_MAX_AGE_USEC;
}

/* From when a run that is created has the next number, where the pod reads that. */
static usec_t numbered_from(const Pass *pass) {
    usec_t shown = pass->history->member.numbered_usec;

    if (!pass->pod->reads_generation)
        return 0;
    if (shown != 0)
        return shown + NUMBER_TAKES_USEC;
    /* A status that cannot be written is reported, and must not hold the group. */
    return pass->now < pass->history->member.heard_usec + WRITE_PATIENCE_USEC ? USEC_INFINITY : 0;
}

bool barrier_awaits_number(Pass *pass) {
    usec_t until = MIN(numbered_from(pass), pass->history->member.heard_usec + NUMBER_PATIENCE_USEC);

    pass_wake_at(pass, until);
    return pass->now < until;
}

/* It has to start before it can be killed. */
static bool next_run_has_old_number(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const Instance *newest = runtime_view_newest(pass->runtime, container->name);

        if (member_run(pass, container) && newest && newest->state == INSTANCE_CREATED &&
            newest->created_usec < numbered_from(pass))
            return true;
    }
    return false;
}

static bool has_any_run(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (member_run(pass, container))
            return true;
    return false;
}

static bool all_runs_are_backed_off(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (member_run(pass, container) &&
            (!streq(container->waiting_reason, "CrashLoopBackOff") || !status_shows_last_exit(pass, container) ||
             container_last_run(pass, container)->only_created))
            return false;
    return true;
}

bool barrier_is_reached(const Pass *pass) {
    if (member_has_live_run(pass))
        return false;
    if (!has_any_run(pass))
        return true;
    /* The runtime does not tell of a run that is only created, so that takes a reading. */
    if (pass->history->restart.state != RESTART_HOLDING || pass->facts->confirmed_usec < numbered_from(pass) ||
        next_run_has_old_number(pass))
        return false;
    return (pass->facts->is_frozen && pass->outcome->freeze) || all_runs_are_backed_off(pass);
}

static void want_number(Pass *pass, const Group *group) {
    Membership *member = &pass->history->member;
    uint64_t number = group->phase == GROUP_STOPPING ? group->generation : member->generation;
    _cleanup_free_ char *text = number != 0 ? xasprintf("%" PRIu64, number) : NULL;

    if (streq(labels_get(&pass->pod->annotations, ANNOTATION_GENERATION), text)) {
        if (member->numbered_usec == 0)
            member->numbered_usec = pass->now;
        return;
    }
    member->numbered_usec = 0;
    pass_wake_at(pass, member->heard_usec + WRITE_PATIENCE_USEC);
    if (group->phase != GROUP_STOPPING && (member->ran_usec == 0 || member->is_new || member->behind_usec != 0))
        return;
    pass->outcome->patch.generation = number;
    pass->outcome->patch.remove_generation = number == 0;
}

/* The kubelet confirms a failure and starts the next run in one go, so the freeze cannot wait for the incident. */
static bool expects_incident(Pass *pass, const Decision *decision) {
    _cleanup_(group_failures_done) GroupFailures failures = group_failures(pass);
    const Candidate *opening = decision_find(decision, METHOD_RESTART_GROUP, CAUSE_GROUP);
    bool is_on_its_way = opening && opening->is_due && opening == decision->winner;

    FOREACH(failure, failures.items, failures.n) {
        usec_t until = failure->latest_usec + OPENING_PATIENCE_USEC;

        if (*failure->notification == NOTIFICATION_AWAITED && !failure->deletes && pass->now < until &&
            (is_on_its_way || (failure->is_pending && !opening))) {
            pass_wake_at(pass, until);
            return true;
        }
    }
    return false;
}

static bool is_idle(const Pass *pass) {
    const Restart *restart = &pass->history->restart;

    return !runtime_view_has_running(pass->runtime) && pass->history->recycle.state == RECYCLE_IDLE &&
           (!restart_has_begun(restart) || (restart->cause == CAUSE_GROUP && restart->state != RESTART_STARTING));
}

static bool wants_freeze(Pass *pass, const Decision *decision) {
    const Membership *member = &pass->history->member;

    /* When the daemon dies, the pods are thawed that the disk knows as members. */
    if (pass->facts->recorded_revision < member->joined_revision || pass->facts->node.blind)
        return false;
    if (!has_any_run(pass) || !is_idle(pass) ||
        (member->frozen_usec != 0 && pass->now >= member->frozen_usec + FROZEN_MAX_USEC))
        return false;
    if (member_is_to_stop(pass))
        return !next_run_has_old_number(pass);
    return member_group(pass)->phase == GROUP_RUNNING && member_seat(pass) && expects_incident(pass, decision);
}

/* A run that was killed after the member had said that it was down is harmless if the others were still waiting. */
static void note_down(Pass *pass, const Group *group) {
    Membership *member = &pass->history->member;
    const Seat *seat = member_seat(pass);
    SharedCopy *copy = shared_ensure(pass->limiter->shared, pass->policy->group, pass->now);
    const Exits *exits = &pass->history->exits;

    if (!seat || seat->generation != group->generation)
        member->down_usec = pass->now;
    else if (exits->n > 0 && exits->items[exits->n - 1].usec > member->down_usec) {
        member->down_usec = MAX(member->down_usec, copy->clock.asked_usec);
        if (exits->items[exits->n - 1].usec > member->down_usec)
            shared_read(copy);
    }
}

static bool is_braked(const Pass *pass) {
    const Candidate like_it = {
        .method = METHOD_RESTART, .cause = CAUSE_GROUP, .origin = group_restart_origin(pass->policy)};

    return checks_find_block(pass, &like_it, BLOCK_IS_BRAKE) != BLOCK_NONE;
}

void barrier_end_pass(Pass *pass, const Decision *decision) {
    Membership *member = &pass->history->member;
    Restart *restart = &pass->history->restart;
    const Group *group = member_group(pass);

    if (!pass->facts->is_frozen)
        member->frozen_usec = 0;
    else if (member->frozen_usec == 0)
        member->frozen_usec = pass->now;
    if (!group || pod_is_ending(pass) || member_sits_out(pass) || is_braked(pass))
        return;

    want_number(pass, group);
    pass->outcome->freeze = wants_freeze(pass, decision);
    if (member->frozen_usec != 0)
        pass_wake_at(pass, member->frozen_usec + FROZEN_MAX_USEC);
    if (restart->cause == CAUSE_GROUP && group->incident.opened_stamp != 0) {
        free(restart->detail);
        restart->detail = incident_describe(pass);
    }
    if (group->phase != GROUP_STOPPING)
        return;

    if (restart->state == RESTART_HOLDING && pass->facts->confirmed_usec < numbered_from(pass)) {
        pass_wake_at(pass, numbered_from(pass));
        if (pass->now >= numbered_from(pass))
            pass_ask(pass, STEP_CONFIRM);
    }
    if (barrier_is_reached(pass))
        note_down(pass, group);
}
