/* RestartAtMemory=. */
#pragma once

#include "policy/pass/pass.h"

void memory_observe(Pass *pass);
void memory_propose(const Pass *pass, Decision *decision);
void memory_note_restart(Pass *pass, const Target *target);
/* Tells the other pods of its owner whether this one is away. */
void memory_hold_turn(Pass *pass, bool is_ending);
void memory_end_pass(Pass *pass, const Decision *decision);
