/* The start of a hold: the intent goes to disk, then one patch changes the Node and says there how to undo it. */
#include "agent/base/loop.h"
#include "agent/config/discover.h"
#include "agent/hold/holder.h"
#include "agent/runtime/probe.h"
#include "basic/timespan.h"

#define RUNTIME_TIMEOUT_USEC (2 * USEC_PER_SEC)
#define PODS_NAMED_MAX 8

static HoldIntent intent_for(const Holder *holder, const HoldIntent *old) {
    usec_t now = clock_monotonic();
    HoldIntent intent = {
        .written_usec = now,
        /* A renewal does not put the end off. */
        .deadline_usec =
            old->deadline_usec > now ? old->deadline_usec : usec_add(now, holder->config->hold_timeout_usec),
        .node_name = xstrdup(holder->survey.node->name),
        .kubeconfig = xstrdup(discover_kubeconfig(holder->config)),
        .kubelet_root = xstrdup(discover_kubelet_root(holder->config)),
    };

    FOREACH(each, holder->survey.pods, holder->survey.n_pods) {
        if (each->fate == FATE_HELD && each->running)
            strv_push(&intent.saved, each->title);
        if (each->matches || (each->running && !each->intruder))
            strv_push(&intent.roll, each->pod->ref.uid);
    }
    return intent;
}

static char *name_some(const Strv *titles) {
    char *text = strv_join(&(Strv){titles->items, MIN(titles->n, PODS_NAMED_MAX)}, ", ");

    if (titles->n > PODS_NAMED_MAX)
        string_extend(&text, " ", "and %zu more", titles->n - PODS_NAMED_MAX);
    return text;
}

static void report_held(Holder *holder, const HoldIntent *intent, const Labels *held) {
    const Node *node = holder->survey.node;
    _cleanup_free_ char *changes = describe_changes(&node->labels, held), *pods = name_some(&intent->saved);
    usec_t span_usec = intent->deadline_usec - intent->written_usec;

    holder_report(holder, EVENT_LABELS_HELD, NULL, "Holding %s%s for at most %s, so that the kubelet keeps %s.",
                  changes, holder->config->hold_cordon && !node->cordoned ? " and a cordon" : "",
                  FORMAT_SPAN(span_usec / USEC_PER_SEC * USEC_PER_SEC), pods);
}

static void report_lost(Holder *holder) {
    for (Fate fate = FATE_ADMITTED_DURING_HOLD; fate < N_FATES; fate++) {
        _cleanup_(strv_done) Strv lost = {0};

        FOREACH(each, holder->survey.pods, holder->survey.n_pods)
            if (each->fate == fate)
                strv_push(&lost, each->title);
        if (lost.n == 0)
            continue;

        _cleanup_free_ char *pods = name_some(&lost);
        holder_report(holder, EVENT_HOLD_FAILED, fate_names[fate], "No hold saves %s: %s%s.", pods,
                      lost.n > 1 ? "in each case " : "", fate_phrases[fate]);
    }
}

static int apply(Holder *holder, const HoldIntent *old, const Labels *held, Error *error) {
    _cleanup_(hold_intent_done) HoldIntent intent = intent_for(holder, old);
    _cleanup_json_ cJSON *patch = node_patch_hold(holder->survey.node, held, holder->config->hold_cordon, clock_wall());
    int r = hold_intent_write(&intent, error);

    if (r >= 0)
        r = holder_patch_node(holder, patch, error);
    if (r >= 0)
        report_held(holder, &intent, held);
    /* After any other failure the patch may yet take effect, so the intent stays and the release looks. */
    if (r == -EPERM && !old->exists && !holder->survey.node->held)
        (void)file_remove(HOLD_INTENT_PATH, &(Error){0});
    return r;
}

static int attempt(Holder *holder, const Strv *live, Error *error) {
    _cleanup_(hold_intent_done) HoldIntent old = hold_intent_read();
    Survey *survey = &holder->survey;
    int r = survey_fetch_node(survey, holder->api, holder->deadline_usec, error);

    if (r == -ENOENT) /* the kubelet has yet to register it */
        return 0;
    if (r >= 0)
        r = survey_fetch_pods(survey, holder->api, holder->deadline_usec, error);
    if (r < 0)
        return r;

    survey_note_machine(survey, live, &old);
    _cleanup_(labels_done) Labels held = survey_plan(survey, holder->config);

    if (!labels_equal(&held, &survey->node->labels))
        r = apply(holder, &old, &held, error);
    if (r < 0)
        return r;

    report_lost(holder);
    if (labels_equal(&held, &survey->node->labels) && (old.exists || survey->node->held))
        return holder_release_locked(holder, &old, ENDING_NOT_NEEDED, error);
    return 0;
}

int holder_hold(Holder *holder, Error *error) {
    _cleanup_(strv_done) Strv live = {0};
    bool runtime_answered =
        probe_live_pods(discover_runtime_endpoint(holder->config), RUNTIME_TIMEOUT_USEC, &live, error) >= 0;

    /* As at boot, when the API server may be a static pod that is waiting for this very kubelet. */
    if (runtime_answered && live.n == 0)
        return 0;

    _cleanup_close_ int lock = hold_lock(holder->deadline_usec, error);
    int r = lock;

    if (lock >= 0)
        do
            r = attempt(holder, runtime_answered ? &live : NULL, error);
        while (holder_retry(holder, r));
    return r;
}
