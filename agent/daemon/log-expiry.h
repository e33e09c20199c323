/* Keeps the saved logs within their bounds as time passes and the configuration changes. */
#pragma once

#include "agent/daemon/manager.h"

LogExpiry *log_expiry_new(Manager *manager);
void log_expiry_free(LogExpiry *expiry);
/* The bounds have changed. */
void log_expiry_run(LogExpiry *expiry);
/* A log may have been saved. */
void log_expiry_arm(LogExpiry *expiry);
