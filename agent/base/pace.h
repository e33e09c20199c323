/* A rate with a burst, in one number: the time at which the bucket would be full again. */
#pragma once

#include "basic/base.h"

/* Takes a turn and returns 0, or returns how long it is until there is one. */
static inline usec_t pace_take(usec_t *full_usec, usec_t interval_usec, uint64_t burst, usec_t now) {
    usec_t wait = usec_sub(*full_usec, now + (burst - 1) * interval_usec);

    if (wait == 0)
        *full_usec = MAX(*full_usec, now) + interval_usec;
    return wait;
}
