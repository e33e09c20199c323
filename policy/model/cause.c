#include "policy/model/cause.h"

bool cause_is_automatic(Cause cause) {
    return cause != CAUSE_REQUEST && cause != CAUSE_RELEASE;
}

const char *const action_names[N_ACTIONS] = {
    [ACTION_NONE] = "none",
    [ACTION_RESTART] = "restart",
    [ACTION_DELETE] = "delete",
};

const char *const cause_names[N_CAUSES] = {
    [CAUSE_NONE] = "None",
    [CAUSE_FAILURE] = "ContainerFailed",
    [CAUSE_OOM] = "OOMKilled",
    [CAUSE_FAILURE_LIMIT] = "FailureLimit",
    [CAUSE_START_DEADLINE] = "StartDeadlineExceeded",
    [CAUSE_UNREADY_DEADLINE] = "UnreadyDeadlineExceeded",
    [CAUSE_DRIFT] = "AffinityDrift",
    [CAUSE_MAX_RESTART_DELAY] = "MaxRestartDelay",
    [CAUSE_MEMORY] = "MemoryThreshold",
    [CAUSE_GROUP] = "GroupFailure",
    [CAUSE_REQUEST] = "Requested",
    [CAUSE_RELEASE] = "Released",
};

const char *const cause_phrases[N_CAUSES] = {
    [CAUSE_NONE] = "of nothing",
    [CAUSE_FAILURE] = "a container failed",
    [CAUSE_OOM] = "a process was OOM-killed",
    [CAUSE_FAILURE_LIMIT] = "the pod reached its failure limit",
    [CAUSE_START_DEADLINE] = "the pod missed its start deadline",
    [CAUSE_UNREADY_DEADLINE] = "the pod stayed unhealthy past its deadline",
    [CAUSE_DRIFT] = "the node's labels no longer match",
    [CAUSE_MAX_RESTART_DELAY] = "the kubelet's back-off is longer than the pod allows",
    [CAUSE_MEMORY] = "a container is near its memory limit",
    [CAUSE_GROUP] = "a member of its group failed",
    [CAUSE_REQUEST] = "a restart was requested",
    [CAUSE_RELEASE] = "the pod was released",
};
