#include "agent/kernel/sighted-cgroup.h"

#include <unistd.h>

const SightedCgroup *sighting_cgroup(const Sighting *sighting, uint32_t rank) {
    if (rank >= MIN(sighting->n_cgroups, SIGHTING_CGROUPS_MAX))
        return NULL;
    return &sighting->cgroups[(sighting->n_cgroups - 1 - rank) % SIGHTING_CGROUPS_MAX];
}

bool sighted_cgroup_id(const SightedCgroup *cgroup, char id[static CONTAINER_ID_LENGTH + 1]) {
    return memchr(cgroup->name, '\0', sizeof cgroup->name) && cgroup_name_to_id(cgroup->name, id);
}

uint64_t pages_to_bytes(uint64_t pages) {
    uint64_t page_size = (uint64_t)getpagesize();

    return pages * page_size;
}

MemoryUse sighted_cgroup_memory(const SightedCgroup *cgroup) {
    bool is_limited = cgroup->limit_pages < INT64_MAX / pages_to_bytes(1);

    return (MemoryUse){pages_to_bytes(cgroup->peak_pages), is_limited ? pages_to_bytes(cgroup->limit_pages) : 0};
}
