/* Puts a decision into words. Only this module reads what has been reported, to say each thing once. */
#pragma once

#include "policy/pass/pass.h"

/* Fills in the outcome's intents, and adds them to its reports of failures. */
void report_intents(Pass *pass, const Decision *decision);
/* Reports each new block, and each dry run. */
void report_blocks(Pass *pass, const Decision *decision);
