/* The pods of one owner take turns with their planned restarts: on this node, and over all nodes where the shared state
 * is set up. A turn lasts until the pod is ready again, or for TURN_USEC. */
#pragma once

#include "policy/checks/result.h"

CheckResult check_turn(const Pass *pass, const Candidate *candidate);
void ask_turn(Pass *pass, const Candidate *candidate);
/* Returns until when the restart may begin, or 0 while the turn is still being taken. */
usec_t turn_take(Pass *pass, const Candidate *candidate);
/* Tells the other pods of its owner on this node whether this one is away. */
void turn_hold(Pass *pass, bool is_ending);
void turn_end_pass(Pass *pass, const Decision *decision);
