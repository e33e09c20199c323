/* From the API server's JSON to the model. */
#pragma once

#include "agent/base/json.h"
#include "policy/model/names.h"
#include "policy/model/pod.h"

/* Names and UIDs are checked, so they are safe in paths and URLs. */
int pod_decode(const cJSON *json, Pod **ret, Error *error);
/* subresource is "" or starts with a slash. The caller frees the result. */
char *pod_api_path(const PodRef *pod, const char *subresource);
/* metadata.resourceVersion as a number, or 0. */
uint64_t object_version(const cJSON *json);

/* As Kubernetes writes it. */
void json_add_time(cJSON *object, const char *key, usec_t wall_usec);
