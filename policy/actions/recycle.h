/* The state machine of a recycle. */
#pragma once

#include "policy/pass/pass.h"

void recycle_begin(Pass *pass, const Intent *intent);
void recycle_advance(Pass *pass);
void recycle_step_finished(Pass *pass, const Step *step, StepResult result, const char *message);
