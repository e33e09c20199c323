/* RestartAtMemory=. */
#pragma once

#include "policy/pass/pass.h"

void memory_observe(Pass *pass);
bool memory_is_over(const Pass *pass, const Container *container);
bool memory_needs_restart(const Pass *pass, const Container *container);
/* Of the containers that are over the threshold, or only of those that need a restart. The caller frees it. */
char *memory_describe(const Pass *pass, bool only_due);
/* Whether the pod may be out of service now; if not, it says why, or asks. */
bool memory_take_turn(Pass *pass, Intent *intent);
void memory_probe_finished(Pass *pass, StepResult result, const char *message);
void memory_note_restart(Pass *pass, const Target *target);
/* Tells the other pods of its owner whether this one is away. */
void memory_hold_turn(Pass *pass, bool is_ending);
void memory_end_pass(Pass *pass);
