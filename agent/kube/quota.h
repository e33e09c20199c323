/* Whether a namespace's ResourceQuotas would admit a pod's replacement. */
#pragma once

#include "agent/base/json.h"

typedef enum QuotaVerdict {
    QUOTA_HAS_ROOM,
    QUOTA_FULL, /* there is room once the pod has gone, which another pod could take */
    QUOTA_REFUSES,
} QuotaVerdict;

/* Takes the list and the pod as the API server has them. Unless there is room, the caller frees *ret_obstacle. */
QuotaVerdict quotas_judge(const cJSON *list, const cJSON *pod, char **ret_obstacle);
