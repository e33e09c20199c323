/* Amounts of resources. The caller frees the results with resources_done(). */
#pragma once

#include "agent/base/json.h"
#include "policy/model/resources.h"

Resources resources_decode(const cJSON *list);
/* What the scheduler sets aside for a pod with this spec. */
Resources pod_decode_requests(const cJSON *spec);
