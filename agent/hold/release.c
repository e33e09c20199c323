/* The end of a hold. The intent is removed last, so every step is taken again after a crash. */
#include "agent/hold/holder.h"

static const struct {
    const char *name, *phrase;
} endings[N_ENDINGS] = {
    [ENDING_ADMITTED] = {"Admitted", "the kubelet has taken the pods back"},
    [ENDING_TIMEOUT] = {"Timeout", "the kubelet did not list the pods within HoldTimeoutSec="},
    [ENDING_KUBELET_STOPPED] = {"KubeletStopped", "the kubelet has stopped"},
    [ENDING_REQUESTED] = {"Requested", "podmend release-labels was run"},
    [ENDING_NOT_NEEDED] = {"NotNeeded", "no pod needs it any more"},
    [ENDING_STALE] = {"Stale", "it is from before a reboot, or its record is lost"},
    [ENDING_REPLACED] = {"Replaced", "a deleted pod's replacement has had its time to go to another node"},
};

static int put_back(Holder *holder, Ending ending, Error *error) {
    const Node *node = holder->survey.node;
    _cleanup_json_ cJSON *patch = node_patch_release(node);
    _cleanup_free_ char *changes = labels_describe_changes(&node->shown_labels, &node->labels);
    int r = holder_patch_node(holder, patch, error);

    if (r >= 0 && ending == ENDING_REPLACED)
        holder_report(holder, EVENT_LABELS_RELEASED, endings[ending].name,
                      "Ended the cordon of ReplaceElsewhere=, because %s.%s", endings[ending].phrase,
                      node->cordoned ? " Someone else's cordon stays." : "");
    else if (r >= 0)
        holder_report(holder, EVENT_LABELS_RELEASED, endings[ending].name,
                      "Ended the label hold, because %s. Put back: %s%s.", endings[ending].phrase, changes,
                      node->shown_cordoned != node->cordoned ? ", no cordon" : "");
    return r;
}

/* A label that may no longer be set must not keep the others held, and the node cordoned. */
static int undo(Holder *holder, Ending ending, Error *error) {
    Node *node = holder->survey.node;

    int r = put_back(holder, ending, error);
    if (r != -EPERM)
        return r;

    _cleanup_(labels_done) Labels original = labels_copy(&node->labels);
    _cleanup_(strv_done) Strv keys = labels_differences(&node->shown_labels, &original);
    FOREACH(key, keys.items, keys.n)
        if (!label_is_open_to_nodes(*key))
            labels_set(&node->labels, *key, labels_get(&node->shown_labels, *key));
    if (labels_equal(&original, &node->labels) || put_back(holder, ending, &(Error){0}) < 0)
        return r;

    _cleanup_free_ char *left = labels_describe_changes(&node->labels, &original);
    holder_report(holder, EVENT_HOLD_FAILED, "Release", "Could not put back %s, so do that with kubectl label: %s",
                  left, error->message);
    return 0;
}

/* The pods are listed after the labels are back, so that no latecomer is missed. */
static int record_intruders(Holder *holder, const HoldIntent *intent, Error *error) {
    _cleanup_(strv_done) Strv uids = {0};
    int r = survey_fetch_pods(&holder->survey, holder->api, holder->deadline_usec, error);

    if (r < 0)
        return r;
    survey_note_intruders(&holder->survey, intent);
    FOREACH(each, holder->survey.pods, holder->survey.n_pods)
        if (each->intruder)
            strv_push(&uids, each->pod->ref.uid);
    /* A full disk must not keep the hold from ending. */
    if (hold_write_intruders(&uids, error) < 0)
        holder_report(holder, EVENT_HOLD_FAILED, "Release", "Cannot note the pods admitted during the hold: %s",
                      error->message);
    return 0;
}

static int attempt(Holder *holder, const HoldIntent *intent, Ending ending, Error *error) {
    int r = survey_fetch_node(&holder->survey, holder->api, holder->deadline_usec, error);

    if (r >= 0 && holder->survey.node->held)
        r = undo(holder, ending, error);
    if (r >= 0 && intent->has_roll)
        r = record_intruders(holder, intent, error);
    /* A Node that was deleted took the hold with it. */
    if (r < 0 && r != -ENOENT)
        return r;
    return intent->exists ? file_remove(HOLD_INTENT_PATH, error) : 0;
}

static int release(Holder *holder, const HoldIntent *intent, Ending ending, Error *error) {
    int r = 0;

    do
        r = attempt(holder, intent, ending, error);
    while (r == -ESTALE && holder_retry(holder, r));
    return r;
}

/* The hold's own identity can expire, or lose its rights, while the kubelet's can still undo most of a hold. */
int holder_release_locked(Holder *holder, const HoldIntent *intent, Ending ending, Error *error) {
    Config *config = holder->config;

    int r = release(holder, intent, ending, error);
    if (r >= 0 || !config->hold_kubeconfig ||
        (r != -EACCES && r != -EPERM && access(config->hold_kubeconfig, R_OK) == 0))
        return r;

    char *own = TAKE_PTR(config->hold_kubeconfig);
    if (release(holder, intent, ending, &(Error){0}) >= 0)
        r = 0;
    config->hold_kubeconfig = own;
    return r;
}

int holder_release(Holder *holder, Ending ending, Error *error) {
    _cleanup_close_ int lock = hold_lock(holder->deadline_usec, error);

    if (lock < 0)
        return lock;

    _cleanup_(hold_intent_done) HoldIntent intent = hold_intent_read();
    return holder_release_locked(holder, &intent, ending, error);
}
