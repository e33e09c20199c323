/* Admission is judged once. Later label changes only mark a pod as drifted. */
#include "policy/observe/drift.h"

#include "policy/pass/progress.h"

static const char *drift_consequence(const Pass *pass, bool deletes) {
    if (deletes)
        return "OnDrift=Delete replaces it.";
    if (pass->facts->node.hold_labels)
        return "It keeps running; podmend preflight tells whether a label hold saves it when the kubelet restarts.";
    return "It keeps running, but a kubelet restart will kill it. To prevent that, set HoldLabels=yes in the [Agent] "
           "section of /etc/podmend/podmend.conf.";
}

void drift_observe(Pass *pass) {
    Admission *admission = &pass->history->admission;
    const NodeFacts *node = &pass->facts->node;

    /* A hold names the ledger's drifted pods as lost, and this one has nothing to lose. */
    if (pod_phase_is_final(pass->pod))
        admission->drift_since_usec = 0;
    if (pod_is_ending(pass))
        return;

    bool matches = affinity_matches(&pass->pod->affinity, node->name, node->labels);

    /* Until the sandbox is there, the latest labels that fit are the best guess at what the kubelet saw. */
    if (matches && (!admission->admitted || !admission->labels_known)) {
        labels_done(&admission->labels);
        admission->labels = labels_copy(node->labels);
        admission->labels_known = true;
    }
    admission->admitted |= runtime_view_is_live(pass->runtime);

    if (matches && admission->drift_since_usec != 0) {
        admission->drift_since_usec = 0;
        outcome_notice(pass->outcome, EVENT_AFFINITY_RESTORED, "The node's labels match the pod again.");
    } else if (!matches && admission->admitted && admission->drift_since_usec == 0) {
        bool deletes = pass->policy->on_drift == ON_DRIFT_DELETE && pass->policy->recovery != RECOVERY_NONE;
        Notice *notice = outcome_notice(pass->outcome, EVENT_AFFINITY_DRIFT,
                                        "The node's labels no longer match the pod's node selector or affinity. %s",
                                        drift_consequence(pass, deletes && !pass->policy->dry_run));

        notice_set_action(notice, deletes ? ACTION_DELETE : ACTION_NONE, CAUSE_DRIFT,
                          pass->policy->origins[KEY_ON_DRIFT]);
        notice->dry_run = pass->policy->dry_run;
        admission->drift_since_usec = pass->now;
    }
}
