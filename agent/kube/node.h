/* The Node object, as far as podmend cares, and the annotation in which a label hold says how to undo it. */
#pragma once

#include "agent/base/json.h"

#define ANNOTATION_PAUSED "podmend.io/paused"
#define ANNOTATION_HOLD "podmend.io/hold"
/* Under this name the API server notes which fields a hold was the last to write. */
#define HOLD_FIELD_MANAGER "podmend-hold"

typedef struct Node {
    char *name, *uid;
    uint64_t version;
    Labels labels; /* the true ones: what is there, with the changes of a hold undone */
    Labels taints; /* NoExecute only; a missing value is "" */
    bool cordoned; /* by someone else than a hold */
    bool paused;
    bool kubelet_silent; /* Ready is Unknown */
    bool held;           /* it carries ANNOTATION_HOLD */
    usec_t held_since_wall_usec;

    /* What the rest of the cluster sees. */
    Labels shown_labels;
    bool shown_cordoned;
} Node;

int node_decode(const cJSON *json, Node **ret, Error *error);
void node_free(Node *node);
DEFINE_CLEANUP(Node *, node_free)

/* Merge patches that apply only to this version of the Node. The first makes it show these labels, in place of any
 * earlier hold. */
cJSON *node_patch_hold(const Node *node, const Labels *held, bool cordon, usec_t now_wall_usec);
cJSON *node_patch_release(const Node *node);
