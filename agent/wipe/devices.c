#include "agent/wipe/devices.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "agent/base/cgroup.h"
#include "agent/base/file.h"

#define FOLDERS_MAX 256
#define NAMED_MAX 4

/* null, zero, full, random and urandom; tty, console and ptmx; and terminals. */
static bool is_usual(const struct stat *status) {
    unsigned kind = major(status->st_rdev), number = minor(status->st_rdev);

    if (!S_ISCHR(status->st_mode))
        return false;
    if (kind == MEM_MAJOR)
        return number == 3 || number == 5 || (number >= 7 && number <= 9);
    return (kind == TTYAUX_MAJOR && number <= 2) || kind == UNIX98_PTY_SLAVE_MAJOR;
}

static int list_devices(int root_fd, Strv *devices, Error *error) {
    _cleanup_(strv_done) Strv folders = {0};
    struct stat status;

    /* A link would lead into the node's own /dev. */
    if (fstatat(root_fd, "dev", &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode))
        return error_set(error, -ENOENT, "it has no /dev");

    strv_push(&folders, "/dev");
    for (size_t i = 0; i < folders.n; i++) {
        _cleanup_(strv_done) Strv names = {0};

        int r = i < FOLDERS_MAX ? directory_list_at(root_fd, folders.items[i] + 1, &names, error)
                                : error_set(error, -E2BIG, "its /dev has more than %d folders", FOLDERS_MAX);
        if (r < 0)
            return r;

        FOREACH(name, names.items, names.n) {
            _cleanup_free_ char *path = xasprintf("%s/%s", folders.items[i], *name);

            if (streq(path, "/dev/shm"))
                continue;
            if (fstatat(root_fd, path + 1, &status, AT_SYMLINK_NOFOLLOW) < 0)
                return error_set(error, -EIO, "cannot look at %s: %m", path);
            if (S_ISDIR(status.st_mode))
                strv_push(&folders, path);
            else if ((S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) && !is_usual(&status) &&
                     !strv_contains(devices, path))
                strv_push(devices, path);
        }
    }
    return 0;
}

/* Any process will do that has neither ended nor changed its root. */
static int list_devices_of_cgroup(const char *cgroup, Strv *devices, Error *error) {
    _cleanup_(strv_done) Strv paths = {0};
    int r = error_set(error, -ESRCH, "it has no process");

    (void)cgroup_list_tree(cgroup, &paths);
    FOREACH(path, paths.items, paths.n) {
        char text[256] = "";

        (void)cgroup_read(*path, "cgroup.procs", text, sizeof(text));
        /* The last line may be cut short. */
        for (char *line = text, *end = NULL; r < 0 && (end = strchr(line, '\n')); line = end + 1) {
            _cleanup_free_ char *root = xasprintf("/proc/%.*s/root", (int)(end - line), line);
            _cleanup_close_ int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

            r = fd < 0 ? error_set(error, -EIO, "cannot open %s: %m", root) : list_devices(fd, devices, error);
        }
    }
    return r;
}

int devices_check(const Pod *pod, const Policy *policy, const RuntimeView *view, Error *error) {
    _cleanup_free_ char *cgroup = cgroup_find_pod(cgroup_freezer_root(), pod->ref.runtime_uid), *names = NULL;
    _cleanup_(strv_done) Strv devices = {0};
    size_t n = 0;

    FOREACH(container, pod->containers, pod->n_containers) {
        /* Not by its state, which can trail the pod's status. */
        const Instance *instance = runtime_view_newest(view, container->name);

        if (container->kind == CONTAINER_INIT)
            continue;

        _cleanup_free_ char *own = cgroup && instance ? cgroup_find_container(cgroup, instance->id) : NULL;
        if (!own || list_devices_of_cgroup(own, &devices, error) < 0)
            return error_set(error, -EIO, "the devices of container %s cannot be listed: %s", container->name,
                             own ? error->message : "it has no cgroup");
    }

    FOREACH(device, devices.items, devices.n)
        if (!strv_glob(&policy->accept_doubts, *device) && n++ < NAMED_MAX)
            string_extend(&names, ", ", "%s", *device);
    if (n == 0)
        return 0;
    return error_set(error, -EPERM, "it has %s%s, which AcceptDoubts= does not name", names,
                     n > NAMED_MAX ? " and more" : "");
}
