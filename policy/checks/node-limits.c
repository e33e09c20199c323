#include "policy/checks/node-limits.h"

/* What a group's deletion is charged to, once on each node. A pod that is newer than the incident pays for itself, so
 * that a forged record cannot delete one replacement after the other. The caller frees it. */
static char *group_charge_name(const Pass *pass) {
    usec_t incident = pass->history->member.incident_stamp;

    return xasprintf("%s.%" PRIu64, pass->policy->group, MAX(incident, pass->pod->created_stamp));
}

void charge_group_deletion(Pass *pass) {
    _cleanup_free_ char *name = group_charge_name(pass);

    limiter_charge(pass->limiter, pass->facts->node.delete_limit, &(PodRef){.uid = name}, pass->now);
}

void refund_group_deletion(Pass *pass) {
    _cleanup_free_ char *name = group_charge_name(pass);

    limiter_refund(pass->limiter, &(PodRef){.uid = name});
}

static CheckResult result_of_wait(const Pass *pass, LimitWait wait, Block block) {
    if (pass->now >= wait.usec)
        return check_passed();
    return wait.tentative ? check_contended(pass, wait.usec) : check_blocked_until(block, wait.usec);
}

/* The members of a group go together. It is their incidents that are spaced. */
static CheckResult wait_for_owner(const Pass *pass, const Candidate *candidate, const DeleteLimiter *limiter) {
    if (cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP))
        return check_passed();
    return result_of_wait(pass, limiter_owner_wait(limiter, &pass->pod->ref, pass->now), BLOCK_OWNER_BACKOFF);
}

static CheckResult wait_for_node(const Pass *pass, usec_t queued_usec, const DeleteLimiter *limiter) {
    LimitWait wait =
        limiter_node_wait(limiter, pass->facts->node.delete_limit, &pass->pod->ref, queued_usec, pass->now);

    return result_of_wait(pass, wait, BLOCK_DELETE_LIMIT);
}

CheckResult check_owner_backoff(const Pass *pass, const Candidate *candidate) {
    return wait_for_owner(pass, candidate, pass->limiter);
}

CheckResult check_delete_limit(const Pass *pass, const Candidate *candidate) {
    if (!cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP))
        return wait_for_node(pass, candidate->due_usec, pass->limiter);

    _cleanup_free_ char *name = group_charge_name(pass);
    return result_of_wait(
        pass, limiter_node_wait(pass->limiter, pass->facts->node.delete_limit, &(PodRef){.uid = name}, 0, pass->now),
        BLOCK_DELETE_LIMIT);
}

void join_delete_queue(Pass *pass, const Candidate *candidate) {
    if (cause_has(candidate->cause, CAUSE_IS_CHARGED))
        limiter_join_queue(pass->limiter, &pass->pod->ref, candidate->due_usec);
}

/* A dry run waits for its turn too, and then counts against the later dry runs. */
CheckResult check_dry_run_limits(const Pass *pass, const Candidate *candidate) {
    const DeleteLimiter *limiter = pass->limiter->dry_runs ? pass->limiter->dry_runs : pass->limiter;

    if (!pass->policy->dry_run || pass->history->deletion.dry_run_is_counted)
        return check_passed();

    CheckResult result = wait_for_owner(pass, candidate, limiter);
    return result.status != CHECK_PASSED ? result : wait_for_node(pass, 0, limiter);
}

void count_dry_run(Pass *pass, const Candidate *candidate) {
    Deletion *deletion = &pass->history->deletion;

    if (methods[candidate->method].action != ACTION_DELETE || !cause_has(candidate->cause, CAUSE_IS_AUTOMATIC) ||
        deletion->dry_run_is_counted)
        return;
    limiter_charge(limiter_for_dry_runs(pass->limiter), pass->facts->node.delete_limit, &pass->pod->ref, pass->now);
    deletion->dry_run_is_counted = true;
}
