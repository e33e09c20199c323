/* RestartAtMemory=. */
#pragma once

#include "policy/pass/pass.h"

void memory_observe(Pass *pass);
void memory_propose(const Pass *pass, Decision *decision);
void memory_note_restart(Pass *pass, const Target *target);
