/* The node's workloads that are in trouble, or were a short while ago, for the metrics that name them. */
#pragma once

#include "policy/pass/outcome.h"

#define WORKLOADS_MAX 32
#define RECENT_BUCKETS 6
#define RECENT_BUCKET_USEC (5 * USEC_PER_MINUTE)

typedef enum Occurrence {
    OCCURRENCE_FAILURE,
    OCCURRENCE_RESTART,
    OCCURRENCE_DELETION,
    OCCURRENCE_GROUP_INCIDENT,
    N_OCCURRENCES,
} Occurrence;

typedef struct Workload {
    char *labels; /* as the exposition format has them between the braces */
    usec_t last_usec;
    uint32_t recent[RECENT_BUCKETS][N_OCCURRENCES];
    uint64_t n_unhealthy;
} Workload;

/* Starts zeroed. When it is full, the workload that has been quiet for longest gives way. */
typedef struct Workloads {
    Workload *items;
    size_t n;
    uint64_t n_omitted; /* unhealthy pods whose workload has no room */
} Workloads;

void workloads_done(Workloads *workloads);
void workloads_count_notice(Workloads *workloads, const PodRef *pod, const Notice *notice, usec_t now);

/* Before each exposition: the first drops what is old, and the second then follows for each pod that is in trouble. */
void workloads_begin_census(Workloads *workloads, usec_t now);
void workloads_count_unhealthy(Workloads *workloads, const PodRef *pod, usec_t now);
uint64_t workload_count_recent(const Workload *workload, Occurrence occurrence);
