/* Which ends of a container the kubelet cannot have caused. */
#pragma once

#include "policy/pass/pass.h"

/* Whether the kernel has shown that the kubelet cannot have caused the instance's end. */
bool death_is_spontaneous(const Pass *pass, const Instance *instance);
