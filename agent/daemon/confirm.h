/* The reading that precedes an action: the pod, the Node and the containers, all anew. */
#pragma once

#include "agent/daemon/entry.h"

/* The entry must have a pod. The result goes to its executor. */
void confirm_start(Entry *entry);
void confirm_cancel(Entry *entry);
