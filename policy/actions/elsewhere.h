/* ReplaceElsewhere=: the node is cordoned for the seconds in which a pod's replacement is placed. */
#pragma once

#include "policy/pass/pass.h"

/* Returns until when the eviction may be sent, or 0 while the cordon is still to come. */
usec_t elsewhere_prepare(Pass *pass, const Candidate *candidate);
void elsewhere_step_finished(Pass *pass, StepResult result, const char *message);
