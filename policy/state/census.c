#include "policy/state/census.h"

/* When something that many depend on is down, they often only stop being ready. */
static bool is_in_trouble(const History *history) {
    const Health *health = &history->health;
    bool lost_readiness = health->was_healthy && health->ready_since_usec == 0 && !history_is_restarting(history);

    return history_trouble(history).cause != CAUSE_NONE || health->overdue != CAUSE_NONE || lost_readiness;
}

void census_add(Census *census, const Pod *pod, const History *history) {
    const char *workload = string_or(pod->ref.owner_uid, pod->ref.uid);

    if (pod_phase_is_final(pod))
        return;
    labels_set(&census->workloads, workload, "");
    if (is_in_trouble(history))
        labels_set(&census->in_trouble, workload, "");
}

WorkloadCount census_finish(Census *census) {
    WorkloadCount count = {census->workloads.n, census->in_trouble.n};

    labels_done(&census->workloads);
    labels_done(&census->in_trouble);
    return count;
}

void neighbours_add(NeighbourSurvey *survey, const Pod *other, const History *history) {
    const PodRef *ref = &survey->pod->ref;
    const Resources *requests = &survey->pod->requests;

    if (pod_phase_is_final(other))
        return;
    for (size_t i = 0; i < requests->n; i++)
        survey->requested[i] += resources_get(&other->requests, requests->items[i].name);
    if (ref->owner_uid && streq(other->ref.owner_uid, ref->owner_uid) &&
        streq(other->ref.template_hash, ref->template_hash))
        survey->sibling_start_usec = MAX(survey->sibling_start_usec, history->health.start_span_usec);
}

Neighbours neighbours_finish(const NeighbourSurvey *survey, const Resources *allocatable) {
    const Resources *requests = &survey->pod->requests;
    Neighbours neighbours = {.sibling_start_usec = survey->sibling_start_usec};

    for (size_t i = 0; allocatable && i < requests->n; i++) {
        const Resource *request = &requests->items[i];

        if (request->milli > 0 && survey->requested[i] + request->milli > resources_get(allocatable, request->name))
            neighbours.scarce_resource = request->name;
    }
    return neighbours;
}
