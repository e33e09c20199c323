/* The steps that go to the API server. */
#include "agent/act/operation.h"
#include "agent/kube/decode.h"

static void on_order_checked(void *userdata, const char *obstacle) {
    operation_finish(userdata, obstacle ? STEP_REFUSED : STEP_DONE, obstacle);
}

void step_check_order(Operation *operation) {
    peers_check(operation->executor->api, &operation->peers, operation_subject(operation).pod, on_order_checked,
                operation);
}

static StepResult eviction_result(const ApiReply *reply) {
    const char *message = string_or(json_string(reply->body, "message"), "");

    if (reply->ok)
        return STEP_DONE;
    if (!reply->sent)
        return STEP_DROPPED;
    /* Operators that roll their own pods deny the eviction, and take it as the cue to remove the pod. */
    if (strstr(message, "admission webhook"))
        return STEP_DEFERRED;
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

static void send_eviction(Operation *operation, bool dry_run) {
    const PodRef *pod = &operation_subject(operation).pod->ref;
    _cleanup_free_ char *path = pod_api_path(pod, dry_run ? "/eviction?dryRun=All" : "/eviction");
    _cleanup_json_ cJSON *body = cJSON_CreateObject();

    json_add_string(body, "apiVersion", "policy/v1");
    json_add_string(body, "kind", "Eviction");
    json_add_string(json_object_at(body, "metadata"), "namespace", pod->namespace);
    json_add_string(json_object_at(body, "metadata"), "name", pod->name);
    json_add_string(json_object_at(json_object_at(body, "deleteOptions"), "preconditions"), "uid", pod->uid);
    /* Twice, so that no proxy or webhook that looks at only one place takes it for real. */
    if (dry_run)
        json_add_strv(json_object_at(body, "deleteOptions"), "dryRun", &(Strv){(char *[]){(char[]){"All"}}, 1});
    api_start(operation->executor->api, &operation->api,
              &(ApiRequest){.method = "POST", .path = path, .body = body, .done = on_evicted, .userdata = operation});
}

void step_evict(Operation *operation) {
    send_eviction(operation, false);
}

void step_probe_eviction(Operation *operation) {
    send_eviction(operation, true);
}

static void on_cordoned(void *userdata, const ApiReply *reply) {
    StepResult result = reply->ok ? STEP_DONE : reply->status == 409 ? STEP_REFUSED : STEP_FAILED;

    operation_finish(userdata, reply->sent ? result : STEP_DROPPED, reply->message);
}

/* It is a hold of no labels, so the Node itself says how to undo it. */
void step_cordon(Operation *operation) {
    const Executor *executor = operation->executor;
    const Node *node = operation_subject(operation).node;
    Error error = {"the node is held already"};

    int r = node->held ? -EBUSY : executor->arrange_uncordon(executor->userdata, operation->step.timeout_usec, &error);
    if (r < 0) {
        operation_finish(operation, r == -EBUSY ? STEP_REFUSED : STEP_FAILED, error.message);
        return;
    }

    _cleanup_json_ cJSON *patch = node_patch_hold(node, &node->labels, true, clock_wall());
    api_start(executor->api, &operation->api,
              &(ApiRequest){.method = "PATCH",
                            .path = HOLD_PATCH_PATH,
                            .body = patch,
                            .content_type = API_MERGE_PATCH,
                            .timeout_usec = operation->step.timeout_usec / 2,
                            .done = on_cordoned,
                            .userdata = operation});
}
