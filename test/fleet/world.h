/* What is true in the simulated cluster. All times are the API server's, to the microsecond. The world owns all that it
 * has made until the end of the seed, so no pointer into it goes stale. */
#pragma once

#include "agent/base/json.h"
#include "policy/reconcile.h"

#define SECONDS(n) ((usec_t)(n)*USEC_PER_SEC)
#define MSEC(n) ((usec_t)(n)*USEC_PER_MSEC)
#define MINUTES(n) ((usec_t)(n)*USEC_PER_MINUTE)
#define BOXES_MAX 2
#define GRACE_USEC SECONDS(30)

typedef struct Agent Agent;
typedef struct Box Box;
typedef struct Entry Entry;
typedef struct SimPod SimPod;
typedef struct Workload Workload;

typedef struct Node {
    char *name;
    usec_t origin_usec; /* what its own clock showed when the world began */
    bool is_paused, is_dry_run;
    bool has_covered_pod; /* now or earlier */
    SimPod **pods;
    size_t n_pods;

    usec_t cut_until_usec, slow_until_usec, watch_late_until_usec;
    usec_t disturbed_usec; /* the end of the last fault that it has met */
    usec_t halted_usec;    /* the same for a kill or a slow disk */

    Agent *agent; /* NULL while it is down */
    uint64_t life;
    char *file;
} Node;

typedef enum End {
    END_NONE,
    END_CRASH,
    END_FOLLOWED, /* it has lost a peer */
    END_STOPPED,  /* by podmend */
    END_DELETED,
} End;

typedef struct Run {
    Box *box;
    char *id;
    uint64_t attempt;
    usec_t started_usec, signalled_usec, exited_usec;
    End end;
    int32_t code;
    bool is_ready, is_removed;
    bool is_in_ring;
    struct Run *lost_peer; /* the run whose end has broken its ring */

    bool was_restarted, has_incident; /* for the checks */
} Run;

/* A container. */
struct Box {
    SimPod *pod;
    const char *name;
    Run **runs;
    size_t n_runs;
    usec_t backoff_usec;
    size_t n_incidents_served, n_runs_before; /* for the checks */
};

typedef struct BoxStatus {
    const Run *run, *exited_run;
    bool is_ready;
} BoxStatus;

/* One version of a pod in the API server. */
typedef struct ApiPod {
    BoxStatus boxes[BOXES_MAX];
    bool is_ready, is_terminating, is_gone, has_sync;
    usec_t ready_changed_usec;
    Truth healthy;
    const char *healthy_reason;
} ApiPod;

struct SimPod {
    Workload *workload;
    Node *node;
    size_t ordinal;
    char *uid;
    usec_t created_usec;
    usec_t broken_usec; /* from then on each of its runs crashes; or 0 */
    bool was_moved;     /* someone else has deleted it */
    bool was_kept;      /* its deletion has been blocked, or has failed */
    Box boxes[BOXES_MAX];
    ApiPod api;
    ApiPod *versions;
    size_t n_versions;
    usec_t sync_usec; /* the kubelet's next look, or 0 */

    Entry *entry; /* NULL unless the agent runs and knows it */
    char *file;
    usec_t slowest_trip_usec; /* of its node's requests for the group's record */
};

typedef enum Kind {
    KIND_UNCOVERED,
    KIND_REPLICAS, /* Recovery=Delete */
    KIND_RESTART_GROUP,
    KIND_DELETE_GROUP,
} Kind;

/* How the members of a group take the end of a peer. A ring forms whenever all of them are ready. */
typedef enum Bond {
    BOND_NONE,
    BOND_RING,   /* all exit */
    BOND_LEADER, /* all but the first exit */
    N_BONDS,
} Bond;

/* An incident that the API server has accepted, dated by the exits that have really happened. */
typedef struct Outbreak {
    usec_t decided_usec, opened_usec;
    usec_t first_failed_usec, last_failed_usec; /* the exits that it can stand for */
    usec_t doubt_usec;                          /* how well its opener knew the server's time */
    usec_t due_usec;                            /* at the earliest */
    uint64_t streak;
    bool deletes;
} Outbreak;

/* One owner, which for the last two kinds is one group. */
struct Workload {
    char *name;
    Kind kind;
    Bond bond;
    size_t size, n_boxes;
    Rate owner_limit, failure_limit;
    uint64_t replace_limit;
    PolicySection sections[3]; /* its policy, a shadow that says the same, and one for nodes with a dry run */
    bool is_hopeless;          /* its new pods are broken too */
    bool replaces_at_once;     /* and not only when the old pod is gone */
    usec_t warmup_usec, stop_usec;
    usec_t refuses_until_usec; /* its disruption budget */
    bool is_never_evicted;     /* not even in a dry run */

    SimPod **pods; /* all that it has ever had */
    size_t n_pods;

    /* For the checks. */
    usec_t *evictions;
    size_t n_evictions;
    uint64_t streak;
    usec_t damaged_usec;
    Outbreak *outbreaks;
    size_t n_outbreaks;
};

/* One version of a ConfigMap. */
typedef struct Stored {
    char *name, *version;
    cJSON *object; /* NULL if it was deleted */
} Stored;

typedef enum Verb {
    VERB_GET_RECORD,
    VERB_CREATE_RECORD,
    VERB_UPDATE_RECORD,
    VERB_LIST_RECORDS,
    VERB_GET_POD,
    VERB_GET_NODE,
    VERB_EVICT,
    VERB_DRY_RUN,
    VERB_PATCH_STATUS,
    N_VERBS,
} Verb;

typedef struct Traffic {
    uint64_t requests[N_VERBS];
    uint64_t conflicts;
} Traffic;

typedef struct World {
    uint64_t seed, random;
    usec_t born_usec, now;
    usec_t calm_usec; /* when the faults stop */
    usec_t busy_usec; /* when a run last began or ended, or a shared record was last asked for */
    Rate cluster_limit;
    usec_t denied_from_usec, denied_until_usec; /* the manifest is missing */
    usec_t repaired_usec;                       /* when a damaged record was last written anew */

    Node *nodes;
    size_t n_nodes;
    Workload **workloads;
    size_t n_workloads;
    usec_t *evictions;
    size_t n_evictions;
    Traffic traffic;
} World;

extern World world;
