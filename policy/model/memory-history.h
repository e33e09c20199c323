/* A coarse history of the memory that one run has held, and the shape of its end. */
#pragma once

#include "basic/base.h"

#define MEMORY_HISTORY_MAX 64
#define MEMORY_CHART_POINTS 40

typedef struct MemoryPoint {
    uint32_t ticks; /* since the first one */
    uint32_t kib;
} MemoryPoint;

/* Starts zeroed. Once it is full, it grows coarser towards the past. */
typedef struct MemoryHistory {
    usec_t first_usec;
    size_t n;
    MemoryPoint points[MEMORY_HISTORY_MAX];
} MemoryHistory;

/* How the memory came to its last value. All zero where the history does not have that shape. */
typedef struct MemoryRise {
    uint64_t from; /* bytes */
    usec_t span_usec;
    uint64_t per_minute; /* of steady growth */
    usec_t flat_usec;    /* before a spike */
} MemoryRise;

void memory_history_add(MemoryHistory *history, usec_t usec, uint64_t bytes);
usec_t memory_history_span(const MemoryHistory *history);

MemoryRise memory_history_find_growth(const MemoryHistory *history);
MemoryRise memory_history_find_spike(const MemoryHistory *history);

/* The bytes at MEMORY_CHART_POINTS evenly spaced times, with spaces between; NULL for fewer than two samples. The
 * caller frees it. */
char *memory_history_format(const MemoryHistory *history);
