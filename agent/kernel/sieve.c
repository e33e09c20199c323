#include "agent/kernel/sieve.h"

/* The marks of one kill come within this span. After it, a process ID may be another's. */
#define SAME_KILL_NSEC (5 * USEC_PER_SEC * 1000)

static void read_ids(const Victim *victim, OomKill *kill) {
    for (uint32_t i = 0; i < MIN(victim->n_names, VICTIM_NAMES_MAX) && kill->n_ids < OOM_CANDIDATES_MAX; i++) {
        const char *name = victim->names[(victim->n_names - 1 - i) % VICTIM_NAMES_MAX];

        if (memchr(name, '\0', VICTIM_NAME_SIZE) && cgroup_name_to_id(name, kill->ids[kill->n_ids]))
            kill->n_ids++;
    }
}

static bool is_same_kill(const Mark *earlier, const Mark *mark) {
    if (mark->kills != VICTIM_KILLS_UNKNOWN && mark->cgroup == earlier->cgroup && mark->kills == earlier->kills)
        return true;
    return mark->time_nsec - earlier->time_nsec < SAME_KILL_NSEC &&
           (mark->tgid == earlier->tgid || (mark->group != 0 && mark->group == earlier->group));
}

bool sieve_pass(Sieve *sieve, const Victim *victim, OomKill *ret) {
    OomKill kill = {.count = 1, .pid = victim->tgid};

    read_ids(victim, &kill);
    if (kill.n_ids == 0 || victim->kills == 0)
        return false;

    /* The innermost ID, since the outermost may be that of a container which holds the whole node. */
    Mark mark = {
        .time_nsec = victim->time_nsec,
        .cgroup = victim->cgroup,
        .kills = victim->kills,
        .tgid = victim->tgid,
        .group = victim->in_group ? string_hash(kill.ids[kill.n_ids - 1]) : 0,
    };
    FOREACH(earlier, sieve->recent, MIN(sieve->n_marks, SIEVE_SIZE))
        if (is_same_kill(earlier, &mark)) {
            if (earlier->cgroup == mark.cgroup)
                earlier->kills = mark.kills;
            return false;
        }
    sieve->recent[sieve->n_marks++ % SIEVE_SIZE] = mark;

    memcpy(kill.comm, victim->comm, strnlen(victim->comm, sizeof(victim->comm)));
    *ret = kill;
    return true;
}
