#include "policy/checks/eviction-tries.h"

#include "policy/checks/shared-limits.h"

bool deletion_needs_cordon(const Pass *pass, Cause cause) {
    if (!pass->policy->replace_elsewhere || !cause_has(cause, CAUSE_BLAMES_POD) ||
        cause_has(cause, CAUSE_ACTS_ON_GROUP))
        return false;
    if (pass->facts->node.cordoned || pod_is_bound_to_node(pass->pod) || pass->history->is_only_here)
        return false;

    /* The eviction is dated by its answer, which the new pod can precede; and a pod in whole seconds. */
    const Replacement *last = replacements_find(&pass->limiter->replacements, &pass->pod->ref, pass->now);
    return last && pass->pod->created_usec + FRESH_READ_MAX_AGE_USEC >= last->last_usec;
}

CheckResult check_no_eviction_in_flight(const Pass *pass, _unused_ const Candidate *candidate) {
    if (pass->history->eviction.state != EVICTION_SENDING)
        return check_passed();
    return check_waiting("the result of the eviction", 0);
}

CheckResult check_eviction_retry(const Pass *pass, _unused_ const Candidate *candidate) {
    const Deletion *deletion = &pass->history->deletion;

    if (pass->now >= deletion->retry_usec)
        return check_passed();
    if (deletion->refused)
        return check_blocked_until(BLOCK_PDB, deletion->retry_usec);
    return (CheckResult){
        .status = CHECK_WAITING, .waits_for = "the next try of the eviction", .retry_usec = deletion->retry_usec};
}

/* Pods that cannot be evicted must not compete for shared places, have their peers deleted or have the node
 * cordoned. So where a try costs others something, a dry run must pass first. */
CheckResult check_eviction_probe(const Pass *pass, const Candidate *candidate) {
    const Deletion *deletion = &pass->history->deletion;
    bool concerns_others = cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP) ||
                           deletion_needs_place(pass, candidate->cause) ||
                           deletion_needs_cordon(pass, candidate->cause);

    if (!concerns_others || deletion->probe == PROBE_PASSED)
        return check_passed();
    return deletion->refused ? check_blocked(BLOCK_PDB, NULL, 0) : check_asking("a dry run of the eviction", 0);
}

/* A pod that has been turned down does not even read the limits before a probe has passed. */
CheckResult check_probe_after_refusal(const Pass *pass, const Candidate *candidate) {
    return pass->history->deletion.probe == PROBE_TURNED_DOWN ? check_eviction_probe(pass, candidate) : check_passed();
}

void ask_eviction_probe(Pass *pass, _unused_ const Candidate *candidate) {
    pass->history->deletion.is_probing = true;
    pass_ask(pass, STEP_PROBE_EVICTION);
}
