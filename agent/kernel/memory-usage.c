#include "agent/kernel/memory-usage.h"

#include "agent/base/cgroup.h"

/* cgroup v1 writes "no limit" as a huge number. */
#define LIMIT_MAX (UINT64_C(1) << 60)
#define STAT_MAX (8 * KIB)
/* The sandbox alone is not worth a mention. */
#define NOTABLE_DIVISOR 50

typedef struct Stat {
    uint64_t anonymous; /* with the files in a tmpfs, which are on the same lists */
    uint64_t kernel;    /* cgroup v1 has no figures for it */
    uint64_t cache, shared, swap, swap_cached;
} Stat;

static uint64_t less(uint64_t value, uint64_t part) {
    return value - MIN(value, part);
}

static uint64_t *stat_field(Stat *stat, const char *key) {
    static const char *const anonymous[] = {"active_anon", "inactive_anon", "unevictable"};
    static const char *const kernel[] = {"slab_unreclaimable", "kernel_stack", "pagetables", "sock"};

    if (string_index(anonymous, ELEMENTSOF(anonymous), key) >= 0)
        return &stat->anonymous;
    if (string_index(kernel, ELEMENTSOF(kernel), key) >= 0)
        return &stat->kernel;
    if (streq(key, "active_file") || streq(key, "inactive_file"))
        return &stat->cache;
    if (streq(key, "shmem"))
        return &stat->shared;
    if (streq(key, "swap"))
        return &stat->swap;
    return streq(key, "swapcached") ? &stat->swap_cached : NULL;
}

static Stat read_stat(const char *path, bool is_v2) {
    char text[STAT_MAX];
    Stat stat = {0};

    (void)cgroup_read(path, "memory.stat", text, sizeof text);
    for (char *rest = text; rest;) {
        char *value = strsep(&rest, "\n");
        const char *key = strsep(&value, " ");
        uint64_t *field = stat_field(&stat, is_v2 ? key : startswith(key, "total_"));

        if (value && field)
            *field += strtoull(value, NULL, 10);
    }
    return stat;
}

/* UINT64_MAX for none, and 0 where the kernel lacks the attribute. */
static uint64_t read_maximum(const char *path, const char *attribute) {
    uint64_t value = 0;
    int r = cgroup_read_number(path, attribute, NULL, &value);

    return r == -EBADMSG || value >= LIMIT_MAX ? UINT64_MAX : value;
}

static uint64_t read_limit(const char *path, bool is_v2) {
    uint64_t limit = read_maximum(path, is_v2 ? "memory.max" : "memory.limit_in_bytes");

    return limit == UINT64_MAX ? 0 : limit;
}

void memory_usage_read_limits(MemoryUsage *usage, const char *path, const char *pod_path, bool is_v2) {
    usage->limit = read_limit(path, is_v2);
    usage->pod_limit = read_limit(pod_path, is_v2);
    if (usage->limit == 0 && usage->pod_limit == 0)
        return;

    /* On cgroup v1 it limits the sum of both. */
    usage->swap_limit = read_maximum(path, is_v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes");
    if (!is_v2 && usage->swap_limit != UINT64_MAX)
        usage->swap_limit = less(usage->swap_limit, usage->limit);
}

void memory_usage_read_container(MemoryUsage *usage, const char *path, bool is_v2) {
    Stat stat = read_stat(path, is_v2);

    /* There a page in the swap cache is charged as memory and as swap. */
    if (is_v2 && usage->swap_limit != 0 && cgroup_read_number(path, "memory.swap.current", NULL, &stat.swap) >= 0)
        stat.swap = less(stat.swap, stat.swap_cached);

    usage->resident = stat.anonymous + stat.kernel;
    usage->swapped = stat.swap;
    usage->cache = stat.cache;

    /* The kernel does not say what is in swap, so it is taken to be the same mix as what is not. */
    double share = stat.shared == 0 ? 0 : (double)stat.shared / (double)MAX(stat.anonymous, stat.shared);
    usage->shared = stat.shared + (uint64_t)(share * (double)stat.swap);
}

/* The pod's figures include what its earlier runs have left in a tmpfs. */
void memory_usage_read_pod(MemoryUsage *usage, const char *pod_path, bool is_v2) {
    Stat stat = usage->pod_limit != 0 ? read_stat(pod_path, is_v2) : (Stat){0};

    usage->others = less(stat.anonymous + stat.kernel, usage->resident);
}

MemorySample memory_usage_sample(const MemoryUsage *usage, uint64_t node_free_swap) {
    uint64_t swap = MIN(usage->swap_limit, usage->swapped + node_free_swap), used = usage->resident + usage->swapped;
    MemorySample sample = {.used = used, .own = less(used, usage->shared)};

    if (usage->pod_limit != 0 && (usage->limit == 0 || usage->pod_limit < usage->limit + usage->others)) {
        sample.used += usage->others;
        sample.limit = usage->pod_limit + swap;
        sample.is_pod_limit = usage->others > usage->pod_limit / NOTABLE_DIVISOR;
    } else if (usage->limit != 0)
        sample.limit = usage->limit + swap;
    return sample;
}
