/* What happens next to a pod, and when, if nothing changes. */
#pragma once

#include "agent/daemon/manager.h"

/* The array "next" of `status` and `explain`, actions first. The entry must have a pod. The caller frees it. */
cJSON *next_steps_of_pod(const Entry *entry);
