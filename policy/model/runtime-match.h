/* Whether a runtime is the one that runs this node's pods. Another one answers just as well, and knows none of them,
 * which would read as the death of every sandbox. */
#pragma once

#include "policy/model/pod.h"

/* The verdict on several pods is the greatest of theirs. */
typedef enum RuntimeMatch {
    RUNTIME_MATCH_UNKNOWN,
    RUNTIME_MATCH_NO, /* the status shows a running container, and the runtime knows none that it shows */
    RUNTIME_MATCH_YES,
} RuntimeMatch;

RuntimeMatch runtime_match_pod(const Pod *pod, const RuntimeView *view);
