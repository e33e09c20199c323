#include "agent/act/executor.h"

#include "agent/act/operation.h"
#include "agent/base/crash.h"
#include "agent/wipe/wipe.h"

static void step_confirm(Operation *operation) {
    operation->executor->confirm(operation->executor->userdata);
}

static void (*const step_starters[N_STEP_KINDS])(Operation *operation) = {
    [STEP_CONFIRM] = step_confirm,
    [STEP_CHECK_ORDER] = step_check_order,
    [STEP_CHECK_START] = step_check_start,
    [STEP_CHECK_QUOTA] = step_check_quota,
    [STEP_CHECK_SERVICES] = step_check_services,
    [STEP_CHECK_STANDSTILL] = step_check_standstill,
    [STEP_PROBE_EVICTION] = step_probe_eviction,
    [STEP_CORDON] = step_cordon,
    [STEP_EVICT] = step_evict,
    [STEP_HOOK] = step_hook,
    [STEP_STOP] = step_stop,
    [STEP_REMOVE] = step_remove,
    [STEP_WIPE] = step_wipe,
    [STEP_THAW] = step_thaw,
    [STEP_STOP_SANDBOX] = step_stop_sandbox,
    [STEP_CHECK_DEVICES] = step_check_devices,
    [STEP_SAVE_LOG] = step_save_log,
};

void executor_start(const Executor *executor, QueuedStep *queued) {
    Operation *operation = queued->operation = NEW(Operation);

    *operation = (Operation){.executor = executor, .queued = queued, .step = queued->step};
    crash_point_at("before", step_names[queued->step.kind]);
    step_starters[queued->step.kind](operation);
}

Subject operation_subject(const Operation *operation) {
    return operation->executor->subject(operation->executor->userdata);
}

void operation_get(Operation *operation, const char *path, void (*done)(void *userdata, const ApiReply *reply)) {
    api_start(operation->executor->api, &operation->api,
              &(ApiRequest){.path = path, .done = done, .userdata = operation});
}

void operation_finish(Operation *operation, StepResult result, const char *message) {
    step_queue_finish(operation->queued, result, message);
}

bool operation_is_unsent(const Operation *operation) {
    if (operation->api)
        return !api_call_is_sent(operation->api);
    if (operation->cri)
        return !cri_call_is_sent(operation->cri);
    return operation->http && !http_is_sent(operation->http) && operation->n_redirects == 0;
}

void operation_free(Operation *operation) {
    Error error;

    api_cancel(&operation->api);
    peers_cancel(&operation->peers);
    cri_cancel(&operation->cri);
    http_cancel(&operation->http);
    child_cancel(&operation->child);
    start_inquiry_free(operation->inquiry);
    cJSON_Delete(operation->quotas);
    /* A child that was killed has not thawed the pod. */
    if (operation->frozen_uid)
        (void)wipe_thaw(operation->frozen_uid, &error);
    free(operation->frozen_uid);
    free(operation->failure);
    strv_done(&operation->services);
    free(operation);
}
