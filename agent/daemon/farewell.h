/* Takes back what the daemon has said of the present, when it is stopped and no successor is about to keep it true. */
#pragma once

#include "agent/daemon/manager.h"

/* Runs the loop for at most some seconds. No pod is reconciled any more. */
void farewell_say(Manager *manager);
