/* Private to decode.c. */
#pragma once

#include "agent/base/json.h"
#include "policy/model/pod.h"

int pod_decode_spec(const cJSON *spec, Pod *pod, Error *error);
