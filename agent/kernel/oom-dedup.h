/* Turns the kernel's marks into OOM kills. It marks more than it kills: each thread of a dying process that asks for
 * memory, a task that was ending anyway, and each member of a group. */
#pragma once

#include "agent/kernel/oom.h"
#include "agent/kernel/sighting.h"

#define OOM_DEDUP_SIZE 64

typedef struct Mark {
    uint64_t time_nsec, cgroup, kills;
    uint32_t tgid;
    uint64_t group; /* stands for the container, if it is killed as a whole; else 0 */
} Mark;

/* Starts zeroed. */
typedef struct OomDedup {
    Mark recent[OOM_DEDUP_SIZE];
    size_t n_marks;
} OomDedup;

/* Whether the mark is a new kill within a container. */
bool oom_dedup_is_new(OomDedup *dedup, const Sighting *sighting, OomKill *ret);
OomKill oom_kill_from_sighting(const Sighting *sighting);
