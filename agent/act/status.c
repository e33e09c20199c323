#include "agent/act/status.h"

#include "agent/base/crash.h"
#include "agent/daemon/manager.h"
#include "agent/daemon/report.h"
#include "agent/kube/decode.h"
#include "basic/text.h"

#define RETRY_FIRST_USEC (50 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (30 * USEC_PER_SEC)
#define MESSAGE_MAX KIB

/* It lives until nothing is left to write, so even patches that succeed without effect slow down. */
struct StatusWriter {
    ApiCall *call;
    const char *kind;
    uint64_t n_tries;
    usec_t retry_usec;
    bool refusal_reported;
};

void status_cancel(Entry *entry) {
    StatusWriter *writer = TAKE_PTR(entry->status_writer);

    if (writer)
        api_cancel(&writer->call);
    free(writer);
}

static void add_condition(cJSON *body, const char *type, const ConditionPatch *patch, const Condition *current) {
    if (patch->status == TRUTH_ABSENT)
        return;

    cJSON *status = json_object_at(body, "status");
    cJSON *condition = json_append_object(status->child ? status->child : cJSON_AddArrayToObject(status, "conditions"));
    _cleanup_free_ char *message = text_escape(patch->message, MESSAGE_MAX);

    json_add_string(condition, "type", type);
    json_add_string(condition, "status", patch->status == TRUTH_TRUE ? "True" : "False");
    json_add_string(condition, "reason", patch->reason);
    json_add_string(condition, "message", message);
    if (patch->status != current->status)
        json_add_now(condition, "lastTransitionTime");
}

static void add_annotation(cJSON *metadata, const char *key, const char *value) {
    json_add_string(json_object_at(metadata, "annotations"), key, value);
}

static cJSON *patch_encode(const Pod *pod, const StatusPatch *patch) {
    _cleanup_free_ char *version = xasprintf("%" PRIu64, pod->version), *sync = xasprintf("%" PRIu64, patch->sync);
    cJSON *body = cJSON_CreateObject(), *metadata = json_object_at(body, "metadata");

    json_add_string(metadata, "uid", pod->ref.uid);
    if (patch->restarted)
        add_annotation(metadata, ANNOTATION_RESTARTED, patch->restarted);
    if (patch->released) {
        /* A pod that has begun to terminate since, or has a new token, is not answered. */
        json_add_string(metadata, "resourceVersion", version);
        add_annotation(metadata, ANNOTATION_RELEASED, patch->released);
    }
    if (patch->sync != 0 || patch->remove_sync)
        add_annotation(metadata, ANNOTATION_SYNC, patch->remove_sync ? NULL : sync);
    add_condition(body, CONDITION_HEALTHY, &patch->healthy, &pod->healthy);
    add_condition(body, CONDITION_RECYCLED, &patch->recycled, &pod->recycled);
    return body;
}

static void on_patched(void *userdata, const ApiReply *reply) {
    Entry *entry = userdata;
    StatusWriter *writer = entry->status_writer;
    bool refused = reply->status == 400 || reply->status == 403 || reply->status == 413 || reply->status == 422;

    if (reply->ok) {
        crash_point_at("after", writer->kind);
        (void)entry_take_reply(entry, reply->body);
    } else if (refused && writer->n_tries >= 5 && !writer->refusal_reported) {
        _cleanup_free_ char *message = xasprintf("The pod's status cannot be written: %s", reply->message);

        writer->refusal_reported = true;
        report_notice(entry, &(Notice){.event = EVENT_ACTION_FAILED, .message = message}, NULL);
    }
    if (writer->n_tries++ > 0 || !reply->ok)
        writer->retry_usec = clock_now() + usec_doubled(RETRY_FIRST_USEC, writer->n_tries - 1, RETRY_MAX_USEC);
    entry_wake(entry);
}

void status_write(Entry *entry, const StatusPatch *patch) {
    usec_t now = clock_now();

    if (entry->status_writer && entry->status_writer->call)
        return;
    if (status_patch_is_empty(patch)) {
        status_cancel(entry);
        return;
    }
    if (!entry->status_writer)
        entry->status_writer = NEW(StatusWriter);

    StatusWriter *writer = entry->status_writer;
    if (now < writer->retry_usec) {
        timer_advance(&entry->timer, writer->retry_usec - now);
        return;
    }

    _cleanup_free_ char *path = entry_api_path(entry, "/status");
    _cleanup_json_ cJSON *body = patch_encode(entry->pod, patch);

    writer->kind = patch->restarted || patch->released ? "answer" : patch->sync != 0 ? "sync" : "condition";
    crash_point_at("before", writer->kind);
    api_start(entry->manager->api, &writer->call,
              &(ApiRequest){
                  .method = "PATCH",
                  .path = path,
                  .body = body,
                  .content_type = API_STRATEGIC_PATCH,
                  .done = on_patched,
                  .userdata = entry,
              });
}
