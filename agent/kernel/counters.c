/* A container's cgroup goes within milliseconds of its exit, so the last read often comes too late. What was missed is
 * then taken from the pod's cgroup on v2, where counts add up the tree, and from the runtime's word on v1. */
#include "agent/kernel/counters.h"

#include <signal.h>
#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

#include "agent/base/loop.h"
#include "agent/base/map.h"

#define POLL_USEC USEC_PER_SEC
/* A record that the runtime leaves out for a while must not be counted again when it is back. */
#define REMEMBER_USEC (5 * USEC_PER_MINUTE)
#define EXIT_CODE_KILLED EXIT_CODE_OF_SIGNAL(SIGKILL)

/* One run of a container. */
typedef struct Tally {
    char id[CONTAINER_ID_LENGTH + 1];
    char *path;
    uint64_t kills; /* the counter, as last read */
    bool in_group;  /* it is killed as a whole */
    bool settled;   /* it has ended, and all of its kills are counted */
    usec_t seen_usec;
} Tally;

typedef struct PodTallies {
    LIST_ENTRY(PodTallies) link;
    char *uid, *path;
    Tally *tallies;
    size_t n_tallies;
    uint64_t explained; /* how much of the pod's own counter is accounted for */
    bool gone;
} PodTallies;

struct Counters {
    const KernelHandlers *handlers;
    const char *root;
    bool v2;
    LIST_HEAD(, PodTallies) pods;
    Map pods_by_uid;
    Timer timer;
};

static int read_kills(const Counters *counters, const char *path, uint64_t *ret) {
    return cgroup_read_number(path, counters->v2 ? "memory.events" : "memory.oom_control", "oom_kill", ret);
}

static int read_container_kills(const Counters *counters, const char *path, uint64_t *ret) {
    uint64_t in_leaf = 0;

    int r = read_kills(counters, path, ret);
    if (r < 0 || counters->v2)
        return r;

    /* crun keeps the processes one level down, and on v1 a kill is counted only there. */
    _cleanup_free_ char *leaf = xasprintf("%s/container", path);
    if (read_kills(counters, leaf, &in_leaf) == 0)
        *ret += in_leaf;
    return 0;
}

static bool is_killed_as_group(const char *path) {
    uint64_t n = 0;

    return (cgroup_read_number(path, "memory.oom.group", NULL, &n) == 0 && n > 0) ||
           (cgroup_read_number(path, "memory.events", "oom_group_kill", &n) == 0 && n > 0);
}

static void count(const Counters *counters, PodTallies *pod, Tally *tally, uint64_t n, bool report) {
    OomKill kill = {.n_ids = 1, .count = tally->in_group ? tally->kills == 0 : n};

    tally->kills += n;
    pod->explained += n;
    memcpy(kill.ids[0], tally->id, sizeof(tally->id));
    if (report && n > 0 && kill.count > 0)
        counters->handlers->killed(counters->handlers->userdata, &kill);
}

/* False if the container has no cgroup. */
static bool tally_read(const Counters *counters, PodTallies *pod, Tally *tally, bool report) {
    uint64_t kills = 0;

    if (!tally->path && pod->path)
        tally->path = cgroup_find_container(pod->path, tally->id);
    if (!tally->path || read_container_kills(counters, tally->path, &kills) < 0)
        return false;

    tally->seen_usec = clock_monotonic();
    if (kills > tally->kills) {
        tally->in_group |= counters->v2 && is_killed_as_group(tally->path);
        count(counters, pod, tally, kills - tally->kills, report);
    }
    return true;
}

static Tally *tally_find(const PodTallies *pod, const char *id) {
    FOREACH(tally, pod->tallies, pod->n_tallies)
        if (streq(tally->id, id))
            return tally;
    return NULL;
}

static Tally *tally_ensure(PodTallies *pod, const char *id) {
    Tally *tally = tally_find(pod, id);

    if (!tally) {
        tally = APPEND(pod->tallies, pod->n_tallies);
        (void)snprintf(tally->id, sizeof(tally->id), "%s", id);
    }
    tally->seen_usec = clock_monotonic();
    return tally;
}

static void pod_read(const Counters *counters, PodTallies *pod, bool report) {
    FOREACH(tally, pod->tallies, pod->n_tallies)
        if (!tally->settled)
            (void)tally_read(counters, pod, tally, report);
}

/* The pod's counter is read first, so that a kill in between is not left over for the wrong container. */
static uint64_t pod_unexplained(const Counters *counters, PodTallies *pod, bool report) {
    uint64_t total = 0;

    if (!counters->v2 || !pod->path || read_kills(counters, pod->path, &total) < 0)
        return 0;
    pod_read(counters, pod, report);
    return total > pod->explained ? total - pod->explained : 0;
}

static void settle(const Counters *counters, PodTallies *pod, Tally *tally, const Instance *instance, bool report) {
    bool killed = instance->exit_code == EXIT_CODE_KILLED;

    tally->settled = true;
    if (tally_read(counters, pod, tally, report) || !report)
        return;

    if (counters->v2) {
        /* Whether it was a group can no longer be read. That is the kubelet's default, and it ends the container. */
        tally->in_group |= killed && tally->kills == 0;
        count(counters, pod, tally, pod_unexplained(counters, pod, true), true);
    } else if (killed && tally->kills == 0 && streq(instance->exit_reason, "OOMKilled"))
        count(counters, pod, tally, 1, true);
}

/* Of several that ended unread, the likeliest is asked first, and so gets what the pod's counter has left over. */
static unsigned suspicion(const Instance *instance) {
    return (instance->exit_code == EXIT_CODE_KILLED ? 2U : 0U) + (streq(instance->exit_reason, "OOMKilled") ? 1U : 0U);
}

static void settle_exited(const Counters *counters, PodTallies *pod, const RuntimeView *view, bool report) {
    for (unsigned level = 4; level-- > 0;)
        FOREACH(instance, view->instances, view->n_instances) {
            Tally *tally = tally_find(pod, instance->id);

            if (tally && !tally->settled && instance->state == INSTANCE_EXITED && suspicion(instance) == level)
                settle(counters, pod, tally, instance, report);
        }
}

static void pod_forget_old(PodTallies *pod) {
    usec_t now = clock_monotonic();

    for (size_t i = pod->n_tallies; i-- > 0;)
        if (usec_sub(now, pod->tallies[i].seen_usec) > REMEMBER_USEC) {
            free(pod->tallies[i].path);
            REMOVE(pod->tallies, pod->n_tallies, &pod->tallies[i]);
        }
}

static void pod_tallies_free(Counters *counters, PodTallies *pod) {
    LIST_REMOVE(pod, link);
    map_remove(&counters->pods_by_uid, pod->uid, pod);
    FOREACH(tally, pod->tallies, pod->n_tallies)
        free(tally->path);
    free(pod->tallies);
    free(pod->uid);
    free(pod->path);
    free(pod);
}

static void on_timer(void *userdata) {
    Counters *counters = userdata;

    for (PodTallies *pod = LIST_FIRST(&counters->pods), *next = NULL; pod; pod = next) {
        next = LIST_NEXT(pod, link);
        /* For as long as the cgroup is there, so are counts that must not be taken for new. */
        if (pod->gone && (!pod->path || access(pod->path, F_OK) < 0))
            pod_tallies_free(counters, pod);
        else
            pod_read(counters, pod, true);
    }
    if (!LIST_EMPTY(&counters->pods))
        timer_set(&counters->timer, POLL_USEC);
}

void counters_pod_changed(Counters *counters, const char *runtime_uid, const RuntimeView *view, bool baseline) {
    PodTallies *pod = map_get(&counters->pods_by_uid, runtime_uid);
    bool gone = view->n_instances == 0 && !view->sandbox_id;
    bool report = !baseline || pod;

    if (!pod && gone)
        return;
    if (!pod) {
        pod = NEW(PodTallies);
        pod->uid = xstrdup(runtime_uid);
        LIST_INSERT_HEAD(&counters->pods, pod, link);
        map_put(&counters->pods_by_uid, pod->uid, pod);
        timer_advance(&counters->timer, POLL_USEC);
    }

    pod->gone = gone;
    if (!pod->path && !gone)
        pod->path = cgroup_find_pod(counters->root, runtime_uid);

    FOREACH(instance, view->instances, view->n_instances)
        (void)tally_ensure(pod, instance->id);
    pod_forget_old(pod);
    settle_exited(counters, pod, view, report);
    pod_read(counters, pod, report);
    if (!report) {
        uint64_t earlier = pod_unexplained(counters, pod, false);
        pod->explained += earlier;
    }
}

/* A container that dies as it starts may not have been in any view yet. */
static PodTallies *find_owner(const Counters *counters, const char *id) {
    PodTallies *pod = NULL;

    LIST_FOREACH(pod, &counters->pods, link)
        if (tally_find(pod, id))
            return pod;
    LIST_FOREACH(pod, &counters->pods, link) {
        _cleanup_free_ char *path = pod->path ? cgroup_find_container(pod->path, id) : NULL;
        if (path)
            return pod;
    }
    return NULL;
}

void counters_container_exiting(Counters *counters, const char *id) {
    PodTallies *pod = find_owner(counters, id);
    Tally *tally = pod ? tally_ensure(pod, id) : NULL;

    if (tally && !tally->settled)
        tally->settled = tally_read(counters, pod, tally, true);
}

Counters *counters_new(const KernelHandlers *handlers, const char *root, bool v2) {
    Counters *counters = NEW(Counters);

    counters->handlers = handlers;
    counters->root = root;
    counters->v2 = v2;
    timer_init(&counters->timer, on_timer, counters);
    return counters;
}

void counters_free(Counters *counters) {
    if (!counters)
        return;
    for (PodTallies *pod = LIST_FIRST(&counters->pods), *next = NULL; pod; pod = next) {
        next = LIST_NEXT(pod, link);
        pod_tallies_free(counters, pod);
    }
    timer_done(&counters->timer);
    free(counters);
}
