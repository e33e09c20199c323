/* What the daemon needs to know of label holds, which the commands make and end without it. */
#pragma once

#include "agent/config/config.h"

/* The UIDs of pods that were admitted during a hold. */
Strv hold_read_intruders(void);
/* The Node has carried a hold for a while. If no record of it is on disk, leaves one that is due for release. */
void hold_adopt_orphan(void);
/* Leaves the record of a hold that is only a cordon, which podmend-release.service then ends after this span. Gives
 * -EBUSY while there is another. */
int hold_record_cordon(const Config *config, const char *node_name, usec_t span_usec, Error *error);
