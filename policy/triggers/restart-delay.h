/* MaxRestartDelaySec= and Action=RestartNow: when the kubelet's back-off for a dead container is cut short. */
#pragma once

#include "policy/pass/pass.h"

void restart_delay_propose(const Pass *pass, Decision *decision);
/* Whether the policy still asks for the restart that is under way. */
bool restart_delay_is_still_cut(const Pass *pass);
