/* A file's name is made of hashes: of the pod's name, of its UID, and of the run's ID. */
#include "agent/store/saved-logs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "agent/base/loop.h"
#include "agent/store/record.h"

#define BLOCK_BYTES (4 * KIB)

DEFINE_CLEANUP(DIR *, closedir)

typedef struct LogFile {
    char *name;
    usec_t wall_usec;
    uint64_t size;
} LogFile;

typedef struct LogFiles {
    LogFile *items; /* newest first */
    size_t n;
} LogFiles;

static void log_files_done(LogFiles *files) {
    FOREACH(file, files->items, files->n)
        free(file->name);
    free(files->items);
}

static char *prefix_of_name(const char *namespace, const char *name) {
    _cleanup_free_ char *both = xasprintf("%s/%s", namespace, name);

    return xasprintf("%013" PRIx64 "-", string_hash(both));
}

static char *prefix_of_pod(const PodRef *pod) {
    _cleanup_free_ char *prefix = prefix_of_name(pod->namespace, pod->name);

    return xasprintf("%s%013" PRIx64 "-", prefix, string_hash(pod->uid));
}

static uint64_t in_whole_blocks(uint64_t size) {
    return (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static int compare_ages(const void *left, const void *right) {
    const LogFile *a = left, *b = right;

    return (a->wall_usec < b->wall_usec) - (a->wall_usec > b->wall_usec);
}

/* With those that an interrupted write has left, whose names start with a dot. */
static LogFiles list_files(DIR *directory) {
    LogFiles files = {0};
    struct stat st;

    for (const struct dirent *item = NULL; (item = readdir(directory));)
        if (fstatat(dirfd(directory), item->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode))
            *APPEND(files.items, files.n) = (LogFile){
                xstrdup(item->d_name),
                timespec_to_usec(st.st_mtim),
                in_whole_blocks((uint64_t)st.st_size),
            };
    if (files.n > 0)
        qsort(files.items, files.n, sizeof(LogFile), compare_ages);
    return files;
}

/* Several children may be saving at once. */
static DIR *open_locked(const char *path) {
    _cleanup_(closedirp) DIR *directory = opendir(path);

    return directory && flock(dirfd(directory), LOCK_EX) == 0 ? TAKE_PTR(directory) : NULL;
}

/* Leaves room for one more file of this size, and of the pod with this prefix, if there is one. */
static size_t make_room(DIR *directory, LogBounds bounds, const char *prefix, uint64_t size) {
    _cleanup_(log_files_done) LogFiles files = list_files(directory);
    size_t n_of_pod = 1, n_left = 0;
    struct stat st;

    if (fstat(dirfd(directory), &st) == 0)
        size += in_whole_blocks((uint64_t)st.st_size);
    FOREACH(file, files.items, files.n) {
        bool is_stale = *file->name == '.' || usec_add(file->wall_usec, bounds.max_age_usec) <= clock_wall();
        bool is_surplus = prefix && startswith(file->name, prefix) && ++n_of_pod > SAVED_LOGS_PER_POD;

        if (!is_stale && !is_surplus)
            size += file->size;
        if (is_stale || is_surplus || size > bounds.max_use)
            (void)unlinkat(dirfd(directory), file->name, 0);
        else
            n_left++;
    }
    return n_left;
}

static char *encode_log(const PodRef *pod, const Instance *instance, const SavedText *saved) {
    _cleanup_json_ cJSON *json = cJSON_CreateObject();

    json_add_string(json, "namespace", pod->namespace);
    json_add_string(json, "name", pod->name);
    json_add_string(json, "uid", pod->uid);
    json_add_string(json, "container", instance->name);
    json_add_string(json, "id", instance->id);
    json_add_int(json, "attempt", (int64_t)instance->attempt);
    json_add_int(json, "saved_usec", (int64_t)clock_wall());
    json_add_string(json, "summary", saved->summary);
    if (saved->termination_message->n > 0)
        json_add_strv(json, "termination_message", saved->termination_message);
    json_add_strv(json, "lines", saved->lines);
    return record_encode(json);
}

int saved_logs_add(const char *directory, LogBounds bounds, const PodRef *pod, const Instance *instance,
                   const SavedText *saved, Error *error) {
    _cleanup_free_ char *text = encode_log(pod, instance, saved), *prefix = prefix_of_pod(pod);
    _cleanup_free_ char *path = xasprintf("%s/%s%013" PRIx64, directory, prefix, string_hash(instance->id));
    uint64_t size = in_whole_blocks(strlen(text));
    struct statvfs disk;

    if (size + BLOCK_BYTES > bounds.max_use)
        return error_set(error, -EFBIG, "it is larger than EvidenceMaxUse=");
    if (mkdir(directory, 0700) < 0 && errno != EEXIST)
        return error_set(error, -EIO, "cannot make %s: %m", directory);

    _cleanup_(closedirp) DIR *locked = open_locked(directory);
    if (!locked)
        return error_set(error, -EIO, "cannot open %s: %m", directory);

    (void)unlink(path);
    (void)make_room(locked, bounds, prefix, size);
    if (fstatvfs(dirfd(locked), &disk) == 0 && (uint64_t)disk.f_bfree * disk.f_frsize < size + SAVED_LOGS_KEEP_FREE)
        return error_set(error, -ENOSPC, "less than %zu MiB are free for %s", SAVED_LOGS_KEEP_FREE / MIB, directory);
    return file_replace(path, text, 0600, false, error);
}

size_t saved_logs_prune(const char *directory, LogBounds bounds) {
    _cleanup_(closedirp) DIR *locked = open_locked(directory);

    return locked ? make_room(locked, bounds, NULL, 0) : 0;
}

void saved_logs_forget(const char *directory, const PodRef *pod) {
    _cleanup_(closedirp) DIR *opened = opendir(directory);
    _cleanup_free_ char *prefix = prefix_of_pod(pod);

    for (const struct dirent *item = NULL; opened && (item = readdir(opened));)
        if (startswith(item->d_name + (*item->d_name == '.'), prefix))
            (void)unlinkat(dirfd(opened), item->d_name, 0);
}

int saved_logs_find(const char *directory, const char *namespace, const char *name, Strv *ret, Error *error) {
    _cleanup_(closedirp) DIR *opened = opendir(directory);
    Strv paths = {0};

    if (!opened && errno != ENOENT)
        return error_set(error, -EIO, "cannot open %s: %m", directory);

    _cleanup_(log_files_done) LogFiles files = opened ? list_files(opened) : (LogFiles){0};
    _cleanup_free_ char *prefix = prefix_of_name(namespace, name);
    for (size_t i = files.n; i-- > 0;)
        if (startswith(files.items[i].name, prefix))
            *APPEND(paths.items, paths.n) = xasprintf("%s/%s", directory, files.items[i].name);
    *ret = paths;
    return 0;
}
