#include "policy/decide.h"

#include "policy/checks/checks.h"
#include "policy/triggers/triggers.h"

/* Triggers and checks get the pass as const, and no outcome to write to. */
static Pass read_only_pass(const Facts *facts, const History *history, const DeleteLimiter *limiter) {
    return pass_make(facts, (History *)history, (DeleteLimiter *)limiter, NULL);
}

/* A deletion that is only a dry run would have made a restart needless, just like a real one. */
static bool outranks_the_rest(const Candidate *candidate) {
    return candidate_goes_ahead(candidate) ||
           (candidate->result.block == BLOCK_DRY_RUN && methods[candidate->method].action == ACTION_DELETE);
}

static bool has_come_further(const Candidate *candidate, const Candidate *other) {
    if (candidate_goes_ahead(candidate) != candidate_goes_ahead(other))
        return candidate_goes_ahead(candidate);
    if (candidate->n_passed != other->n_passed)
        return candidate->n_passed > other->n_passed;
    return candidate->is_due && !other->is_due;
}

static const Candidate *find_furthest(const Decision *decision, Action action) {
    const Candidate *furthest = NULL;

    FOREACH(candidate, decision->candidates, decision->n_candidates)
        if (methods[candidate->method].action == action && (!furthest || has_come_further(candidate, furthest)))
            furthest = candidate;
    return furthest;
}

Decision policy_decide(const Facts *facts, const History *history, const DeleteLimiter *limiter) {
    const Pass pass = read_only_pass(facts, history, limiter);
    Decision decision = {0};
    bool is_settled = false;

    triggers_propose(&pass, &decision);
    FOREACH(candidate, decision.candidates, decision.n_candidates) {
        candidate->is_due = facts->now >= candidate->due_usec && !facts->pod->all_restarting;
        if (is_settled) {
            candidate->result.status = CHECK_OUTRANKED;
            continue;
        }
        checks_run(&pass, candidate);
        is_settled = outranks_the_rest(candidate);
        if (candidate_goes_ahead(candidate))
            decision.winner = candidate;
    }
    decision.deletion = find_furthest(&decision, ACTION_DELETE);
    decision.restart = find_furthest(&decision, ACTION_RESTART);
    return decision;
}

usec_t decision_next_change(const Decision *decision, usec_t now) {
    usec_t next = USEC_INFINITY;

    FOREACH(candidate, decision->candidates, decision->n_candidates) {
        const usec_t times[] = {candidate->due_usec, candidate->result.retry_usec, candidate->result.recheck_usec};

        FOREACH(time, times + 0, ELEMENTSOF(times))
            if (*time > now)
                next = MIN(next, *time);
    }
    return next;
}

Block policy_lasting_block(const Facts *facts, const History *history, const DeleteLimiter *limiter,
                           const Candidate *candidate) {
    const Pass pass = read_only_pass(facts, history, limiter);

    return checks_find_block(&pass, candidate, BLOCK_IS_LASTING);
}
