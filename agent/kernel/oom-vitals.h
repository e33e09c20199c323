/* What a container and its pod hold at an OOM kill. The victim is freeing its memory meanwhile, so its own figures
 * come from the probes, and only what outlasts it is read here. */
#pragma once

#include "agent/kernel/oom.h"

/* The paths are of cgroups, and the container's may be NULL. */
typedef struct OomPlace {
    const char *path, *pod_path;
    const char *pod_uid, *sandbox_id;
} OomPlace;

void oom_vitals_read(OomVitals *oom, const OomKill *kill, const OomPlace *place);
/* Keeps it if it is among the largest. */
void oom_vitals_add_process(OomVitals *oom, const ProcessSize *process);
