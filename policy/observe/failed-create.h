/* Containers that the runtime could not create, and has no record of. */
#pragma once

#include "policy/pass/pass.h"

void failed_creates_observe(Pass *pass);
