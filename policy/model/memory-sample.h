/* What is known of a running container's memory. */
#pragma once

#include "basic/base.h"

typedef struct MemorySample {
    /* In bytes. The limit is the one with the least room left, and includes the swap that the container may use. */
    uint64_t used, limit; /* what the kernel cannot reclaim under it */
    uint64_t own;         /* the part of that which a restart of this container frees */
    bool is_pod_limit;    /* a notable part of what is used is not this container's */

    /* The trend of its own part. Known only over the threshold. */
    usec_t full_in_usec; /* when steady growth will reach the limit; 0 without such growth */
    bool is_sustained;   /* that growth has lasted longer than a burst does */
    bool is_rising;      /* it has gone up just now */
} MemorySample;

/* Never for a percentage of 0. */
bool memory_sample_is_over(MemorySample sample, uint64_t percent);
uint64_t memory_sample_room(MemorySample sample);
