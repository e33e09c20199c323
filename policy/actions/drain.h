/* Takes a pod out of its Services before a restart in place touches it, and puts it back. */
#pragma once

#include "policy/pass/pass.h"

/* Whether the restart's hooks and signals may begin. */
bool drain_advance(Pass *pass);
/* While podmend is blind, a pod that nothing has been done to yet goes back into its Services. */
void drain_suspend(Restart *restart);
void drain_services_checked(Pass *pass, StepResult result);
void drain_want_conditions(Pass *pass, const Decision *decision);
