/* Brings a pod's history up to date with the facts, and moves on the actions that are under way. It starts none. */
#pragma once

#include "policy/pass/pass.h"

void policy_observe(Pass *pass);
