/* A new pod that stays healthy shows that replacing has helped, so the deletions before it stop counting. */
#pragma once

#include "policy/pass/pass.h"

void replaced_observe(Pass *pass);
