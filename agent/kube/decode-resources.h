/* Amounts of resources. The caller frees the results with resources_done(). */
#pragma once

#include "agent/base/json.h"
#include "policy/model/resources.h"

Resources resources_decode(const cJSON *list);
/* The sum for a pod with this spec, of "resources.requests" or of "resources.limits". The first is what the scheduler
 * sets aside. */
Resources pod_decode_resources(const cJSON *spec, const char *field);
