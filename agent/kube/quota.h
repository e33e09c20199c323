/* Whether a namespace's ResourceQuotas would admit a pod's replacement once the pod has gone. */
#pragma once

#include "agent/base/json.h"

/* Takes the list and the pod as the API server has them. Gives the obstacle, which the caller frees, or NULL. */
char *quotas_find_obstacle(const cJSON *list, const cJSON *pod);
