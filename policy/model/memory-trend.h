/* Finds steady growth in the samples of one run. Whoever takes the samples keeps the trend, so that a pod under its
 * threshold is never woken, and nothing of it is stored. All zero is a trend with no samples. */
#pragma once

#include "policy/model/memory-sample.h"

#define TREND_SCALES 20
#define TREND_PERIODS 4

typedef struct TrendPeriod {
    usec_t began_usec;
    uint64_t floor; /* its lowest sample */
} TrendPeriod;

typedef struct MemoryTrend {
    /* The newest first. The periods of each scale are twice as long as those of the one before. */
    TrendPeriod periods[TREND_SCALES][TREND_PERIODS];

    uint64_t mark; /* the last sample that counted as a move */
    usec_t rose_usec;
    uint64_t high; /* since the last fall */
    uint64_t peak; /* the highest that it has fallen from */
    usec_t fell_usec;
    bool was_over, was_rising;
} MemoryTrend;

/* The least change that counts as a move under this limit. */
uint64_t memory_trend_step(uint64_t limit);
/* Takes the sample's figures in, and fills in its trend. Returns whether the policy needs to see it. */
bool memory_trend_update(MemoryTrend *trend, MemorySample *sample, uint64_t percent, usec_t now);
