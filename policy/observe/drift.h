/* Whether the node's labels still match the pod. */
#pragma once

#include "policy/pass/pass.h"

void drift_observe(Pass *pass);
