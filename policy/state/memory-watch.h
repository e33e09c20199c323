/* What RestartAtMemory= remembers of one container. It holds no pointer. */
#pragma once

#include "basic/base.h"

typedef struct MemoryWatch {
    uint64_t resting_hash; /* of the run that has come to rest over the threshold */
    usec_t due_age_usec;   /* the age at which the last run was found to leak */
    usec_t proven_usec;    /* the age of the last run that went on growing through its trial, or 0 */
    uint64_t n_restarts;   /* since then */
    uint64_t n_young;      /* restarts of young runs, in all */
    bool was_killed;       /* left alone after too many of those, it was OOM-killed */

    /* Volatile: of the run that was sampled last. */
    uint64_t run_hash;
    usec_t started_usec;
    usec_t due_until_usec;
    bool is_high; /* past the level at which a trial can end */
    bool is_over, is_rising;
    usec_t since_usec; /* when either of those last changed */
} MemoryWatch;
