#include "agent/runtime/logs.h"

#include <fcntl.h>
#include <limits.h>

#include "agent/base/file.h"
#include "basic/text.h"
#include "policy/model/names.h"

/* The N of "N.log", and of the files that rotation makes of it; else -1. */
static int64_t log_number(const char *name) {
    _cleanup_free_ char *digits = xstrndup(name, strspn(name, DIGITS));
    const char *rest = startswith(name + strlen(digits), ".log");
    int64_t number = 0;

    return rest && (*rest == '\0' || *rest == '.') && text_to_int64(digits, &number) ? number : -1;
}

static int open_below(int directory_fd, const char *name) {
    int fd = openat(directory_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

int logs_open_directory(const char *directory) {
    const char *slash = strrchr(directory, '/');
    _cleanup_free_ char *pod_directory = xstrndup(directory, (size_t)(slash - directory));
    _cleanup_close_ int pod_fd = open_below(AT_FDCWD, pod_directory);

    return pod_fd < 0 ? pod_fd : open_below(pod_fd, slash + 1);
}

static int remove_older_logs(const char *directory, int64_t number, Error *error) {
    _cleanup_(strv_done) Strv names = {0};
    _cleanup_close_ int fd = logs_open_directory(directory);
    int64_t newest = -1;

    int r = fd < 0 ? fd : directory_list_at(fd, ".", &names, &(Error){0});
    if (r == -ENOENT)
        return 0;
    if (r < 0)
        return error_set(error, r, "cannot open %s: %s", directory,
                         r == -ELOOP || r == -ENOTDIR ? "it is behind a link" : strerror(-r));

    /* A run that failed to start may have no log. */
    FOREACH(name, names.items, names.n)
        if (log_number(*name) <= number)
            newest = MAX(newest, log_number(*name));
    FOREACH(name, names.items, names.n)
        if (log_number(*name) >= 0 && log_number(*name) < newest && unlinkat(fd, *name, 0) < 0 && errno != ENOENT)
            return error_set(error, -EIO, "cannot remove %s/%s: %m", directory, *name);
    return 0;
}

/* The link of a running container dangles too, for a moment, when its log is rotated. */
static bool links_to_older_log(const char *link, const char *directory, int64_t number) {
    char target[PATH_MAX] = "";

    if (readlink(link, target, sizeof target - 1) < 0)
        return false;

    const char *rest = startswith(target, directory);
    return rest && *rest == '/' && log_number(rest + 1) <= number && access(target, F_OK) < 0;
}

static int remove_dangling_links(const char *links_dir, const char *directory, int64_t number, Error *error) {
    _cleanup_(strv_done) Strv names = {0};

    int r = directory_list(links_dir, &names, error);
    if (r < 0)
        return r == -ENOENT ? 0 : r;

    FOREACH(name, names.items, names.n) {
        _cleanup_free_ char *link = xasprintf("%s/%s", links_dir, *name);

        if (links_to_older_log(link, directory, number) && unlink(link) < 0 && errno != ENOENT)
            return error_set(error, -EIO, "cannot remove %s: %m", link);
    }
    return 0;
}

char *logs_directory(const PodRef *pod, const Instance *instance) {
    const char *slash = instance->log_path ? strrchr(instance->log_path, '/') : NULL;

    if (!slash || !dns_label_is_valid(instance->name) || log_number(slash + 1) < 0)
        return NULL;

    _cleanup_free_ char *directory = xstrndup(instance->log_path, (size_t)(slash - instance->log_path));
    _cleanup_free_ char *tail = xasprintf("/%s_%s_%s/%s", pod->namespace, pod->name, pod->runtime_uid, instance->name);
    return *directory == '/' && endswith(directory, tail) ? TAKE_PTR(directory) : NULL;
}

int logs_prune(const PodRef *pod, const Instance *instance, const char *links_dir, Error *error) {
    _cleanup_free_ char *directory = logs_directory(pod, instance);

    if (!directory)
        return 0;

    int64_t number = log_number(strrchr(instance->log_path, '/') + 1);
    int r = remove_older_logs(directory, number, error);
    return r < 0 ? r : remove_dangling_links(links_dir, directory, number, error);
}
