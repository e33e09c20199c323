#include "agent/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

DEFINE_CLEANUP(DIR *, closedir)

static int fail(Error *error, const char *verb, const char *path) {
    int r = -errno;

    return error_set(error, r < 0 ? r : -EIO, "cannot %s %s: %s", verb, path, strerror(-r));
}

int file_read(const char *path, size_t max, char **ret, size_t *ret_size, Error *error) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    _cleanup_free_ char *text = NULL;
    size_t size = 0, capacity = 0;

    if (fd < 0)
        return fail(error, "open", path);

    for (ssize_t n = 1; n > 0; size += (size_t)n) {
        if (size > max)
            return error_set(error, -EFBIG, "%s is larger than the limit of %zu %s", path,
                             max >= MIB   ? max / MIB
                             : max >= KIB ? max / KIB
                                          : max,
                             max >= MIB   ? "MiB"
                             : max >= KIB ? "KiB"
                                          : "bytes");
        if (size == capacity) {
            capacity = MIN(MAX(2 * capacity, 4 * KIB), max + 1);
            text = xrealloc(text, capacity + 1);
        }
        n = TEMP_FAILURE_RETRY(read(fd, text + size, capacity - size));
        if (n < 0)
            return fail(error, "read", path);
    }

    text[size] = 0;
    *ret = TAKE_PTR(text);
    if (ret_size)
        *ret_size = size;
    return 0;
}

int file_read_text(const char *path, size_t max, char **ret, Error *error) {
    _cleanup_free_ char *text = NULL;
    size_t size = 0;

    int r = file_read(path, max, &text, &size, error);
    if (r < 0)
        return r;
    if (startswith(text, "\xff\xfe") || startswith(text, "\xfe\xff"))
        return error_set(error, -EILSEQ, "%s is UTF-16; save it as UTF-8", path);
    if (strlen(text) != size)
        return error_set(error, -EILSEQ, "%s holds a NUL byte, so it is not UTF-8 text", path);

    const char *rest = startswith(text, "\xef\xbb\xbf");
    if (rest)
        memmove(text, rest, strlen(rest) + 1);
    *ret = TAKE_PTR(text);
    return 0;
}

static size_t directory_length(const char *path) {
    const char *slash = strrchr(path, '/');

    return slash ? (size_t)(slash - path) + 1 : 0;
}

static int sync_parent(const char *path, Error *error) {
    _cleanup_free_ char *parent = xasprintf("%.*s.", (int)directory_length(path), path);
    _cleanup_close_ int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? fail(error, "sync the directory of", path) : 0;
}

static bool write_all(int fd, const char *text) {
    for (size_t left = strlen(text); left > 0;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, text, left));

        if (n < 0)
            return false;
        text += n;
        left -= (size_t)n;
    }
    return true;
}

static int create_anew(const char *path, mode_t mode) {
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int fd = open(path, flags, mode);

    return fd < 0 && errno == EEXIST && unlink(path) == 0 ? open(path, flags, mode) : fd;
}

int file_replace(const char *path, const char *text, mode_t mode, bool sync, Error *error) {
    /* The name is fixed, so that what a crash leaves behind is reused rather than piling up. */
    size_t length = directory_length(path);
    _cleanup_free_ char *temporary = xasprintf("%.*s.%s.new", (int)length, path, path + length);

    _cleanup_close_ int fd = create_anew(temporary, mode);
    if (fd < 0 || fchmod(fd, mode) < 0 || !write_all(fd, text) || (sync && fsync(fd) < 0) ||
        rename(temporary, path) < 0) {
        int r = fail(error, "write", path);

        (void)unlink(temporary);
        return r;
    }
    return sync ? sync_parent(path, error) : 0;
}

int file_remove(const char *path, Error *error) {
    if (unlink(path) < 0)
        return errno == ENOENT ? 0 : fail(error, "remove", path);
    return sync_parent(path, error);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int directory_list_at(int directory_fd, const char *path, Strv *ret, Error *error) {
    _cleanup_close_ int fd = openat(directory_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _cleanup_(closedirp) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    Strv names = {0};

    if (!directory)
        return fail(error, "open", path);
    fd = -EBADF; /* the stream owns it */
    for (const struct dirent *item = NULL; (item = readdir(directory));)
        if (item->d_name[0] != '.')
            strv_push(&names, item->d_name);
    if (names.n > 0)
        qsort(names.items, names.n, sizeof *names.items, compare_names);
    *ret = names;
    return 0;
}

int directory_list(const char *path, Strv *ret, Error *error) {
    return directory_list_at(AT_FDCWD, path, ret, error);
}

char *link_read(const char *path) {
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);

    return length > 0 ? xstrndup(target, (size_t)length) : NULL;
}

int link_set(const char *path, const char *target, Error *error) {
    if (unlink(path) < 0 && errno != ENOENT)
        return fail(error, "remove", path);
    return target && symlink(target, path) < 0 ? fail(error, "make", path) : 0;
}
