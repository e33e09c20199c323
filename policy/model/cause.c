#include "policy/model/cause.h"

#define DELETES_POD (CAUSE_IS_AUTOMATIC | CAUSE_IS_CHARGED)

const CauseInfo causes[N_CAUSES] = {
    [CAUSE_NONE] = {"None", "of nothing", 0, URGENCY_NORMAL},
    [CAUSE_FAILURE] = {"ContainerFailed", "a container failed",
                       DELETES_POD | CAUSE_BLAMES_POD | CAUSE_SPACES_RESTARTS | CAUSE_NAMES_EXIT, URGENCY_NORMAL},
    [CAUSE_OOM] = {"OOMKilled", "a process was OOM-killed", DELETES_POD | CAUSE_BLAMES_POD | CAUSE_SPACES_RESTARTS,
                   URGENCY_NORMAL},
    [CAUSE_FAILURE_LIMIT] = {"FailureLimit", "the pod reached its failure limit",
                             DELETES_POD | CAUSE_BLAMES_POD | CAUSE_NAMES_EXIT, URGENCY_NORMAL},
    [CAUSE_START_DEADLINE] = {"StartDeadlineExceeded", "the pod missed its start deadline",
                              DELETES_POD | CAUSE_BLAMES_POD | CAUSE_IS_DEADLINE, URGENCY_NORMAL},
    [CAUSE_UNREADY_DEADLINE] = {"UnreadyDeadlineExceeded", "the pod stayed unhealthy past its deadline",
                                DELETES_POD | CAUSE_BLAMES_POD | CAUSE_IS_DEADLINE, URGENCY_NORMAL},
    [CAUSE_DRIFT] = {"AffinityDrift", "the node's labels no longer match", DELETES_POD, URGENCY_NORMAL},
    [CAUSE_MAX_RESTART_DELAY] = {"MaxRestartDelay", "the kubelet's back-off is longer than the pod allows",
                                 CAUSE_IS_AUTOMATIC | CAUSE_NAMES_EXIT | CAUSE_CUTS_BACKOFF, URGENCY_NORMAL},
    [CAUSE_MEMORY] = {"MemoryThreshold", "a container is near its memory limit",
                      CAUSE_IS_AUTOMATIC | CAUSE_IS_PLANNED | CAUSE_FREES_MEMORY, URGENCY_LOW},
    [CAUSE_GROUP] = {"GroupFailure", "its group lost a member",
                     CAUSE_IS_AUTOMATIC | CAUSE_BLAMES_POD | CAUSE_ACTS_ON_GROUP, URGENCY_HIGH},
    [CAUSE_REQUEST] = {"Requested", "a restart was requested", CAUSE_IS_PLANNED, URGENCY_HIGH},
    [CAUSE_RELEASE] = {"Released", "the pod was released", CAUSE_ENDS_TENANCY, URGENCY_HIGH},
    [CAUSE_RELEASING_EXIT] = {"ReleasedByExit", "a container's exit has released the pod",
                              DELETES_POD | CAUSE_NAMES_EXIT | CAUSE_ENDS_TENANCY, URGENCY_HIGH},
};
