/* What simulate prints about one pod. */
#pragma once

#include <stdio.h>

#include "agent/cli/simulation.h"

/* shadow is the ruling with the sections that have Shadow=yes, or NULL where none covers the pod. */
void simulation_print_text(FILE *out, const char *kind, const Pod *pod, const Policy *policy,
                           const SimulationResult *result, const SimulationResult *shadow);
void simulation_print_json(FILE *out, const Pod *pod, const SimulationResult *result);
