/* The start of a hold: the intent goes to disk, then one patch changes the Node and says there how to undo it. */
#include "agent/base/journal.h"
#include "agent/config/discover.h"
#include "agent/hold/lost.h"
#include "agent/runtime/probe.h"
#include "agent/store/ledger.h"
#include "basic/timespan.h"

#define BRIEF_TRY_USEC (2 * USEC_PER_SEC)
#define RUNTIME_TIMEOUT_USEC (2 * USEC_PER_SEC)

static HoldIntent intent_for(const Holder *holder, const HoldIntent *old) {
    usec_t now = clock_monotonic();
    HoldIntent intent = {
        .written_usec = now,
        /* A renewal does not put the end off. */
        .deadline_usec = old->deadline_usec > now && !old->is_only_cordon
                             ? old->deadline_usec
                             : usec_add(now, holder->config->hold_timeout_usec),
        .node_name = xstrdup(holder->survey.node->name),
        .kubeconfig = xstrdup(discover_kubeconfig(holder->config)),
        .hold_kubeconfig = xstrdup(holder->config->hold_kubeconfig),
        .kubelet_root = xstrdup(discover_kubelet_root(holder->config)),
    };

    FOREACH(each, holder->survey.pods, holder->survey.n_pods) {
        if (each->forecast == FORECAST_HELD && each->running)
            strv_push(&intent.saved, each->title);
        if (each->matches || (each->running && !each->intruder))
            strv_push(&intent.roll, each->pod->ref.uid);
    }
    return intent;
}

static void report_held(Holder *holder, const HoldIntent *intent, const Labels *held) {
    const Node *node = holder->survey.node;
    _cleanup_free_ char *changes = labels_describe_changes(&node->labels, held), *pods = name_some_pods(&intent->saved);
    usec_t span_usec = intent->deadline_usec - intent->written_usec;

    holder_report(holder, EVENT_LABELS_HELD, NULL, "Holding %s%s for at most %s, so that the kubelet keeps %s.",
                  changes, holder->config->hold_cordon && !node->cordoned ? " and a cordon" : "",
                  FORMAT_SPAN(span_usec / USEC_PER_SEC * USEC_PER_SEC), pods);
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
    _cleanup_(labels_done) Labels held = {0};

    int r = survey_fetch(survey, holder->api, holder->deadline_usec, error);
    if (r < 0)
        return r;

    survey_note_machine(survey, live, &old);
    r = survey_plan(survey, holder->config, holder->api, holder->deadline_usec, &held, error);
    if (r < 0)
        return r;

    if (!labels_equal(&held, &survey->node->labels))
        r = apply(holder, &old, &held, error);
    if (r < 0)
        return r;

    holder_report_lost(holder);
    /* If this fails, podmend-release.service ends the old hold. */
    if (labels_equal(&held, &survey->node->labels) && (old.exists || survey->node->held) &&
        holder_release_locked(holder, &old, ENDING_NOT_NEEDED, error) < 0)
        holder_report(holder, EVENT_HOLD_FAILED, "Release", "Cannot end the label hold yet: %s", error->message);
    return 0;
}

typedef struct Past {
    bool any_ran, any_drifted;
} Past;

static void note_past(void *userdata, _unused_ const PodRef *pod, const History *history) {
    Past *past = userdata;

    if (!history_ran_since_boot(history))
        return;
    past->any_ran = true;
    past->any_drifted |= history->admission.drift_since_usec != 0;
}

/* With no pod running, the API server may be a static pod that is waiting for this very kubelet. But a sandbox can also
 * be down because it is being recycled, or has died while the kubelet was away. */
static bool is_worth_a_try_without_pods(Holder *holder) {
    Past past = {0};

    (void)ledger_visit(STATE_DIR, note_past, &past, &(Error){0});
    if (!past.any_drifted)
        holder->deadline_usec = MIN(holder->deadline_usec, clock_monotonic() + BRIEF_TRY_USEC);
    return past.any_ran;
}

int holder_hold(Holder *holder, Error *error) {
    _cleanup_(strv_done) Strv live = {0};
    bool runtime_answered =
        probe_live_pods(discover_runtime_endpoint(holder->config), RUNTIME_TIMEOUT_USEC, &live, error) >= 0;

    if (runtime_answered && live.n == 0 && !is_worth_a_try_without_pods(holder)) {
        holder_report_drifted(forecast_names[FORECAST_NOT_RUNNING], forecast_phrases[FORECAST_NOT_RUNNING]);
        return 0;
    }
    if (kubelet_unit_read(holder->config, &holder->survey.kubelet, error) < 0)
        journal_debug(NULL, "The kubelet's --node-labels are not known: %s", error->message);

    _cleanup_close_ int lock = hold_lock(holder->deadline_usec, error);
    int r = lock;

    if (lock >= 0)
        do
            r = attempt(holder, runtime_answered ? &live : NULL, error);
        while (holder_retry(holder, r));
    if (r < 0)
        holder_report_drifted("Hold", error->message);
    return r;
}
