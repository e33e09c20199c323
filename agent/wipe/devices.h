/* The devices that containers really have. A runtime can add some that no spec shows, as for a GPU. */
#pragma once

#include "policy/config/policy.h"

/* Blocks, so it is run in a child. Gives -EPERM if a main container or a sidecar has one that is not the usual kind,
 * and that AcceptDoubts= does not name. */
int devices_check(const Pod *pod, const Policy *policy, const RuntimeView *view, Error *error);
