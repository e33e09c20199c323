/* The part of a restart in place that ends its targets. */
#pragma once

#include "policy/pass/pass.h"

void target_set_state(Pass *pass, Target *target, TargetState state);
bool target_is_alive(const Pass *pass, const Target *target);

/* Returns whether any is still alive. With a brake on, only those that have had their signal are seen through. */
bool stopping_advance(Pass *pass, bool braked);
void stopping_suspend(Pass *pass);
/* What the kubelet starts while a group is still stopping is of no generation, and has to end too. Returns whether
 * there is such a run. */
bool stopping_add_early_runs(Pass *pass);
