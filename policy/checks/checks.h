/* What stands between an intent and its action. */
#pragma once

#include "policy/pass/pass.h"

/* specific is the bar that only this kind of action meets, or BLOCK_NONE. */
Block gate_check(const Pass *pass, Cause cause, Block specific);
/* Whether the evidence is fresh; if not, it asks for more, and calls the intent blocked when that takes too long. */
bool gate_confirm(Pass *pass, Intent *intent, bool needs_kubelet);
void gate_report(Pass *pass, Action action, const Intent *intent, const char *detail);
void gate_end_pass(Pass *pass);
