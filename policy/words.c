#include "policy/words.h"

bool event_is_action(Event event) {
    return event == EVENT_DELETED || event == EVENT_RESTARTED || event == EVENT_RECYCLED;
}

bool cause_is_automatic(Cause cause) {
    return cause != CAUSE_REQUEST && cause != CAUSE_RELEASE;
}

bool block_is_a_wait(Block block) {
    return block == BLOCK_PDB || block == BLOCK_DELETE_LIMIT || block == BLOCK_CLUSTER_DELETE_LIMIT ||
           block == BLOCK_OWNER_DELETE_LIMIT || block == BLOCK_OWNER_BACKOFF || block == BLOCK_ORDERED_START;
}

const char *const event_names[N_EVENTS] = {
    [EVENT_CONTAINER_FAILED] = "ContainerFailed",
    [EVENT_CONTAINER_STOPPED] = "ContainerStopped",
    [EVENT_EXIT_IGNORED] = "ExitIgnored",
    [EVENT_SANDBOX_LOST] = "SandboxLost",
    [EVENT_OOM_KILLED] = "OOMKilled",
    [EVENT_RECOVERED] = "Recovered",
    [EVENT_RESTARTED] = "Restarted",
    [EVENT_DELETED] = "Deleted",
    [EVENT_ACTION_BLOCKED] = "ActionBlocked",
    [EVENT_ACTION_FAILED] = "ActionFailed",
    [EVENT_ACTION_CANCELLED] = "ActionCancelled",
    [EVENT_GROUP_INCIDENT] = "GroupIncident",
    [EVENT_SHADOW_DIFFERS] = "ShadowDiffers",
    [EVENT_START_DEADLINE_EXCEEDED] = "StartDeadlineExceeded",
    [EVENT_UNREADY_DEADLINE_EXCEEDED] = "UnreadyDeadlineExceeded",
    [EVENT_READINESS_GATE_UNMET] = "ReadinessGateUnmet",
    [EVENT_RECYCLED] = "Recycled",
    [EVENT_AFFINITY_DRIFT] = "AffinityDrift",
    [EVENT_AFFINITY_RESTORED] = "AffinityRestored",
    [EVENT_POD_AT_RISK] = "PodAtRisk",
    [EVENT_LABELS_HELD] = "LabelsHeld",
    [EVENT_LABELS_RELEASED] = "LabelsReleased",
    [EVENT_HOLD_FAILED] = "HoldFailed",
    [EVENT_INVALID_POLICY] = "InvalidPolicy",
    [EVENT_DEGRADED] = "Degraded",
    [EVENT_RESTORED] = "Restored",
    [EVENT_STARTED] = "Started",
    [EVENT_RELOADED] = "Reloaded",
    [EVENT_RELOAD_FAILED] = "ReloadFailed",
    [EVENT_CONFIG_WARNING] = "ConfigWarning",
    [EVENT_PAUSED] = "Paused",
    [EVENT_RESUMED] = "Resumed",
};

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

const char *const block_names[N_BLOCKS] = {
    [BLOCK_NONE] = "None",
    [BLOCK_PDB] = "DisruptionBudget",
    [BLOCK_DELETE_LIMIT] = "DeleteLimit",
    [BLOCK_CLUSTER_DELETE_LIMIT] = "ClusterDeleteLimit",
    [BLOCK_OWNER_DELETE_LIMIT] = "OwnerDeleteLimit",
    [BLOCK_SHARED_STATE] = "SharedState",
    [BLOCK_OWNER_BACKOFF] = "OwnerBackoff",
    [BLOCK_OWNER_KIND] = "OwnerKind",
    [BLOCK_PROTECTED_NAMESPACE] = "ProtectedNamespace",
    [BLOCK_RESTART_POLICY] = "RestartPolicy",
    [BLOCK_WAITING_FOR_IMAGE] = "WaitingForImage",
    [BLOCK_ORDERED_START] = "OrderedStart",
    [BLOCK_KEEP_ANNOTATION] = "KeepAnnotation",
    [BLOCK_LOCAL_DATA] = "LocalData",
    [BLOCK_GAVE_UP] = "GaveUp",
    [BLOCK_MASS_FAILURE] = "MassFailure",
    [BLOCK_CORDONED] = "Cordoned",
    [BLOCK_SIBLING_RESTARTING] = "SiblingRestarting",
    [BLOCK_NOT_LEAKING] = "NotLeaking",
    [BLOCK_PAUSED] = "Paused",
    [BLOCK_INVALID_POLICY] = "InvalidPolicy",
    [BLOCK_STALE_EVIDENCE] = "StaleEvidence",
    [BLOCK_STATE_UNWRITABLE] = "StateUnwritable",
    [BLOCK_DRY_RUN] = "DryRun",
};

const char *const block_remedies[N_BLOCKS] = {
    [BLOCK_NONE] = "",
    [BLOCK_PDB] = "A PodDisruptionBudget refuses the eviction, which will be tried again. Let only one "
                  "budget cover the pod. With unhealthyPodEvictionPolicy: AlwaysAllow it lets unready "
                  "pods go, but then no longer limits them, so that all replicas can be deleted. No "
                  "budget limits the eviction of Pending pods.",
    [BLOCK_DELETE_LIMIT] = "This node has used up its DeleteLimit=. The pod waits its turn; raise the limit if that "
                           "is too slow.",
    [BLOCK_CLUSTER_DELETE_LIMIT] = "The nodes together have used up ClusterDeleteLimit=. Look for a common cause. The "
                                   "pod waits its turn; raise the limit if that is too slow.",
    [BLOCK_OWNER_DELETE_LIMIT] = "The nodes together have used up OwnerDeleteLimit= for this pod's owner. The pod "
                                 "waits its turn; fix the workload, or raise the limit.",
    [BLOCK_SHARED_STATE] =
        "The records that nodes share cannot be read or written, and this node does not act alone. Run kubectl apply "
        "-f " SHARED_STATE_MANIFEST " if they are not set up yet; otherwise podmend doctor names the cause.",
    [BLOCK_OWNER_BACKOFF] = "Pods of this owner were deleted a short while ago, so the next one waits. Fix the "
                            "workload; the wait is reset after 10 minutes without a deletion.",
    [BLOCK_OWNER_KIND] = "podmend knows of no controller that would recreate this pod. If something does, add its kind "
                         "(or none, for a pod "
                         "with no controller) to DeleteOwners=. Static pods are never deleted.",
    [BLOCK_PROTECTED_NAMESPACE] = "The namespace is in ProtectedNamespaces=. Take it out, or narrow the policy.",
    [BLOCK_RESTART_POLICY] = "Only containers with restartPolicy: Always can be restarted in place, which leaves out "
                             "init containers and those of Jobs. Change it, or delete the pod.",
    [BLOCK_WAITING_FOR_IMAGE] = "An image is still being pulled, or cannot be pulled, so a new pod would wait too. Fix "
                                "the image's name or the access to its registry. If a new pod does help, as after the "
                                "rollback of a StatefulSet, set IgnoreBlocks=WaitingForImage.",
    [BLOCK_ORDERED_START] = "A StatefulSet recreates a pod only while all pods with lower ordinals are Ready, and they "
                            "are not known to be. If it has podManagementPolicy: Parallel, set "
                            "IgnoreBlocks=OrderedStart.",
    [BLOCK_KEEP_ANNOTATION] = "The pod has an annotation that KeepAnnotations= names. Remove it, or delete the pod.",
    [BLOCK_LOCAL_DATA] = "The pod keeps data on this node, and KeepLocalData=yes is in force. Delete the pod if that "
                         "data may be lost.",
    [BLOCK_GAVE_UP] = "As many pods of this revision as ReplaceLimit= allows were deleted, and no new one has "
                      "become healthy, so replacing does not help. Fix the workload.",
    [BLOCK_MASS_FAILURE] = "So many of the node's workloads are in trouble that PauseWhenFailing= applies. Look for a "
                           "common cause.",
    [BLOCK_CORDONED] = "The node is cordoned, and PauseWhenCordoned=yes is in force.",
    [BLOCK_SIBLING_RESTARTING] = "Another pod of this owner is being restarted here for its memory. This one is next.",
    [BLOCK_NOT_LEAKING] = "The container has needed this much since it started, or restarts have not helped. Raise "
                          "its limit or RestartAtMemory=.",
    [BLOCK_PAUSED] = "podmend is paused on this node. Run podmend resume, and remove the Node's annotation "
                     "podmend.io/paused.",
    [BLOCK_INVALID_POLICY] = "An annotation of the pod has a bad value. Fix it; podmend explain names it.",
    [BLOCK_STALE_EVIDENCE] =
        "The API server, the runtime or the kubelet has not confirmed the pod's current state. Run "
        "podmend doctor.",
    [BLOCK_STATE_UNWRITABLE] = "The action cannot be recorded in the state directory first. Free some space there; "
                               "podmend status names the cause.",
    [BLOCK_DRY_RUN] = "DryRun=yes is in force.",
};
