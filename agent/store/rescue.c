#include "agent/store/rescue.h"

#include <stdio.h>
#include <sys/stat.h>

#include "agent/store/last-config.h"
#include "agent/store/ledger.h"

#define PARTIAL_SUFFIX ".partial"

/* The pause and the budget come first, so that no action is ever on disk without them. */
static Strv list_files(const char *directory) {
    static const char *const first[] = {LEDGER_PAUSE_FILE, LEDGER_NODE_FILE, LAST_CONFIG_FILE};
    _cleanup_free_ char *pods = xasprintf("%s/" LEDGER_PODS_DIR, directory);
    _cleanup_(strv_done) Strv names = {0};
    Strv files = {0};
    Error error;

    FOREACH(name, first, ELEMENTSOF(first)) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, *name);

        if (access(path, F_OK) == 0)
            strv_push(&files, *name);
    }
    (void)directory_list(pods, &names, &error);
    FOREACH(name, names.items, names.n)
        *APPEND(files.items, files.n) = xasprintf(LEDGER_PODS_DIR "/%s", *name);
    return files;
}

static void make_folders(const char *directory) {
    _cleanup_free_ char *pods = xasprintf("%s/" LEDGER_PODS_DIR, directory);

    (void)mkdir(directory, 0700);
    (void)mkdir(pods, 0700);
}

static void remove_folder(const char *directory) {
    _cleanup_free_ char *pods = xasprintf("%s/" LEDGER_PODS_DIR, directory);
    _cleanup_(strv_done) Strv files = list_files(directory);

    FOREACH(file, files.items, files.n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, *file);

        (void)unlink(path);
    }
    (void)rmdir(pods);
    (void)rmdir(directory);
}

int rescue_write(const char *rescue, const Labels *files, Error *error) {
    _cleanup_free_ char *partial = xasprintf("%s" PARTIAL_SUFFIX, rescue);
    int r = 0;

    remove_folder(partial);
    make_folders(partial);
    for (size_t i = 0; r >= 0 && i < files->n; i++) {
        _cleanup_free_ char *path = xasprintf("%s/%s", partial, files->items[i].key);

        r = file_replace(path, files->items[i].value, 0600, false, error);
    }
    if (r >= 0 && rename(partial, rescue) < 0) {
        r = -errno;
        error_format(error, "cannot make %s: %s", rescue, strerror(-r));
    }
    if (r < 0)
        remove_folder(partial);
    return r;
}

/* In one step, since a part of it would be taken for the whole. */
void rescue_discard(const char *rescue) {
    _cleanup_free_ char *partial = xasprintf("%s" PARTIAL_SUFFIX, rescue);

    remove_folder(partial);
    if (rename(rescue, partial) == 0)
        remove_folder(partial);
}

static int check_formats(const char *directory, Error *error) {
    _cleanup_(strv_done) Strv files = list_files(directory);

    FOREACH(file, files.items, files.n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, *file);
        _cleanup_json_ cJSON *json = NULL;

        if (record_read(path, &json, error) == -EPROTONOSUPPORT)
            return -EPROTONOSUPPORT;
    }
    return 0;
}

static int copy_file(const char *rescue, const char *directory, const char *file, Error *error) {
    _cleanup_free_ char *from = xasprintf("%s/%s", rescue, file), *to = xasprintf("%s/%s", directory, file);
    _cleanup_free_ char *text = NULL;

    int r = file_read(from, RECORD_MAX, &text, NULL, error);
    return r < 0 ? r : file_replace(to, text, 0600, true, error);
}

int rescue_restore(const char *rescue, const char *directory, Error *error) {
    _cleanup_(strv_done) Strv files = list_files(rescue);

    if (files.n == 0)
        return 0;

    int r = check_formats(directory, error);
    if (r < 0)
        return r;

    make_folders(directory);
    FOREACH(file, files.items, files.n) {
        r = copy_file(rescue, directory, *file, error);
        if (r < 0)
            return r;
    }
    rescue_discard(rescue);
    return 0;
}
