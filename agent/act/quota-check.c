/* Asks whether the quotas of the pod's namespace would admit its replacement. */
#include "agent/act/operation.h"
#include "agent/kube/decode.h"
#include "agent/kube/quota.h"

static void on_pod(void *userdata, const ApiReply *reply) {
    static const StepResult results[] = {
        [QUOTA_HAS_ROOM] = STEP_DONE, [QUOTA_FULL] = STEP_DEFERRED, [QUOTA_REFUSES] = STEP_REFUSED};
    Operation *operation = userdata;
    _cleanup_free_ char *obstacle = NULL;
    StepResult result = reply->ok ? results[quotas_judge(operation->quotas, reply->body, &obstacle)] : STEP_FAILED;

    operation_finish(operation, result, reply->ok ? obstacle : reply->message);
}

/* Only shared-state.yaml lets a node list them. */
static void on_quotas(void *userdata, const ApiReply *reply) {
    Operation *operation = userdata;

    if (!reply->ok && reply->status != 403)
        operation_finish(operation, STEP_FAILED, reply->message);
    else if (!reply->ok || !json_first(json_get(reply->body, "items")))
        operation_finish(operation, STEP_DONE, NULL);
    else {
        _cleanup_free_ char *path = pod_api_path(&operation_subject(operation).pod->ref, "");

        operation->quotas = cJSON_Duplicate(reply->body, true);
        operation_get(operation, path, on_pod);
    }
}

void step_check_quota(Operation *operation) {
    _cleanup_free_ char *path =
        xasprintf("/api/v1/namespaces/%s/resourcequotas", operation_subject(operation).pod->ref.namespace);

    operation_get(operation, path, on_quotas);
}
