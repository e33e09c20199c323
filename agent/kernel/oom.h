/* OOM kills: from eBPF, or else from the cgroups' counters. PODMEND_OOM_SOURCE=cgroup forces the latter. */
#pragma once

#include "agent/base/cgroup.h"
#include "policy/pod.h"

#define OOM_CANDIDATES_MAX 4

typedef struct OomKill {
    /* The containers whose cgroups enclose the victim, outermost first. The first one that the runtime knows is it. */
    char ids[OOM_CANDIDATES_MAX][CONTAINER_ID_LENGTH + 1];
    size_t n_ids;
    uint64_t count; /* a group kill is one */
    uint32_t pid;   /* 0, with an empty comm, from the counters */
    char comm[17];
} OomKill;

typedef struct Oom Oom;

typedef struct OomHandlers {
    void (*killed)(void *userdata, const OomKill *kill);
    void (*dropped)(void *userdata, uint64_t count); /* the ring buffer was full */
    void *userdata;
} OomHandlers;

/* Never fails: it falls back. */
Oom *oom_new(const OomHandlers *handlers);
void oom_free(Oom *oom);
/* NULL while eBPF is in use; else why it is not. */
const char *oom_fallback_reason(const Oom *oom);

/* For the counters; with eBPF these do nothing. Both may call killed() before they return.
 * The first is called with each new view of a pod, before it is judged, and with an empty one when the pod is gone.
 * What is counted in a view that is a baseline happened before the agent was there. */
void oom_pod_changed(Oom *oom, const char *runtime_uid, const RuntimeView *view, bool baseline);
/* The container's process has just ended, and its cgroup is about to go. */
void oom_container_exiting(Oom *oom, const char *id);
