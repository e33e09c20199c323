/* What the node has measured of a pod's runs, and read about them, for a diagnosis. None of it is stored. What is not
 * known is zero. */
#pragma once

#include "policy/model/death.h"
#include "policy/model/memory-history.h"

#define LARGEST_PROCESSES_MAX 3
#define QUOTE_MAX ((size_t)300) /* of the kubelet's or the runtime's words */

typedef enum ProbeKind {
    PROBE_KIND_NONE,
    PROBE_KIND_LIVENESS,
    PROBE_KIND_STARTUP,
} ProbeKind;

static const char *const probe_kind_names[] = {"none", "liveness", "startup"};

typedef struct ProcessSize {
    uint32_t pid;
    char name[PROCESS_NAME_SIZE];
    uint64_t bytes;
} ProcessSize;

/* From the first sample in which the run's memory reached a new high to the last. */
typedef struct Effort {
    usec_t span_usec, cpu_usec;
} Effort;

/* At the run's last OOM kill, in bytes. */
typedef struct OomVitals {
    usec_t usec;
    OomScope scope;
    uint64_t held;       /* by the container, without the page cache */
    uint64_t total;      /* under the limit that was hit */
    uint64_t tmpfs_used; /* the part of that in the pod's files */
    char *tmpfs_name;    /* of the fullest: "volume cache" or "/dev/shm" */
    MemoryRise growth, spike;
    Effort effort;
    ProcessSize largest[LARGEST_PROCESSES_MAX];
} OomVitals;

/* When the runtime asked the run to stop. */
typedef struct StopVitals {
    uint64_t n_periods, n_throttled; /* of the CPU limit, in which the container had work; over the span before */
    usec_t span_usec;
    uint64_t limit_millicores;

    uint64_t n_blocked; /* threads that were in uninterruptible sleep, and still are a moment later */
    char blocked_name[PROCESS_NAME_SIZE];
    char blocked_in[48]; /* a function of the kernel */
} StopVitals;

/* Forks that were refused, as of the last sample. */
typedef struct ForkVitals {
    uint64_t n_refused;
    usec_t sampled_usec, refused_usec; /* the latter is that of the last sample that showed more */
} ForkVitals;

/* What the kubelet and the runtime have logged about the end of a run. */
typedef struct LoggedEnd {
    bool is_awaited;
    bool was_asked_to_stop; /* through CRI */
    bool by_kubelet;
    bool is_complete; /* the kubelet logs its probes, and no entry up to the run's end is missing */
    bool hook_has_failed;
    ProbeKind failed_probe;
    char *output; /* of the probe or the postStart hook */
} LoggedEnd;

typedef struct RunVitals {
    char *id;
    uint64_t memory_limit;
    MemoryHistory memory;
    Effort effort;
    OomVitals oom;
    StopVitals stop;
    ForkVitals forks;
    LoggedEnd log;
} RunVitals;

typedef struct PodVitals {
    RunVitals **runs;
    size_t n_runs;
    char *mount_error; /* the kubelet's words for a Secret or ConfigMap that a volume lacks */
} PodVitals;

/* pod may be NULL. */
static inline RunVitals *pod_vitals_find(const PodVitals *pod, const char *id) {
    for (size_t i = 0; pod && i < pod->n_runs; i++)
        if (streq(pod->runs[i]->id, id))
            return pod->runs[i];
    return NULL;
}
