#include "policy/shared/shared-record.h"

char *shared_record_name(const char *kind, const char *namespace, const char *owner_uid) {
    return xasprintf("%s.%s.%" PRIx64, kind, namespace, string_hash(owner_uid));
}

void shared_record_done(SharedRecord *record) {
    FOREACH(place, record->places, record->n_places)
        free(place->pod_uid);
    free(record->places);
    free(record->turn.pod_uid);
    group_done(&record->group);
    *record = (SharedRecord){0};
}

SharedRecord shared_record_copy(const SharedRecord *record) {
    SharedRecord copy = {
        .keep_usec = record->keep_usec,
        .lost_stamp = record->lost_stamp,
        .turn = {xstrdup(record->turn.pod_uid), record->turn.until_stamp},
        .group = group_copy(&record->group),
    };

    FOREACH(place, record->places, record->n_places)
        *APPEND(copy.places, copy.n_places) = *place;
    FOREACH(place, copy.places, copy.n_places)
        place->pod_uid = xstrdup(place->pod_uid);
    return copy;
}

/* The last of the stamps that tell of the past. */
static usec_t newest_stamp(const SharedRecord *record) {
    usec_t newest = MAX(record->lost_stamp, record->group.written_stamp);

    FOREACH(place, record->places, record->n_places)
        newest = MAX(newest, place->stamp);
    return newest;
}

bool shared_record_is_plausible(const SharedRecord *record, usec_t now_stamp) {
    usec_t present = now_stamp + SKEW_MAX_USEC;

    return record->keep_usec <= SHARED_SPAN_MAX_USEC && newest_stamp(record) <= present &&
           record->turn.until_stamp <= present + TURN_USEC && group_is_plausible(&record->group, now_stamp);
}

usec_t shared_record_expiry(const SharedRecord *record) {
    return MAX(newest_stamp(record), record->turn.until_stamp) + PLACE_PENDING_USEC + record->keep_usec;
}

/* The last moment at which its eviction can have taken effect. */
static usec_t place_ends(const Place *place) {
    return place->stamp + (place->pending ? PLACE_PENDING_USEC : 0);
}

static bool may_be_given_back(const Place *place, usec_t now_stamp) {
    return place->pending && now_stamp < place->stamp + PLACE_VALID_USEC;
}

/* A pod can outlive the deletion of its group that it has asked for, and that place is spent. */
static bool is_held_by(const Place *place, const char *pod_uid) {
    return place->pending && streq(place->pod_uid, pod_uid);
}

/* Of the places that count for a span, or only of those of one revision. */
static Refusal refuse_by_count(const SharedRecord *record, const char *pod_uid, Rate limit, uint64_t revision,
                               Block block, usec_t now_stamp) {
    uint64_t n_firm = 0, n_open = 0;
    usec_t next_free = USEC_INFINITY;

    FOREACH(place, record->places, record->n_places) {
        usec_t expires = usec_add(place_ends(place), limit.span_usec);

        if (expires <= now_stamp || is_held_by(place, pod_uid) || (revision != 0 && place->revision != revision))
            continue;
        if (may_be_given_back(place, now_stamp))
            n_open++;
        else {
            n_firm++;
            next_free = MIN(next_free, expires);
        }
    }
    if (limit.count == 0 || n_firm + n_open < limit.count)
        return (Refusal){0};
    return n_firm >= limit.count ? (Refusal){block, next_free, false} : (Refusal){block, now_stamp, true};
}

static const Place *last_of_others(const SharedRecord *record, const char *pod_uid) {
    const Place *last = NULL;

    FOREACH(place, record->places, record->n_places)
        if (!is_held_by(place, pod_uid))
            last = place;
    return last;
}

static Refusal refuse_by_spacing(const SharedRecord *record, const char *pod_uid, usec_t now_stamp) {
    const Place *last = last_of_others(record, pod_uid);

    if (!last)
        return (Refusal){0};
    if (may_be_given_back(last, now_stamp))
        return (Refusal){BLOCK_OWNER_BACKOFF, now_stamp, true};

    usec_t until = place_ends(last) + usec_doubled(BACKOFF_FIRST_USEC, last->streak, BACKOFF_MAX_USEC);
    return now_stamp < until ? (Refusal){BLOCK_OWNER_BACKOFF, until, false} : (Refusal){0};
}

Refusal shared_record_refusal(const SharedRecord *record, const char *pod_uid, const Claim *claim, usec_t now_stamp) {
    usec_t restored = usec_add(record->lost_stamp + PLACE_PENDING_USEC, claim->limit.span_usec);
    Rate replacements = {claim->revision != 0 ? claim->replace_limit : 0, REPLACEMENTS_FORGET_USEC};

    if (claim->limit.count != 0 && record->lost_stamp != 0 && now_stamp < restored)
        return (Refusal){claim->block, restored, false};

    Refusal refusal = refuse_by_count(record, pod_uid, replacements, claim->revision, BLOCK_GAVE_UP, now_stamp);
    if (refusal.block == BLOCK_NONE)
        refusal = refuse_by_count(record, pod_uid, claim->limit, 0, claim->block, now_stamp);
    if (refusal.block == BLOCK_NONE && claim->is_spaced)
        refusal = refuse_by_spacing(record, pod_uid, now_stamp);
    return refusal;
}

bool shared_record_turn_is_taken(const SharedRecord *record, const char *pod_uid, usec_t now_stamp) {
    return record->turn.pod_uid && !streq(record->turn.pod_uid, pod_uid) && now_stamp < record->turn.until_stamp;
}

static Place *find_place(const SharedRecord *record, const char *pod_uid) {
    FOREACH(place, record->places, record->n_places)
        if (is_held_by(place, pod_uid))
            return place;
    return NULL;
}

static void drop_place(SharedRecord *record, Place *place) {
    free(place->pod_uid);
    REMOVE(record->places, record->n_places, place);
}

static bool give_back(SharedRecord *record, const char *pod_uid) {
    Place *place = find_place(record, pod_uid);

    if (!place)
        return false;
    drop_place(record, place);
    return true;
}

static void keep_for(SharedRecord *record, usec_t span) {
    record->keep_usec = MAX(record->keep_usec, MIN(span, SHARED_SPAN_MAX_USEC));
}

/* No limit is above PLACES_MAX, so the places that are kept are enough to tell whether it is reached. */
static void drop_old_places(SharedRecord *record, usec_t now_stamp) {
    while (record->n_places >= PLACES_MAX ||
           (record->n_places > 0 && place_ends(record->places) + record->keep_usec <= now_stamp))
        drop_place(record, record->places);
}

static bool take(SharedRecord *record, const char *pod_uid, const Claim *claim, Moment now) {
    if (shared_record_refusal(record, pod_uid, claim, now.earliest).block != BLOCK_NONE)
        return false;

    if (shared_record_expiry(record) <= now.earliest)
        shared_record_done(record);
    keep_for(record, BACKOFF_RESET_USEC);
    keep_for(record, claim->limit.count != 0 ? claim->limit.span_usec : 0);
    keep_for(record, claim->replace_limit != 0 ? REPLACEMENTS_FORGET_USEC : 0);
    (void)give_back(record, pod_uid);
    drop_old_places(record, now.earliest);

    const Place *last = last_of_others(record, pod_uid);
    uint64_t streak =
        claim->is_spaced && last && now.earliest < place_ends(last) + BACKOFF_RESET_USEC ? last->streak + 1 : 0;

    *APPEND(record->places, record->n_places) = (Place){
        .pod_uid = xstrdup(pod_uid),
        .stamp = now.latest,
        .pending = true,
        .streak = streak,
        .revision = claim->revision,
        .proof_usec = claim->proof_usec,
        .node = claim->node,
    };
    return true;
}

static bool settle(SharedRecord *record, const char *pod_uid, Moment now) {
    Place *place = find_place(record, pod_uid);

    if (!place)
        return false;
    place->pending = false;
    place->stamp = now.latest;
    return true;
}

static bool forgive(SharedRecord *record, const Claim *claim) {
    bool changed = false;

    FOREACH(place, record->places, record->n_places)
        if (place->revision == claim->revision && place->proof_usec <= claim->proof_usec) {
            place->revision = 0;
            place->well_on = claim->node;
            changed = true;
        }
    return changed;
}

static bool take_turn(SharedRecord *record, const char *pod_uid, Moment now) {
    if (shared_record_turn_is_taken(record, pod_uid, now.earliest))
        return false;
    string_set(&record->turn.pod_uid, pod_uid);
    record->turn.until_stamp = now.latest + TURN_USEC;
    return true;
}

static bool end_turn(SharedRecord *record, const char *pod_uid) {
    if (!streq(record->turn.pod_uid, pod_uid))
        return false;
    string_set(&record->turn.pod_uid, NULL);
    return true;
}

static bool edit_group(SharedRecord *record, const Edit *edit, Moment now) {
    static bool (*const edits[N_EDIT_KINDS])(Group * group, const GroupEdit *edit, Moment now) = {
        [EDIT_SIT] = group_sit,           [EDIT_QUIT] = group_quit, [EDIT_OPEN] = group_open,
        [EDIT_BLAME] = group_blame,       [EDIT_VOTE] = group_vote, [EDIT_CALL_ROLL] = group_call_roll,
        [EDIT_TIME_OUT] = group_time_out,
    };

    if (!edits[edit->kind](&record->group, &edit->group, now))
        return false;
    record->keep_usec = record->group.n_seats > 0 ? SHARED_SPAN_MAX_USEC : BACKOFF_RESET_USEC;
    return true;
}

bool shared_record_edit(SharedRecord *record, const Edit *edit, Moment now) {
    switch (edit->kind) {
    case EDIT_TAKE:
        return take(record, edit->pod, &edit->claim, now);
    case EDIT_SETTLE:
        return settle(record, edit->pod, now);
    case EDIT_GIVE_BACK:
        return give_back(record, edit->pod);
    case EDIT_FORGIVE:
        return forgive(record, &edit->claim);
    case EDIT_TAKE_TURN:
        return take_turn(record, edit->pod, now);
    case EDIT_END_TURN:
        return end_turn(record, edit->pod);
    default:
        return edit_group(record, edit, now);
    }
}
