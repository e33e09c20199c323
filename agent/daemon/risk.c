#include "agent/daemon/risk.h"

#include "agent/daemon/metrics.h"
#include "agent/daemon/publish.h"
#include "agent/daemon/report.h"
#include "agent/hold/dry-run.h"
#include "agent/hold/hold.h"

#define ASSESS_USEC (500 * USEC_PER_MSEC)
/* Rights and webhooks change without notice. */
#define VERDICTS_MAX_AGE_USEC (10 * USEC_PER_MINUTE)
#define RETRY_USEC (5 * USEC_PER_SEC)
#define FAILURES_MAX 3

struct Risk {
    Manager *manager;
    Timer timer;
    Api *api;
    DryRuns dry_runs;
    usec_t verdicts_usec, retry_usec;
    uint64_t n_failures; /* of dry runs, in a row */
};

void risk_touch(Manager *manager) {
    timer_advance(&manager->risk->timer, ASSESS_USEC);
}

static void forget_verdicts(Risk *risk) {
    dry_runs_done(&risk->dry_runs);
    risk->verdicts_usec = clock_now();
    risk->retry_usec = 0;
}

void risk_reload(Manager *manager) {
    api_set_config(manager->risk->api, manager->config);
    forget_verdicts(manager->risk);
    risk_touch(manager);
}

static bool is_unfinished(const Entry *entry) {
    return entry->driver.pod && !pod_phase_is_final(entry->driver.pod);
}

/* The AffinityDrift event has said all there is to say of the other forecasts. */
static void report_forecast(Entry *entry) {
    AdmissionForecast forecast = entry->forecast;
    bool news = !forecast_survives(forecast) && forecast != FORECAST_HOLD_OFF && forecast != FORECAST_ON_DRIFT_DELETE &&
                forecast != FORECAST_NOT_RUNNING && forecast != FORECAST_TAINT;

    if (news && !entry->driver.history.risk_reported) {
        _cleanup_free_ char *message = xasprintf(
            "A kubelet restart will kill the pod, and a label hold cannot save it: %s.", forecast_phrases[forecast]);

        if (forecast == FORECAST_SERVER_OUT_OF_REACH)
            string_extend(&message, " ", "The last error: %s", entry->manager->risk->dry_runs.error.message);
        report_notice(
            entry, &(Notice){.event = EVENT_POD_AT_RISK, .reason = forecast_names[forecast], .message = message}, NULL);
    }
    if (news != entry->driver.history.risk_reported) {
        entry->driver.history.risk_reported = news;
        entry_save(entry);
    }
}

static void on_dry_run(void *userdata) {
    Risk *risk = userdata;
    bool failed = risk->dry_runs.result < 0;

    if (failed)
        risk->retry_usec = clock_now() + usec_doubled(RETRY_USEC, risk->n_failures, VERDICTS_MAX_AGE_USEC);
    risk->n_failures = failed ? risk->n_failures + 1 : 0;
    timer_advance(&risk->timer, 0);
}

/* Returns whether the forecasts are known. If not, a dry run is under way or due. */
static bool plan(Risk *risk, HoldNode *planned, HoldPod *pods, size_t n_pods) {
    const Manager *manager = risk->manager;
    _cleanup_(labels_done) Labels labels = {0};
    usec_t now = clock_now();

    if (now >= risk->verdicts_usec + VERDICTS_MAX_AGE_USEC)
        forget_verdicts(risk);
    if (hold_trials_plan(&risk->dry_runs.trials, planned, pods, n_pods, &labels)) {
        if (risk->dry_runs.trials.verdicts.n > 0)
            timer_advance(&risk->timer, risk->verdicts_usec + VERDICTS_MAX_AGE_USEC - now);
        return true;
    }

    /* The source's return brings another look. */
    if (risk->dry_runs.call || !manager->sources[SOURCE_NODE].up)
        return false;
    if (now >= risk->retry_usec) {
        DryRun run = {
            .api = risk->api, .node = manager->node, .labels = &labels, .cordon = manager->config->hold_cordon};

        dry_run_start(&risk->dry_runs, &run, on_dry_run, risk);
        return false;
    }
    timer_advance(&risk->timer, risk->retry_usec - now);
    if (risk->n_failures < FAILURES_MAX)
        return false;

    planned->obstacle = FORECAST_SERVER_OUT_OF_REACH;
    labels_done(&labels);
    labels = hold_plan(planned, pods, n_pods);
    return true;
}

static void assess(void *userdata) {
    Risk *risk = userdata;
    Manager *manager = risk->manager;
    const Node *node = manager->node;
    _cleanup_free_ HoldPod *pods = NULL;
    size_t n = 0;
    Entry *entry = NULL;

    if (!node || !manager->sources[SOURCE_PODS].synced || !manager->sources[SOURCE_RUNTIME].synced)
        return;

    _cleanup_(strv_done) Strv intruders = hold_read_intruders();
    LIST_FOREACH(entry, &manager->entries, link)
        if (is_unfinished(entry))
            *APPEND(pods, n) = (HoldPod){
                .pod = entry->driver.pod,
                .policy = &entry->driver.policy,
                .admitted_labels =
                    entry->driver.history.admission.labels_known ? &entry->driver.history.admission.labels : NULL,
                .running = runtime_view_is_live(entry_view(entry)) || history_ran_since_boot(&entry->driver.history),
                .admitted_during_hold = strv_contains(&intruders, entry->driver.ref.uid),
            };

    /* Only the commands read the kubelet's flags, so here a Node that is registered anew has no --node-labels. */
    _cleanup_(node_freep) Node *anew =
        manager->node_deleted ? node_new_unregistered(node->name, &node->agent_labels) : NULL;
    const Node *judged = anew ? anew : node;
    HoldNode planned = {
        .name = judged->name,
        .labels = &judged->labels,
        .taints = &judged->taints,
        .hold_labels = manager->config->hold_labels,
        .obstacle = anew ? FORECAST_NODE_MISSING : FORECAST_MATCHES,
        .kubelet_labels = &node->agent_labels,
    };
    if (!plan(risk, &planned, pods, n))
        return;

    const HoldPod *next = pods;
    manager->n_at_risk = 0;
    manager->any_mismatch = false;
    LIST_FOREACH(entry, &manager->entries, link) {
        entry->forecast = next && is_unfinished(entry) ? next++->forecast : FORECAST_MATCHES;
        manager->n_at_risk += !forecast_survives(entry->forecast) && entry->forecast != FORECAST_NOT_RUNNING;
        manager->any_mismatch |= entry->forecast > FORECAST_TERMINATING;
        if (entry->driver.pod)
            report_forecast(entry);
    }
    metrics_touch(manager->metrics);
    publisher_touch(manager->publisher);
}

Risk *risk_new(Manager *manager) {
    Risk *risk = NEW(Risk);

    risk->manager = manager;
    risk->api = api_new_for_holds(manager->config);
    timer_init(&risk->timer, assess, risk);
    return risk;
}

void risk_free(Risk *risk) {
    dry_runs_done(&risk->dry_runs);
    api_free(risk->api);
    timer_done(&risk->timer);
    free(risk);
}
