/* The pod that a manifest would lead to. */
#pragma once

#include "agent/base/json.h"
#include "policy/model/pod.h"

/* A Pod, or the first pod of a workload under the workload's name, as the node would get it before it starts: with an
 * owner and without a status. Its rules for placement are left out. *ret is NULL for other kinds. */
int pod_from_manifest(const char *kind, const cJSON *object, Pod **ret, Error *error);
