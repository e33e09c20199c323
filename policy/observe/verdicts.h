/* Decides from the kubelet's word whether an exit is a failure. */
#pragma once

#include "policy/pass/pass.h"

void verdicts_observe(Pass *pass);
