/* What RestartAtMemory= remembers of one container. It holds no pointer. */
#pragma once

#include "basic/base.h"

typedef struct MemoryWatch {
    uint64_t over_hash;    /* of the run that is over the threshold */
    uint64_t bar_permille; /* of its limit, which it must reach too */
    uint64_t streak;       /* restarts for memory that came in quick succession */
    uint64_t restarted_attempt;
    bool leaks; /* left alone, it was OOM-killed */
} MemoryWatch;
