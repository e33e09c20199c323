/* Which pods a restart of the kubelet would kill, and the smallest change of node labels that saves the most of them.
 */
#pragma once

#include "policy/state/history.h"

typedef enum AdmissionForecast {
    FORECAST_MATCHES,
    FORECAST_TERMINATING,
    FORECAST_HELD,
    /* The rest do not survive. */
    FORECAST_TAINT,
    FORECAST_NOT_RUNNING,
    FORECAST_HOLD_OFF,
    FORECAST_ON_DRIFT_DELETE,
    FORECAST_ADMITTED_DURING_HOLD,
    FORECAST_RESTRICTED_LABEL,
    FORECAST_UNKNOWN_VALUE,
    FORECAST_CONFLICT,
    FORECAST_TOO_COMPLEX,
    FORECAST_KUBELET_LABEL,
    FORECAST_NO_CAPACITY,
    /* These rule out any hold. */
    FORECAST_PATCH_REFUSED,
    FORECAST_SERVER_OUT_OF_REACH,
    FORECAST_NO_HOLD_COMMAND,
    FORECAST_NODE_MISSING,
    N_FORECASTS,
} AdmissionForecast;

extern const char *const forecast_names[N_FORECASTS];
extern const char *const forecast_phrases[N_FORECASTS];

static inline bool forecast_survives(AdmissionForecast forecast) {
    return forecast <= FORECAST_HELD;
}

/* An unfinished pod of the node. Everything is borrowed. */
typedef struct HoldPod {
    const Pod *pod;
    const Policy *policy;
    const Labels *admitted_labels; /* NULL where they are not known */
    bool running, admitted_during_hold;

    /* Set by hold_plan(). */
    bool matches;
    AdmissionForecast forecast;
} HoldPod;

typedef struct HoldNode {
    const char *name;
    const Labels *labels; /* the true ones */
    const Labels *taints; /* NoExecute */
    bool hold_labels;

    /* These may be left zero. */
    AdmissionForecast obstacle;   /* why no hold can be made */
    const Labels *kubelet_labels; /* that the kubelet sets when it starts, whatever the Node has */
    const Strv *refused;          /* the keys that the API server does not let a hold change */
    bool has_no_capacity;         /* the Node was made without a status */
    bool has_node_rights;         /* it is taken to refuse those that are closed to nodes */
} HoldNode;

/* Sets each pod's forecast, and gives the labels that the kubelet should see, which the caller frees. The work is
 * bounded; where the bound is met, the plan is the best found, and the forecasts are still exact for it. */
Labels hold_plan(const HoldNode *node, HoldPod *pods, size_t n_pods);

/* Whether NodeRestriction lets a node set the label on itself. A guess, for when the server cannot be asked. */
bool label_is_open_to_nodes(const char *key);
/* Whether a kubelet that has the label in --node-labels also writes it to a Node that exists already. */
bool label_is_reset_by_kubelet(const char *key);
