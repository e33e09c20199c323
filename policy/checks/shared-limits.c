/* The limits that count over all nodes. A deletion takes a place in its owner's record and then in the cluster's. */
#include "policy/checks/shared-limits.h"

/* What is left of a place must do for recording the eviction and sending it. */
#define PLACE_MARGIN_USEC (2 * USEC_PER_SEC)

typedef struct Need {
    SharedCopy *copy;
    Claim claim;
} Need;

typedef struct Needs {
    Need items[2];
    size_t n;
} Needs;

bool shared_limits_apply(const Pass *pass) {
    return pass->limiter->shared &&
           (pass->facts->node.cluster_delete_limit.count != 0 || pass->policy->owner_delete_limit.count != 0);
}

static SharedCopy *owner_copy(const Pass *pass) {
    const PodRef *ref = &pass->pod->ref;
    _cleanup_free_ char *name = xasprintf("owner.%s.%" PRIx64, ref->namespace, string_hash(ref->owner_uid));

    return shared_ensure(pass->limiter->shared, name, pass->now);
}

static uint64_t revision_of(const PodRef *ref) {
    return string_hash(string_or(ref->template_hash, ""));
}

static Needs needs_of(const Pass *pass, Cause cause) {
    const Policy *policy = pass->policy;
    Rate cluster_limit = pass->facts->node.cluster_delete_limit;
    Needs needs = {0};

    if (!shared_limits_apply(pass) || !cause_has(cause, CAUSE_IS_AUTOMATIC))
        return needs;

    Claim of_owner = {
        .limit = policy->owner_delete_limit,
        .block = BLOCK_OWNER_DELETE_LIMIT,
        .is_spaced = cause != CAUSE_GROUP,
        .revision = cause != CAUSE_DRIFT && policy->replace_limit != 0 ? revision_of(&pass->pod->ref) : 0,
        .replace_limit = policy->replace_limit,
    };
    if (pass->pod->ref.owner_uid)
        needs.items[needs.n++] = (Need){owner_copy(pass), of_owner};
    if (cluster_limit.count != 0)
        needs.items[needs.n++] = (Need){shared_ensure(pass->limiter->shared, SHARED_CLUSTER_RECORD, pass->now),
                                        {.limit = cluster_limit, .block = BLOCK_CLUSTER_DELETE_LIMIT}};
    return needs;
}

static usec_t place_valid_until(const Pass *pass, const Need *need) {
    usec_t until = shared_place_valid_until(need->copy, pass->pod->ref.uid);

    return pass->now + PLACE_MARGIN_USEC < until ? until : 0;
}

bool shared_is_reachable(Pass *pass, SharedCopy *copy, Intent *intent) {
    if (copy->failure || copy->clock.stamp == 0)
        shared_read(copy);
    if (copy->failure) {
        pass->barrier = copy;
        intent->block = BLOCK_SHARED_STATE;
        intent->retry_usec = copy->retry_usec;
        return false;
    }

    usec_t rests = shared_rests_until(copy, pass->now);
    pass_wake_at(pass, rests);
    if (copy->clock.stamp != 0 && rests == 0)
        return true;
    pass_debug(pass, "Waiting for the shared record %s.", copy->name);
    intent_keep_waiting(pass, intent);
    return false;
}

/* A refusal is judged at the time of the reading, so only a new reading ends it. */
static bool has_room(Pass *pass, const Need *need, Intent *intent) {
    SharedCopy *copy = need->copy;

    if (place_valid_until(pass, need) != 0)
        return true;
    if (!shared_is_reachable(pass, copy, intent))
        return false;

    Refusal refusal = shared_record_refusal(&copy->record, pass->pod->ref.uid, &need->claim, copy->clock.stamp);
    if (refusal.block == BLOCK_NONE)
        return true;

    usec_t poll = shared_poll(pass->limiter->shared, copy, refusal.until_stamp, pass->now);
    pass_wake_at(pass, poll);
    if (refusal.tentative) {
        pass_debug(pass, "Waiting for an eviction that has taken a place in the shared record %s.", copy->name);
        intent_keep_waiting(pass, intent);
        return false;
    }
    pass->barrier = copy;
    intent->block = refusal.block;
    intent->retry_usec = MAX(poll, local_time(&copy->clock, refusal.until_stamp).latest);
    return false;
}

/* The cluster's record comes first here: while that is full, no owner's is read. */
bool shared_limits_have_room(Pass *pass, Intent *intent) {
    Needs needs = needs_of(pass, intent->cause);

    for (size_t i = needs.n; i-- > 0;)
        if (!has_room(pass, &needs.items[i], intent))
            return false;
    return true;
}

usec_t shared_limits_take(Pass *pass, const Intent *intent) {
    Needs needs = needs_of(pass, intent->cause);
    usec_t until = USEC_INFINITY;

    FOREACH(need, needs.items, needs.n) {
        until = MIN(until, place_valid_until(pass, need));
        if (until != 0)
            continue;

        pass_debug(pass, "Taking a place in the shared record %s.", need->copy->name);
        pass_edit(pass, need->copy, (Edit){.kind = EDIT_TAKE, .pod = pass->pod->ref.uid, .claim = need->claim});
        break;
    }
    return until;
}

void shared_limits_forgive(Pass *pass) {
    const PodRef *ref = &pass->pod->ref;

    if (shared_limits_apply(pass) && pass->policy->replace_limit != 0 && ref->owner_uid)
        shared_edit(owner_copy(pass), &(Edit){EDIT_FORGIVE,
                                              ref->uid,
                                              {.revision = revision_of(ref)},
                                              .lapses_usec = pass->now + BACKOFF_RESET_USEC});
}
