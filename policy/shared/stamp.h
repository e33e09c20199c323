/* A "stamp" is a time by the API server's clock, in microseconds. */
#pragma once

#include "basic/base.h"

/* The API servers of one cluster may disagree by this much. */
#define SKEW_MAX_USEC USEC_PER_MINUTE

/* The server tells its time in whole seconds, and the answer takes a while, so a moment is known only this well. */
typedef struct Moment {
    usec_t earliest, latest;
} Moment;
