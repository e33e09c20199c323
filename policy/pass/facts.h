/* What a decision about one pod goes by, besides its history. All of it is borrowed. */
#pragma once

#include "policy/model/vitals.h"
#include "policy/shared/shared.h"
#include "policy/state/census.h"

/* A pod is healthy after this long without trouble. */
#define SETTLE_USEC (10 * USEC_PER_SEC)
/* An action starts only on a view of the pod, its Node and its containers that was read anew within this time. */
#define FRESH_READ_MAX_AGE_USEC (5 * USEC_PER_SEC)

typedef struct NodeFacts {
    const char *name;
    const Labels *labels;                                 /* the true ones, never those of a hold */
    const Labels *no_execute_taints, *no_schedule_taints; /* or NULL */
    const Resources *allocatable;                         /* or NULL */
    const Strv *protected_namespaces;
    Rate delete_limit, cluster_delete_limit;
    bool hold_labels;
    bool paused;
    bool paused_automatic;   /* requests and releases go on */
    bool cordoned;           /* by someone else than podmend, or tainted for a drain */
    WorkloadCount workloads; /* needed only under PauseWhenFailing= */
    bool blind;              /* a source is down, or the kubelet has stopped reporting */
    bool state_writable;
    usec_t wall_usec; /* the node's wall clock, now */
    bool debug;       /* fill in Outcome.debug */
} NodeFacts;

typedef struct Facts {
    const Pod *pod;
    const RuntimeView *runtime;
    const PodVitals *vitals; /* or NULL */
    const Policy *policy;
    const SharedCopy *group; /* of the record that the policy names, or NULL */
    NodeFacts node;
    Neighbours neighbours; /* needed only where the policy may delete the pod */
    bool is_frozen;        /* as the last pass has asked */
    usec_t now;
    usec_t confirmed_usec;      /* when the last STEP_CONFIRM that succeeded was started */
    uint64_t recorded_revision; /* of the history that is on disk */
} Facts;
