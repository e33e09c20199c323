/* The pods of one owner take turns with their planned restarts. */
#pragma once

#include "policy/pass/pass.h"

/* Tells the other pods of its owner whether this one is away. */
void memory_hold_turn(Pass *pass, bool is_ending);
void memory_end_pass(Pass *pass, const Decision *decision);
