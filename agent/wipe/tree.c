/* Nothing descends more than one level. The subfolders of a folder are moved up into the root under serial numbers,
 * and wait there as a queue. So no path grows, and ".." is never trusted. */
#include "agent/wipe/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "agent/base/file.h"
#include "basic/text.h"

/* One pass empties a tree that is at rest, and a second proves it. */
#define PASSES_MAX 8
#define QUEUE_NAME_SIZE 32
#define NAME_SHOWN_MAX 64
/* The file system sets these itself, and the kubelet the last for its quotas. */
#define FLAGS_NOT_THE_TENANTS \
    ((unsigned)(FS_INDEX_FL | FS_EXTENT_FL | FS_INLINE_DATA_FL | FS_HUGE_FILE_FL | FS_PROJINHERIT_FL))

typedef struct Sweep {
    int root_fd;
    uint64_t mount_id;
    uint64_t head, tail; /* the numbers in the queue */
    Error *error;
} Sweep;

DEFINE_CLEANUP(DIR *, closedir)

/* Before Linux 5.8. */
static int mount_id_from_proc(int fd, uint64_t *ret) {
    _cleanup_free_ char *path = xasprintf("/proc/self/fdinfo/%i", fd);
    _cleanup_free_ char *text = NULL;
    Error ignored;

    int r = file_read(path, 4 * KIB, &text, NULL, &ignored);
    if (r < 0)
        return r;

    const char *field = strstr(text, "mnt_id:");
    if (!field)
        return -EOPNOTSUPP;
    *ret = strtoull(field + strlen("mnt_id:"), NULL, 10);
    return 0;
}

int fd_mount_id(int fd, uint64_t *ret) {
    struct statx st;

    if (statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &st) < 0 || !(st.stx_mask & STATX_MNT_ID))
        return mount_id_from_proc(fd, ret);
    *ret = st.stx_mnt_id;
    return 0;
}

static int fail(Error *error, int r, const char *verb, const char *name) {
    _cleanup_free_ char *shown = text_escape(name, NAME_SHOWN_MAX);

    if (r == -EBUSY || r == -EXDEV)
        return error_set(error, r, "something is mounted on \"%s\"", shown);
    return error_set(error, r, "cannot %s \"%s\": %s", verb, shown, strerror(-r));
}

/* Gives 1 for a folder that is not empty. What has changed its type meanwhile is left to the next pass. */
static int remove_leaf(const Sweep *sweep, int parent_fd, const char *name) {
    if (unlinkat(parent_fd, name, 0) == 0 || (errno == EISDIR && unlinkat(parent_fd, name, AT_REMOVEDIR) == 0))
        return 0;
    if (errno == ENOTEMPTY || errno == EEXIST)
        return 1;
    return errno == ENOENT || errno == ENOTDIR ? 0 : fail(sweep->error, -errno, "remove", name);
}

/* *ret stays NULL if the name no longer stands for a folder. */
static int open_folder(const Sweep *sweep, const char *name, DIR **ret) {
    uint64_t mount_id = 0;
    int fd = openat(sweep->root_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : fail(sweep->error, -errno, "open", name);

    int r = fd_mount_id(fd, &mount_id);
    if (r == 0 && mount_id != sweep->mount_id)
        r = -EXDEV;
    if (r == 0 && !(*ret = fdopendir(fd)))
        r = -errno;
    if (r < 0) {
        (void)close(fd);
        return fail(sweep->error, r, "open", name);
    }
    return 0;
}

/* Gives 1 and a name, or 0 at the end. */
static int next_name(const Sweep *sweep, DIR *folder, const char **ret) {
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);

        if (!entry)
            return errno == 0 ? 0 : error_set(sweep->error, -EIO, "cannot list a directory: %m");
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..")) {
            *ret = entry->d_name;
            return 1;
        }
    }
}

static const char *queue_name(char buffer[static QUEUE_NAME_SIZE], uint64_t number) {
    (void)snprintf(buffer, QUEUE_NAME_SIZE, ".wipe-%" PRIu64, number);
    return buffer;
}

/* Where the tenant has taken a name, its own entry holds that place in the queue. */
static int enqueue(Sweep *sweep, int parent_fd, const char *name) {
    char buffer[QUEUE_NAME_SIZE];

    while (renameat(parent_fd, name, sweep->root_fd, queue_name(buffer, sweep->tail++)) < 0 && errno != ENOENT)
        if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR && errno != EISDIR)
            return fail(sweep->error, -errno, "move", name);
    return 0;
}

/* Removes an entry of the root. Its subfolders join the queue. */
static int remove_top(Sweep *sweep, const char *name) {
    _cleanup_(closedirp) DIR *folder = NULL;
    const char *child = NULL;

    int r = remove_leaf(sweep, sweep->root_fd, name);
    if (r <= 0)
        return r;
    r = open_folder(sweep, name, &folder);
    if (!folder)
        return r;

    while ((r = next_name(sweep, folder, &child)) > 0) {
        r = remove_leaf(sweep, dirfd(folder), child);
        if (r > 0)
            r = enqueue(sweep, dirfd(folder), child);
        if (r < 0)
            return r;
    }
    if (r == 0)
        r = remove_leaf(sweep, sweep->root_fd, name);
    return MIN(r, 0);
}

/* Gives 1 if there was anything to remove. */
static int sweep_once(Sweep *sweep) {
    _cleanup_(closedirp) DIR *root = NULL;
    char buffer[QUEUE_NAME_SIZE];
    const char *name = NULL;
    bool found = false;

    int r = open_folder(sweep, ".", &root);
    if (!root)
        return r < 0 ? r : error_set(sweep->error, -ENOENT, "the directory is gone");

    while ((r = next_name(sweep, root, &name)) > 0) {
        found = true;
        r = remove_top(sweep, name);
        while (r == 0 && sweep->head < sweep->tail)
            r = remove_top(sweep, queue_name(buffer, sweep->head++));
        if (r < 0)
            return r;
    }
    return r < 0 ? r : found;
}

int tree_empty(int root_fd, Error *error) {
    Sweep sweep = {.root_fd = root_fd, .error = error};

    int r = fd_mount_id(root_fd, &sweep.mount_id);
    if (r < 0)
        return error_set(error, r, "cannot tell which mount it is on: %s", strerror(-r));

    for (unsigned pass = 0; pass < PASSES_MAX; pass++) {
        r = sweep_once(&sweep);
        if (r <= 0)
            return r;
    }
    return error_set(error, -ENOTEMPTY, "something keeps writing to it");
}

/* The labels of security modules are the node's. File capabilities share their prefix, but a tenant can set them. */
static bool is_nodes_attribute(const char *name) {
    return startswith(name, "security.") && !streq(name, "security.capability");
}

static int remove_attributes(int fd, Error *error) {
    _cleanup_free_ char *names = xcalloc(XATTR_LIST_MAX + 1, 1);
    ssize_t size = flistxattr(fd, names, XATTR_LIST_MAX);

    if (size < 0)
        return errno == EOPNOTSUPP ? 0 : error_set(error, -EIO, "cannot list its extended attributes: %m");
    for (const char *name = names; name < names + size; name += strlen(name) + 1)
        if (!is_nodes_attribute(name) && fremovexattr(fd, name) < 0 && errno != ENODATA)
            return fail(error, -errno, "remove the extended attribute", name);
    return 0;
}

int tree_reset_root(int root_fd, gid_t group, mode_t mode, Error *error) {
    struct stat st;

    int r = remove_attributes(root_fd, error);
    if (r < 0)
        return r;

    if (fchown(root_fd, 0, group) < 0 || fchmod(root_fd, mode) < 0 || futimens(root_fd, NULL) < 0 ||
        fstat(root_fd, &st) < 0)
        return error_set(error, -EPERM, "cannot reset its owner, mode and times: %m");
    /* Without CAP_FSETID the kernel drops the setgid bit in silence. */
    if ((st.st_mode & ALLPERMS) != mode)
        return error_set(error, -EPERM, "its mode is %04o, not %04o", st.st_mode & ALLPERMS, mode);
    return 0;
}

/* A file system without flags has none set. */
static unsigned read_flags(int fd) {
    unsigned flags = 0;

    return ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0 ? 0 : flags;
}

int tree_reset_flags(int root_fd, int parent_fd, Error *error) {
    unsigned flags = read_flags(root_fd);
    unsigned inherited = read_flags(parent_fd) & ~(unsigned)FS_TOPDIR_FL;
    unsigned wanted = (flags & FLAGS_NOT_THE_TENANTS) | (inherited & ~FLAGS_NOT_THE_TENANTS);

    if (flags == wanted)
        return 0;
    if (ioctl(root_fd, FS_IOC_SETFLAGS, &wanted) < 0)
        return error_set(error, -EPERM, "cannot reset its chattr flags: %m");
    /* Some cannot be taken back, such as encryption. */
    flags = read_flags(root_fd);
    return flags == wanted ? 0 : error_set(error, -EPERM, "its chattr flags are %#x, not %#x", flags, wanted);
}
