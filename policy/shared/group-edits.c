#include "policy/shared/group-edits.h"

#include <stdio.h>

#include "policy/state/delete-limiter.h"

/* A record expires a week after its last write. */
#define REWRITE_USEC USEC_PER_DAY
#define HASH_DIGITS 14

void group_edit_set_name(GroupEdit *edit, const char *pod_name) {
    if (strlen(pod_name) <= SEAT_NAME_MAX)
        (void)snprintf(edit->name, sizeof(edit->name), "%s", pod_name);
    else
        (void)snprintf(edit->name, sizeof(edit->name), "%.*s%0*" PRIx64, SEAT_NAME_MAX - HASH_DIGITS, pod_name,
                       HASH_DIGITS, string_hash(pod_name) & ((UINT64_C(1) << 4 * HASH_DIGITS) - 1));
}

static void drop_seat(Group *group, Seat *seat) {
    free(seat->name);
    REMOVE(group->seats, group->n_seats, seat);
}

static void clear_votes(Group *group) {
    FOREACH(seat, group->seats, group->n_seats)
        seat->agrees = false;
}

static void ask(Group *group, GroupPhase phase, Moment now) {
    group->phase = phase;
    group->generation += phase == GROUP_STOPPING;
    group->asked_stamp = MAX(group->asked_stamp, now.earliest);
    group->bell++;
}

static void refuse_deletion(Group *group, const char *name, const char *why, Moment now) {
    _cleanup_free_ char *text = xasprintf("pod %s %s", name, why);

    group->incident.refusal = xstrndup(text, INCIDENT_TEXT_MAX);
    clear_votes(group);
    ask(group, GROUP_STOPPING, now);
}

static void condemn(Group *group, Moment now) {
    group->phase = GROUP_RUNNING;
    group->condemned_stamp = now.latest;
    group->n_restarts = 0;
    group->bell++;
}

static void begin_generation(Group *group, Moment now) {
    group->phase = GROUP_RUNNING;
    group->began_stamp = now.latest;
    group->bell++;
    clear_votes(group);
    FOREACH(seat, group->seats, group->n_seats)
        seat->busy_stamp = 0;
    if (!group->incident.counts || group_find_missed(group, now.earliest))
        return;
    if (group->n_restarts >= INCIDENTS_MAX)
        REMOVE(group->restarts, group->n_restarts, group->restarts);
    *APPEND(group->restarts, group->n_restarts) = group->incident.opened_stamp;
}

static bool has_successor(const Group *group, const Seat *seat) {
    FOREACH(other, group->seats, group->n_seats)
        if (seat_replaces(other, seat))
            return true;
    return false;
}

static bool is_spent(const Group *group, const Seat *seat, Moment now) {
    return (seat->state == SEAT_VACANT || seat->state == SEAT_SILENT) &&
           (!seat->has_run || !group_misses(group, seat, now.earliest) || has_successor(group, seat));
}

/* A vacancy of the running generation stays until that ends, so that its replacement restarts the others. */
static void drop_spent_seats(Group *group, Moment now) {
    for (size_t i = group->n_seats; i-- > 0;)
        if (group->seats[i].generation != group->generation && is_spent(group, &group->seats[i], now))
            drop_seat(group, &group->seats[i]);
}

/* What follows from any change. Returns true. */
static bool advance(Group *group, Moment now) {
    const Seat *missed = group_find_missed(group, now.earliest);

    if (group->phase == GROUP_POLLING && missed)
        refuse_deletion(group, missed->name, missed->state == SEAT_SILENT ? "does not answer" : "is being replaced",
                        now);
    if (group->phase == GROUP_POLLING && group_count_awaited(group) == 0)
        condemn(group, now);
    if (group->phase == GROUP_STOPPING && group_count_awaited(group) == 0)
        begin_generation(group, now);
    if (group->phase == GROUP_RUNNING)
        drop_spent_seats(group, now);
    group->written_stamp = now.latest;
    return true;
}

/* When nothing of a group runs any more, the next pods are a first start. Only deletions stay spaced. */
static void start_anew_if_empty(Group *group) {
    FOREACH(seat, group->seats, group->n_seats)
        if (seat->has_run && seat->state != SEAT_VACANT)
            return;
    if (group->phase != GROUP_RUNNING)
        return;

    for (size_t i = group->n_seats; i-- > 0;) {
        group->seats[i].generation = 0;
        if (group->seats[i].state == SEAT_VACANT)
            drop_seat(group, &group->seats[i]);
    }
    group->generation = group->began_stamp = group->n_restarts = 0;
    if (!group->incident.asked_deletion || group->incident.refusal)
        incident_done(&group->incident);
}

static void set_culprit(Incident *incident, Culprit culprit, const char *name, const char *how) {
    incident->culprit.stamp = culprit.stamp;
    incident->culprit.is_its_own = culprit.is_its_own;
    string_set(&incident->culprit.name, name);
    string_set(&incident->culprit.how, how);
}

static void blame_departure(Incident *incident, const Seat *seat) {
    set_culprit(incident, (Culprit){.stamp = seat->left_stamp, .is_its_own = true}, seat->name,
                seat->state == SEAT_SILENT ? "was lost" : "was removed");
    incident->counts = false;
}

static bool takes_blame(const Group *group, Moment now) {
    return group->phase != GROUP_RUNNING && now.earliest < group->incident.opened_stamp + BLAME_USEC;
}

/* Its peers may have missed it, and opened an incident, before its own node could tell. */
static void unseat(Group *group, Seat *seat, SeatState state, Moment now) {
    bool was_taken = seat->state == SEAT_TAKEN;

    seat->state = state;
    if (!was_taken)
        return;
    /* Its node may be late to tell, and its replacement is known by being newer than this. */
    seat->left_stamp =
        seat->agrees && group->phase != GROUP_POLLING ? MIN(now.earliest, group->condemned_stamp) : now.earliest;
    seat->generation = MIN(seat->generation, group->generation - (group->phase == GROUP_STOPPING));
    group->bell += has_successor(group, seat);
    if (takes_blame(group, now) && state != SEAT_SILENT && seat->id != group->incident.reporter &&
        culprit_precedes(&(Culprit){.stamp = now.earliest, .is_its_own = true}, &group->incident.culprit))
        blame_departure(&group->incident, seat);
}

static bool leave(Group *group, Seat *seat, const GroupEdit *edit, Moment now) {
    seat->generation = edit->seat.generation;
    seat->has_run |= edit->seat.has_run;
    seat->busy_stamp = now.latest + MIN(edit->busy_usec, GROUP_BUSY_MAX_USEC);
    unseat(group, seat, edit->seat.state, now);
    (void)advance(group, now);

    seat = group_seat(group, edit->seat.id);
    if (seat && !seat->has_run)
        drop_seat(group, seat);
    (void)advance(group, now);
    start_anew_if_empty(group);
    return true;
}

/* For the pods whose nodes have not told of their end. No two pods have one name, and if the owner of that one has been
 * made anew, all of the old owner's pods are gone. */
static void vacate_the_gone(Group *group, const GroupEdit *edit, Moment now) {
    const Seat *namesake = NULL;
    bool any_is_gone = false;

    FOREACH(seat, group->seats, group->n_seats)
        if (seat->state != SEAT_VACANT && streq(seat->name, edit->name))
            namesake = seat;

    uint64_t old_owner = namesake && namesake->owner != edit->seat.owner ? namesake->owner : 0;
    FOREACH(seat, group->seats, group->n_seats)
        if (seat == namesake || (old_owner != 0 && seat->owner == old_owner) ||
            (seat->state == SEAT_LEAVING && seat->busy_stamp + GROUP_PATIENCE_USEC < now.earliest)) {
            unseat(group, seat, SEAT_VACANT, now);
            any_is_gone = true;
        }
    if (any_is_gone)
        start_anew_if_empty(group);
}

static Seat *add_seat(Group *group, const GroupEdit *edit, Moment now) {
    if (group->born_stamp == 0) {
        group->born_stamp = now.latest;
        group->generation = edit->seat.generation;
        group->bell++;
    }
    vacate_the_gone(group, edit, now);
    if (edit->spare_usec != 0)
        group->spared_stamp = MAX(group->spared_stamp, now.earliest + MIN(edit->spare_usec, UPGRADE_USEC));
    for (size_t i = group->n_seats; group->n_seats >= SEATS_MAX && i-- > 0;)
        if (group->seats[i].state == SEAT_VACANT)
            drop_seat(group, &group->seats[i]);

    Seat *seat = APPEND(group->seats, group->n_seats);
    *seat = (Seat){.name = xstrdup(edit->name), .id = edit->seat.id};
    return seat;
}

static bool has_room(const Group *group) {
    size_t n = 0;

    FOREACH(seat, group->seats, group->n_seats)
        n += seat->state != SEAT_VACANT;
    return n < SEATS_MAX;
}

/* A slow stop is announced once in each incident. */
static bool is_newly_busy(const Group *group, const Seat *seat, const GroupEdit *edit) {
    return edit->busy_usec != 0 && group->phase == GROUP_STOPPING && seat->busy_stamp <= group->asked_stamp;
}

bool group_seat_differs(const Group *group, const GroupEdit *edit, usec_t now_stamp) {
    const Seat *seat = group_seat(group, edit->seat.id), *wish = &edit->seat;

    if (wish->state != SEAT_TAKEN)
        return seat && seat->state < wish->state;
    if (!seat)
        return has_room(group);
    if (seat->state != SEAT_TAKEN)
        return !edit->is_held_back && wish->generation == group->generation;
    /* It was decided before the generation that has begun since. */
    if (group->phase != GROUP_STOPPING && wish->generation != group->generation)
        return seat->has_run != wish->has_run;
    return seat->generation != wish->generation || seat->has_run != wish->has_run || seat->owner != wish->owner ||
           is_newly_busy(group, seat, edit) || (group->phase == GROUP_RUNNING && group_awaits(group, seat)) ||
           group->written_stamp + REWRITE_USEC < now_stamp ||
           (!seat->has_run && seat->heard_stamp + STARTING_RENEW_USEC <= now_stamp);
}

bool group_sit(Group *group, const GroupEdit *edit, Moment now) {
    Seat *seat = group_seat(group, edit->seat.id);

    if (!group_seat_differs(group, edit, now.earliest))
        return false;
    if (seat && edit->seat.state != SEAT_TAKEN)
        return leave(group, seat, edit, now);
    if (!seat)
        seat = add_seat(group, edit, now);

    if (is_newly_busy(group, seat, edit))
        seat->busy_stamp = now.latest + MIN(edit->busy_usec, GROUP_BUSY_MAX_USEC);
    seat->state = SEAT_TAKEN;
    seat->owner = edit->seat.owner;
    seat->workload = edit->seat.workload;
    seat->created_stamp = MIN(edit->seat.created_stamp, now.latest);
    seat->generation = MIN(edit->seat.generation, group->generation);
    if (!seat->has_run)
        seat->ran_stamp = MIN(edit->seat.ran_stamp, now.earliest);
    seat->has_run = edit->seat.has_run;
    seat->heard_stamp = MAX(now.earliest, group->asked_stamp);
    return advance(group, now);
}

bool group_quit(Group *group, const GroupEdit *edit, Moment now) {
    Seat *seat = group_seat(group, edit->seat.id);

    if (!seat)
        return false;
    if (group->phase == GROUP_POLLING)
        refuse_deletion(group, seat->name, "has left the group", now);
    if (edit->is_released) {
        group->n_restarts = group->incident.streak = 0;
        group->incident.n_in_a_row = MIN(group->incident.n_in_a_row, 1);
        group->incident.counts = false;
    }
    drop_seat(group, seat);
    (void)advance(group, now);
    start_anew_if_empty(group);
    return true;
}

static bool silence_the_overdue(Group *group, Moment now) {
    if (group_count_awaited(group) == 0 || now.earliest < group_deadline(group))
        return false;
    FOREACH(seat, group->seats, group->n_seats)
        if (group_awaits(group, seat))
            unseat(group, seat, seat->state == SEAT_TAKEN ? SEAT_SILENT : SEAT_VACANT, now);
    return true;
}

static void begin_incident(Group *group, const GroupEdit *edit, Moment now) {
    Incident *last = &group->incident;
    Incident next = {
        .opened_stamp = MAX(now.earliest, last->opened_stamp + 1),
        .opener = edit->seat.id,
        .reporter = edit->seat.id,
        .counts = edit->reason == OPENING_FOR_FAILURE && group_is_whole(group, now.earliest),
        .asked_deletion = edit->deletes,
        .n_in_a_row = 1,
    };

    if (last->n_in_a_row != 0 && now.earliest < last->opened_stamp + BACKOFF_RESET_USEC) {
        next.n_in_a_row = MIN(last->n_in_a_row, INT32_MAX) + 1;
        next.streak = edit->had_formed ? 0 : MIN(last->streak, INT32_MAX) + 1;
    }
    incident_done(last);
    *last = next;
    set_culprit(last, edit->culprit, edit->name, edit->text);
}

/* The new incident would make them missed again. */
static void forget_the_unmissed(Group *group, const GroupEdit *edit, Moment now) {
    for (size_t i = group->n_seats; i-- > 0;)
        if (group->seats[i].state == SEAT_VACANT && group->seats[i].id != edit->seat.id &&
            !group_misses(group, &group->seats[i], now.earliest))
            drop_seat(group, &group->seats[i]);
}

bool group_open(Group *group, const GroupEdit *edit, Moment now) {
    const Seat *seat = group_seat(group, edit->seat.id);
    const Seat *gone = NULL;

    if (group->phase != GROUP_RUNNING || group->generation != edit->seat.generation ||
        group->incident.opened_stamp != edit->incident_stamp || !seat)
        return false;

    if (edit->reason == OPENING_FOR_REPLACEMENT) {
        (void)silence_the_overdue(group, now);
        gone = group_find_replaced(group, seat);
        if (!gone)
            return false;
    } else if (edit->reason == OPENING_FOR_FAILURE && !edit->culprit.is_its_own)
        gone = group_find_departure(group, edit->culprit.stamp);

    if (!gone)
        forget_the_unmissed(group, edit, now);
    begin_incident(group, edit, now);
    if (gone)
        blame_departure(&group->incident, gone);
    group_seat(group, edit->seat.id)->state = SEAT_TAKEN;
    if (edit->deletes)
        clear_votes(group);
    ask(group, edit->deletes ? GROUP_POLLING : GROUP_STOPPING, now);
    if (edit->deletes && now.earliest < group->spared_stamp)
        refuse_deletion(group, edit->name, "may have peers on nodes that are not upgraded yet", now);
    return advance(group, now);
}

bool group_blame(Group *group, const GroupEdit *edit, Moment now) {
    Incident *incident = &group->incident;

    if (incident->opened_stamp != edit->incident_stamp || !takes_blame(group, now) ||
        streq(incident->culprit.name, edit->name) || !culprit_precedes(&edit->culprit, &incident->culprit))
        return false;
    set_culprit(incident, edit->culprit, edit->name, edit->text);
    incident->reporter = edit->seat.id;
    return advance(group, now);
}

bool group_vote(Group *group, const GroupEdit *edit, Moment now) {
    Seat *seat = group_seat(group, edit->seat.id);

    if (group->phase != GROUP_POLLING || group->incident.opened_stamp != edit->incident_stamp || !seat ||
        (seat->agrees && isempty(edit->text)))
        return false;
    seat->agrees = true;
    seat->heard_stamp = MAX(now.earliest, group->asked_stamp);
    if (!isempty(edit->text))
        refuse_deletion(group, seat->name, edit->text, now);
    return advance(group, now);
}

/* One call serves all pods that were made before it, and the next waits until it is over. */
bool group_call_roll(Group *group, const GroupEdit *edit, Moment now) {
    const Seat *seat = group_seat(group, edit->seat.id);

    if (group->phase != GROUP_RUNNING || !seat || group->asked_stamp >= seat->created_stamp ||
        (group_count_awaited(group) > 0 && now.earliest < group_deadline(group)))
        return false;
    ask(group, GROUP_RUNNING, (Moment){MAX(now.earliest, seat->created_stamp), now.latest});
    return advance(group, now);
}

bool group_time_out(Group *group, _unused_ const GroupEdit *edit, Moment now) {
    return group->phase != GROUP_RUNNING && silence_the_overdue(group, now) && advance(group, now);
}
