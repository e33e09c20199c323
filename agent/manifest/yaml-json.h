/* YAML as Kubernetes uses it, read into JSON values. */
#pragma once

#include "agent/base/json.h"

#define YAML_DEPTH_MAX 32
#define YAML_VALUES_MAX 20000

/* The first document. Scalars are strings or null. An error starts with PATH:LINE and quotes none of the text. */
int yaml_to_json(const char *path, const char *text, cJSON **ret, Error *error);
