/* What the kernel says of a running container's memory. */
#pragma once

#include "basic/base.h"

/* A running container's memory that the kernel cannot reclaim, and its limit; in bytes. */
typedef struct MemorySample {
    uint64_t used, limit;
} MemorySample;

/* Never for a percentage of 0. */
bool memory_sample_is_over(MemorySample sample, uint64_t percent);
