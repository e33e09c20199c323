/* Connects the sources to the entries: what the runtime, the API server and the kernel say marks a pod for reconciling.
 */
#pragma once

#include "agent/daemon/manager.h"

/* Nothing is heard from them before the loop runs. */
void sources_start(Manager *manager);
void sources_stop(Manager *manager);
/* With force, it is taken even if a newer version is known. */
int sources_take_node(Manager *manager, const cJSON *json, bool force, Error *error);
