/* Acts on a decision. An eviction, a restart and a recycle start one way: they are recorded, pass all checks again
 * once the record is on disk, and then get a time by which their first step must have left the process. */
#pragma once

#include "policy/pass/pass.h"

void decision_carry_out(Pass *pass, const Decision *decision);
