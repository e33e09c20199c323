/* Which pods a restart of the kubelet would kill, and the smallest change of node labels that saves the most of them.
 */
#pragma once

#include "policy/history.h"

typedef enum Fate {
    FATE_MATCHES,
    FATE_TERMINATING,
    FATE_HELD,
    /* The rest do not survive. */
    FATE_TAINT,
    FATE_NOT_RUNNING,
    FATE_HOLD_OFF,
    FATE_ON_DRIFT_DELETE,
    FATE_ADMITTED_DURING_HOLD,
    FATE_RESTRICTED_LABEL,
    FATE_UNKNOWN_VALUE,
    FATE_CONFLICT,
    FATE_TOO_COMPLEX,
    FATE_KUBELET_LABEL,
    /* These rule out any hold. */
    FATE_PATCH_REFUSED,
    FATE_SERVER_OUT_OF_REACH,
    FATE_NO_HOLD_COMMAND,
    FATE_NODE_MISSING,
    N_FATES,
} Fate;

extern const char *const fate_names[N_FATES];
extern const char *const fate_phrases[N_FATES];

static inline bool fate_survives(Fate fate) {
    return fate <= FATE_HELD;
}

/* An unfinished pod of the node. Everything is borrowed. */
typedef struct HoldPod {
    const Pod *pod;
    const Policy *policy;
    const Labels *admitted_labels; /* NULL where they are not known */
    bool running, admitted_during_hold;

    /* Set by hold_plan(). */
    bool matches;
    Fate fate;
} HoldPod;

typedef struct HoldNode {
    const char *name;
    const Labels *labels; /* the true ones */
    const Labels *taints; /* NoExecute */
    bool hold_labels;

    /* These may be left zero. */
    Fate obstacle;                /* why no hold can be made */
    const Labels *kubelet_labels; /* that the kubelet sets when it starts, whatever the Node has */
    const Strv *refused;          /* the keys that the API server does not let a hold change */
    bool has_node_rights;         /* it is taken to refuse those that are closed to nodes */
} HoldNode;

/* Sets each pod's fate, and gives the labels that the kubelet should see, which the caller frees. The work is bounded;
 * where the bound is met, the plan is the best found, and the fates are still exact for it. */
Labels hold_plan(const HoldNode *node, HoldPod *pods, size_t n_pods);

/* Whether NodeRestriction lets a node set the label on itself. A guess, for when the server cannot be asked. */
bool label_is_open_to_nodes(const char *key);
/* Whether a kubelet that has the label in --node-labels also writes it to a Node that exists already. */
bool label_is_reset_by_kubelet(const char *key);
