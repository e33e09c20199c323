/* The Node object, as far as podmend cares, and the annotation in which a label hold says how to undo it. */
#pragma once

#include "agent/base/json.h"
#include "policy/model/pod.h"

#define ANNOTATION_PAUSED "podmend.io/paused"
#define ANNOTATION_HOLD "podmend.io/hold"
#define ANNOTATION_STATUS "podmend.io/status"
#define CONDITION_PODS_FAIL_HERE "podmend.io/PodsFailHere"
/* Under this name the API server notes which fields a hold was the last to write. */
#define HOLD_FIELD_MANAGER "podmend-hold"
#define HOLD_PATCH_PATH "/api/v1/nodes/{node}?fieldManager=" HOLD_FIELD_MANAGER
#define STATUS_PATCH_PATH "/api/v1/nodes/{node}?fieldManager=podmend-status"
#define NODE_CONDITION_PATH "/api/v1/nodes/{node}/status?fieldManager=podmend-status"

typedef struct Node {
    char *name, *uid;
    uint64_t version;
    Labels labels; /* the true ones: what is there, with the changes of a hold undone */
    Labels taints; /* NoExecute only; a missing value is "" */
    Labels no_schedule_taints;
    Resources allocatable;
    bool cordoned; /* by someone else than a hold */
    bool draining; /* an autoscaler has tainted it, and is taking its pods away */
    bool pods_fail_here;
    char *pods_fail_here_message;
    bool paused;
    bool kubelet_silent; /* Ready is Unknown */
    bool held;           /* it carries ANNOTATION_HOLD */
    usec_t held_since_wall_usec;
    Labels agent_labels;     /* that k3s or RKE2 sets at each start */
    char *status_annotation; /* or NULL */

    /* As its kubelet last reported them, or NULL. */
    char *runtime_name, *boot_id, *machine_id;

    /* What the rest of the cluster sees. */
    Labels shown_labels;
    bool shown_cordoned;
} Node;

/* Where the Node's kubelet ran when it last reported. */
typedef enum NodeHost {
    NODE_HOST_THIS,         /* or it has not said */
    NODE_HOST_EARLIER_BOOT, /* or on a machine with a copy of this one's machine ID */
    NODE_HOST_OTHER,
} NodeHost;

int node_decode(const cJSON *json, Node **ret, Error *error);
/* What a kubelet on this machine, with these --node-labels, would register. */
Node *node_new_unregistered(const char *name, const Labels *node_labels);
void node_free(Node *node);
DEFINE_CLEANUP(Node *, node_free)
NodeHost node_host(const Node *node);

/* Merge patches that apply only to this version of the Node. The first makes it show these labels, in place of any
 * earlier hold. */
cJSON *node_patch_hold(const Node *node, const Labels *held, bool cordon, usec_t now_wall_usec);
cJSON *node_patch_release(const Node *node);
/* A merge patch for any version of the Node. NULL removes the annotation. */
cJSON *node_patch_status(const char *status);
/* A strategic merge patch of its status. The condition is True with this message, or False for NULL. */
cJSON *node_patch_pods_fail_here(const char *message, bool is_change);
/* Whether the HTTP status says that the same patch would be refused again. */
bool node_patch_was_refused(long status);
