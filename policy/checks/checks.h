/* All that stands between a candidate and its action, as one table of checks. */
#pragma once

#include "policy/pass/pass.h"

/* Runs the checks that apply to the candidate, up to the first that it does not pass, and notes the result in it. */
void checks_run(const Pass *pass, Candidate *candidate);
/* The first block with these flags that the candidate meets, whatever comes before that; or BLOCK_NONE. */
Block checks_find_block(const Pass *pass, const Candidate *candidate, BlockFlags flags);
/* Asks for what the check that has stopped the candidate lacks, if there is anything to ask for. */
void checks_ask(Pass *pass, const Candidate *candidate);
