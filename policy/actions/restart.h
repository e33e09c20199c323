/* The state machine of a restart in place. */
#pragma once

#include "policy/pass/pass.h"

void restart_begin(Pass *pass, const Intent *intent);
void restart_add_target(Pass *pass, const Container *container);
void restart_advance(Pass *pass);
void restart_suspend(Pass *pass);
/* A wipe has killed the containers, so the restart has nothing left to do. */
void restart_give_way(Pass *pass);
/* The restarts so far no longer space the next one. */
void restart_forgive(History *history);
void restart_step_finished(Pass *pass, const Step *step, StepResult result, const char *message);
