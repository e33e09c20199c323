/* Notices that the state folder or files in it were removed, and has them written again from memory. */
#pragma once

#include "agent/daemon/manager.h"

/* Before the store opens: it puts back what the last daemon has rescued. */
Upkeep *upkeep_new(Manager *manager);
void upkeep_free(Upkeep *upkeep);

/* Returns whether something is lost, which has then been reported. It may set manager->must_restart. */
bool upkeep_check(Upkeep *upkeep);
/* The text of the pause file, or NULL. One that went together with other state does not end the pause. */
const char *upkeep_read_pause(Upkeep *upkeep);
/* podmend resume has removed the pause file, so it is not to be written again. */
void upkeep_end_pause(Upkeep *upkeep);
/* Keeps a copy of the manager's configuration, now and whenever that copy is lost. */
void upkeep_save_config(Upkeep *upkeep);
