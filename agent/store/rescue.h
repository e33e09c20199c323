/* Carries the state over a restart of the daemon, when the state folder is gone and only systemd can make it again. */
#pragma once

#include "agent/base/file.h"
#include "basic/labels.h"

#define RESCUE_DIR RUNTIME_DIR "/rescue"

/* files maps names in the state folder to their texts. The rescue folder appears whole or not at all. */
int rescue_write(const char *rescue, const Labels *files, Error *error);
/* Moves the files into the state folder, unless one there has a newer format. Without a rescue folder it does nothing.
 * After a failure the rescue folder is still whole. */
int rescue_restore(const char *rescue, const char *directory, Error *error);
void rescue_discard(const char *rescue);
