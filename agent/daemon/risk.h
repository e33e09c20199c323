/* Works out ahead of time which pods a restart of the kubelet would kill. This is the one question about all pods at
 * once, so it is asked only while some pod does not match the node, and at most twice a second. */
#pragma once

#include "agent/daemon/manager.h"

void risk_touch(Manager *manager);
/* The handler of the manager's risk_timer. */
void risk_assess(void *userdata);
