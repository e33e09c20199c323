#include "policy/triggers/trouble.h"

#include "policy/observe/health.h"
#include "policy/observe/oom.h"
#include "policy/pass/progress.h"
#include "policy/state/describe.h"

static void propose_at(Decision *decision, Candidate model, Cause cause, const char *origin, usec_t since) {
    model.cause = cause;
    model.origin = origin;
    model.due_usec = usec_add(since, model.due_usec);
    if (model.due_usec != USEC_INFINITY)
        decision_add_best(decision, model);
}

/* A kill is the kernel's word, and needs no confirmation. But the member of a group waits to see whether it dies of it,
 * since the group has to hear of that first. */
static void propose_for_ooms(const Pass *pass, RuleAction action, Candidate model, Decision *decision) {
    usec_t wait = pass->policy->group ? OOM_SURVIVAL_USEC : 0;

    FOREACH(past, pass->history->containers, pass->history->n_containers) {
        if (past->oom.counted_usec == 0)
            continue;

        RuleMatch match = rule_lookup_judged_oom(pass->policy, pass->history, past);
        if (match.action == action && !match.is_for_exit)
            propose_at(decision, model, CAUSE_OOM, match.origin, past->oom.counted_usec + wait);
    }
}

static void propose_for_exit(const Pass *pass, RuleAction action, Candidate model, const Exit *exit,
                             Decision *decision) {
    RuleMatch match = rule_lookup_exit(pass->policy, exit);
    /* Exits that have left the ring must not push the delay ahead of a pod that fails fast. */
    usec_t older = pass->history->exits.older.failing_since_usec;

    model.presumed = exit->certainty != CERTAINTY_CONFIRMED;
    /* Among the keys, OOMKilled is the reason of OnOOM=. A rule stands for both keys. */
    if (match.action == action)
        propose_at(decision, model, exit->oom && match.rule ? CAUSE_OOM : CAUSE_FAILURE, match.origin,
                   older != 0 ? older : exit->counted_usec);
}

void trouble_propose_by_rule(const Pass *pass, RuleAction action, Candidate model, Decision *decision) {
    const Exits *exits = &pass->history->exits;

    propose_for_ooms(pass, action, model, decision);
    FOREACH(exit, exits->items, exits->n)
        if (exit_is_trouble(exit, CERTAINTY_PRESUMED))
            propose_for_exit(pass, action, model, exit, decision);
    if (exits->older.failing_since_usec != 0 && exits_have_only_unknown_failures(exits))
        propose_for_exit(pass, action, model, &unknown_failure, decision);
}

/* Readiness can come to light late: after a restart of the agent, or in the reading that precedes the eviction. A pod
 * that may have recovered in time gets its settling time. */
static bool may_have_recovered(const Pass *pass, Cause cause, usec_t due_usec) {
    if (cause_has(cause, CAUSE_IS_DEADLINE))
        return health_may_settle(pass, due_usec);
    if (pass->policy->delete_delay_usec > 0)
        return health_may_settle(pass, 0);
    return health_seems_recovered(pass);
}

usec_t trouble_deletion_due(const Pass *pass, Cause cause, usec_t due_usec) {
    if (!may_have_recovered(pass, cause, due_usec))
        return due_usec;
    return MAX(due_usec, pass->history->health.ready_since_usec + SETTLE_USEC);
}

static void propose_for_failure_limit(const Pass *pass, Candidate model, Decision *decision) {
    const Exits *exits = &pass->history->exits;
    usec_t since = exits_limit_since(exits, pass->policy, CERTAINTY_CONFIRMED);

    model.presumed = since == 0 && exits_first_open(exits);
    if (model.presumed)
        since = exits_limit_since(exits, pass->policy, CERTAINTY_PRESUMED);
    if (since != 0)
        propose_at(decision, model, CAUSE_FAILURE_LIMIT, pass->policy->origins[KEY_FAILURE_LIMIT], since);
}

static void propose_for_deadline(const Pass *pass, Decision *decision) {
    const Policy *policy = pass->policy;
    const Health *health = &pass->history->health;
    Deadline deadline = health_deadline(pass->facts, health);
    usec_t due = deadline_due(&deadline);

    if (health->overdue != deadline.cause || due == USEC_INFINITY)
        return;

    _cleanup_free_ char *wait = pod_describe_wait(pass);
    char *detail = history_describe_cause(pass->history, policy, health->overdue);

    string_extend(&detail, "; ", "%s", wait);
    decision_add(decision, (Candidate){
                               .method = METHOD_EVICT,
                               .cause = health->overdue,
                               .origin = deadline.origin,
                               .due_usec = due,
                               .detail = detail,
                           });
}

void trouble_propose(const Pass *pass, Decision *decision) {
    Candidate model = {.method = METHOD_EVICT, .due_usec = pass->policy->delete_delay_usec};
    Decision found = {0};

    /* A recycle either settles all trouble, or ends in a deletion of its own. */
    if (recycle_has_begun(&pass->history->recycle))
        return;

    trouble_propose_by_rule(pass, RULE_DELETE, model, &found);
    propose_for_failure_limit(pass, model, &found);
    propose_for_deadline(pass, &found);
    FOREACH(candidate, found.candidates, found.n_candidates) {
        candidate->due_usec = trouble_deletion_due(pass, candidate->cause, candidate->due_usec);
        decision_add(decision, *candidate);
    }
    free(found.candidates);
}

void drift_propose(const Pass *pass, Decision *decision) {
    const Policy *policy = pass->policy;
    usec_t since = pass->history->admission.drift_since_usec;

    if (policy->on_drift == ON_DRIFT_DELETE && since != 0)
        propose_at(decision, (Candidate){.method = METHOD_EVICT, .due_usec = policy->delete_delay_usec}, CAUSE_DRIFT,
                   policy->origins[KEY_ON_DRIFT], since);
}
