/* Reports another controller's readiness gate that stays shut. */
#pragma once

#include "policy/pass/pass.h"

void foreign_gate_observe(Pass *pass);
