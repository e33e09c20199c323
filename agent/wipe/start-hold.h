/* Holds back a pod's next runs. The runtime puts a new container's first process into the pod's cgroup before the
 * program is loaded, so while that is frozen the kubelet's start waits: no probe runs, and nothing counts as a crash.
 */
#pragma once

#include "policy/model/pod.h"

/* Gives -EBUSY if a container runs or is starting. Neither of these blocks. */
int start_hold_begin(const char *runtime_uid, const RuntimeView *view, Error *error);
int start_hold_end(const char *runtime_uid, Error *error);
