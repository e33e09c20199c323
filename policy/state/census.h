/* What a decision about one pod needs to know of the node's other pods. */
#pragma once

#include "policy/state/history.h"

#define MASS_FAILURE_MIN 3

/* For PauseWhenFailing=. A workload is the pods of one owner, or a pod with none. */
typedef struct WorkloadCount {
    uint64_t n, n_in_trouble;
} WorkloadCount;

/* Starts out zeroed. */
typedef struct Census {
    Labels workloads, in_trouble;
} Census;

void census_add(Census *census, const Pod *pod, const History *history);
/* Frees it too. */
WorkloadCount census_finish(Census *census);

typedef struct Neighbours {
    const char *scarce_resource; /* of which a second pod like this one would find too little; or NULL. Borrowed */
    usec_t sibling_start_usec;   /* the longest that a pod of the same revision has taken to become ready, or 0 */
    uint64_t n_replaced;         /* here, and in vain so far */
} Neighbours;

/* Starts out zeroed, but for the pod. */
typedef struct NeighbourSurvey {
    const Pod *pod;
    double requested[RESOURCES_MAX]; /* of each resource that the pod requests, by all pods */
    usec_t sibling_start_usec;
} NeighbourSurvey;

/* For each pod of the node, this one too. */
void neighbours_add(NeighbourSurvey *survey, const Pod *other, const History *history);
/* allocatable may be NULL. */
Neighbours neighbours_finish(const NeighbourSurvey *survey, const Resources *allocatable);
