/* Keeps the history of each running container that a diagnosis needs: its memory, and for some their throttling and
 * refused forks. A container that is young, or has just reached a new high, is read each second, and a settled one each
 * minute. */
#pragma once

#include "policy/model/vitals.h"

typedef struct Sampler Sampler;
typedef struct SampledRun SampledRun;

Sampler *sampler_new(void);
/* No run may be sampled any more. */
void sampler_free(Sampler *sampler);

/* path is the container's cgroup in the memory hierarchy. The vitals must outlive the result, which is
 * NULL if too many runs are sampled. */
SampledRun *sampler_add(Sampler *sampler, const char *path, usec_t age_usec, bool has_probe, RunVitals *vitals);
void sampler_remove(SampledRun **slot);
/* Fills in the throttling up to now. */
void sampler_read_throttling(const SampledRun *run, StopVitals *stop);
