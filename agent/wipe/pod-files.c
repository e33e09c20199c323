/* They are replaced, and not removed: the kubelet may be creating a container just now, and for the source of a mount
 * that is missing the runtime makes a directory. */
#include "agent/wipe/pod-files.h"

#include <sys/stat.h>
#include <time.h>

#include "agent/base/file.h"
#include "policy/model/pod.h"

#define FILE_MODE 0644
/* By then its run's record is long gone. */
#define MESSAGE_KEPT_SEC 600

static int has_failed(const char *path, Error *error) {
    return errno == ENOENT ? 0 : error_set(error, -EIO, "cannot look at %s: %m", path);
}

/* Each run has a file of its own. For one that is empty or gone, the kubelet may show the end of the log instead. */
static int replace_message(const char *path, Error *error) {
    _cleanup_free_ char *text = NULL;
    size_t size = 0;
    struct stat status;

    if (lstat(path, &status) < 0)
        return has_failed(path, error);
    if (!S_ISREG(status.st_mode) || file_read(path, strlen(MESSAGE_OF_RECYCLE), &text, &size, &(Error){0}) < 0 ||
        !streq(text, MESSAGE_OF_RECYCLE))
        return file_replace(path, MESSAGE_OF_RECYCLE, FILE_MODE, true, error);
    return status.st_ctime + MESSAGE_KEPT_SEC < time(NULL) ? file_remove(path, error) : 0;
}

static int visit_entries(const char *directory, int (*visit)(const char *path, Error *error), Error *error) {
    _cleanup_(strv_done) Strv names = {0};

    int r = directory_list(directory, &names, error);
    for (size_t i = 0; r >= 0 && i < names.n; i++) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, names.items[i]);

        r = visit(path, error);
    }
    return r == -ENOENT && names.n == 0 ? 0 : r;
}

static int replace_messages_of_container(const char *directory, Error *error) {
    return visit_entries(directory, replace_message, error);
}

int pod_files_replace(const char *directory, Error *error) {
    _cleanup_free_ char *containers = xasprintf("%s/containers", directory);
    _cleanup_free_ char *hosts = xasprintf("%s/etc-hosts", directory);

    int r = visit_entries(containers, replace_messages_of_container, error);
    if (r < 0)
        return r;
    /* The kubelet writes it anew for each container, but into the same file, whose attributes would stay. */
    return access(hosts, F_OK) < 0 ? has_failed(hosts, error) : file_replace(hosts, "", FILE_MODE, true, error);
}
