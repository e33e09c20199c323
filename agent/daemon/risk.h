/* Works out ahead of time which pods a restart of the kubelet would kill. This is the one question about all pods at
 * once, so it is asked only while some pod does not match the node, and at most twice a second. */
#pragma once

#include "agent/daemon/manager.h"

Risk *risk_new(Manager *manager);
void risk_free(Risk *risk);
void risk_touch(Manager *manager);
/* The manager has a new configuration, which may name another identity for holds. */
void risk_reload(Manager *manager);
