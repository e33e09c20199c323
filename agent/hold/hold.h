/* What the daemon needs to know of label holds, which the commands make and end without it. */
#pragma once

#include "basic/strv.h"

/* The UIDs of pods that were admitted during a hold. */
Strv hold_read_intruders(void);
/* The Node has carried a hold for a while. If no record of it is on disk, leaves one that is due for release. */
void hold_adopt_orphan(void);
