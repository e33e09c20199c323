/* How many of the node's workloads are in trouble, for PauseWhenFailing=. A workload is the pods of one owner, or a pod
 * with none. */
#pragma once

#include "policy/state/history.h"

#define MASS_FAILURE_MIN 3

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
