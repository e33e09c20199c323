/* Keeps the Node's condition podmend.io/PodsFailHere up to date. A node that never had it True does not get it. */
#pragma once

#include "agent/daemon/manager.h"

NodeCondition *node_condition_new(Manager *manager);
void node_condition_free(NodeCondition *condition);
/* For a daemon that is about to end, and could then not clear it. It runs the loop for a moment. */
void node_condition_withdraw(NodeCondition *condition);
/* The Node has changed, or a pod was deleted. */
void node_condition_touch(NodeCondition *condition);
