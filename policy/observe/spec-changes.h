/* Changes to a pod's spec for which the kubelet replaces a container. */
#pragma once

#include "policy/pass/pass.h"

void spec_changes_observe(Pass *pass);
