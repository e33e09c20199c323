/* What the agent owes a pod once nothing goes wrong any more. */
#include "test/sim/sim.h"

/* What fails unseen during a recycle cannot be told from what the recycle stopped. Where the pod's age is unknown, its
 * first failures cannot be told from those before the ledger. */
static bool can_be_counted(const SimPod *pod) {
    return !pod->witness.was_recycled && !pod->workload->mirror && !sim.clock_stepped;
}

static uint64_t count_certain_failures(const SimPod *pod) {
    return can_be_counted(pod) ? blame_count(pod, BLAME_FAILURE, 0, USEC_INFINITY) : 0;
}

static bool has_only_failed(const SimPod *pod) {
    return !pod->witness.was_ready && count_certain_failures(pod) > 0;
}

/* The pod has never been ready, and has had a failure that these rulings cover for certain. */
static bool has_only_failed_by(const SimPod *pod, unsigned rulings) {
    if (!has_only_failed(pod))
        return false;
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (run->blame == BLAME_FAILURE && !(rulings_for_exit(&pod->rules, box, run) & ~rulings))
                return true;
    return pod->rules.n_exit_rules == 0 && rulings & RULING_NONE;
}

static unsigned deleting_rulings(const SimPod *pod) {
    return RULING_DELETE | (streq(pod->rules.recovery, "Delete") ? RULING_NONE : 0) |
           (witness_may_clean(pod, &pod->rules) ? 0 : RULING_RECYCLE);
}

static bool may_be_replaced(const Slot *slot) {
    return witness_may_delete(slot->pod) && (slot->pod->rules.ignores_order || slot_is_in_order(slot));
}

static bool deletion_is_owed(const Slot *slot) {
    const SimPod *pod = slot->pod;
    const Rules *rules = &pod->rules;

    if (!may_be_replaced(slot) || !witness_may_act_automatically(pod) || guards_may_keep(pod))
        return false;
    if (streq(rules->on_drift, "Delete") && pod_drifts(pod))
        return true;
    if (pod->image_missing && !rules->ignores_image)
        return false;
    if (pod->witness.is_half_wiped)
        return true;
    if (pod->witness.ready_since_usec != 0)
        return false;
    return (rules->start_deadline_usec != USEC_INFINITY &&
            (!pod->witness.was_ready || rules->unready_deadline_usec != USEC_INFINITY)) ||
           has_only_failed_by(pod, deleting_rulings(pod));
}

static bool recycle_is_owed(const SimPod *pod) {
    return witness_may_act_automatically(pod) && witness_may_clean(pod, &pod->rules) && !pod->witness.is_in_doubt &&
           !guards_may_stop_recycle(pod) && has_only_failed_by(pod, RULING_RECYCLE);
}

static bool restart_is_owed(const SimPod *pod) {
    const char *named = pod->rules.restart_container;
    bool any = false;

    if (!witness_may_act(pod) || !witness_restart_is_pending(pod))
        return false;
    FOREACH_BOX(box, pod) {
        if (named ? !streq(named, box->spec->name) : box->spec->kind == CONTAINER_INIT)
            continue;
        if (box->spec->restart_policy != RESTART_ALWAYS)
            return false;
        any |= box->n_runs > 0;
    }
    return any;
}

static const char *release_debt(const Slot *slot) {
    const SimPod *pod = slot->pod;
    const Condition *recycled = &pod->api.recycled;

    if (!witness_may_act(pod) || !witness_release_is_pending(pod))
        return NULL;
    /* The token that came with the pod no longer proves it fresh. */
    if (streq(pod->rules.release_token, TEMPLATE_TOKEN) && pod->witness.is_in_doubt)
        return NULL;
    if (may_be_replaced(slot))
        return "a released pod ends answered or deleted";
    if (recycled->status != TRUTH_FALSE ||
        !streq(recycled->reason, witness_may_delete(pod) ? "OrderedStart" : "OwnerKind"))
        return "a released pod that cannot be deleted says so";
    return NULL;
}

static const char *report_debt(const SimPod *pod, const History *history) {
    const Condition *healthy = &pod->api.healthy;

    if (witness_is_healthy(pod, 0) && healthy->status == TRUTH_FALSE)
        return "health clears itself";
    if (has_only_failed(pod) && healthy->status != TRUTH_FALSE)
        return "a failing pod is marked as not healthy";
    if (healthy->is_gate && healthy->status == TRUTH_ABSENT)
        return "a readiness gate gets its condition";
    if (!history->admission.admitted || (history->admission.drift_since_usec != 0) != pod_drifts(pod))
        return "a running pod stays admitted, and its drift is known";
    return NULL;
}

/* A report by an agent that was killed before it saved that is unknown to the next one. */
static bool has_wrong_report(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (run->blame == BLAME_NONE && run->reported_in_life == sim.agent.life)
                return true;
    return false;
}

static bool keeps_a_tenants_log(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (run->dirty && run->log_saved)
                return true;
    return false;
}

const char *liveness_debt(const Slot *slot) {
    const SimPod *pod = slot->pod;

    if (!pod)
        return NULL;
    if (!entry_truth(slot))
        return "the agent learns of every pod";

    const History *history = &slot->entry->driver.history;
    if (pod->frozen)
        return "no pod is left frozen";
    if (history->restart.state != RESTART_IDLE || history->recycle.state != RECYCLE_IDLE ||
        history->eviction.state != EVICTION_IDLE)
        return "an action that was begun is finished";
    if (pod->api.terminating)
        return "a terminating pod goes";
    if (count_confirmed_failures(history) < count_certain_failures(pod))
        return "every failure is counted";
    if (has_wrong_report(pod))
        return "a provisional report is corrected";
    if (pod->rules.allows_requests && witness_release_is_pending(pod) && !streq(pod->api.release, TEMPLATE_TOKEN) &&
        keeps_a_tenants_log(pod))
        return "no released tenant's log is kept";
    if (pod->api.has_sync)
        return "the annotation that nudges the kubelet is removed";
    if (pod_is_over(pod))
        return NULL;
    if (deletion_is_owed(slot))
        return "a deletion that the policy asks for happens";
    if (restart_is_owed(pod))
        return "a restart request is answered";
    if (recycle_is_owed(pod))
        return "a recycle that a rule asks for happens";
    if (owed_restart(pod))
        return owed_restart(pod);

    const char *debt = release_debt(slot);
    return debt ? debt : report_debt(pod, history);
}
