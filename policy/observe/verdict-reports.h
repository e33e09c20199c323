/* Reports each verdict on an exit. */
#pragma once

#include "policy/pass/pass.h"

void verdicts_report(Pass *pass);
