/* Which generation a member's runs are of, and whether that is its group's. */
#pragma once

#include "policy/pass/pass.h"

/* After this long, whoever minded a group that is not whole has seen to it. */
#define NEWS_MAX_AGE_USEC USEC_PER_HOUR

void generation_observe(Pass *pass, const Group *group);
