#include "policy/state/delete-limiter.h"

/* An eviction without an answer after this long is taken to have happened. */
#define ANSWER_PATIENCE_USEC (10 * USEC_PER_SEC)

static void charge_done(Charge *charge) {
    free(charge->pod_uid);
    free(charge->owner_uid);
}

static void charges_done(DeleteLimiter *limiter) {
    FOREACH(charge, limiter->charges, limiter->n_charges)
        charge_done(charge);
    free(limiter->charges);
}

void limiter_done(DeleteLimiter *limiter) {
    charges_done(limiter);
    if (limiter->dry_runs)
        charges_done(limiter->dry_runs);
    free(limiter->dry_runs);
    replacements_done(&limiter->replacements);
    labels_done(&limiter->restarting);
    FOREACH(waiter, limiter->waiters, limiter->n_waiters)
        free(waiter->pod_uid);
    free(limiter->waiters);
    *limiter = (DeleteLimiter){.shared = limiter->shared};
}

static const Charge *last_of_owner(const DeleteLimiter *limiter, const PodRef *pod) {
    const Charge *last = NULL;

    FOREACH(charge, limiter->charges, limiter->n_charges)
        if (pod->owner_uid && streq(charge->owner_uid, pod->owner_uid) && !streq(charge->pod_uid, pod->uid))
            last = charge;
    return last;
}

static bool may_be_refunded(const Charge *charge, usec_t now) {
    return charge->unanswered && now < charge->at_usec + ANSWER_PATIENCE_USEC;
}

static LimitWait ask_again(usec_t now) {
    return (LimitWait){.usec = now + USEC_PER_SEC, .tentative = true};
}

LimitWait limiter_owner_wait(const DeleteLimiter *limiter, const PodRef *pod, usec_t now) {
    const Charge *last = last_of_owner(limiter, pod);

    if (!last)
        return (LimitWait){0};
    if (may_be_refunded(last, now))
        return ask_again(now);
    return (LimitWait){.usec = last->at_usec + usec_doubled(BACKOFF_FIRST_USEC, last->streak, BACKOFF_MAX_USEC)};
}

static bool is_ahead(const Waiter *waiter, const PodRef *pod, usec_t since) {
    int order = strcmp(waiter->pod_uid, pod->uid);

    return order != 0 && (waiter->since_usec < since || (waiter->since_usec == since && order < 0));
}

LimitWait limiter_node_wait(const DeleteLimiter *limiter, Rate limit, const PodRef *pod, usec_t since, usec_t now) {
    usec_t next_free = USEC_INFINITY;
    uint64_t used = 0, ahead = 0;

    if (limit.span_usec == USEC_INFINITY)
        return (LimitWait){0};
    if (limiter->lost_usec != 0 && now < usec_add(limiter->lost_usec, limit.span_usec))
        return (LimitWait){.usec = usec_add(limiter->lost_usec, limit.span_usec)};

    FOREACH(charge, limiter->charges, limiter->n_charges) {
        usec_t expires = usec_add(charge->at_usec, limit.span_usec);

        if (expires <= now)
            continue;
        if (streq(charge->pod_uid, pod->uid))
            since = 0; /* it has had its turn, and only has to finish */
        else if (may_be_refunded(charge, now))
            ahead++;
        else {
            used++;
            next_free = MIN(next_free, expires);
        }
    }
    if (used >= limit.count)
        return (LimitWait){.usec = next_free};

    FOREACH(waiter, limiter->waiters, limiter->n_waiters)
        ahead += is_ahead(waiter, pod, since);
    /* Those ahead are about to use their turn or to give it up. */
    return used + ahead < limit.count ? (LimitWait){0} : ask_again(now);
}

static void drop_charge(DeleteLimiter *limiter, Charge *charge) {
    charge_done(charge);
    REMOVE(limiter->charges, limiter->n_charges, charge);
    limiter->revision++;
}

static Charge *find_charge(const DeleteLimiter *limiter, const PodRef *pod) {
    FOREACH(charge, limiter->charges, limiter->n_charges)
        if (streq(charge->pod_uid, pod->uid))
            return charge;
    return NULL;
}

bool limiter_has_charged(const DeleteLimiter *limiter, const PodRef *pod) {
    return find_charge(limiter, pod);
}

void limiter_refund(DeleteLimiter *limiter, const PodRef *pod) {
    Charge *charge = find_charge(limiter, pod);

    if (charge)
        drop_charge(limiter, charge);
}

void limiter_charge(DeleteLimiter *limiter, Rate limit, const PodRef *pod, usec_t now) {
    usec_t keep = MAX(limit.span_usec == USEC_INFINITY ? 0 : limit.span_usec, BACKOFF_RESET_USEC);

    limiter_refund(limiter, pod);
    while (limiter->n_charges > 0 &&
           (limiter->n_charges >= 2 * (size_t)DELETE_LIMIT_MAX || usec_add(limiter->charges[0].at_usec, keep) <= now))
        drop_charge(limiter, limiter->charges);

    const Charge *last = last_of_owner(limiter, pod);
    uint64_t streak = last && now < last->at_usec + BACKOFF_RESET_USEC ? last->streak + 1 : 0;

    *APPEND(limiter->charges, limiter->n_charges) =
        (Charge){.pod_uid = xstrdup(pod->uid), .owner_uid = xstrdup(pod->owner_uid), .at_usec = now, .streak = streak};
    limiter->revision++;
}

void limiter_reserve(DeleteLimiter *limiter, Rate limit, const PodRef *pod, usec_t now) {
    limiter_charge(limiter, limit, pod, now);
    limiter->charges[limiter->n_charges - 1].unanswered = true;
}

DeleteLimiter *limiter_for_dry_runs(DeleteLimiter *limiter) {
    if (limiter->dry_runs)
        return limiter->dry_runs;

    DeleteLimiter *copy = limiter->dry_runs = NEW(DeleteLimiter);
    FOREACH(charge, limiter->charges, limiter->n_charges)
        *APPEND(copy->charges, copy->n_charges) =
            (Charge){xstrdup(charge->pod_uid), xstrdup(charge->owner_uid), charge->at_usec, charge->streak, false};
    return copy;
}

void limiter_set_restarting(DeleteLimiter *limiter, const PodRef *pod, bool is_restarting) {
    labels_set(&limiter->restarting, pod->uid, is_restarting ? pod->owner_uid : NULL);
}

bool limiter_sibling_is_restarting(const DeleteLimiter *limiter, const PodRef *pod) {
    FOREACH(other, limiter->restarting.items, limiter->restarting.n)
        if (streq(other->value, pod->owner_uid) && !streq(other->key, pod->uid))
            return true;
    return false;
}

void limiter_leave_queue(DeleteLimiter *limiter, const PodRef *pod) {
    FOREACH(waiter, limiter->waiters, limiter->n_waiters)
        if (streq(waiter->pod_uid, pod->uid)) {
            free(waiter->pod_uid);
            REMOVE(limiter->waiters, limiter->n_waiters, waiter);
            return;
        }
}

void limiter_join_queue(DeleteLimiter *limiter, const PodRef *pod, usec_t since) {
    FOREACH(waiter, limiter->waiters, limiter->n_waiters)
        if (streq(waiter->pod_uid, pod->uid)) {
            waiter->since_usec = MIN(waiter->since_usec, since);
            return;
        }
    *APPEND(limiter->waiters, limiter->n_waiters) = (Waiter){xstrdup(pod->uid), since};
}
