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
} HoldNode;

/* Sets each pod's fate, and gives the labels that the kubelet should see, which the caller frees. The work is bounded;
 * where the bound is met, the plan is the best found, and the fates are still exact for it. */
Labels hold_plan(const HoldNode *node, HoldPod *pods, size_t n_pods);

/* Whether a node may set the label on itself, and the kubelet leaves it alone when it starts. */
bool label_can_be_held(const char *key);
