/* When a pod is restarted or recycled. */
#pragma once

#include "policy/pass/pass.h"

/* Looks at new failures and OOM kills, so it comes before verdicts_report() and ooms_observe(). */
void restart_wishes_observe(Pass *pass);
void restart_decide(Pass *pass);
