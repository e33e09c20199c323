#include "agent/act/status.h"

#include "agent/base/crash.h"
#include "agent/base/loop.h"
#include "agent/kube/decode.h"
#include "basic/text.h"

#define RETRY_FIRST_USEC (50 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (30 * USEC_PER_SEC)
#define REFUSALS_BEFORE_REPORT 5

/* It lives until nothing is left to write, so even patches that succeed without effect slow down. */
struct StatusWriter {
    StatusHandlers handlers;
    ApiCall *call;
    const char *kind;
    uint64_t n_tries;
    usec_t retry_usec;
    bool refusal_reported;
};

void status_cancel(StatusWriter **slot) {
    StatusWriter *writer = TAKE_PTR(*slot);

    if (writer)
        api_cancel(&writer->call);
    free(writer);
}

static void add_condition(cJSON *body, const char *type, const ConditionPatch *patch, const Condition *current) {
    static const char *const names[] = {[TRUTH_FALSE] = "False", [TRUTH_TRUE] = "True", [TRUTH_UNKNOWN] = "Unknown"};

    if (patch->status == TRUTH_ABSENT)
        return;

    cJSON *status = json_object_at(body, "status");
    cJSON *condition = json_append_object(status->child ? status->child : cJSON_AddArrayToObject(status, "conditions"));
    _cleanup_free_ char *message = text_escape(patch->message, CONDITION_MESSAGE_MAX);

    json_add_string(condition, "type", type);
    json_add_string(condition, "status", names[patch->status]);
    json_add_string(condition, "reason", patch->reason);
    json_add_string(condition, "message", message);
    if (patch->status != current->status)
        json_add_time(condition, "lastTransitionTime", clock_wall());
}

static void add_annotation(cJSON *metadata, const char *key, const char *value) {
    json_add_string(json_object_at(metadata, "annotations"), key, value);
}

static cJSON *patch_encode(const Pod *pod, const StatusPatch *patch) {
    _cleanup_free_ char *version = xasprintf("%" PRIu64, pod->version), *sync = xasprintf("%" PRIu64, patch->sync);
    _cleanup_free_ char *generation = xasprintf("%" PRIu64, patch->generation);
    cJSON *body = cJSON_CreateObject(), *metadata = json_object_at(body, "metadata");

    json_add_string(metadata, "uid", pod->ref.uid);
    if (patch->restarted)
        add_annotation(metadata, ANNOTATION_RESTARTED, patch->restarted);
    if (status_patch_needs_version(patch))
        json_add_string(metadata, "resourceVersion", version);
    if (patch->released || patch->remove_released)
        add_annotation(metadata, ANNOTATION_RELEASED, patch->released);
    if (patch->sync != 0 || patch->remove_sync)
        add_annotation(metadata, ANNOTATION_SYNC, patch->remove_sync ? NULL : sync);
    if (patch->generation != 0 || patch->remove_generation)
        add_annotation(metadata, ANNOTATION_GENERATION, patch->remove_generation ? NULL : generation);
    add_condition(body, "Ready", &patch->ready, &pod->ready);
    add_condition(body, CONDITION_HEALTHY, &patch->healthy, &pod->healthy);
    add_condition(body, CONDITION_RECYCLED, &patch->recycled, &pod->recycled);
    return body;
}

static void on_patched(void *userdata, const ApiReply *reply) {
    StatusWriter *writer = userdata;
    bool refused = reply->status == 400 || reply->status == 403 || reply->status == 413 || reply->status == 422;
    bool report = refused && writer->n_tries >= REFUSALS_BEFORE_REPORT && !writer->refusal_reported;

    if (reply->ok)
        crash_point_at("after", writer->kind);
    writer->refusal_reported |= report;
    if (writer->n_tries++ > 0 || !reply->ok)
        writer->retry_usec = clock_now() + usec_doubled(RETRY_FIRST_USEC, writer->n_tries - 1, RETRY_MAX_USEC);
    writer->handlers.finished(writer->handlers.userdata, reply->ok ? reply->body : NULL,
                              report ? reply->message : NULL);
}

usec_t status_write(Api *api, StatusWriter **slot, const Pod *pod, const StatusPatch *patch,
                    const StatusHandlers *handlers) {
    if (*slot && (*slot)->call)
        return USEC_INFINITY;
    if (status_patch_is_empty(patch)) {
        status_cancel(slot);
        return USEC_INFINITY;
    }
    if (!*slot)
        *slot = NEW(StatusWriter);

    StatusWriter *writer = *slot;
    if (clock_now() < writer->retry_usec)
        return writer->retry_usec;

    _cleanup_free_ char *path = pod_api_path(&pod->ref, "/status");
    _cleanup_json_ cJSON *body = patch_encode(pod, patch);

    writer->handlers = *handlers;
    writer->kind = patch->restarted || patch->released ? "answer" : patch->sync != 0 ? "sync" : "condition";
    crash_point_at("before", writer->kind);
    api_start(api, &writer->call,
              &(ApiRequest){
                  .method = "PATCH",
                  .path = path,
                  .body = body,
                  .content_type = API_STRATEGIC_PATCH,
                  .done = on_patched,
                  .userdata = writer,
              });
    return USEC_INFINITY;
}
