#include "agent/kernel/oom-vitals.h"

#include <mntent.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "agent/base/loop.h"
#include "agent/kernel/memory-usage.h"
#include "agent/kernel/tasks.h"
#include "policy/model/pod.h"

#define PROCESSES_READ_MAX 64

DEFINE_CLEANUP(FILE *, endmntent)

static int compare_sizes(const void *left, const void *right) {
    const ProcessSize *a = left, *b = right;

    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

void oom_vitals_add_process(OomVitals *oom, const ProcessSize *process) {
    ProcessSize *place = &oom->largest[LARGEST_PROCESSES_MAX - 1];

    FOREACH(known, oom->largest + 0, LARGEST_PROCESSES_MAX)
        if (known->pid == process->pid)
            place = known;
    if (process->bytes > place->bytes)
        *place = *process;
    qsort(oom->largest, LARGEST_PROCESSES_MAX, sizeof(ProcessSize), compare_sizes);
}

static void add_survivors(OomVitals *oom, const char *path) {
    uint32_t pids[PROCESSES_READ_MAX];
    size_t n = tasks_list(path, "cgroup.procs", pids, ELEMENTSOF(pids));

    FOREACH(pid, pids + 0, n) {
        TaskStatus status = task_read_status(*pid);
        ProcessSize process = {.pid = *pid, .bytes = status.resident};

        memcpy(process.name, status.name, sizeof process.name);
        oom_vitals_add_process(oom, &process);
    }
}

/* The kubelet mounts a pod's emptyDir volumes under its UID, and the runtime its /dev/shm under the sandbox's ID. */
static char *name_tmpfs(const char *directory, const OomPlace *place) {
    _cleanup_free_ char *volumes = xasprintf("/%s/" EMPTY_DIRS "/", place->pod_uid);
    const char *volume = strstr(directory, volumes);

    if (volume)
        return xasprintf("volume %.63s", volume + strlen(volumes));
    return place->sandbox_id && strstr(directory, place->sandbox_id) && endswith(directory, "/shm")
               ? xstrdup("/dev/shm")
               : NULL;
}

/* The kernel's figure for shared memory also counts what processes map with no file, which goes when they do. */
static void add_tmpfs_files(OomVitals *oom, const OomPlace *place, uint64_t shared) {
    _cleanup_(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
    _cleanup_(strv_done) Strv seen = {0};
    uint64_t most = 0, sum = 0;

    for (const struct mntent *mount = NULL; mounts && (mount = getmntent(mounts));) {
        _cleanup_free_ char *name = streq(mount->mnt_type, "tmpfs") ? name_tmpfs(mount->mnt_dir, place) : NULL;
        struct statvfs fs;

        if (!name || strv_contains(&seen, name) || statvfs(mount->mnt_dir, &fs) < 0)
            continue;

        uint64_t used = (fs.f_blocks - fs.f_bfree) * fs.f_frsize;
        strv_push(&seen, name);
        sum += used;
        if (used > most) {
            most = used;
            string_set(&oom->tmpfs_name, name);
        }
    }
    oom->tmpfs_used = MIN(sum, shared);
}

static uint64_t less(uint64_t value, uint64_t part) {
    return value - MIN(value, part);
}

void oom_vitals_read(OomVitals *oom, const OomKill *kill, const OomPlace *place) {
    const Shortage *shortage = &kill->shortages[0];
    bool is_v2 = cgroup_is_v2();
    MemoryUsage own = {0}, pods = {0};

    if (place->path)
        memory_usage_read_container(&own, place->path, is_v2);
    memory_usage_read_container(&pods, place->pod_path, is_v2);
    memory_usage_read_limits(&pods, place->pod_path, place->pod_path, is_v2);

    free(oom->tmpfs_name);
    *oom = (OomVitals){.usec = clock_now(), .scope = shortage->scope, .held = less(kill->used[0], own.cache)};
    oom_vitals_add_process(oom, &kill->victim);
    if (place->path)
        add_survivors(oom, place->path);

    /* A tmpfs page is charged to the container that wrote it, and stays with the pod when that has gone. */
    uint64_t shared = pods.shared;
    if (shortage->scope == OOM_SCOPE_CONTAINER) {
        oom->total = shortage->memory.limit;
        shared = own.resident != 0 ? own.shared : MIN(shared, less(kill->used[0], kill->victim.bytes));
    } else if (shortage->scope == OOM_SCOPE_POD && pods.limit != 0)
        oom->total = pods.limit;
    else
        oom->total = oom->held + less(pods.shared, own.shared);
    if (shared > oom->total / 2)
        add_tmpfs_files(oom, place, shared);
}
