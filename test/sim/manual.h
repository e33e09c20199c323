/* The manual's numbers. The checks use these and none of policy/'s, so that a wrong number there shows. */
#pragma once

#include "test/sim/world.h"

#define MANUAL_SETTLE_USEC SECONDS(10)
#define MANUAL_START_CHECK_USEC SECONDS(10)
#define MANUAL_RETRY_USEC SECONDS(30)
#define MANUAL_DRAIN_PATIENCE_USEC SECONDS(15)
#define MANUAL_HURRIED_MAX 20
#define MANUAL_FRESH_READ_USEC SECONDS(5)
/* After this long without the kubelet's word, an exit may be reported provisionally. */
#define MANUAL_STATUS_USEC SECONDS(15)
#define MANUAL_OOM_USEC SECONDS(5)
#define MANUAL_QUIET_USEC SECONDS(600)
/* A recycle that takes longer has failed. */
#define MANUAL_RECYCLE_USEC SECONDS(300)
#define MANUAL_MASS_FAILURE 3
/* How long a pod that was restarted for its memory, and is not ready again, holds up the others of its owner. */
#define MANUAL_RETURN_USEC SECONDS(120)

/* 10 s, 20 s and so on up to 5 min. */
static inline usec_t manual_spacing(uint64_t streak) {
    static const unsigned seconds[] = {10, 20, 40, 80, 160, 300};

    return SECONDS(seconds[MIN(streak, ELEMENTSOF(seconds) - 1)]);
}
