#include "policy/shared/shared.h"

/* An edit is judged on a copy that has just come, since an older one would most likely end in a conflict. */
#define COPY_FRESH_USEC USEC_PER_SEC
#define FORGET_USEC (10 * USEC_PER_MINUTE)
#define ABSENT_VALID_USEC USEC_PER_MINUTE
#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_MAX_USEC (30 * USEC_PER_SEC)
/* The wait is four times as long after each conflict, so that thousands of writers thin out within a few rounds. */
#define CONFLICT_FIRST_USEC (100 * USEC_PER_MSEC)
#define CONFLICT_MAX_USEC USEC_PER_MINUTE
/* About what one member of a group needs to read the record and write it. */
#define SEAT_TURN_USEC (60 * USEC_PER_MSEC)
#define CROWDED_MAX_USEC (2 * USEC_PER_SEC)
#define REST_MIN_USEC (2 * USEC_PER_SEC)
#define POLL_SPREAD_FIRST_USEC USEC_PER_SEC
#define POLL_SPREAD_MAX_USEC (2 * USEC_PER_MINUTE)
/* An operator may reset a limit by deleting its record. */
#define POLL_MAX_USEC (5 * USEC_PER_MINUTE)

/* From 0 up to the span. The generator is Knuth's MMIX. */
static usec_t random_below(Shared *shared, usec_t span) {
    shared->random = shared->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (shared->random >> 24) % span;
}

Moment server_time(const ServerClock *clock, usec_t usec) {
    return (Moment){
        .earliest = usec_sub(clock->stamp + usec, clock->heard_usec),
        .latest = usec_sub(clock->stamp + USEC_PER_SEC + usec, clock->asked_usec),
    };
}

Moment local_time(const ServerClock *clock, usec_t stamp) {
    return (Moment){
        .earliest = usec_sub(usec_add(stamp, clock->asked_usec), clock->stamp + USEC_PER_SEC),
        .latest = usec_sub(usec_add(stamp, clock->heard_usec), clock->stamp),
    };
}

static void drop_edit(SharedCopy *copy, Edit *edit) {
    free(edit->pod);
    REMOVE(copy->edits, copy->n_edits, edit);
}

static void drop_holding(SharedCopy *copy, Holding *holding) {
    free(holding->pod_uid);
    REMOVE(copy->holdings, copy->n_holdings, holding);
}

static void copy_free(SharedCopy *copy) {
    FOREACH(edit, copy->edits, copy->n_edits)
        free(edit->pod);
    free(copy->edits);
    FOREACH(holding, copy->holdings, copy->n_holdings)
        free(holding->pod_uid);
    free(copy->holdings);
    shared_record_done(&copy->record);
    shared_record_done(&copy->draft);
    free(copy->name);
    free(copy->failure);
    free(copy->version);
    free(copy->rung_version);
    free(copy);
}

void shared_done(Shared *shared) {
    FOREACH(copy, shared->copies, shared->n_copies)
        copy_free(*copy);
    free(shared->copies);
    *shared = (Shared){0};
}

SharedCopy *shared_find(const Shared *shared, const char *name) {
    FOREACH(copy, shared->copies, shared->n_copies)
        if (streq((*copy)->name, name))
            return *copy;
    return NULL;
}

SharedCopy *shared_ensure(Shared *shared, const char *name, usec_t now) {
    SharedCopy *copy = shared_find(shared, name);

    if (!copy) {
        copy = *APPEND(shared->copies, shared->n_copies) = NEW(SharedCopy);
        copy->name = xstrdup(name);
    }
    copy->used_usec = now;
    return copy;
}

/* The answer to a request that is under way will do. */
void shared_read(SharedCopy *copy) {
    copy->wants_read |= copy->state == COPY_IDLE;
}

bool shared_is_absent(const SharedCopy *copy, usec_t now) {
    return copy && copy->absent_usec != 0 && now < copy->absent_usec + ABSENT_VALID_USEC;
}

usec_t shared_poll(Shared *shared, SharedCopy *copy, usec_t stamp, usec_t now) {
    /* It takes up to a second more for the server's clock to show that time. */
    usec_t ends = MIN(local_time(&copy->clock, stamp).latest, copy->clock.heard_usec + POLL_MAX_USEC) + USEC_PER_SEC;

    if (copy->poll_usec == 0 || copy->poll_usec > ends + POLL_SPREAD_MAX_USEC)
        copy->poll_usec =
            ends + random_below(shared, usec_doubled(POLL_SPREAD_FIRST_USEC, copy->n_polls++, POLL_SPREAD_MAX_USEC));
    if (now >= copy->poll_usec)
        shared_read(copy);
    return copy->poll_usec;
}

usec_t shared_rests_until(const SharedCopy *copy, usec_t now) {
    return copy->retry_usec > now + REST_MIN_USEC ? copy->retry_usec : 0;
}

/* Edits of one sort undo each other. */
static EditKind sort_of(EditKind kind) {
    if (kind == EDIT_SETTLE || kind == EDIT_GIVE_BACK)
        return EDIT_TAKE;
    if (kind == EDIT_QUIT)
        return EDIT_SIT;
    return kind == EDIT_END_TURN ? EDIT_TAKE_TURN : kind;
}

static Edit *find_edit(const SharedCopy *copy, EditKind kind, const char *pod) {
    FOREACH(edit, copy->edits, copy->n_edits)
        if (streq(edit->pod, pod) && sort_of(edit->kind) == sort_of(kind))
            return edit;
    return NULL;
}

static Holding *find_holding(const SharedCopy *copy, const char *pod_uid) {
    FOREACH(holding, copy->holdings, copy->n_holdings)
        if (streq(holding->pod_uid, pod_uid))
            return holding;
    return NULL;
}

static void hold(SharedCopy *copy, const char *pod_uid, usec_t valid_usec, usec_t now) {
    Holding *holding = find_holding(copy, pod_uid);

    if (holding)
        drop_holding(copy, holding);
    *APPEND(copy->holdings, copy->n_holdings) = (Holding){xstrdup(pod_uid), valid_usec, now};
}

void shared_edit(SharedCopy *copy, const Edit *edit) {
    Edit *old = find_edit(copy, edit->kind, edit->pod);

    if (old && old->is_sent && old->kind == edit->kind && edit->kind != EDIT_SIT)
        return;
    /* The place has not been given back yet, so that is still owed if it cannot be taken anew. */
    if (old && old->kind == EDIT_GIVE_BACK && edit->kind == EDIT_TAKE)
        hold(copy, edit->pod, 0, copy->used_usec);
    if (old)
        drop_edit(copy, old);

    Edit *queued = APPEND(copy->edits, copy->n_edits);
    *queued = *edit;
    queued->pod = xstrdup(edit->pod);
}

void shared_cancel(SharedCopy *copy, EditKind kind, const char *pod_uid) {
    Edit *edit = find_edit(copy, kind, pod_uid);

    if (edit && !edit->is_sent)
        drop_edit(copy, edit);
}

usec_t shared_place_valid_until(const SharedCopy *copy, const char *pod_uid) {
    const Holding *holding = find_holding(copy, pod_uid);

    return holding ? holding->valid_usec : 0;
}

static void leave_place(SharedCopy *copy, const char *pod_uid, PlaceUse use, usec_t now) {
    Edit *edit = find_edit(copy, EDIT_TAKE, pod_uid);
    Holding *holding = find_holding(copy, pod_uid);
    bool is_taking = edit && edit->kind == EDIT_TAKE, may_hold = holding || (is_taking && edit->is_sent);

    if (is_taking && !edit->is_sent)
        drop_edit(copy, edit);
    if (!may_hold || use == PLACE_IN_DOUBT)
        return;

    _cleanup_free_ char *pod = xstrdup(pod_uid);
    if (holding)
        drop_holding(copy, holding);
    shared_edit(copy, &(Edit){use == PLACE_USED ? EDIT_SETTLE : EDIT_GIVE_BACK, pod, .lapses_usec = now + FORGET_USEC});
}

void shared_leave_places(Shared *shared, const char *pod_uid, PlaceUse use, usec_t now) {
    if (!shared)
        return;
    FOREACH(copy, shared->copies, shared->n_copies)
        leave_place(*copy, pod_uid, use, now);
}

void shared_follow(Shared *shared, const Strv *names, usec_t now) {
    FOREACH(name, names->items, names->n)
        (void)shared_ensure(shared, *name, now);
    FOREACH(slot, shared->copies, shared->n_copies) {
        SharedCopy *copy = *slot;
        bool is_followed = strv_contains(names, copy->name);

        if (copy->is_followed && !is_followed)
            copy->wants_read = false;
        copy->is_followed = is_followed;
    }
}

static void ring(SharedCopy *copy, const char *version) {
    if (!copy->is_followed)
        return;
    if (copy->state == COPY_IDLE)
        copy->wants_read = true;
    else
        string_set(&copy->rung_version, string_or(version, "unknown"));
}

void shared_ring(Shared *shared, const char *name, const char *version) {
    SharedCopy *copy = shared_find(shared, name);

    if (copy && !streq(copy->version, version))
        ring(copy, version);
}

void shared_ring_all(Shared *shared) {
    FOREACH(copy, shared->copies, shared->n_copies)
        ring(*copy, NULL);
}

bool shared_draft_rings(const SharedCopy *copy) {
    return copy->draft.group.born_stamp == 0 || copy->draft.group.bell != copy->record.group.bell;
}

void shared_recall(Shared *shared) {
    FOREACH(copy, shared->copies, shared->n_copies)
        FOREACH(edit, (*copy)->edits, (*copy)->n_edits)
            if (edit->kind == EDIT_TAKE || edit->kind == EDIT_TAKE_TURN || edit->kind == EDIT_OPEN ||
                edit->kind == EDIT_VOTE)
                edit->lapses_usec = 0;
}

static void drop_what_has_lapsed(SharedCopy *copy, usec_t now) {
    for (size_t i = copy->n_edits; i-- > 0;)
        if (copy->edits[i].lapses_usec <= now)
            drop_edit(copy, &copy->edits[i]);
    while (copy->n_holdings > 0 && copy->holdings[0].since_usec + FORGET_USEC <= now)
        drop_holding(copy, copy->holdings);
}

/* Returns whether there is something to write. An edit that changes nothing has had its answer. */
static bool make_draft(SharedCopy *copy, usec_t now) {
    copy->draft = shared_record_copy(&copy->record);
    for (size_t i = 0; i < copy->n_edits;) {
        Edit *edit = &copy->edits[i];

        edit->is_sent = shared_record_edit(&copy->draft, edit, server_time(&copy->clock, now));
        if (edit->is_sent)
            i++;
        else
            drop_edit(copy, edit);
    }
    if (copy->n_edits > 0 || copy->is_damaged)
        return true;
    shared_record_done(&copy->draft);
    return false;
}

static usec_t work_due(const SharedCopy *copy) {
    if (copy->wants_read || copy->is_damaged)
        return copy->retry_usec;
    return copy->n_edits > 0 ? MAX(copy->retry_usec, copy->write_usec) : USEC_INFINITY;
}

static CopyState next_state(SharedCopy *copy, usec_t now) {
    bool is_fresh = copy->clock.stamp != 0 && !copy->is_outdated && now < copy->clock.heard_usec + COPY_FRESH_USEC;

    if (now < work_due(copy))
        return COPY_IDLE;
    if (copy->wants_read || !is_fresh)
        return COPY_READING;
    return make_draft(copy, now) ? COPY_WRITING : COPY_IDLE;
}

SharedCopy *shared_next(Shared *shared, usec_t now, usec_t *ret_wake_usec) {
    *ret_wake_usec = USEC_INFINITY;
    for (size_t i = shared->n_copies; i-- > 0;) {
        SharedCopy *copy = shared->copies[i];
        usec_t forgotten = copy->is_followed ? USEC_INFINITY : copy->used_usec + FORGET_USEC;

        if (copy->state != COPY_IDLE)
            continue;
        if (now >= forgotten) {
            copy_free(copy);
            REMOVE(shared->copies, shared->n_copies, &shared->copies[i]);
            continue;
        }

        drop_what_has_lapsed(copy, now);
        copy->state = next_state(copy, now);
        if (copy->state != COPY_IDLE) {
            copy->asked_usec = now;
            copy->wants_read = false;
            return copy;
        }
        *ret_wake_usec = MIN(*ret_wake_usec, MIN(work_due(copy), forgotten));
    }
    return NULL;
}

static void take_answer(SharedCopy *copy, SharedRecord *record, const SharedReply *reply, usec_t now) {
    if (record->group.bell != copy->record.group.bell)
        copy->write_usec = copy->n_conflicts = 0;
    shared_record_done(&copy->record);
    copy->record = *record;
    *record = (SharedRecord){0};
    copy->clock = (ServerClock){reply->stamp, copy->asked_usec, now};
    copy->is_outdated = copy->is_damaged = false;
    copy->poll_usec = 0;
    string_set(&copy->version, reply->version);
    string_set(&copy->failure, NULL);
}

/* What a damaged record held is not known. It is written anew with the date of that loss, so that the loss ages. */
static void finish_read(SharedCopy *copy, SharedReply *reply, usec_t now) {
    take_answer(copy, &reply->record, reply, now);
    if (!copy->write_has_failed)
        copy->n_failures = 0;
    if (reply->result == SHARED_DONE && shared_record_is_plausible(&copy->record, reply->stamp))
        return;

    shared_record_done(&copy->record);
    copy->record = (SharedRecord){.keep_usec = SHARED_SPAN_MAX_USEC, .lost_stamp = reply->stamp + USEC_PER_SEC};
    copy->is_damaged = true;
}

static void finish_edits(SharedCopy *copy, SharedResult result, usec_t now) {
    for (size_t i = copy->n_edits; i-- > 0;) {
        Edit *edit = &copy->edits[i];

        if (!edit->is_sent)
            continue;
        edit->is_sent = false;
        if (edit->kind == EDIT_TAKE && (result == SHARED_DONE || result == SHARED_FAILED))
            hold(copy, edit->pod, result == SHARED_DONE ? copy->asked_usec + PLACE_VALID_USEC : 0, now);
        if (result == SHARED_DONE)
            drop_edit(copy, edit);
    }
}

/* In an incident the number of writers is known. An opening and a claim to have died first cannot wait for them all. */
static usec_t conflict_span(const SharedCopy *copy) {
    const Group *group = &copy->record.group;
    usec_t span = usec_doubled(CONFLICT_FIRST_USEC, 2 * copy->n_conflicts, CONFLICT_MAX_USEC);

    FOREACH(edit, copy->edits, copy->n_edits)
        if (edit->is_sent && (edit->kind == EDIT_OPEN || edit->kind == EDIT_BLAME))
            return MIN(span, CROWDED_MAX_USEC);
    if (group->phase == GROUP_RUNNING)
        return MAX(span, group->n_seats * SEAT_TURN_USEC);
    return usec_doubled(SEAT_TURN_USEC, copy->n_conflicts, CROWDED_MAX_USEC) +
           group_count_awaited(group) * SEAT_TURN_USEC;
}

static void note_conflict(Shared *shared, SharedCopy *copy, usec_t now) {
    if (copy->conflict_usec + 2 * CONFLICT_MAX_USEC <= now)
        copy->n_conflicts = 0;
    copy->conflict_usec = now;
    *(copy->draft.group.born_stamp != 0 ? &copy->write_usec : &copy->retry_usec) =
        now + random_below(shared, conflict_span(copy));
    copy->n_conflicts++;
    copy->is_outdated = true;
}

static void note_failure(Shared *shared, SharedCopy *copy, const char *message, usec_t now) {
    usec_t wait = usec_doubled(RETRY_FIRST_USEC, copy->n_failures++, RETRY_MAX_USEC);

    copy->retry_usec = now + wait / 2 + random_below(shared, wait / 2);
    copy->is_outdated = true;
    copy->write_has_failed = copy->state == COPY_WRITING;
    string_set(&copy->failure, message);
}

void shared_finish(Shared *shared, SharedCopy *copy, SharedReply *reply, usec_t now) {
    bool has_answer = reply->result == SHARED_DONE || reply->result == SHARED_DAMAGED;

    copy->absent_usec = reply->result == SHARED_ABSENT ? now : 0;
    if (reply->result == SHARED_CONFLICT)
        note_conflict(shared, copy, now);
    else if (reply->result == SHARED_ABSENT || reply->result == SHARED_DENIED || reply->result == SHARED_FAILED)
        note_failure(shared, copy, reply->message, now);
    else if (has_answer && copy->state == COPY_READING)
        finish_read(copy, reply, now);
    else if (has_answer) {
        take_answer(copy, &copy->draft, reply, now);
        copy->write_has_failed = false;
        copy->n_failures = copy->n_conflicts = copy->n_polls = 0;
    }
    finish_edits(copy, reply->result, now);

    /* A group's members do not ask: they count on hearing of each change. */
    _cleanup_free_ char *rung = TAKE_PTR(copy->rung_version);
    copy->wants_read = copy->is_followed && (!has_answer || (rung && !streq(rung, copy->version)));
    copy->state = COPY_IDLE;
    shared_record_done(&copy->draft);
    shared_record_done(&reply->record);
}
