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
