/* The socket through which commands talk to the daemon. It is for root only. */
#pragma once

#include "agent/daemon/manager.h"

int control_new(Manager *manager, Control **ret, Error *error);
void control_free(Control *control);
