/* What a pod's annotations ask for. */
#pragma once

#include "policy/pass/pass.h"

void requests_observe(Pass *pass);
bool restart_request_is_pending(const Pass *pass);
void requests_note_restarted(Pass *pass, const char *token);
/* The pod's restart request, if it has one, needs no restart any more. */
void requests_settle_restart(Pass *pass);
void requests_want_answer(Pass *pass);
