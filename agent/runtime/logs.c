#include "agent/runtime/logs.h"

#include <fcntl.h>
#include <limits.h>

#include "agent/base/file.h"
#include "basic/text.h"
#include "policy/names.h"

/* The N of "N.log", and of the files that rotation makes of it; else -1. */
static int64_t log_number(const char *name) {
    _cleanup_free_ char *digits = xstrndup(name, strspn(name, DIGITS));
    const char *rest = startswith(name + strlen(digits), ".log");
    int64_t number = 0;

    return rest && (*rest == '\0' || *rest == '.') && text_to_int64(digits, &number) ? number : -1;
}

static int remove_file(const char *directory, const char *name, Error *error) {
    _cleanup_free_ char *path = xasprintf("%s/%s", directory, name);

    if (unlink(path) < 0 && errno != ENOENT)
        return error_set(error, -EIO, "cannot remove %s: %m", path);
    return 0;
}

static int remove_older_logs(const char *directory, int64_t number, Error *error) {
    _cleanup_(strv_done) Strv names = {0};
    int64_t newest = -1;

    int r = directory_list(directory, &names, error);
    if (r < 0)
        return r == -ENOENT ? 0 : r;

    /* A run that failed to start may have no log. */
    FOREACH(name, names.items, names.n)
        if (log_number(*name) <= number)
            newest = MAX(newest, log_number(*name));
    FOREACH(name, names.items, names.n)
        if (r >= 0 && log_number(*name) >= 0 && log_number(*name) < newest)
            r = remove_file(directory, *name, error);
    return r;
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

        if (r >= 0 && links_to_older_log(link, directory, number))
            r = remove_file(links_dir, *name, error);
    }
    return r;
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
