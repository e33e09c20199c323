/* A release or a rule asks for a clean pod. That is a recycle, or a deletion in any doubt. */
#pragma once

#include "policy/pass/pass.h"

void cleaning_propose_for_release(const Pass *pass, Decision *decision);
void cleaning_propose_for_rules(const Pass *pass, Decision *decision);
bool cleaning_exit_has_released(const Pass *pass);
