#include "policy/checks/eviction-tries.h"

#include "policy/checks/shared-limits.h"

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

/* Pods that cannot be evicted must not compete for shared places, or keep their group's incident open. So where a try
 * costs other nodes something, a dry run must pass first. */
CheckResult check_eviction_probe(const Pass *pass, const Candidate *candidate) {
    const Deletion *deletion = &pass->history->deletion;
    bool concerns_others = cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP) ||
                           (cause_has(candidate->cause, CAUSE_IS_AUTOMATIC) && shared_limits_apply(pass));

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
