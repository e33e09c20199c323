/* Gives each new exit and OOM kill its diagnosis, once, as soon as the node's evidence is in. */
#pragma once

#include "policy/pass/pass.h"

void diagnoses_observe(Pass *pass);
