/* What keeps a pod from being cleaned in place: all that a tenant can change beyond the reach of a recycle. */
#pragma once

#include "policy/config/policy.h"

/* What in the spec keeps a recycle from being complete, or NULL. The caller frees it. */
char *pod_spec_doubt(const Pod *pod, const Policy *policy);
/* For a pod whose doubts are accepted. */
bool pod_may_have_any_device(const Pod *pod, const Policy *policy);
