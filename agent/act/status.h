/* Writes conditions and answers to a pod's status, one patch at a time. */
#pragma once

#include "agent/daemon/entry.h"

/* Sends the patch unless one is under way, or has just failed; the entry is woken when it can try again. */
void status_write(Entry *entry, const StatusPatch *patch);
void status_cancel(Entry *entry);
