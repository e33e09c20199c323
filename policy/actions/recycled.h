/* The condition Recycled. */
#pragma once

#include "policy/pass/pass.h"

void recycled_want_condition(Pass *pass, const Decision *decision);
