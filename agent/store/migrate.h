/* Rewrites the JSON of a state file in an older format as that of the present one. */
#pragma once

#include "agent/base/json.h"

/* What is malformed is left for the reader to refuse. */
void migrate_from_version_1(cJSON *json);
void migrate_from_version_3(cJSON *json);
