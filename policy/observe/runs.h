/* Turns the runtime's records into exit records. */
#pragma once

#include "policy/pass/pass.h"

/* On top of the grace period. A stop that has not come by then, in a pod that runs, is not coming. */
#define EXPECTED_STOP_PATIENCE_USEC (2 * USEC_PER_MINUTE)

void runs_observe(Pass *pass);
/* The container's run, or its next one if it has none, may end for this reason. */
void runs_expect_stop(Pass *pass, const char *name, Stop stop);
/* The same for the sandbox and all that runs in it. */
void runs_expect_sandbox_stop(Pass *pass, const char *id, Stop stop);
