#include "policy/shared/group.h"

#include "policy/state/delete-limiter.h"

/* How far apart two nodes may date the same moment. */
#define DOUBT_USEC (2 * USEC_PER_SEC)
#define VACANT_MISSED_USEC USEC_PER_HOUR
#define SILENT_MISSED_USEC USEC_PER_DAY

const char *const seat_state_names[N_SEAT_STATES] = {
    [SEAT_TAKEN] = "taken",
    [SEAT_SILENT] = "silent",
    [SEAT_LEAVING] = "leaving",
    [SEAT_VACANT] = "vacant",
};

const char *const group_phase_names[N_GROUP_PHASES] = {
    [GROUP_RUNNING] = "running",
    [GROUP_POLLING] = "polling",
    [GROUP_STOPPING] = "stopping",
};

void incident_done(Incident *incident) {
    free(incident->culprit.name);
    free(incident->culprit.how);
    free(incident->refusal);
    *incident = (Incident){0};
}

void group_done(Group *group) {
    incident_done(&group->incident);
    FOREACH(seat, group->seats, group->n_seats)
        free(seat->name);
    free(group->seats);
    free(group->restarts);
    *group = (Group){0};
}

Group group_copy(const Group *group) {
    Group copy = *group;

    copy.incident.culprit.name = xstrdup(group->incident.culprit.name);
    copy.incident.culprit.how = xstrdup(group->incident.culprit.how);
    copy.incident.refusal = xstrdup(group->incident.refusal);
    copy.seats = NULL;
    copy.restarts = NULL;
    copy.n_seats = copy.n_restarts = 0;
    FOREACH(seat, group->seats, group->n_seats)
        *APPEND(copy.seats, copy.n_seats) = *seat;
    FOREACH(seat, copy.seats, copy.n_seats)
        seat->name = xstrdup(seat->name);
    FOREACH(stamp, group->restarts, group->n_restarts)
        *APPEND(copy.restarts, copy.n_restarts) = *stamp;
    return copy;
}

bool group_is_plausible(const Group *group, usec_t now_stamp) {
    const usec_t stamps[] = {group->born_stamp,
                             group->written_stamp,
                             group->began_stamp,
                             group->asked_stamp,
                             group->condemned_stamp,
                             group->incident.opened_stamp,
                             usec_sub(group->spared_stamp, UPGRADE_USEC)};
    usec_t newest = 0;

    FOREACH(stamp, stamps + 0, ELEMENTSOF(stamps))
        newest = MAX(newest, *stamp);
    FOREACH(stamp, group->restarts, group->n_restarts)
        newest = MAX(newest, *stamp);
    FOREACH(seat, group->seats, group->n_seats) {
        newest = MAX(newest, MAX(seat->heard_stamp, seat->left_stamp));
        newest = MAX(newest, MAX(seat->created_stamp, usec_sub(seat->busy_stamp, GROUP_BUSY_MAX_USEC)));
    }
    return newest <= now_stamp + SKEW_MAX_USEC && group->generation <= INT32_MAX && group->bell <= INT64_MAX >> 11 &&
           (group->phase != GROUP_STOPPING || group->generation > 0) &&
           (!group->incident.counts || group->incident.opened_stamp != 0);
}

Seat *group_seat(const Group *group, uint64_t id) {
    FOREACH(seat, group->seats, group->n_seats)
        if (seat->id == id)
            return seat;
    return NULL;
}

/* Only a time without incidents shows that the group has been made smaller, and waits for no replacement. */
bool group_misses(const Group *group, const Seat *seat, usec_t now_stamp) {
    if (seat->state == SEAT_SILENT)
        return now_stamp < seat->left_stamp + SILENT_MISSED_USEC;
    return seat->state != SEAT_TAKEN &&
           now_stamp < MAX(seat->left_stamp, group->incident.opened_stamp) + VACANT_MISSED_USEC;
}

const Seat *group_find_missed(const Group *group, usec_t now_stamp) {
    FOREACH(seat, group->seats, group->n_seats)
        if (group_misses(group, seat, now_stamp))
            return seat;
    return NULL;
}

const Seat *group_find_departure(const Group *group, usec_t failed_stamp) {
    FOREACH(seat, group->seats, group->n_seats)
        if (seat->state >= SEAT_LEAVING && seat->generation == group->generation &&
            seat->left_stamp <= failed_stamp + DOUBT_USEC && failed_stamp < seat->left_stamp + DEPARTURE_USEC)
            return seat;
    return NULL;
}

/* A rollout with a surge makes the new pod first, under another owner. */
bool seat_replaces(const Seat *seat, const Seat *other) {
    if (seat->state != SEAT_TAKEN || other->state == SEAT_TAKEN || !seat->has_run || !other->has_run)
        return false;
    if (streq(seat->name, other->name) ||
        (other->state != SEAT_SILENT && seat->created_stamp + DOUBT_USEC >= other->left_stamp))
        return true;
    if (seat->workload == 0 || seat->workload != other->workload)
        return false;
    return other->heard_stamp < seat->created_stamp ||
           (seat->owner != other->owner && other->created_stamp < seat->created_stamp);
}

const Seat *group_find_replaced(const Group *group, const Seat *seat) {
    FOREACH(other, group->seats, group->n_seats)
        if (other->generation == group->generation && seat_replaces(seat, other))
            return other;
    return NULL;
}

const Seat *group_find_unheard(const Group *group, const Seat *seat) {
    FOREACH(other, group->seats, group->n_seats)
        if (seat->workload != 0 && other->workload == seat->workload && other != seat && other->state == SEAT_TAKEN &&
            other->has_run && other->heard_stamp < seat->created_stamp)
            return other;
    return NULL;
}

bool group_awaits(const Group *group, const Seat *seat) {
    if (seat->state != SEAT_TAKEN)
        return seat->state == SEAT_LEAVING && group->phase == GROUP_STOPPING;
    if (group->phase == GROUP_RUNNING)
        return seat->heard_stamp < group->asked_stamp;
    return group->phase == GROUP_POLLING ? !seat->agrees : seat->generation != group->generation;
}

size_t group_count_awaited(const Group *group) {
    size_t n = 0;

    FOREACH(seat, group->seats, group->n_seats)
        n += group_awaits(group, seat);
    return n;
}

/* The members of a large group take turns to write, so the patience runs from the last answer. */
usec_t group_deadline(const Group *group) {
    usec_t answered = group->asked_stamp, busy = 0;

    FOREACH(seat, group->seats, group->n_seats) {
        if (group_awaits(group, seat))
            busy = MAX(busy, seat->busy_stamp);
        else
            answered = MAX(answered, seat->heard_stamp);
    }
    return MAX(answered + GROUP_PATIENCE_USEC, busy);
}

bool group_is_whole(const Group *group, usec_t now_stamp) {
    FOREACH(seat, group->seats, group->n_seats)
        if (!seat->has_run)
            return false;
    return !group_find_missed(group, now_stamp);
}

/* Under OrderedReady a pod is made only when the one before it is ready, which is never within the same second. */
bool group_set_is_parallel(const Group *group, uint64_t owner) {
    FOREACH(seat, group->seats, group->n_seats)
        FOREACH(other, group->seats, seat->owner == owner ? (size_t)(seat - group->seats) : 0)
            if (other->owner == owner && other->created_stamp == seat->created_stamp)
                return true;
    return false;
}

uint64_t group_count_restarts(const Group *group, usec_t span, usec_t now_stamp) {
    size_t n = 0;

    while (n < group->n_restarts && usec_add(group->restarts[group->n_restarts - 1 - n], span) > now_stamp)
        n++;
    return n;
}

/* A group that forms each time looks the same whether it is hit again and again or has a slow crash loop, so it is
 * slowed down too, but gently. */
usec_t group_spacing_ends(const Group *group, bool had_formed, usec_t max_usec) {
    const Incident *last = &group->incident;
    usec_t span = MIN(last->n_in_a_row, BACKOFF_MAX_USEC / USEC_PER_SEC) * USEC_PER_SEC;

    if (last->n_in_a_row == 0)
        return 0;
    if (!had_formed)
        span = MAX(span, usec_doubled(BACKOFF_FIRST_USEC, last->streak, BACKOFF_MAX_USEC));
    return last->opened_stamp + (last->streak < HURRIED_RESTARTS_MAX ? MIN(span, max_usec) : span);
}

bool culprit_precedes(const Culprit *culprit, const Culprit *other) {
    if (culprit->is_its_own != other->is_its_own)
        return culprit->is_its_own ? culprit->stamp < usec_add(other->stamp, DOUBT_USEC)
                                   : culprit->stamp + DOUBT_USEC <= other->stamp;
    return culprit->stamp < other->stamp;
}
