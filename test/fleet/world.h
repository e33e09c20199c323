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
    usec_t origin_usec;      /* what its own clock showed when the world began */
    usec_t clock_ahead_usec; /* of its wall clock */
    bool is_paused, is_dry_run;
    bool has_covered_pod; /* now or earlier */
    SimPod **pods;
    size_t n_pods;

    usec_t cut_until_usec, slow_until_usec, watch_late_until_usec;
    usec_t disturbed_usec; /* the end of the last fault that it has met */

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
    usec_t created_usec, started_usec, signalled_usec, exited_usec; /* a frozen pod's run does not start */
    uint64_t number; /* of the generation, as the downward API has given it */
    End end;
    int32_t code;
    bool is_ready, is_removed;
    bool is_in_ring;
    struct Run *lost_peer; /* the run whose end has broken its ring */
} Run;

/* A container. */
struct Box {
    SimPod *pod;
    const char *name;
    Run **runs;
    size_t n_runs;
    usec_t backoff_usec;
    size_t n_runs_before; /* for the checks */
};

typedef struct BoxStatus {
    const Run *run, *exited_run;
    bool is_ready;
} BoxStatus;

/* One version of a pod in the API server. */
typedef struct ApiPod {
    BoxStatus boxes[BOXES_MAX];
    bool is_ready, is_terminating, is_gone, has_sync;
    uint64_t generation;
    usec_t ready_changed_usec;
    Truth healthy;
    const char *healthy_reason;
} ApiPod;

struct SimPod {
    Workload *workload;
    Node *node;
    size_t ordinal, number; /* the latter counts all of the workload's pods */
    char *uid, *name;
    usec_t created_usec;
    usec_t broken_usec; /* from then on each of its runs crashes; or 0 */
    bool is_frozen;
    bool was_left_out; /* of the last generation */
    bool was_seated;
    Box boxes[BOXES_MAX];
    ApiPod api;
    ApiPod *versions;
    size_t n_versions;
    usec_t sync_usec; /* the kubelet's next look, or 0 */

    Entry *entry; /* NULL unless the agent runs and knows it */
    char *file;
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
    BOND_RING,   /* all exit at once */
    BOND_LEADER, /* all but the first do; that one takes any new peer */
    BOND_LATE,   /* the same, after a minute */
    BOND_HANG,   /* they never exit, and never meet a new peer */
    N_BONDS,
} Bond;

/* An incident that the API server has accepted. */
typedef struct Outbreak {
    usec_t opened_usec, ended_usec;
    bool counts;                /* towards FailureLimit= */
    bool is_agreed, is_refused; /* the group's deletion */
    const char *culprit;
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
    bool replaces_at_once;     /* under another name, and not only when the old pod is gone */
    bool cannot_freeze, reads_generation, is_removed;
    usec_t lost_unseen_usec; /* when a member has gone whose node could never tell of it */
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
    size_t n_outbreaks, n_evicted, n_failures;
    uint64_t generation;
    usec_t generation_usec, emptied_usec; /* when the last one began, and when no member was left */
};

/* One version of a ConfigMap. */
typedef struct Stored {
    char *name, *version;
    cJSON *object;       /* NULL if it was deleted */
    SharedRecord record; /* decoded once, for all that read it */
    bool is_damaged;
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
    bool has_wrong_clock;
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
