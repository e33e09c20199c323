#include "policy/pass/candidate.h"

#include "policy/state/describe.h"

void candidate_done(Candidate *candidate) {
    free(candidate->detail);
    free(candidate->targets);
    free(candidate->result.detail);
    *candidate = (Candidate){0};
}

void candidate_add_target(Candidate *candidate, const Container *container) {
    *APPEND(candidate->targets, candidate->n_targets) = container;
}

bool candidate_goes_ahead(const Candidate *candidate) {
    return candidate->result.status == CHECK_PASSED || candidate->result.status == CHECK_ASKING;
}

Block candidate_block(const Candidate *candidate) {
    return candidate->is_due ? candidate->result.block : BLOCK_NONE;
}

bool candidate_is_blocked(const Candidate *candidate) {
    return candidate && candidate->is_due && candidate->result.status == CHECK_BLOCKED;
}

char *candidate_describe(const Candidate *candidate, const History *history, const Policy *policy) {
    return candidate->detail ? xstrdup(candidate->detail) : history_describe_cause(history, policy, candidate->cause);
}

char *candidate_explain(const Candidate *candidate, const History *history, const Policy *policy) {
    _cleanup_free_ char *facts = candidate_describe(candidate, history, policy);

    return cause_explain(candidate->cause, facts);
}

bool candidate_precedes(const Candidate *candidate, const Candidate *other) {
    Urgency urgency = causes[candidate->cause].urgency, other_urgency = causes[other->cause].urgency;

    if (candidate->method != other->method)
        return candidate->method < other->method;
    if (urgency != other_urgency)
        return urgency > other_urgency;
    if (candidate->presumed != other->presumed)
        return other->presumed;
    return candidate->due_usec < other->due_usec;
}

void decision_done(Decision *decision) {
    FOREACH(candidate, decision->candidates, decision->n_candidates)
        candidate_done(candidate);
    free(decision->candidates);
    *decision = (Decision){0};
}

/* Of equals, the one that was added first stays first. */
void decision_add(Decision *decision, Candidate candidate) {
    Candidate *place = APPEND(decision->candidates, decision->n_candidates);

    for (; place != decision->candidates && candidate_precedes(&candidate, place - 1); place--)
        *place = place[-1];
    *place = candidate;
}

void decision_add_best(Decision *decision, Candidate candidate) {
    FOREACH(other, decision->candidates, decision->n_candidates) {
        if (other->method != candidate.method || other->cause != candidate.cause)
            continue;
        if (!candidate_precedes(&candidate, other)) {
            candidate_done(&candidate);
            return;
        }
        candidate_done(other);
        REMOVE(decision->candidates, decision->n_candidates, other);
        break;
    }
    decision_add(decision, candidate);
}

const Candidate *decision_find(const Decision *decision, Method method, Cause cause) {
    FOREACH(candidate, decision->candidates, decision->n_candidates)
        if (candidate->method == method && candidate->cause == cause)
            return candidate;
    return NULL;
}
