/* What a pod's annotations ask for. */
#pragma once

#include "policy/pass/pass.h"

void requests_observe(Pass *pass);
void requests_propose(const Pass *pass, Decision *decision);
void requests_note_restarted(Pass *pass, const char *token);
/* The pod's restart request, if it has one, needs no restart any more. */
void requests_settle_restart(Pass *pass);
void requests_want_answer(Pass *pass);
