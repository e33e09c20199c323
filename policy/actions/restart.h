/* The state machine of a restart in place. */
#pragma once

#include "policy/pass/pass.h"

/* These five are for start.c, which describes them. */
usec_t restart_prepare(Pass *pass, const Candidate *candidate);
bool restart_is_recording(const Pass *pass, const Candidate *candidate);
void restart_record(Pass *pass, const Candidate *candidate);
void restart_send(Pass *pass, usec_t send_by_usec);
void restart_withdraw(Pass *pass);

void restart_advance(Pass *pass);
/* A wipe has killed the containers, so the restart has nothing left to do. */
void restart_give_way(Pass *pass);
void restart_step_finished(Pass *pass, const Step *step, StepResult result, const char *message);
