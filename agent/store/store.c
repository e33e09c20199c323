#include "agent/store/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "agent/base/file.h"
#include "agent/base/journal.h"
#include "agent/base/loop.h"
#include "agent/store/rescue.h"
#include "agent/store/writer.h"

#define DAMAGED_SUFFIX ".damaged"
/* The timeline starts well above 0, so that there is room on it for what happened before. */
#define TIMELINE_START_USEC (365 * USEC_PER_DAY)
#define RETRY_USEC (2 * USEC_PER_SEC)

/* Coarser than any file system's time stamps. */
#define STAMP_GRAIN_USEC (2 * USEC_PER_SEC)

/* Changes whenever a name in the folder is added or removed. */
typedef struct FolderStamp {
    uint64_t device, inode;
    usec_t changed_wall_usec;
} FolderStamp;

struct Store {
    char *directory;
    StoreHandlers handlers;
    Epoch epoch;
    DeleteLimiter *limiter;
    uint64_t limiter_revision;
    char *newer_format; /* with this set, nothing is written */

    /* File name to text, which is empty for a removal. The node's file sorts first, so a pod's eviction is never on
     * disk without its charge. */
    Labels pending, writing;
    uint64_t batch, written_batch;
    bool failing;
    Writer *writer;
    Timer timer;

    Labels on_disk;          /* the files that were loaded or written, as keys */
    FolderStamp searched[2]; /* of the folder and its pods, when none of those files was missing */
    int folder_fd;           /* held open so that a new folder cannot get its inode number */
    bool rescued;            /* directory is the rescue folder, which is written only once more, at the end */
};

static void hold_folder(Store *store) {
    closep(&store->folder_fd);
    store->folder_fd = open(store->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void take_back_batch(Store *store) {
    FOREACH(file, store->writing.items, store->writing.n)
        if (!labels_get(&store->pending, file->key))
            labels_set(&store->pending, file->key, file->value);
}

static void note_batch_written(Store *store) {
    store->written_batch = store->batch;
    /* A search passes over the files that are being written. */
    memset(store->searched, 0, sizeof store->searched);
    FOREACH(file, store->writing.items, store->writing.n)
        labels_set(&store->on_disk, file->key, *file->value ? "" : NULL);
    if (store->folder_fd < 0)
        hold_folder(store);
}

static void on_written(void *userdata, const char *failure) {
    Store *store = userdata;

    store->failing = failure != NULL;
    if (store->failing)
        take_back_batch(store);
    else
        note_batch_written(store);
    labels_done(&store->writing);

    if (store->pending.n > 0)
        timer_set(&store->timer, store->failing ? RETRY_USEC : 0);
    store->handlers.written(store->handlers.userdata, failure);
}

static void on_timer(void *userdata) {
    Store *store = userdata;

    if (store->newer_format) {
        store->handlers.written(store->handlers.userdata, store->newer_format);
        return;
    }
    if (writer_is_busy(store->writer) || store->rescued || store->pending.n == 0)
        return;

    store->writing = store->pending;
    store->pending = (Labels){0};
    store->batch++;
    writer_begin(store->writer, store->directory, &store->writing);
}

/* Takes the JSON; NULL removes the file. */
static void put(Store *store, const char *file, cJSON *taken) {
    _cleanup_json_ cJSON *json = taken;

    if (store->newer_format)
        return;
    if (json)
        ledger_stamp(json, clock_boot_id(), clock_now());

    _cleanup_free_ char *text = json ? record_encode(json) : NULL;
    labels_set(&store->pending, file, string_or(text, ""));
    if (!store->failing)
        timer_advance(&store->timer, 0);
}

void store_put_node(Store *store) {
    store->limiter_revision = store->limiter->revision;
    put(store, LEDGER_NODE_FILE, ledger_encode_node(&store->epoch, store->limiter));
}

uint64_t store_put_pod(Store *store, const PodRef *ref, cJSON *json) {
    _cleanup_free_ char *file = ledger_pod_file(ref);

    if (store->limiter_revision != store->limiter->revision)
        store_put_node(store);
    put(store, file, json);
    return store->batch + 1;
}

void store_remove_pod(Store *store, const PodRef *ref) {
    (void)store_put_pod(store, ref, NULL);
}

bool store_has_written(const Store *store, uint64_t ticket) {
    return ticket <= store->written_batch;
}

usec_t store_born_usec(const Store *store) {
    return store->epoch.born_usec;
}

static bool folder_is_replaced(const Store *store) {
    struct stat held, named;

    if (fstat(store->folder_fd, &held) < 0)
        return false;
    if (stat(store->directory, &named) < 0)
        return errno == ENOENT;
    return held.st_dev != named.st_dev || held.st_ino != named.st_ino;
}

static bool file_is_missing(const Store *store, const char *file) {
    if (labels_get(&store->pending, file) || labels_get(&store->writing, file))
        return false;

    _cleanup_free_ char *path = xasprintf("%s/%s", store->directory, file);
    return access(path, F_OK) < 0 && errno == ENOENT;
}

/* Zero for a folder that is missing, or has changed so lately that a further change might get the same time. */
static FolderStamp stamp_folder(const Store *store, const char *name) {
    struct stat st;

    if (fstatat(store->folder_fd, name, &st, 0) < 0)
        return (FolderStamp){0};

    usec_t changed = timespec_to_usec(st.st_ctim);
    return changed + STAMP_GRAIN_USEC > clock_wall() ? (FolderStamp){0} : (FolderStamp){st.st_dev, st.st_ino, changed};
}

/* The files are looked for only if a folder has changed since they were all found. */
static bool any_file_is_missing(Store *store) {
    const FolderStamp stamps[] = {stamp_folder(store, "."), stamp_folder(store, LEDGER_PODS_DIR)};

    if (stamps[0].inode != 0 && stamps[1].inode != 0 && memcmp(stamps, store->searched, sizeof stamps) == 0)
        return false;
    FOREACH(file, store->on_disk.items, store->on_disk.n)
        if (file_is_missing(store, file->key))
            return true;
    memcpy(store->searched, stamps, sizeof stamps);
    return false;
}

StoreLoss store_find_loss(Store *store) {
    if (store->newer_format || store->rescued)
        return STORE_LOSS_NONE;

    if (folder_is_replaced(store)) {
        (void)mkdir(store->directory, 0700);
        if (access(store->directory, W_OK) < 0)
            return STORE_LOSS_FOLDER;
        hold_folder(store);
        return STORE_LOSS_FILES;
    }
    if (!any_file_is_missing(store))
        return STORE_LOSS_NONE;
    /* No file is lost twice before it has been written again. */
    labels_done(&store->on_disk);
    return STORE_LOSS_FILES;
}

int store_rescue(Store *store, const char *rescue, const char *pause, Error *error) {
    _cleanup_(labels_done) Labels files = {0};

    writer_cancel(store->writer);
    take_back_batch(store);
    labels_done(&store->writing);

    FOREACH(file, store->pending.items, store->pending.n)
        if (*file->value)
            labels_set(&files, file->key, file->value);
    labels_set(&files, LEDGER_PAUSE_FILE, pause);

    int r = rescue_write(rescue, &files, error);
    if (r < 0) {
        timer_advance(&store->timer, RETRY_USEC);
        return r;
    }
    string_set(&store->directory, rescue);
    store->rescued = true;
    return 0;
}

typedef struct LoadedPod {
    PodRef ref;
    History history;
    bool from_this_boot;
} LoadedPod;

typedef struct Loading {
    Store *store;
    LoadedPod *pods;
    size_t n_pods;
    Labels damaged; /* path to cause */
    usec_t latest_usec;
} Loading;

/* Returns whether the file was good. */
static bool note_result(Loading *loading, const char *path, const cJSON *json, int r, const Error *error) {
    if (r >= 0) {
        loading->latest_usec = MAX(loading->latest_usec, ledger_stamp_usec(json));
        labels_set(&loading->store->on_disk, path + strlen(loading->store->directory) + 1, "");
    } else if (r == -EPROTONOSUPPORT)
        string_set(&loading->store->newer_format, error->message);
    else if (r != -ENOENT)
        labels_set(&loading->damaged, path, error->message);
    return r >= 0;
}

static bool load_node(Loading *loading) {
    Store *store = loading->store;
    _cleanup_free_ char *path = xasprintf("%s/" LEDGER_NODE_FILE, store->directory);
    _cleanup_json_ cJSON *json = NULL;
    Error error;

    int r = record_read(path, &json, &error);
    if (r >= 0)
        r = ledger_decode_node(json, &store->epoch, store->limiter, &error);
    if (r < 0)
        limiter_done(store->limiter);
    return note_result(loading, path, json, r, &error);
}

static void load_pod(Loading *loading, const char *path) {
    _cleanup_json_ cJSON *json = NULL;
    LoadedPod pod = {0};
    Error error;

    int r = record_read(path, &json, &error);
    if (r >= 0)
        r = ledger_decode_pod(json, &pod.ref, &pod.history, &error);
    if (note_result(loading, path, json, r, &error)) {
        pod.from_this_boot = streq(ledger_stamp_boot_id(json), clock_boot_id());
        *APPEND(loading->pods, loading->n_pods) = pod;
    } else {
        pod_ref_done(&pod.ref);
        history_done(&pod.history);
    }
}

static void load_pods(Loading *loading) {
    _cleanup_free_ char *directory = xasprintf("%s/" LEDGER_PODS_DIR, loading->store->directory);
    _cleanup_(strv_done) Strv names = {0};
    Error error;

    /* A folder that cannot be read cannot be written either, and that is reported. */
    (void)directory_list(directory, &names, &error);
    FOREACH(name, names.items, names.n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, *name);

        if (!endswith(path, DAMAGED_SUFFIX))
            load_pod(loading, path);
    }
}

static void set_aside(const Label *damaged) {
    _cleanup_free_ char *aside = xasprintf("%s" DAMAGED_SUFFIX, damaged->key);

    journal_event(EVENT_DEGRADED, "state", "A state file is damaged (%s). It %s %s, and is rebuilt from the node.",
                  damaged->value, rename(damaged->key, aside) < 0 ? "could not be moved to" : "is kept as", aside);
}

Store *store_open(const char *directory, DeleteLimiter *limiter, const StoreHandlers *handlers) {
    Store *store = NEW(Store);
    Loading loading = {.store = store, .latest_usec = TIMELINE_START_USEC};
    Epoch *epoch = &store->epoch;

    *store = (Store){.directory = xstrdup(directory), .handlers = *handlers, .limiter = limiter, .folder_fd = -1};
    hold_folder(store);
    store->writer = writer_new(on_written, store);
    timer_init(&store->timer, on_timer, store);
    timer_set(&store->timer, 0);

    bool has_node = load_node(&loading);
    load_pods(&loading);

    /* Time that cannot be measured does not pass, so no deadline comes early. */
    if (!has_node || !streq(epoch->boot_id, clock_boot_id()))
        epoch->offset_usec = (int64_t)(loading.latest_usec - clock_monotonic());
    string_set(&epoch->boot_id, clock_boot_id());
    clock_set_offset(epoch->offset_usec);

    /* A pod without a file starts with a clean slate from here, and a budget without one is taken as spent. */
    if (!has_node || loading.damaged.n > 0)
        epoch->born_usec = clock_now();
    if (!has_node && (loading.damaged.n > 0 || loading.n_pods > 0))
        limiter->lost_usec = clock_now();
    if (limiter->is_upgraded && limiter->upgraded_usec == 0)
        limiter->upgraded_usec = clock_now();
    store_put_node(store);

    FOREACH(damaged, loading.damaged.items, store->newer_format ? 0 : loading.damaged.n)
        set_aside(damaged);
    labels_done(&loading.damaged);

    FOREACH(pod, loading.pods, loading.n_pods) {
        if (!pod->from_this_boot)
            history_note_reboot(&pod->history, clock_now());
        handlers->loaded(handlers->userdata, &pod->ref, &pod->history);
        pod_ref_done(&pod->ref);
        history_done(&pod->history);
    }
    free(loading.pods);
    return store;
}

void store_free(Store *store) {
    Error error;

    if (!store)
        return;

    writer_free(store->writer);
    take_back_batch(store);
    if (store->pending.n > 0 && batch_write(store->directory, &store->pending, &error) < 0)
        journal_event(EVENT_DEGRADED, "state", "The last changes are not saved: %s", error.message);

    timer_done(&store->timer);
    labels_done(&store->pending);
    labels_done(&store->writing);
    labels_done(&store->on_disk);
    closep(&store->folder_fd);
    free(store->epoch.boot_id);
    free(store->newer_format);
    free(store->directory);
    free(store);
}
