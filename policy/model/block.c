#include "policy/model/block.h"

const BlockInfo blocks[N_BLOCKS] = {
    [BLOCK_NONE] = {"None", 0, "", NULL},
    [BLOCK_PDB] = {"DisruptionBudget", BLOCK_IS_WAIT,
                   "A PodDisruptionBudget refuses the eviction, which will be tried again. Let only one budget cover "
                   "the pod. With unhealthyPodEvictionPolicy: AlwaysAllow it lets unready pods go, but then no longer "
                   "limits them, so that all replicas can be deleted. No budget limits the eviction of Pending pods.",
                   NULL},
    [BLOCK_DELETE_LIMIT] = {"DeleteLimit", BLOCK_IS_WAIT,
                            "This node has used up its DeleteLimit=. The pod waits its turn.",
                            "Raise the limit if that is too slow."},
    [BLOCK_CLUSTER_DELETE_LIMIT] = {"ClusterDeleteLimit", BLOCK_IS_WAIT,
                                    "The nodes together have used up ClusterDeleteLimit=. The pod waits its turn.",
                                    "Look for a common cause, and raise the limit if that is too slow."},
    [BLOCK_OWNER_DELETE_LIMIT] = {"OwnerDeleteLimit", BLOCK_IS_WAIT,
                                  "The nodes together have used up OwnerDeleteLimit= for this pod's owner. The pod "
                                  "waits its turn; fix the workload.",
                                  "Raise the limit if that is too slow."},
    [BLOCK_SHARED_STATE] = {"SharedState", BLOCK_IS_OUTAGE,
                            "The records that nodes share cannot be read or written, and this node does not act alone.",
                            "Run kubectl apply -f " SHARED_STATE_MANIFEST
                            " if they are not set up yet; otherwise podmend doctor names the cause."},
    [BLOCK_OWNER_BACKOFF] = {"OwnerBackoff", BLOCK_IS_WAIT,
                             "Pods of this owner were deleted a short while ago, so the next one waits. Fix the "
                             "workload; the wait is reset after 10 minutes without a deletion.",
                             NULL},
    [BLOCK_OWNER_KIND] =
        {"OwnerKind", BLOCK_IS_LASTING,
         "podmend knows of no controller that would recreate this pod. Static pods are never deleted.",
         "If something does recreate it, add its kind (or none, for a pod with no controller) to DeleteOwners=."},
    [BLOCK_NOT_RECREATED] = {"NotRecreated", BLOCK_IS_LASTING,
                             "No new pod would be made or could be placed, or the deletion could change a Job's "
                             "result. Remove the obstacle, or delete the pod.",
                             NULL},
    [BLOCK_CANNOT_START] = {"CannotStart", BLOCK_IS_OUTAGE, "It could not be started again. Restore what is missing.",
                            "If the new pod does not need it, set IgnoreBlocks=CannotStart."},
    [BLOCK_NODE_FULL] = {"NodeFull", 0,
                         "This node has no room for the new pod beside the old one, so a waiting pod could take its "
                         "place. The pod gets at least 10 minutes to recover by itself.",
                         "If your cluster has room or adds nodes, set IgnoreBlocks=NodeFull."},
    [BLOCK_PROTECTED_NAMESPACE] = {"ProtectedNamespace", BLOCK_IS_LASTING | BLOCK_IS_BRAKE,
                                   "The namespace is in ProtectedNamespaces=.", "Take it out, or narrow the policy."},
    [BLOCK_RESTART_POLICY] = {"RestartPolicy", BLOCK_IS_LASTING,
                              "Only containers with restartPolicy: Always can be restarted in place, which leaves out "
                              "init containers and those of Jobs; and not one whose RestartAllContainers rule would "
                              "kill the others. Change it, or delete the pod.",
                              NULL},
    [BLOCK_WAITING_FOR_IMAGE] =
        {"WaitingForImage", BLOCK_IS_LASTING,
         "An image is still being pulled, or cannot be pulled, so a new pod would wait too. Fix the image's name or "
         "the access to its registry.",
         "If a new pod does help, as after the rollback of a StatefulSet, set IgnoreBlocks=WaitingForImage."},
    [BLOCK_ORDERED_START] = {"OrderedStart", BLOCK_IS_WAIT,
                             "A StatefulSet recreates a pod only while all pods with lower ordinals are Ready, and "
                             "they are not known to be.",
                             "If it has podManagementPolicy: Parallel, set IgnoreBlocks=OrderedStart."},
    [BLOCK_KEEP_ANNOTATION] = {"KeepAnnotation", BLOCK_IS_LASTING,
                               "The pod has an annotation that KeepAnnotations= names. Remove it, or delete the pod.",
                               NULL},
    [BLOCK_LOCAL_DATA] =
        {"LocalData", BLOCK_IS_LASTING,
         "The pod keeps data on this node, and KeepLocalData=yes is in force. Delete the pod if that data may be lost.",
         NULL},
    [BLOCK_PROGRESSING] = {"Progressing", 0,
                           "The pod may be getting further with its start, and a new one would begin from nothing. "
                           "Delete the pod if it is stuck.",
                           "KeepProgress=no lifts this."},
    [BLOCK_GAVE_UP] = {"GaveUp", BLOCK_IS_LASTING,
                       "Earlier tries have not helped, so the pod is left to the kubelet. Fix the workload.", NULL},
    [BLOCK_MASS_FAILURE] = {"MassFailure", BLOCK_IS_LASTING,
                            "So many of the node's workloads are in trouble that PauseWhenFailing= applies.",
                            "Look for a common cause."},
    [BLOCK_CORDONED] = {"Cordoned", BLOCK_IS_LASTING | BLOCK_IS_BRAKE,
                        "The node is cordoned or being drained, and PauseWhenCordoned=yes is in force.", NULL},
    [BLOCK_SIBLING_RESTARTING] = {"SiblingRestarting", BLOCK_IS_WAIT,
                                  "Another pod of this owner is being restarted. This one waits until that is ready "
                                  "again, for at most 2 minutes.",
                                  NULL},
    [BLOCK_NOT_LEAKING] = {"NotLeaking", BLOCK_IS_LASTING,
                           "Its memory is not growing towards the limit, or not in a way that a restart would undo. If "
                           "it needs this much, raise its limit.",
                           NULL},
    [BLOCK_PAUSED] = {"Paused", BLOCK_IS_BRAKE, "podmend is paused on this node.",
                      "Run podmend resume, and remove the Node's annotation podmend.io/paused."},
    [BLOCK_INVALID_POLICY] = {"InvalidPolicy", BLOCK_IS_LASTING | BLOCK_IS_BRAKE,
                              "An annotation has a bad value, and may be meant to prevent this. Fix it; the Event "
                              "InvalidPolicy shows the form.",
                              NULL},
    [BLOCK_STALE_EVIDENCE] = {"StaleEvidence", BLOCK_IS_OUTAGE,
                              "The API server, the runtime or the kubelet has not confirmed the pod's current state.",
                              "Run podmend doctor."},
    [BLOCK_STATE_UNWRITABLE] = {"StateUnwritable", BLOCK_IS_OUTAGE,
                                "The action cannot be recorded in the state directory first.",
                                "Free some space there; podmend status names the cause."},
    [BLOCK_DRY_RUN] = {"DryRun", BLOCK_IS_LASTING | BLOCK_IS_BRAKE, "DryRun=yes is in force.", NULL},
};

char *block_describe(Block block) {
    char *text = xstrdup(blocks[block].meaning);

    if (blocks[block].for_operator)
        string_extend(&text, " ", "%s", blocks[block].for_operator);
    return text;
}
