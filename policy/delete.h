/* When a pod is deleted. */
#pragma once

#include "policy/pass/pass.h"

void delete_decide(Pass *pass);
void delete_order_checked(Pass *pass, StepResult result, const char *message);
