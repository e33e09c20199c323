/* OOM kills. */
#pragma once

#include "policy/pass/pass.h"

/* The kernel's report of an OOM kill comes before the exit that it may cause. */
#define OOM_SURVIVAL_USEC (2 * USEC_PER_SEC)

/* Whether the container has a new kill, which this pass is to judge. */
bool oom_is_ready(const Pass *pass, const ContainerHistory *past);
/* Whether a kill has yet to be counted or ignored. */
bool ooms_await_judgement(const History *history);
void ooms_observe(Pass *pass);
void ooms_settle(History *history, usec_t before_usec);
void ooms_forgive(History *history);
