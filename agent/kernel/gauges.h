/* Samples the memory of running containers from their cgroups, for RestartAtMemory=. With no pod to watch it is idle.
 */
#pragma once

#include "policy/model/pod.h"

typedef struct Gauges Gauges;
typedef struct PodGauge PodGauge;

/* changed() is called with a pod's owner when one of its containers has crossed the threshold, or has moved above it.
 */
Gauges *gauges_new(void (*changed)(void *owner));
/* No pod may be watched any more. */
void gauges_free(Gauges *gauges);

/* Watches the view's running containers from now on, and fills in their samples. *slot holds the pod's gauge, and is
 * NULL for a percentage of 0. */
void gauges_watch(Gauges *gauges, PodGauge **slot, const char *runtime_uid, RuntimeView *view, uint64_t percent,
                  void *owner);
void gauges_unwatch(PodGauge **slot);
