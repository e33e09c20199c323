/* The last configuration that the daemon has loaded, for when the files on disk have an error. It is a state file (see
 * record.h) with the path and the text of each file, in order, so that its origins stay what they were. */
#pragma once

#include "agent/config/config.h"

#define LAST_CONFIG_FILE "config"

/* Never fails: the files under root, else the copy in the directory, else one that only reports. In the last two cases
 * it has a refusal. root is NULL for this machine's own. */
Config *config_load_or_fall_back(const char *root, const char *directory);
/* Gives 1 if the copy has changed, and is yet to be synced. After a failure there is no copy: an older one may ask for
 * actions that the operator has since turned off. */
int last_config_save(const Config *config, const char *directory, Error *error);
/* It blocks. */
int last_config_sync(const char *directory);
