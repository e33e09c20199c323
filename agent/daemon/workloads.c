#include "agent/daemon/workloads.h"

#include "basic/text.h"
#include "policy/model/names.h"

#define KIND_MAX 63

void workloads_done(Workloads *workloads) {
    FOREACH(workload, workloads->items, workloads->n)
        free(workload->labels);
    free(workloads->items);
    *workloads = (Workloads){0};
}

/* An owner is the pod's own claim, and may be any text. Names that could not be an object's need no escaping either. */
static char *format_labels(const PodRef *pod) {
    bool has_owner =
        text_is_made_of(pod->owner_kind, LETTERS DIGITS, KIND_MAX) && object_name_is_valid(pod->owner_name);
    const char *kind = has_owner ? pod->owner_kind : "Pod", *name = has_owner ? pod->owner_name : pod->name;

    if (object_name_is_valid(pod->deployment)) {
        kind = "Deployment";
        name = pod->deployment;
    }
    return xasprintf("namespace=\"%s\",kind=\"%s\",workload=\"%s\"", pod->namespace, kind, name);
}

static void age(Workload *workload, usec_t now) {
    uint64_t first = workload->last_usec / RECENT_BUCKET_USEC + 1;

    for (uint64_t bucket = first; bucket <= now / RECENT_BUCKET_USEC && bucket < first + RECENT_BUCKETS; bucket++)
        memset(workload->recent[bucket % RECENT_BUCKETS], 0, sizeof workload->recent[0]);
}

/* NULL if all others have an unhealthy pod. */
static Workload *ensure(Workloads *workloads, const PodRef *pod, usec_t now) {
    _cleanup_free_ char *labels = format_labels(pod);
    Workload *found = NULL;

    FOREACH(workload, workloads->items, workloads->n)
        if (streq(workload->labels, labels)) {
            age(workload, now);
            workload->last_usec = now;
            return workload;
        }

    if (workloads->n < WORKLOADS_MAX)
        found = APPEND(workloads->items, workloads->n);
    else
        FOREACH(workload, workloads->items, workloads->n)
            if (workload->n_unhealthy == 0 && (!found || workload->last_usec < found->last_usec))
                found = workload;
    if (found) {
        free(found->labels);
        *found = (Workload){.labels = TAKE_PTR(labels), .last_usec = now};
    }
    return found;
}

/* N_OCCURRENCES for what is no sign of trouble: requests, releases, dry runs, and each member's part in an incident. */
static Occurrence classify(const Notice *notice) {
    if (notice->event == EVENT_CONTAINER_FAILED || notice->event == EVENT_SANDBOX_LOST)
        return notice->ends_tenancy ? N_OCCURRENCES : OCCURRENCE_FAILURE;
    if (notice->event == EVENT_GROUP_INCIDENT)
        return OCCURRENCE_GROUP_INCIDENT;
    if (!event_is_action(notice->event) || notice->dry_run || !cause_has(notice->cause, CAUSE_IS_AUTOMATIC) ||
        cause_has(notice->cause, CAUSE_ENDS_TENANCY) || cause_has(notice->cause, CAUSE_ACTS_ON_GROUP))
        return N_OCCURRENCES;
    return notice->event == EVENT_DELETED ? OCCURRENCE_DELETION : OCCURRENCE_RESTART;
}

void workloads_count_notice(Workloads *workloads, const PodRef *pod, const Notice *notice, usec_t now) {
    Occurrence occurrence = classify(notice);
    Workload *workload = occurrence != N_OCCURRENCES ? ensure(workloads, pod, now) : NULL;

    if (workload)
        workload->recent[now / RECENT_BUCKET_USEC % RECENT_BUCKETS][occurrence]++;
}

uint64_t workload_count_recent(const Workload *workload, Occurrence occurrence) {
    uint64_t n = 0;

    for (size_t bucket = 0; bucket < RECENT_BUCKETS; bucket++)
        n += workload->recent[bucket][occurrence];
    return n;
}

void workloads_begin_census(Workloads *workloads, usec_t now) {
    workloads->n_omitted = 0;
    for (size_t i = workloads->n; i-- > 0;) {
        Workload *workload = &workloads->items[i];
        uint64_t n = workload->n_unhealthy = 0;

        age(workload, now);
        for (Occurrence occurrence = 0; occurrence < N_OCCURRENCES; occurrence++)
            n += workload_count_recent(workload, occurrence);
        if (n > 0)
            continue;
        free(workload->labels);
        REMOVE(workloads->items, workloads->n, workload);
    }
}

void workloads_count_unhealthy(Workloads *workloads, const PodRef *pod, usec_t now) {
    Workload *workload = ensure(workloads, pod, now);

    if (workload)
        workload->n_unhealthy++;
    else
        workloads->n_omitted++;
}
