/* Whether the node itself is at fault: pods of several workloads were deleted here, none on other nodes, and new pods
 * of each have stayed healthy elsewhere. The owners' shared records tell that. */
#pragma once

#include "policy/shared/shared.h"

#define FAILING_WORKLOADS_MIN 3

typedef struct FailingNode {
    Strv workloads;   /* NAMESPACE/NAME of those that fail here and are well elsewhere; the caller frees them */
    usec_t wake_usec; /* when to review it again, or USEC_INFINITY */
} FailingNode;

/* It asks for the readings that it needs, and notes in the limiter what they show. */
FailingNode failing_node_review(DeleteLimiter *limiter, const char *node_name, usec_t now);
/* A new pod has become healthy here, so its workload no longer speaks against the node. */
void failing_node_note_health(DeleteLimiter *limiter, const PodRef *pod);
