/* Reads the cgroups that a sighting names. */
#pragma once

#include "agent/base/cgroup.h"
#include "agent/kernel/sighting.h"
#include "policy/model/death.h"

/* Rank 0 is the outermost. NULL past the innermost. */
const SightedCgroup *sighting_cgroup(const Sighting *sighting, uint32_t rank);
/* False for one that is no container's. */
bool sighted_cgroup_id(const SightedCgroup *cgroup, char id[static CONTAINER_ID_LENGTH + 1]);
MemoryUse sighted_cgroup_memory(const SightedCgroup *cgroup);
uint64_t pages_to_bytes(uint64_t pages);
