#include "policy/shared/failing-node.h"

/* Once its pods have gone elsewhere, nothing tries the node again, so what is known of it grows stale. */
#define EVIDENCE_LIFE_USEC (15 * USEC_PER_MINUTE)
#define INQUIRY_USEC (REPLACEMENT_PROOF_MAX_USEC + EVIDENCE_LIFE_USEC)
#define POLL_MIN_USEC (5 * USEC_PER_SEC)
#define POLLS_PER_AGE 8
#define REVIEW_USEC (2 * USEC_PER_SEC)

static bool speaks_against_node(const Replacement *replacement, usec_t now) {
    return replacement->well_elsewhere_usec != 0 && now < replacement->well_elsewhere_usec + EVIDENCE_LIFE_USEC;
}

/* What has come of its last deletion is not known yet. */
static bool is_open(const Replacement *replacement, usec_t now) {
    return replacement->workload && replacement->well_elsewhere_usec < replacement->last_usec &&
           now < replacement->last_usec + INQUIRY_USEC;
}

static bool record_blames_node(const SharedRecord *record, uint64_t node) {
    const Place *last = NULL;

    FOREACH(place, record->places, record->n_places)
        if (place->node == node)
            last = place;
    if (!last || last->well_on == 0 || last->well_on == node)
        return false;

    FOREACH(place, record->places, record->n_places)
        if (place->node != node && place->stamp + EVIDENCE_LIFE_USEC > last->stamp)
            return false;
    return true;
}

static void inquire(DeleteLimiter *limiter, Replacement *replacement, uint64_t node, usec_t now) {
    _cleanup_free_ char *name = shared_record_name("owner", replacement->namespace, replacement->owner_uid);
    SharedCopy *copy = shared_ensure(limiter->shared, name, now);
    usec_t pause = MAX(usec_sub(now, replacement->last_usec) / POLLS_PER_AGE, POLL_MIN_USEC);

    if (record_blames_node(&copy->record, node)) {
        replacement->well_elsewhere_usec = now;
        limiter->revision++;
    } else if (copy->absent_usec == 0 && now >= copy->clock.heard_usec + pause)
        shared_read(copy);
}

static void add_workload(Strv *workloads, const Replacement *replacement) {
    _cleanup_free_ char *title = xasprintf("%s/%s", replacement->namespace, replacement->workload);

    if (!strv_contains(workloads, title))
        strv_push(workloads, title);
}

FailingNode failing_node_review(DeleteLimiter *limiter, const char *node_name, usec_t now) {
    const Replacements *replacements = &limiter->replacements;
    _cleanup_(strv_done) Strv suspects = {0};
    FailingNode result = {.wake_usec = USEC_INFINITY};

    FOREACH(replacement, replacements->items, replacements->n)
        if (is_open(replacement, now) || speaks_against_node(replacement, now))
            add_workload(&suspects, replacement);
    if (suspects.n < FAILING_WORKLOADS_MIN || !limiter->shared)
        return result;

    FOREACH(replacement, replacements->items, replacements->n) {
        if (is_open(replacement, now))
            inquire(limiter, replacement, string_hash(node_name), now);
        if (speaks_against_node(replacement, now))
            add_workload(&result.workloads, replacement);
    }
    result.wake_usec = now + REVIEW_USEC;
    return result;
}

/* Its name is what brings an entry before the review. */
void failing_node_note_health(DeleteLimiter *limiter, const PodRef *pod) {
    FOREACH(replacement, limiter->replacements.items, limiter->replacements.n)
        if (replacement->workload && replacement_is_of_workload(replacement, pod->namespace, pod_ref_workload(pod))) {
            string_set(&replacement->workload, NULL);
            replacement->well_elsewhere_usec = 0;
            limiter->revision++;
        }
}
