/* Reads the limits of a container and of its pod, and what is held under them, from cgroup v1 or v2. */
#pragma once

#include "policy/model/memory-sample.h"

/* In bytes. What cannot be read is 0, and so is a limit that is not set. */
typedef struct MemoryUsage {
    uint64_t limit, pod_limit;
    uint64_t swap_limit; /* UINT64_MAX if only the node's swap bounds it */

    uint64_t resident; /* that the kernel cannot drop */
    uint64_t swapped, cache;
    uint64_t shared; /* the part of both that is in a tmpfs, and so outlives the container */
    uint64_t others; /* resident in the pod, but not in this container */
} MemoryUsage;

void memory_usage_read_limits(MemoryUsage *usage, const char *path, const char *pod_path, bool is_v2);
/* These two read memory.stat, which is costly. The container's figures come first. */
void memory_usage_read_container(MemoryUsage *usage, const char *path, bool is_v2);
void memory_usage_read_pod(MemoryUsage *usage, const char *pod_path, bool is_v2);

/* Under the limit that the container would hit first. It has no trend yet. */
MemorySample memory_usage_sample(const MemoryUsage *usage, uint64_t node_free_swap);
