/* The pod stays frozen from before the first file goes until each of its processes has a SIGKILL pending. So no tenant
 * code runs after the wipe. */
#include "agent/wipe/wipe.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "agent/base/cgroup.h"
#include "agent/base/crash.h"
#include "agent/base/file.h"
#include "agent/wipe/enclosure.h"
#include "agent/wipe/freezer.h"
#include "agent/wipe/pod-files.h"
#include "agent/wipe/tree.h"
#include "policy/model/names.h"

#define HUGETLBFS_MODE 0755
/* What the kubelet adds for an fsGroup. */
#define FS_GROUP_MODE (S_ISGID | S_IRWXU | S_IRWXG)
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* Gives the mode that the kubelet leaves on a volume of this kind. A memory volume that is no mount is not what the
 * containers see, and a disk volume that is one is not the kubelet's directory. */
static int check_mount(int parent_fd, int fd, const Volume *volume, mode_t *ret_mode, Error *error) {
    uint64_t parent_mount = 0;
    uint64_t own_mount = 0;
    struct statfs fs;

    if (fd_mount_id(parent_fd, &parent_mount) < 0 || fd_mount_id(fd, &own_mount) < 0 || fstatfs(fd, &fs) < 0)
        return error_set(error, -EIO, "cannot tell which mount it is on");

    bool mounted = own_mount != parent_mount;
    if (volume->kind == VOLUME_EMPTY_DIR && mounted)
        return error_set(error, -EXDEV, "something is mounted on it");
    if (volume->kind == VOLUME_EMPTY_DIR_MOUNT &&
        (!mounted || (fs.f_type != TMPFS_MAGIC && fs.f_type != HUGETLBFS_MAGIC)))
        return error_set(error, -EXDEV, "its memory file system is not mounted where podmend can see it");

    if (volume->has_mode)
        *ret_mode = volume->mode & ALLPERMS;
    else if (mounted)
        *ret_mode = fs.f_type == TMPFS_MAGIC ? S_ISVTX | ACCESSPERMS : HUGETLBFS_MODE;
    else
        *ret_mode = ACCESSPERMS;
    return 0;
}

/* Without this, a power cut would bring the files back in a pod that has been called clean. */
static int sync_directory(int fd, Error *error) {
    return fsync(fd) < 0 ? error_set(error, -EIO, "cannot sync it: %m") : 0;
}

static int wipe_volume(int pod_fd, const Volume *volume, int64_t fs_group, Error *error) {
    mode_t mode = 0;

    if (!dns_label_is_valid(volume->name))
        return error_set(error, -EINVAL, "its name is not a DNS label");

    _cleanup_close_ int parent_fd = openat(pod_fd, EMPTY_DIRS, FOLDER_FLAGS | O_NOFOLLOW);
    _cleanup_close_ int fd = parent_fd < 0 ? -1 : openat(parent_fd, volume->name, FOLDER_FLAGS | O_NOFOLLOW);
    if (fd < 0)
        return error_set(error, -ENOENT, "cannot open it: %m");

    int r = check_mount(parent_fd, fd, volume, &mode, error);
    if (r == 0)
        r = tree_empty(fd, error);
    if (r == 0)
        r = tree_reset_flags(fd, volume->kind == VOLUME_EMPTY_DIR ? parent_fd : -1, error);
    if (r == 0)
        r = fs_group < 0 ? tree_reset_root(fd, 0, mode, error)
                         : tree_reset_root(fd, (gid_t)fs_group, mode | FS_GROUP_MODE, error);
    return r == 0 && volume->kind == VOLUME_EMPTY_DIR ? sync_directory(fd, error) : r;
}

static int wipe_files(const char *kubelet_root, const Pod *pod, const Policy *policy, Error *error) {
    _cleanup_free_ char *path = xasprintf("%s/pods/%s", kubelet_root, pod->ref.runtime_uid);
    _cleanup_close_ int pod_fd = open(path, FOLDER_FLAGS);

    if (pod_fd < 0)
        return error_set(error, -ENOENT, "cannot open %s: %m (is KubeletRoot= right?)", path);

    FOREACH(volume, pod->volumes, pod->n_volumes) {
        if (!volume_is_empty_dir(volume) || strv_contains(&policy->keep_volumes, volume->name))
            continue;

        int r = wipe_volume(pod_fd, volume, pod->fs_group, error);
        if (r < 0)
            return error_set(error, r, "volume %s: %s", volume->name, error->message);
    }

    return pod_files_replace(path, error);
}

static int wipe_frozen(const char *cgroup, const char *kubelet_root, const Pod *pod, const Policy *policy,
                       Error *error) {
    crash_point("frozen");
    int r = wipe_files(kubelet_root, pod, policy, error);
    if (r < 0)
        return r;

    crash_point("wiped");
    return freezer_check(cgroup, error);
}

/* However the wipe went, the tenant does not run again on what is left of its files. */
static int kill_and_thaw(const char *cgroup, Error *error) {
    Error second;
    int killed = freezer_kill_containers(cgroup, error);
    int thawed = freezer_thaw(cgroup, killed < 0 ? &second : error);

    return killed < 0 ? killed : thawed;
}

int wipe_pod(const char *kubelet_root, const Pod *pod, const Policy *policy, const RuntimeView *view, Error *error) {
    /* Only a UID that is safe in a path has a cgroup. */
    _cleanup_free_ char *cgroup = cgroup_find_pod(cgroup_freezer_root(), pod->ref.runtime_uid);
    Error second;

    if (!cgroup)
        return error_set(error, -ENOENT, "it has no cgroup under %s", cgroup_freezer_root());

    int r = freezer_freeze(cgroup, error);
    if (r == 0)
        r = enclosure_check(cgroup, view, error);
    if (r == -EAGAIN) {
        int thawed = freezer_thaw(cgroup, error);
        return thawed < 0 ? thawed : r;
    }
    if (r == 0 && wipe_frozen(cgroup, kubelet_root, pod, policy, error) < 0)
        r = -EIO;

    int ended = kill_and_thaw(cgroup, r < 0 ? &second : error);
    return r < 0 ? r : ended;
}

int wipe_thaw(const char *runtime_uid, Error *error) {
    _cleanup_free_ char *cgroup = cgroup_find_pod(cgroup_freezer_root(), runtime_uid);

    return cgroup && freezer_is_requested(cgroup) ? kill_and_thaw(cgroup, error) : 0;
}
