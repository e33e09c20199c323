/* PublishStatus=: keeps the Node's status annotation equal to what the daemon knows of itself, or keeps it away. */
#pragma once

#include "agent/daemon/manager.h"

Publisher *publisher_new(Manager *manager);
/* The annotation stays as it is. */
void publisher_free(Publisher *publisher);
/* The status or the Node may have changed. A request follows only if they differ. */
void publisher_touch(Publisher *publisher);
/* Runs the loop until the Node says that the daemon has stopped, for at most 2 s. */
void publisher_withdraw(Publisher *publisher);
