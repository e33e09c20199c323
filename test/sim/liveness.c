/* What the agent owes a pod once nothing goes wrong any more. */
#include "test/sim/sim.h"

/* What fails unseen during a recycle cannot be told from what the recycle stopped. Where the pod's age is unknown, its
 * first failures cannot be told from those before the ledger. */
static bool can_be_counted(const SimPod *pod) {
    return !pod->witness.was_recycled && !pod->workload->mirror && !sim.clock_stepped;
}

static bool has_only_failed(const SimPod *pod) {
    return can_be_counted(pod) && !pod->witness.was_ready && witness_failures(pod, BLAME_FAILURE) > 0;
}

static bool deletion_is_owed(const SimPod *pod) {
    const Policy *policy = &pod->policy;

    if (!witness_may_delete(pod) || policy->recovery == RECOVERY_NONE)
        return false;
    if (policy->on_drift == ON_DRIFT_DELETE && pod_drifts(pod))
        return true;
    if (pod_is_ready(pod) || pod->image_missing)
        return false;
    return (policy->start_deadline_usec != USEC_INFINITY &&
            (!pod->witness.was_ready || policy->unready_deadline_usec != USEC_INFINITY)) ||
           (policy->recovery == RECOVERY_DELETE && has_only_failed(pod));
}

static bool restart_is_owed(const SimPod *pod) {
    const Strv *named = &pod->policy.restart_containers;
    bool any = false;

    if (!witness_may_act(pod) || !token_is_pending(pod, pod->policy.restart_token, ANNOTATION_RESTARTED))
        return false;
    FOREACH_BOX(box, pod) {
        if (named->n > 0 ? !strv_contains(named, box->spec->name) : box->spec->kind == CONTAINER_INIT)
            continue;
        if (box->spec->restart_policy != RESTART_ALWAYS)
            return false;
        any |= box->n_runs > 0;
    }
    return any;
}

static const char *release_debt(const SimPod *pod) {
    if (!witness_may_act(pod) || !token_is_pending(pod, pod->policy.release_token, ANNOTATION_RELEASED))
        return NULL;
    if (witness_may_delete(pod))
        return "a released pod ends answered or deleted";
    if (pod->recycled.status != TRUTH_FALSE || !streq(pod->recycled.reason, block_names[BLOCK_OWNER_KIND]))
        return "a released pod that cannot be deleted says so";
    return NULL;
}

static const char *report_debt(const SimPod *pod, const History *history) {
    if (witness_is_healthy(pod, 0) && pod->healthy.status == TRUTH_FALSE)
        return "health clears itself";
    if (has_only_failed(pod) && pod->healthy.status != TRUTH_FALSE)
        return "a failing pod is marked as not healthy";
    if (pod->healthy.is_gate && pod->healthy.status == TRUTH_ABSENT)
        return "a readiness gate gets its condition";
    if (!history->admission.admitted || (history->admission.drift_since_usec != 0) != pod_drifts(pod))
        return "a running pod stays admitted, and its drift is known";
    return NULL;
}

const char *liveness_debt(const Slot *slot) {
    const SimPod *pod = slot->pod;

    if (!pod)
        return NULL;
    if (!entry_truth(slot))
        return "the agent learns of every pod";

    const History *history = &slot->entry->history;
    if (pod->frozen)
        return "no pod is left frozen";
    if (history->restart.cause != CAUSE_NONE || history->eviction.cause != CAUSE_NONE)
        return "an action that was begun is finished";
    if (pod->terminating_usec != 0)
        return "a terminating pod goes";
    if (can_be_counted(pod) && exits_count_failures(&history->exits) < witness_failures(pod, BLAME_FAILURE))
        return "every failure is counted";
    if (labels_get(&pod->annotations, ANNOTATION_SYNC))
        return "the annotation that nudges the kubelet is removed";
    if (pod_has_ended(pod))
        return NULL;
    if (deletion_is_owed(pod))
        return "a deletion that the policy asks for happens";
    if (restart_is_owed(pod))
        return "a restart request is answered";

    const char *debt = release_debt(pod);
    return debt ? debt : report_debt(pod, history);
}
