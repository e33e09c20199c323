/* The state machine of a recycle. */
#pragma once

#include "policy/pass/pass.h"

/* These five are for start.c, which describes them. */
usec_t recycle_prepare(Pass *pass, const Candidate *candidate);
bool recycle_is_recording(const Pass *pass, const Candidate *candidate);
void recycle_record(Pass *pass, const Candidate *candidate);
void recycle_send(Pass *pass, usec_t send_by_usec);
void recycle_withdraw(Pass *pass);

void recycle_advance(Pass *pass);
void recycle_step_finished(Pass *pass, const Step *step, StepResult result, const char *message);
