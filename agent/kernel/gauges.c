/* All containers are read together, in one wake-up, and from a descriptor that stays open. Only one that grows is read
 * more often. The costly memory.stat is read only for one whose total has moved, or could be over the threshold. */
#include "agent/kernel/gauges.h"

#include <fcntl.h>
#include <sys/queue.h>
#include <sys/sysinfo.h>

#include "agent/base/cgroup.h"
#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "agent/kernel/memory-usage.h"
#include "policy/model/memory-trend.h"

#define SLOW_USEC (2 * USEC_PER_SEC)
#define FAST_USEC (200 * USEC_PER_MSEC)
/* What the rest of the pod holds matters little to a container that does not move. */
#define POD_STAT_USEC (30 * USEC_PER_SEC)

typedef struct Gauge {
    char *id, *path, *pod_path;
    int total_fd; /* -1 without a limit */
    MemoryUsage usage;
    MemorySample sample;
    MemoryTrend trend;

    uint64_t total_mark; /* the last total that counted as a move */
    bool is_stale;       /* it may have moved since memory.stat was read */
    uint64_t pod_mark;   /* what it held when the pod's was read */
    usec_t pod_due_usec, fast_until_usec;
} Gauge;

struct PodGauge {
    Gauges *gauges;
    void *owner;
    uint64_t percent;
    Gauge *items;
    size_t n;
    LIST_ENTRY(PodGauge) link;
};

struct Gauges {
    void (*changed)(void *owner);
    bool is_v2;
    Timer timer;
    usec_t slow_due_usec;
    LIST_HEAD(, PodGauge) pods;
};

static uint64_t free_swap(const Gauge *gauge) {
    struct sysinfo info;

    return gauge->usage.swap_limit != 0 && sysinfo(&info) == 0 ? (uint64_t)info.freeswap * info.mem_unit : 0;
}

static void read_limits(const Gauges *gauges, Gauge *gauge) {
    memory_usage_read_limits(&gauge->usage, gauge->path, gauge->pod_path, gauges->is_v2);
    gauge->sample = memory_usage_sample(&gauge->usage, free_swap(gauge));
    if (gauge->sample.limit == 0 || gauge->total_fd >= 0)
        return;

    _cleanup_free_ char *path =
        xasprintf("%s/%s", gauge->path, gauges->is_v2 ? "memory.current" : "memory.usage_in_bytes");
    gauge->total_fd = open(path, O_RDONLY | O_CLOEXEC);
}

static bool note_move(Gauge *gauge, uint64_t *mark, uint64_t value, usec_t now) {
    uint64_t step = memory_trend_step(gauge->sample.limit);

    if (value > *mark + step)
        gauge->fast_until_usec = now + SLOW_USEC;
    else if (value + step >= *mark)
        return false;
    *mark = value;
    return true;
}

/* A leak can push out the page cache, or go into swap, while the total stands still. */
static bool could_be_over(const Gauge *gauge, uint64_t total, uint64_t percent) {
    MemoryUsage worst = gauge->usage;

    worst.resident = total;
    return worst.swapped != 0 || memory_sample_is_over(memory_usage_sample(&worst, 0), percent);
}

static void read_usage(const Gauges *gauges, Gauge *gauge, usec_t now) {
    memory_usage_read_container(&gauge->usage, gauge->path, gauges->is_v2);
    if (note_move(gauge, &gauge->pod_mark, gauge->usage.resident + gauge->usage.swapped, now) ||
        now >= gauge->pod_due_usec) {
        memory_usage_read_pod(&gauge->usage, gauge->pod_path, gauges->is_v2);
        gauge->pod_due_usec = now + POD_STAT_USEC;
    }
    gauge->sample = memory_usage_sample(&gauge->usage, free_swap(gauge));
}

/* Returns whether the policy needs to see it. The fast samples are only for a container near its threshold. */
static bool take_sample(const PodGauge *pod, Gauge *gauge, bool is_fast, usec_t now) {
    char text[32] = "";

    if (gauge->sample.limit == 0)
        return false;

    uint64_t total = pread(gauge->total_fd, text, sizeof text - 1, 0) > 0 ? strtoull(text, NULL, 10) : 0;
    bool is_near = gauge->trend.was_over || could_be_over(gauge, total, pod->percent);

    /* Near the threshold the total is often page cache, whose comings and goings are no reason to hurry. */
    if (!is_near)
        gauge->is_stale |= note_move(gauge, &gauge->total_mark, total, now);
    if (!is_near && (is_fast || !gauge->is_stale))
        return false;
    read_usage(pod->gauges, gauge, now);
    gauge->is_stale = is_near; /* its mark has not followed */
    return memory_trend_update(&gauge->trend, &gauge->sample, pod->percent, now);
}

static void schedule(Gauges *gauges, const Gauge *gauge, usec_t now) {
    if (gauge->sample.limit == 0)
        return;
    timer_advance(&gauges->timer, now < gauge->fast_until_usec ? FAST_USEC : usec_sub(gauges->slow_due_usec, now));
}

static void on_timer(void *userdata) {
    Gauges *gauges = userdata;
    usec_t now = clock_monotonic(), next = USEC_INFINITY;
    bool all = now >= gauges->slow_due_usec;
    PodGauge *pod = NULL;

    if (all)
        gauges->slow_due_usec = now + SLOW_USEC;
    LIST_FOREACH(pod, &gauges->pods, link)
        FOREACH(gauge, pod->items, pod->n) {
            if ((all || now < gauge->fast_until_usec) && take_sample(pod, gauge, !all, now))
                gauges->changed(pod->owner);
            if (gauge->sample.limit != 0)
                next = MIN(next, now < gauge->fast_until_usec ? now + FAST_USEC : gauges->slow_due_usec);
        }
    if (next != USEC_INFINITY)
        timer_set(&gauges->timer, next - now);
}

static void gauge_done(Gauge *gauge) {
    closep(&gauge->total_fd);
    free(gauge->id);
    free(gauge->path);
    free(gauge->pod_path);
}

static void drop_ended(PodGauge *pod, const RuntimeView *view) {
    for (size_t i = pod->n; i-- > 0;) {
        const Instance *instance = runtime_view_find(view, pod->items[i].id);

        if (instance && instance->state == INSTANCE_RUNNING)
            continue;
        gauge_done(&pod->items[i]);
        REMOVE(pod->items, pod->n, &pod->items[i]);
    }
}

/* NULL where the container has no cgroup. */
static Gauge *ensure_gauge(PodGauge *pod, const char *runtime_uid, const char *id) {
    FOREACH(gauge, pod->items, pod->n)
        if (streq(gauge->id, id))
            return gauge;

    _cleanup_free_ char *pod_path = cgroup_find_pod(cgroup_memory_root(), runtime_uid);
    char *path = pod_path ? cgroup_find_container(pod_path, id) : NULL;
    if (!path)
        return NULL;

    Gauge *gauge = APPEND(pod->items, pod->n);
    *gauge = (Gauge){.id = xstrdup(id), .path = path, .pod_path = TAKE_PTR(pod_path), .total_fd = -1};
    return gauge;
}

/* A resize changes the pod's status after the cgroup, and so leads here. */
static MemorySample refresh(PodGauge *pod, const char *runtime_uid, const char *id) {
    Gauge *gauge = ensure_gauge(pod, runtime_uid, id);
    usec_t now = clock_monotonic();

    if (!gauge)
        return (MemorySample){0};
    read_limits(pod->gauges, gauge);
    (void)take_sample(pod, gauge, false, now);
    schedule(pod->gauges, gauge, now);
    return gauge->sample;
}

void gauges_watch(Gauges *gauges, PodGauge **slot, const char *runtime_uid, RuntimeView *view, uint64_t percent,
                  void *owner) {
    if (percent == 0)
        gauges_unwatch(slot);
    else if (!*slot) {
        *slot = NEW(PodGauge);
        **slot = (PodGauge){.gauges = gauges, .owner = owner};
        LIST_INSERT_HEAD(&gauges->pods, *slot, link);
    }

    PodGauge *pod = *slot;
    if (pod) {
        pod->percent = percent;
        drop_ended(pod, view);
    }
    FOREACH(instance, view->instances, view->n_instances)
        instance->memory =
            pod && instance->state == INSTANCE_RUNNING ? refresh(pod, runtime_uid, instance->id) : (MemorySample){0};
}

void gauges_unwatch(PodGauge **slot) {
    _cleanup_free_ PodGauge *pod = TAKE_PTR(*slot);

    if (!pod)
        return;
    FOREACH(gauge, pod->items, pod->n)
        gauge_done(gauge);
    free(pod->items);
    LIST_REMOVE(pod, link);
}

Gauges *gauges_new(void (*changed)(void *owner)) {
    Gauges *gauges = NEW(Gauges);

    gauges->changed = changed;
    gauges->is_v2 = cgroup_is_v2();
    timer_init(&gauges->timer, on_timer, gauges);
    return gauges;
}

void gauges_free(Gauges *gauges) {
    if (!gauges)
        return;
    timer_done(&gauges->timer);
    free(gauges);
}
