#include "policy/report.h"

static Intent intent_of(const Candidate *candidate) {
    if (!candidate)
        return (Intent){0};
    return (Intent){
        .method = candidate->method,
        .cause = candidate->cause,
        .origin = candidate->origin,
        .due_usec = candidate->due_usec,
        .block = candidate_block(candidate),
        .retry_usec = candidate->result.retry_usec,
        .presumed = candidate->presumed,
    };
}

void report_intents(Pass *pass, const Decision *decision) {
    Outcome *outcome = pass->outcome;

    outcome->deletion = intent_of(decision->deletion);
    outcome->restart = intent_of(decision->restart);
    FOREACH(notice, outcome->notices, outcome->n_notices) {
        if (notice->event != EVENT_CONTAINER_FAILED && notice->event != EVENT_SANDBOX_LOST)
            continue;
        outcome_verdict(outcome, pass->policy, pass->now, notice);
        /* A member's failure may be reported only when its group's restart is under way. */
        if (notice->action == ACTION_NONE && pass->history->restart.cause == CAUSE_GROUP)
            notice->action = ACTION_RESTART;
    }
}

static void add_notice(Pass *pass, const Candidate *candidate) {
    const MethodInfo *method = &methods[candidate->method];
    const CheckResult *result = &candidate->result;
    bool is_dry_run = result->block == BLOCK_DRY_RUN;
    _cleanup_free_ char *facts = candidate_describe(candidate, pass->history, pass->policy);
    _cleanup_free_ char *what = xasprintf("%s %s", is_dry_run ? "Dry run: would" : "Would", method->verb);
    _cleanup_free_ char *report = cause_report(what, candidate->cause, facts);
    _cleanup_free_ char *bar = xstrdup(blocks[result->block].name);
    Notice *notice = NULL;

    if (result->detail)
        string_extend(&bar, " ", "(%s)", result->detail);
    if (is_dry_run)
        notice = outcome_notice(pass->outcome, method->action == ACTION_DELETE ? EVENT_DELETED : EVENT_RESTARTED, "%s.",
                                report);
    else
        notice = outcome_notice(pass->outcome, EVENT_ACTION_BLOCKED, "%s, but is blocked by %s. %s", report, bar,
                                blocks[result->block].meaning);

    notice->for_operator = blocks[result->block].for_operator;
    notice->diagnosis = history_finding(pass->history, candidate->cause).diagnosis.kind;
    notice_set_action(notice, method->action, candidate->cause, candidate->origin);
    notice->dry_run = pass->policy->dry_run;
    if (!is_dry_run)
        notice->reason = blocks[result->block].name;
    if (!is_dry_run && method->action == ACTION_DELETE && cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP) &&
        !candidate->is_agreed && !block_has(result->block, BLOCK_IS_BRAKE))
        string_extend(&notice->message, " ", "A group is deleted whole or not at all, so no member waits for that.");
    else
        notice_add_time(notice, "The next try is", result->retry_usec, pass->now);
}

static void debug_wait(Pass *pass, const Candidate *candidate) {
    const char *verb = methods[candidate->method].verb;

    if (pass->now < candidate->due_usec)
        pass_debug(pass, "Waiting to %s until it is due (%s).", verb, candidate->origin);
    else if (candidate->result.status == CHECK_BLOCKED)
        pass_debug(pass, "Would %s, but is blocked by %s.", verb, blocks[candidate->result.block].name);
    else if (candidate->result.waits_for)
        pass_debug(pass, "Waiting for %s.", candidate->result.waits_for);
}

/* One that is not due yet does not hide the block of one that is. */
static const Candidate *find_blocked(const Decision *decision, const Candidate *furthest) {
    const Candidate *found = NULL;

    if (furthest->is_due)
        return candidate_is_blocked(furthest) ? furthest : NULL;
    FOREACH(candidate, decision->candidates, decision->n_candidates)
        if (methods[candidate->method].action == methods[furthest->method].action && candidate_is_blocked(candidate) &&
            (!found || candidate->n_passed > found->n_passed))
            found = candidate;
    return found;
}

static void report_block(Pass *pass, const Decision *decision, const Candidate *furthest, ReportedBlock *reported) {
    const Candidate *candidate = furthest ? find_blocked(decision, furthest) : NULL;

    if (!furthest)
        *reported = (ReportedBlock){0};
    if (!candidate)
        return;

    Block block = candidate->result.block;
    if (block == reported->block && candidate->cause == reported->cause)
        return;
    *reported = (ReportedBlock){block, candidate->cause, block == reported->block ? reported->since_usec : pass->now};
    add_notice(pass, candidate);
}

void report_blocks(Pass *pass, const Decision *decision) {
    FOREACH(candidate, decision->candidates, decision->n_candidates)
        debug_wait(pass, candidate);
    report_block(pass, decision, decision->deletion, &pass->history->reported.deletion);
    report_block(pass, decision, decision->restart, &pass->history->reported.restart);
}
