#include "agent/kernel/oom-dedup.h"

#include "agent/kernel/sighted-cgroup.h"

/* The marks of one kill come within this span. After it, a process ID may be another's. */
#define SAME_KILL_NSEC (5 * USEC_PER_SEC * NSEC_PER_USEC)

/* A pod's limit is the sum of its containers', so a lone container meets it just before its own. */
static OomScope find_scope(const SightedVictim *victim, const SightedCgroup *container) {
    uint32_t pod_depth = container->depth + 1;

    if (victim->culprit_depth < pod_depth)
        return OOM_SCOPE_CONTAINER;
    if (victim->culprit_depth == pod_depth)
        return container->is_full ? OOM_SCOPE_CONTAINER : OOM_SCOPE_POD;
    if (victim->culprit_depth != DEPTH_NONE || victim->suspect_depth > pod_depth)
        return OOM_SCOPE_NODE;
    return OOM_SCOPE_UNKNOWN;
}

static void read_candidates(const Sighting *sighting, OomKill *kill) {
    const SightedCgroup *cgroup = NULL;

    for (uint32_t rank = 0; kill->n_ids < OOM_CANDIDATES_MAX && (cgroup = sighting_cgroup(sighting, rank)); rank++)
        if (sighted_cgroup_id(cgroup, kill->ids[kill->n_ids])) {
            kill->used[kill->n_ids] = pages_to_bytes(cgroup->used_pages);
            kill->shortages[kill->n_ids++] =
                (Shortage){find_scope(&sighting->victim, cgroup), sighted_cgroup_memory(cgroup)};
        }
}

static bool is_same_kill(const Mark *earlier, const Mark *mark) {
    if (mark->kills != VICTIM_KILLS_UNKNOWN && mark->cgroup == earlier->cgroup && mark->kills == earlier->kills)
        return true;
    return mark->time_nsec - earlier->time_nsec < SAME_KILL_NSEC &&
           (mark->tgid == earlier->tgid || (mark->group != 0 && mark->group == earlier->group));
}

OomKill oom_kill_from_sighting(const Sighting *sighting) {
    const SightedVictim *victim = &sighting->victim;
    OomKill kill = {
        .count = 1,
        .pid = sighting->pid,
        .victim = {.pid = sighting->pid, .bytes = pages_to_bytes(victim->resident_pages)},
        .session_usec = victim->in_group ? 0 : victim->session_nsec / NSEC_PER_USEC,
    };

    read_candidates(sighting, &kill);
    memcpy(kill.comm, sighting->comm, strnlen(sighting->comm, sizeof(sighting->comm)));
    memcpy(kill.victim.name, victim->process_comm, sizeof kill.victim.name - 1);
    return kill;
}

bool oom_dedup_is_new(OomDedup *dedup, const Sighting *sighting, OomKill *ret) {
    const SightedVictim *victim = &sighting->victim;
    OomKill kill = oom_kill_from_sighting(sighting);

    if (kill.n_ids == 0 || victim->kills == 0)
        return false;

    /* The innermost ID, since the outermost may be that of a container which holds the whole node. */
    Mark mark = {
        .time_nsec = sighting->time_nsec,
        .cgroup = victim->cgroup,
        .kills = victim->kills,
        .tgid = sighting->pid,
        .group = victim->in_group ? string_hash(kill.ids[kill.n_ids - 1]) : 0,
    };
    FOREACH(earlier, dedup->recent, MIN(dedup->n_marks, OOM_DEDUP_SIZE))
        if (is_same_kill(earlier, &mark)) {
            if (earlier->cgroup == mark.cgroup)
                earlier->kills = mark.kills;
            return false;
        }
    dedup->recent[dedup->n_marks++ % OOM_DEDUP_SIZE] = mark;
    *ret = kill;
    return true;
}
