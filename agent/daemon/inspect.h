/* The daemon's state as the JSON of `status` and `explain`. The caller frees the results. Text that comes from a pod
 * or a server is escaped here, so it can be printed as it is. */
#pragma once

#include "agent/daemon/manager.h"

/* The status without its pods. */
cJSON *inspect_agent(const Manager *manager);
cJSON *inspect_status(const Manager *manager);
/* name is NAMESPACE/POD. "present" is false for a pod that is not on the node. */
cJSON *inspect_pod(const Manager *manager, const char *name);
