#include "policy/triggers/generation.h"

#include "policy/pass/member.h"
#include "policy/pass/progress.h"
#include "policy/triggers/incident-reports.h"

/* A busy runtime dates a start this long after the process has begun. */
#define START_IS_DATED_USEC (500 * USEC_PER_MSEC)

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

static void observe_number(Pass *pass, const Group *group) {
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

/* The kubelet starts a pod with the annotations that it had when it came to the node. And nothing holds a first run,
 * which can have started during an incident and be seen only after that. */
static void observe_first_run(Pass *pass, const Group *group) {
    Membership *member = &pass->history->member;

    if (!member->is_new || member->ran_usec == 0 || pass->facts->group->clock.asked_usec < member->ran_usec)
        return;
    member->is_new = false;
    if (group->generation == 0 || group->phase == GROUP_STOPPING || !member_takes_part(pass))
        return;
    if (pass->pod->reads_generation || any_run_is_in_doubt(pass, member->since_usec + START_IS_DATED_USEC))
        member->behind_usec = member->ran_usec;
}

static bool is_alone(const Pass *pass, const Group *group) {
    FOREACH(seat, group->seats, group->n_seats)
        if (seat->has_run && seat->id != seat_id(&pass->pod->ref))
            return false;
    return group->born_stamp != 0 && group->born_stamp + SEATING_USEC < pass->facts->group->clock.stamp;
}

static void observe_lag(Pass *pass, const Group *group) {
    Membership *member = &pass->history->member;
    usec_t condemned = member_condemned_until(pass);

    pass_wake_at(pass, condemned);
    if (condemned != 0 && pass->now >= condemned && pass->now < condemned + NEWS_MAX_AGE_USEC &&
        member->behind_usec == 0 && pass->history->eviction.state != EVICTION_SENDING && !pod_is_ending(pass)) {
        member->behind_usec = pass->now;
        report_left_out(pass, ACTION_DELETE,
                        "Could not be deleted in time with its group, which is restarted instead.");
    }
    if (member->behind_usec != 0 && condemned == 0 && !pass->pod->reads_generation && is_alone(pass, group))
        member->behind_usec = 0;
    if (member->behind_usec == 0)
        return;

    pass_wake_at(pass, member->behind_usec + NEWS_MAX_AGE_USEC);
    if (pass->now < member->behind_usec + NEWS_MAX_AGE_USEC)
        return;
    member->behind_usec = 0;
    report_left_out(pass, ACTION_RESTART, "Will no longer restart with its group: the incident is an hour old.");
}

void generation_observe(Pass *pass, const Group *group) {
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
    observe_number(pass, group);
    observe_first_run(pass, group);
    observe_lag(pass, group);
    incident_report(pass);
}
