#include "agent/hold/intent.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/base/loop.h"
#include "agent/config/discover.h"
#include "agent/hold/hold.h"
#include "agent/store/record.h"

#define INTRUDERS_PATH STATE_DIR "/hold-intruders"
#define CORDON_DRAFT_PATH STATE_DIR "/hold-draft"
#define CORDON_SLACK_USEC USEC_PER_SEC
/* Not in RUNTIME_DIR, which goes when the daemon stops. */
#define LOCK_PATH "/run/podmend-hold.lock"
#define LOCK_POLL_USEC (20 * USEC_PER_MSEC)
/* More than a century, and exact as a JSON number. */
#define DEADLINE_MAX ((usec_t)1 << 52)

void hold_intent_done(HoldIntent *intent) {
    strv_done(&intent->saved);
    strv_done(&intent->roll);
    free(intent->node_name);
    free(intent->kubeconfig);
    free(intent->hold_kubeconfig);
    free(intent->kubelet_root);
    *intent = (HoldIntent){0};
}

HoldIntent hold_intent_read(void) {
    _cleanup_json_ cJSON *json = NULL;
    Error error;

    if (record_read(HOLD_INTENT_PATH, &json, &error) < 0)
        return (HoldIntent){.exists = access(HOLD_INTENT_PATH, F_OK) == 0};

    bool this_boot = streq(json_string(json, "boot"), clock_boot_id());
    return (HoldIntent){
        .exists = true,
        .written_usec = this_boot ? (usec_t)json_int(json, "written", 0) : 0,
        .deadline_usec = this_boot ? (usec_t)json_int(json, "deadline", 0) : 0,
        .is_only_cordon = json_true(json, "onlyCordon"),
        .saved = json_strv(json_get(json, "saved")),
        .has_roll = cJSON_IsArray(json_get(json, "roll")),
        .roll = json_strv(json_get(json, "roll")),
        .node_name = xstrdup(json_string(json, "node")),
        .kubeconfig = xstrdup(json_string(json, "kubeconfig")),
        .hold_kubeconfig = xstrdup(json_string(json, "holdKubeconfig")),
        .kubelet_root = xstrdup(json_string(json, "kubeletRoot")),
    };
}

/* The folder is missing where the daemon has never run. */
static int write_record(const char *path, const cJSON *json, Error *error) {
    _cleanup_free_ char *text = record_encode(json);

    if (mkdir(STATE_DIR, 0700) < 0 && errno != EEXIST)
        return error_set(error, -EIO, "cannot create " STATE_DIR ": %s", strerror(errno));
    return file_replace(path, text, 0600, true, error);
}

static cJSON *intent_encode(const HoldIntent *intent) {
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, "boot", clock_boot_id());
    json_add_int(json, "written", (int64_t)intent->written_usec);
    json_add_int(json, "deadline", (int64_t)MIN(intent->deadline_usec, DEADLINE_MAX));
    json_add_strv(json, "saved", &intent->saved);
    if (intent->is_only_cordon)
        cJSON_AddTrueToObject(json, "onlyCordon");
    else
        json_add_strv(json, "roll", &intent->roll);
    json_add_string(json, "node", intent->node_name);
    json_add_string(json, "kubeconfig", intent->kubeconfig);
    json_add_string(json, "holdKubeconfig", intent->hold_kubeconfig);
    json_add_string(json, "kubeletRoot", intent->kubelet_root);
    return json;
}

int hold_intent_write(const HoldIntent *intent, Error *error) {
    _cleanup_json_ cJSON *json = intent_encode(intent);

    return write_record(HOLD_INTENT_PATH, json, error);
}

/* The daemon cannot make the lock's file, so it never replaces a record. */
int hold_record_cordon(const Config *config, const char *node_name, usec_t span_usec, Error *error) {
    _cleanup_(hold_intent_done) HoldIntent old = hold_intent_read();
    usec_t now = clock_monotonic();

    /* The record of a patch that has just met a conflict will do for the next try. */
    if (old.is_only_cordon && old.deadline_usec + CORDON_SLACK_USEC >= now + span_usec)
        return 0;
    if (old.exists)
        return error_set(error, -EBUSY, "another hold has not ended yet");

    _cleanup_(hold_intent_done) HoldIntent intent = {
        .written_usec = now,
        .deadline_usec = now + span_usec,
        .is_only_cordon = true,
        .node_name = xstrdup(node_name),
        .kubeconfig = xstrdup(discover_kubeconfig(config)),
    };
    _cleanup_json_ cJSON *json = intent_encode(&intent);
    int r = write_record(CORDON_DRAFT_PATH, json, error);
    if (r < 0)
        return r;
    if (renameat2(AT_FDCWD, CORDON_DRAFT_PATH, AT_FDCWD, HOLD_INTENT_PATH, RENAME_NOREPLACE) < 0)
        return error_set(error, errno == EEXIST ? -EBUSY : -EIO, "cannot create " HOLD_INTENT_PATH ": %s",
                         strerror(errno));
    return file_remove(CORDON_DRAFT_PATH, error); /* which syncs the folder */
}

void hold_adopt_orphan(void) {
    _cleanup_close_ _unused_ int fd = open(HOLD_INTENT_PATH, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

int hold_lock(usec_t deadline_usec, Error *error) {
    int fd = open(LOCK_PATH, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0)
        return error_set(error, -EACCES, "cannot open " LOCK_PATH ": %s", strerror(errno));
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (clock_monotonic() >= deadline_usec) {
            (void)close(fd);
            return error_set(error, -EBUSY, "another podmend command still has " LOCK_PATH);
        }
        (void)usleep(LOCK_POLL_USEC);
    }
    return fd;
}

Strv hold_read_intruders(void) {
    _cleanup_json_ cJSON *json = NULL;
    Error error;

    return record_read(INTRUDERS_PATH, &json, &error) < 0 ? (Strv){0} : json_strv(json_get(json, "pods"));
}

int hold_write_intruders(const Strv *uids, Error *error) {
    _cleanup_json_ cJSON *old = NULL, *json = cJSON_CreateObject();
    int r = record_read(INTRUDERS_PATH, &old, error);

    if (r == -EPROTONOSUPPORT)
        return r;
    if (uids->n == 0)
        return r == -ENOENT ? 0 : file_remove(INTRUDERS_PATH, error);
    json_add_strv(json, "pods", uids);
    return write_record(INTRUDERS_PATH, json, error);
}
