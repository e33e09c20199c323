/* The steps that go to the API server. */
#include "agent/act/operation.h"
#include "agent/daemon/sources.h"
#include "agent/kube/decode.h"
#include "agent/kube/watch.h"
#include "agent/runtime/runtime.h"

static void on_node_read(void *userdata, const ApiReply *reply) {
    Operation *operation = userdata;
    Error error;

    if (!reply->ok || sources_take_node(operation->entry->manager, reply->body, false, &error) < 0) {
        operation_finish(operation, STEP_FAILED, reply->message);
        return;
    }
    operation->entry->confirmed_usec = operation->began_usec;
    operation_finish(operation, STEP_DONE, NULL);
}

static void on_pod_read(void *userdata, const ApiReply *reply) {
    Operation *operation = userdata;
    Entry *entry = operation->entry;

    if (reply->ok && entry_take_reply(entry, reply->body)) {
        api_start(entry->manager->api, &operation->api,
                  &(ApiRequest){.path = "/api/v1/nodes/{node}", .done = on_node_read, .userdata = operation});
        return;
    }

    /* The pod has been gone for seconds, and the watch has not said so. A node may not read a pod that is not there. */
    if ((reply->ok || reply->status == 403 || reply->status == 404) && operation->n_tries == 5)
        watch_doubt(entry->manager->pod_watch);
    operation_finish(operation, STEP_FAILED, reply->message);
}

void step_confirm(Operation *operation) {
    Entry *entry = operation->entry;
    _cleanup_free_ char *path = entry_api_path(entry, "");

    operation->view_after_usec = operation->began_usec;
    runtime_refresh(entry->manager->runtime, entry->runtime);
    api_start(entry->manager->api, &operation->api,
              &(ApiRequest){.path = path, .done = on_pod_read, .userdata = operation});
}

static StepResult eviction_result(const ApiReply *reply) {
    const char *message = string_or(json_string(reply->body, "message"), "");

    if (reply->ok)
        return STEP_DONE;
    /* A conflict may also be over the budget's status. */
    if (reply->status == 404 || (reply->status == 409 && strstr(message, "UID")))
        return STEP_GONE;
    /* A budget that is still being computed, and two budgets for one pod, refuse without a cause. */
    if (api_reply_has_cause(reply, "DisruptionBudget") || strcasestr(message, "disruption budget") ||
        strcasestr(message, "PodDisruptionBudget"))
        return STEP_REFUSED;
    return reply->status / 100 == 4 ? STEP_DENIED : STEP_FAILED;
}

static void on_evicted(void *userdata, const ApiReply *reply) {
    operation_finish(userdata, eviction_result(reply), reply->message);
}

void step_evict(Operation *operation) {
    const Entry *entry = operation->entry;
    _cleanup_free_ char *path = entry_api_path(entry, "/eviction");
    _cleanup_json_ cJSON *body = cJSON_CreateObject();

    json_add_string(body, "apiVersion", "policy/v1");
    json_add_string(body, "kind", "Eviction");
    json_add_string(json_object_at(body, "metadata"), "namespace", entry->ref.namespace);
    json_add_string(json_object_at(body, "metadata"), "name", entry->ref.name);
    json_add_string(json_object_at(json_object_at(body, "deleteOptions"), "preconditions"), "uid", entry->ref.uid);
    api_start(entry->manager->api, &operation->api,
              &(ApiRequest){.method = "POST", .path = path, .body = body, .done = on_evicted, .userdata = operation});
}
