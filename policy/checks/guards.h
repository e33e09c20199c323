/* What keeps a pod from being deleted automatically. */
#pragma once

#include "policy/pass/pass.h"

Block guards_check_deletion(const Pass *pass, Cause cause);
/* When a block may end with nothing to say so. */
usec_t guards_recheck_usec(const Pass *pass, Block block);
/* The figures of a guard that blocks, or NULL. The caller frees them. */
char *guards_describe(const Pass *pass, Block block);
