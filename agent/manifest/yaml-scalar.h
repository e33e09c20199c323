#pragma once

#include "agent/base/json.h"

/* A scalar without quotes or a tag, typed as kubectl types it, which is by YAML 1.1: yes is true, and 0644 is 420. */
cJSON *yaml_plain_scalar(const char *text);
