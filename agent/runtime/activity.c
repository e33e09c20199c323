/* The work of a pod is in its processes and in its emptyDirs. Only the second outlasts a crash. */
#include "agent/runtime/activity.h"

#include <ftw.h>
#include <sys/stat.h>
#include <time.h>

#include "agent/base/cgroup.h"
#include "agent/base/loop.h"
#include "policy/model/names.h"

#define RECENT_USEC (10 * USEC_PER_SEC)
/* Twice the kubelet's longest back-off. */
#define CRASH_LOOP_USEC (10 * USEC_PER_MINUTE)
#define WATCH_USEC (2 * USEC_PER_SEC)
/* Of one processor. An exec probe each second takes less. */
#define BUSY_PERCENT 5
/* With a descriptor for each level, nftw() keeps no folder in memory. */
#define DEPTH_MAX 64

static usec_t walk_since_usec; /* nftw() takes no argument for its visitor */

/* When the latest run of a crash loop was created, by the wall clock; or 0. */
static usec_t last_failed_run(const Pod *pod, const RuntimeView *view) {
    usec_t created_at = 0;

    FOREACH(instance, view->instances, view->n_instances) {
        const Container *container = pod_container(pod, instance->name);

        if (instance->state == INSTANCE_EXITED && clock_now() < instance->exited_usec + CRASH_LOOP_USEC && container &&
            container_restarts_after(container, instance->exit_code))
            created_at = MAX(created_at, instance->created_at);
    }
    return created_at;
}

/* No name from the volume is used or shown. Unlike its mtime, a file's ctime is not set back by unpacking it. */
static int visit(_unused_ const char *path, const struct stat *status, int kind, struct FTW *place) {
    if (kind == FTW_NS || kind == FTW_DNR || place->level >= DEPTH_MAX)
        return -1;
    return timespec_to_usec(status->st_ctim) > walk_since_usec;
}

static int check_volume(const char *path, const char *name, Error *error) {
    int r = nftw(path, visit, DEPTH_MAX + 1, FTW_PHYS | FTW_MOUNT);

    if (r < 0)
        return error_set(error, -EIO, "volume %s cannot be read to its end", name);
    return r == 0 ? 0 : error_set(error, -EBUSY, "it is still writing to volume %s", name);
}

static int check_volumes(const char *kubelet_root, const Pod *pod, usec_t since_usec, Error *error) {
    walk_since_usec = since_usec;
    FOREACH(volume, pod->volumes, pod->n_volumes) {
        if (!volume_is_empty_dir(volume) || !dns_label_is_valid(volume->name))
            continue;

        _cleanup_free_ char *path =
            xasprintf("%s/pods/%s/" EMPTY_DIRS "/%s", kubelet_root, pod->ref.runtime_uid, volume->name);
        int r = check_volume(path, volume->name, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static int check_processor(const char *cgroup, Error *error) {
    usec_t before = 0, after = 0;

    int r = cgroup_read_cpu_time(cgroup, &before);
    (void)nanosleep(&(struct timespec){.tv_sec = WATCH_USEC / USEC_PER_SEC}, NULL);
    if (r < 0 || cgroup_read_cpu_time(cgroup, &after) < 0)
        return error_set(error, -EIO, "its processor time cannot be read");

    uint64_t percent = 100 * usec_sub(after, before) / WATCH_USEC;
    return percent < BUSY_PERCENT ? 0 : error_set(error, -EBUSY, "it uses %" PRIu64 "%% of a CPU", percent);
}

int activity_check(const char *kubelet_root, const Pod *pod, const RuntimeView *view, Error *error) {
    /* Only a UID that is safe in a path has a cgroup. */
    _cleanup_free_ char *cgroup = cgroup_find_pod(cgroup_memory_root(), pod->ref.runtime_uid);
    usec_t since = last_failed_run(pod, view);

    if (!cgroup)
        return error_set(error, -ENOENT, "it has no cgroup under %s", cgroup_memory_root());
    if (since == 0)
        since = clock_wall() - RECENT_USEC;

    int r = check_volumes(kubelet_root, pod, since, error);
    return r == 0 && runtime_view_has_running(view) ? check_processor(cgroup, error) : r;
}
