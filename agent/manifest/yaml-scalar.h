#pragma once

#include "agent/base/json.h"

/* A scalar without quotes or a tag, typed as kubectl types it, which is by YAML 1.1: yes is true, and 0644 is 420. */
cJSON *yaml_plain_scalar(const char *text);
/* The key that kubectl makes of a scalar, such as "true" for yes, or NULL if it makes none. The caller frees it. */
char *yaml_key_text(const cJSON *scalar);
