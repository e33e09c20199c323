/* MetricsFile=, for node_exporter's textfile collector. */
#pragma once

#include "agent/daemon/manager.h"

Metrics *metrics_new(Manager *manager);
void metrics_free(Metrics *metrics);
/* A figure may have changed. This costs next to nothing; the file is written a little later, if it differs. */
void metrics_touch(Metrics *metrics);
