/* An OOM kill, as either source tells it. */
#pragma once

#include "agent/base/cgroup.h"
#include "policy/model/pod.h"
#include "policy/model/vitals.h"

#define OOM_CANDIDATES_MAX 4

typedef struct OomKill {
    /* The containers whose cgroups enclose the victim, outermost first. The first one that the runtime knows is it. */
    char ids[OOM_CANDIDATES_MAX][CONTAINER_ID_LENGTH + 1];
    Shortage shortages[OOM_CANDIDATES_MAX]; /* as seen from each; zero from the counters */
    uint64_t used[OOM_CANDIDATES_MAX];      /* the bytes that each was charged with; likewise */
    size_t n_ids;
    uint64_t count; /* a group kill is one */
    uint32_t pid;   /* 0, with an empty comm, from the counters */
    char comm[17];
    ProcessSize victim;
    usec_t session_usec; /* by the monotonic clock, as SightedVictim has it; 0 if the whole container was killed */
} OomKill;

typedef struct KernelHandlers {
    void (*killed)(void *userdata, const OomKill *kill);
    void (*killed_too)(void *userdata, const OomKill *kill); /* a further process of the last kill */
    void (*dropped)(void *userdata, uint64_t count);         /* OOM kills, since the ring buffer was full */
    /* A process that may be the main one of this container or sandbox has ended. id is NULL if exits were missed. */
    void (*exited)(void *userdata, const char *id, usec_t born_usec);
    /* The runtime has asked this container to stop. */
    void (*stopping)(void *userdata, const char *id);
    void *userdata;
} KernelHandlers;
