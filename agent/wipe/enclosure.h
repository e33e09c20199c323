/* Whether the freezer and SIGKILL reach all that a pod runs. With a runtime that has a kernel of its own, in a process
 * or in a virtual machine, they need not: the containers' cgroups are then missing or empty. */
#pragma once

#include "policy/config/policy.h"

/* Takes the path of the pod's cgroup, which must be frozen. The error says what is out of reach. It is -EAGAIN
 * where a container may only have ended since the view was read. */
int enclosure_check(const char *path, const RuntimeView *view, Error *error);
