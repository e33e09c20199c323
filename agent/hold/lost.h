/* Tells of each pod that the kubelet is about to kill, and why no hold saves it. */
#pragma once

#include "agent/hold/holder.h"

/* Going by the survey's forecasts. */
void holder_report_lost(Holder *holder);
/* Where there is no survey, the ledger still knows the drifted pods. */
void holder_report_drifted(const char *reason, const char *why);
