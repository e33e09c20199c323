/* Whether a pod is doing work that would be lost with it. */
#pragma once

#include "policy/model/pod.h"

/* It blocks for some seconds. Gives -EBUSY, and what the pod does as the error's message, if it is. */
int activity_check(const char *kubelet_root, const Pod *pod, const RuntimeView *view, Error *error);
