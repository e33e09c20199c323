/* The part of a recycle that touches the node. The tenant is taken to be hostile. */
#pragma once

#include "policy/config/policy.h"

/* Blocks, so it is run in a child: freezes the pod, empties its emptyDirs except those that the policy keeps, kills its
 * containers and its sandbox, and thaws it. An error says what left a doubt; they are killed then too. Only after
 * -EAGAIN is the pod as it was: the view may be out of date. */
int wipe_pod(const char *kubelet_root, const Pod *pod, const Policy *policy, const RuntimeView *view, Error *error);
/* Quick. Ends a wipe that was cut short: a pod that is still frozen is killed and thawed. */
int wipe_thaw(const char *runtime_uid, Error *error);
