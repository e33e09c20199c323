/* What the journal remembers of a pod. */
#pragma once

#include "agent/base/json.h"

#define RECALL_MAX 20

/* Appends the last RECALL_MAX entries to an array, oldest first. They are those of every pod that had
 * the name. */
int recall_pod(const char *namespace, const char *name, cJSON *entries, Error *error);
