/* Private to agent/kube/: what in a pod's spec lets a tenant change things that a recycle cannot reach. */
#pragma once

#include "agent/base/json.h"
#include "policy/model/pod.h"

void pod_decode_doubts(const cJSON *spec, Pod *pod);
/* For a volume that is mounted. */
void volume_decode_doubts(const cJSON *volume, Pod *pod);
