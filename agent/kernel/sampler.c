#include "agent/kernel/sampler.h"

#include <sys/queue.h>

#include "agent/base/cgroup.h"
#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "agent/kernel/memory-usage.h"

/* Each holds up to two descriptors. */
#define RUNS_MAX 1024
#define INTERVAL_MIN_USEC USEC_PER_SEC
#define INTERVAL_MAX_USEC USEC_PER_MINUTE
/* While nothing grows, the time between two samples is this share of the time since it did. */
#define AGE_DIVISOR 5
#define SHARED_TICK_USEC (10 * USEC_PER_SEC)
/* Of the limit or, without one, of the highest value so far. */
#define NEW_HIGH_DIVISOR 32
#define MOVE_DIVISOR 128
#define THROTTLING_SPAN_MIN_USEC (2 * USEC_PER_SEC)

typedef struct Throttling {
    usec_t usec;
    uint64_t n_periods, n_throttled;
} Throttling;

struct SampledRun {
    Sampler *sampler;
    RunVitals *vitals;
    int fd, cpu_fd; /* of its cgroups; the second only with a CPU limit, and a probe that could fail for it */
    usec_t interval_usec, due_usec;

    char *path;
    uint64_t total, held; /* when memory.stat was last read */
    uint64_t highest;
    usec_t first_high_usec, first_high_cpu_usec;

    Throttling throttling[3]; /* the last samples, newest first */

    char *pids_path;             /* NULL without a limit */
    sd_event_source *pids_watch; /* there has been no refusal since it was set */
    uint64_t n_earlier_refusals;
    LIST_ENTRY(SampledRun) link;
};

struct Sampler {
    bool is_v2;
    Timer timer;
    LIST_HEAD(, SampledRun) runs;
    size_t n_runs;
};

static void sample_effort(SampledRun *run, usec_t now) {
    usec_t used = 0;

    if (cgroup_read_cpu_time(run->path, &used) < 0)
        return;
    if (run->first_high_usec == 0) {
        run->first_high_usec = now;
        run->first_high_cpu_usec = used;
    }
    run->vitals->effort = (Effort){now - run->first_high_usec, usec_sub(used, run->first_high_cpu_usec)};
}

/* memory.stat is costly. It is needed only if the total has moved, or if growth could be pushing out page cache. But it
 * lags, and so may have shown nothing yet of a small process. */
static void sample_memory(SampledRun *run, usec_t now) {
    uint64_t limit = run->vitals->memory_limit, scale = limit != 0 ? limit : run->highest, total = 0;
    char text[32];

    if (cgroup_read_at(run->fd, run->sampler->is_v2 ? "memory.current" : "memory.usage_in_bytes", text, sizeof text) <
            0 ||
        cgroup_parse_number(text, NULL, &total) < 0)
        return;
    if (MAX(total, run->total) - MIN(total, run->total) > MAX(scale / MOVE_DIVISOR, MIB / 2) || run->held == 0 ||
        (limit != 0 && total > limit - limit / 8)) {
        MemoryUsage usage = {0};

        memory_usage_read_container(&usage, run->path, run->sampler->is_v2);
        run->total = total;
        run->held = usage.resident;
    }
    /* Nothing is held once its processes have gone. */
    if (run->held != 0)
        memory_history_add(&run->vitals->memory, clock_from_monotonic(now), run->held);

    bool is_new_high = run->held > run->highest + MAX(scale / NEW_HIGH_DIVISOR, MIB);
    if (is_new_high && run->vitals->memory.n > 1)
        run->interval_usec = MAX(run->interval_usec / 4, INTERVAL_MIN_USEC);
    else
        run->interval_usec = MIN(run->interval_usec + run->interval_usec / AGE_DIVISOR, INTERVAL_MAX_USEC);
    if (is_new_high) {
        run->highest = run->held;
        sample_effort(run, now);
    }
}

static Throttling read_throttling(const SampledRun *run, usec_t now) {
    char text[KIB];
    Throttling read = {.usec = now};

    if (cgroup_read_at(run->cpu_fd, "cpu.stat", text, sizeof text) < 0 ||
        cgroup_parse_number(text, "nr_periods", &read.n_periods) < 0 ||
        cgroup_parse_number(text, "nr_throttled", &read.n_throttled) < 0)
        return (Throttling){0};
    return read;
}

/* The next sample watches again, so that a storm of forks wakes podmend only once. */
static int on_refusal(_unused_ sd_event_source *source, _unused_ const struct inotify_event *event, void *userdata) {
    sd_event_source_disable_unref(TAKE_PTR(((SampledRun *)userdata)->pids_watch));
    return 0;
}

static void sample_forks(SampledRun *run, usec_t now) {
    ForkVitals *forks = &run->vitals->forks;
    uint64_t n = 0;

    if (run->pids_watch) {
        forks->sampled_usec = clock_from_monotonic(now);
        return;
    }

    _cleanup_free_ char *events = xasprintf("%s/pids.events", run->pids_path);
    (void)sd_event_add_inotify(loop_get(), &run->pids_watch, events, IN_MODIFY, on_refusal, run);
    if (cgroup_read_number(run->pids_path, "pids.events", "max", &n) < 0)
        return;
    /* What came before the first sample may have come long before. */
    if (n - run->n_earlier_refusals > forks->n_refused && forks->sampled_usec != 0)
        forks->refused_usec = clock_from_monotonic(now);
    forks->n_refused = n - run->n_earlier_refusals;
    forks->sampled_usec = clock_from_monotonic(now);
}

/* Samples fall on common seconds, and the slow ones on the ticks of all other periodic work. */
static void sample(SampledRun *run, usec_t now) {
    sample_memory(run, now);
    if (run->cpu_fd >= 0) {
        memmove(run->throttling + 1, run->throttling, sizeof run->throttling - sizeof run->throttling[0]);
        run->throttling[0] = read_throttling(run, now);
    }
    if (run->pids_path)
        sample_forks(run, now);

    if (run->interval_usec >= 2 * SHARED_TICK_USEC)
        run->due_usec = now + tick_within(run->interval_usec);
    else
        run->due_usec = (now + run->interval_usec + USEC_PER_SEC / 2) / USEC_PER_SEC * USEC_PER_SEC;
}

static void on_timer(void *userdata) {
    Sampler *sampler = userdata;
    usec_t now = clock_monotonic(), next = USEC_INFINITY;
    SampledRun *run = NULL;

    LIST_FOREACH(run, &sampler->runs, link) {
        if (run->due_usec < now + INTERVAL_MIN_USEC / 4)
            sample(run, now);
        next = MIN(next, run->due_usec);
    }
    if (next != USEC_INFINITY)
        timer_set(&sampler->timer, usec_sub(next, clock_monotonic()));
}

/* 0 without a limit. */
static uint64_t read_millicores(const char *path) {
    uint64_t quota = 0, period = 0;
    char text[64], *rest = NULL;

    if (cgroup_read(path, "cpu.max", text, sizeof text) == 0) {
        quota = strtoull(text, &rest, 10);
        period = strtoull(rest, NULL, 10);
    } else if (cgroup_read_number(path, "cpu.cfs_quota_us", NULL, &quota) == 0)
        (void)cgroup_read_number(path, "cpu.cfs_period_us", NULL, &period);
    return period != 0 ? quota * 1000 / period : 0;
}

static bool has_attribute(const char *path, const char *attribute) {
    return cgroup_read_number(path, attribute, NULL, &(uint64_t){0}) != -ENOENT;
}

static bool has_pids_limit(const char *path) {
    return cgroup_read_number(path, "pids.max", NULL, &(uint64_t){0}) == 0;
}

/* From Linux 6.11 on, cgroup v2 counts a refusal where the limit is, and above. Before, it is where the fork was. */
static void find_pids_events(SampledRun *run) {
    _cleanup_free_ char *own = cgroup_path_for("pids", run->path), *pods = cgroup_parent(own);

    if (!has_pids_limit(own) && !has_pids_limit(pods))
        return;
    if (has_attribute(own, "pids.events.local")) {
        run->pids_path = TAKE_PTR(pods);
        (void)cgroup_read_number(run->pids_path, "pids.events", "max", &run->n_earlier_refusals);
    } else
        run->pids_path = TAKE_PTR(own);
}

SampledRun *sampler_add(Sampler *sampler, const char *path, usec_t age_usec, bool has_probe, RunVitals *vitals) {
    if (sampler->n_runs == RUNS_MAX)
        return NULL;

    SampledRun *run = NEW(SampledRun);
    _cleanup_free_ char *pod_path = cgroup_parent(path), *cpu_path = cgroup_path_for("cpu", path);
    MemoryUsage limits = {0};

    memory_usage_read_limits(&limits, path, pod_path, sampler->is_v2);
    vitals->memory_limit = limits.limit != 0 ? limits.limit : limits.pod_limit;
    *run = (SampledRun){.sampler = sampler,
                        .vitals = vitals,
                        .fd = cgroup_open(path),
                        .cpu_fd = has_probe && read_millicores(cpu_path) != 0 ? cgroup_open(cpu_path) : -EBADF,

                        .interval_usec = MIN(MAX(age_usec / AGE_DIVISOR, INTERVAL_MIN_USEC), INTERVAL_MAX_USEC),
                        .path = xstrdup(path)};
    find_pids_events(run);
    LIST_INSERT_HEAD(&sampler->runs, run, link);
    sampler->n_runs++;

    usec_t now = clock_monotonic();
    sample(run, now);
    timer_advance(&sampler->timer, run->due_usec - now);
    return run;
}

void sampler_remove(SampledRun **slot) {
    _cleanup_free_ SampledRun *run = TAKE_PTR(*slot);

    if (!run)
        return;
    LIST_REMOVE(run, link);
    run->sampler->n_runs--;
    closep(&run->fd);
    closep(&run->cpu_fd);
    free(run->path);
    free(run->pids_path);
    sd_event_source_disable_unref(run->pids_watch);
}

void sampler_read_throttling(const SampledRun *run, StopVitals *stop) {
    Throttling last = run && run->cpu_fd >= 0 ? read_throttling(run, clock_monotonic()) : (Throttling){0};

    for (size_t i = 0; last.usec != 0 && i < ELEMENTSOF(run->throttling); i++) {
        const Throttling *first = &run->throttling[i];

        if (first->usec == 0 || first->usec + THROTTLING_SPAN_MIN_USEC > last.usec)
            continue;

        _cleanup_free_ char *cpu_path = cgroup_path_for("cpu", run->path);
        stop->n_periods = last.n_periods - first->n_periods;
        stop->n_throttled = last.n_throttled - first->n_throttled;
        stop->span_usec = last.usec - first->usec;
        stop->limit_millicores = read_millicores(cpu_path);
        return;
    }
}

Sampler *sampler_new(void) {
    Sampler *sampler = NEW(Sampler);

    sampler->is_v2 = cgroup_is_v2();
    timer_init(&sampler->timer, on_timer, sampler);
    return sampler;
}

void sampler_free(Sampler *sampler) {
    if (!sampler)
        return;
    timer_done(&sampler->timer);
    free(sampler);
}
