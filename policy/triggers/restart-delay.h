/* MaxRestartDelaySec= and Action=RestartNow: when the kubelet's back-off for a dead container is cut short. */
#pragma once

#include "policy/pass/pass.h"

void restart_delay_propose(const Pass *pass, Decision *decision);
/* Whether the policy still asks for the restart that is under way. */
bool restart_delay_is_still_cut(const Pass *pass);
/* The kubelet's back-off outlasts a tenancy, until a run has lived for ten minutes. This is when a fresh pod would have
 * its next run, with a margin in which the kubelet goes first if it has inherited nothing; or USEC_INFINITY. */
usec_t inherited_backoff_due(const Pass *pass, const Container *container);
