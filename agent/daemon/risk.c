#include "agent/daemon/risk.h"

#include "agent/daemon/metrics.h"
#include "agent/daemon/report.h"
#include "agent/hold/hold.h"

void risk_touch(Manager *manager) {
    timer_advance(&manager->risk_timer, 500 * USEC_PER_MSEC);
}

static bool is_unfinished(const Entry *entry) {
    return entry->pod && !pod_phase_is_final(entry->pod);
}

/* The AffinityDrift event has said all there is to say of the other fates. */
static void report_fate(Entry *entry) {
    Fate fate = entry->fate;
    bool news = !fate_survives(fate) && fate != FATE_HOLD_OFF && fate != FATE_ON_DRIFT_DELETE &&
                fate != FATE_NOT_RUNNING && fate != FATE_TAINT;

    if (news && !entry->history.risk_reported) {
        _cleanup_free_ char *message =
            xasprintf("A kubelet restart will kill the pod, and a label hold cannot save it: %s.", fate_phrases[fate]);

        report_notice(entry, &(Notice){.event = EVENT_POD_AT_RISK, .reason = fate_names[fate], .message = message},
                      NULL);
    }
    if (news != entry->history.risk_reported) {
        entry->history.risk_reported = news;
        entry_save(entry);
    }
}

void risk_assess(void *userdata) {
    Manager *manager = userdata;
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
                .pod = entry->pod,
                .policy = &entry->policy,
                .admitted_labels = entry->history.admission.labels_known ? &entry->history.admission.labels : NULL,
                .running = runtime_view_is_live(entry_view(entry)),
                .admitted_during_hold = strv_contains(&intruders, entry->ref.uid),
            };

    Labels held =
        hold_plan(&(HoldNode){node->name, &node->labels, &node->taints, manager->config->hold_labels}, pods, n);
    labels_done(&held);

    const HoldPod *next = pods;
    manager->n_at_risk = 0;
    manager->any_mismatch = false;
    LIST_FOREACH(entry, &manager->entries, link) {
        entry->fate = next && is_unfinished(entry) ? next++->fate : FATE_MATCHES;
        manager->n_at_risk += !fate_survives(entry->fate) && entry->fate != FATE_NOT_RUNNING;
        manager->any_mismatch |= entry->fate > FATE_TERMINATING;
        if (entry->pod)
            report_fate(entry);
    }
    metrics_touch(manager->metrics);
}
