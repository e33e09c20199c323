/* The daemon's figures in Prometheus' text format. */
#pragma once

#include "agent/daemon/manager.h"

/* *ret_ageing tells whether a figure grows with time alone. The caller frees the result. */
char *exposition_render(const Manager *manager, bool *ret_ageing);
