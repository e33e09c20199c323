#include "policy/triggers/cleaning.h"

#include "policy/observe/health.h"
#include "policy/pass/progress.h"
#include "policy/triggers/doubts.h"
#include "policy/triggers/release.h"
#include "policy/triggers/trouble.h"

/* A busy pool and a broken image look alike, so releases by exit are slowed late and gently. */
#define BRIEF_TENANCIES_FREE 30
#define BRIEF_TENANCY_WAIT_MAX_USEC USEC_PER_MINUTE

/* doubt is NULL if there is none. */
static void propose_cleaning(const Pass *pass, Decision *decision, Candidate candidate, const char *doubt) {
    if (!doubt)
        candidate.due_usec = MAX(candidate.due_usec, pass->history->upsets.retry_usec);
    candidate.method = doubt ? METHOD_EVICT : METHOD_RECYCLE;
    candidate.detail = doubt ? xasprintf("it cannot be cleaned in place: %s", doubt) : NULL;
    decision_add(decision, candidate);
}

void cleaning_propose_for_release(const Pass *pass, Decision *decision) {
    const Policy *policy = pass->policy;
    const Doubt *failed = &pass->history->doubt;
    Candidate candidate = {.method = METHOD_EVICT, .cause = CAUSE_RELEASE, .origin = policy->origins[KEY_ON_RELEASE]};

    if (!release_is_pending(pass) || recycle_has_begun(&pass->history->recycle))
        return;

    if (policy->on_release == ON_RELEASE_DELETE) {
        candidate.detail = xstrdup("OnRelease=Delete");
        decision_add(decision, candidate);
    } else if (policy->on_release == ON_RELEASE_RESTART) {
        _cleanup_free_ char *doubt =
            streq(failed->token, policy->release_token) ? xstrdup(failed->why) : pod_spec_doubt(pass->pod, policy);

        propose_cleaning(pass, decision, candidate, doubt);
    }
}

/* Its cause is CAUSE_NONE if no rule asks for one. */
static Candidate find_ruling(const Pass *pass, RuleAction action) {
    _cleanup_(decision_done) Decision found = {0};

    trouble_propose_by_rule(pass, action, (Candidate){.method = METHOD_RECYCLE}, &found);
    if (found.n_candidates == 0 || found.candidates->presumed || health_seems_recovered(pass))
        return (Candidate){0};

    Candidate candidate = found.candidates[0];
    if (action == RULE_RELEASE) {
        uint64_t n_slowed = MAX(pass->history->n_brief_tenancies, BRIEF_TENANCIES_FREE) - BRIEF_TENANCIES_FREE;

        candidate.cause = CAUSE_RELEASING_EXIT;
        candidate.due_usec += MIN(n_slowed * USEC_PER_SEC, BRIEF_TENANCY_WAIT_MAX_USEC);
    } else if (!pass->history->doubt.origin)
        candidate.due_usec = MAX(candidate.due_usec, restart_spacing_ends(pass));
    return candidate;
}

bool cleaning_exit_has_released(const Pass *pass) {
    return find_ruling(pass, RULE_RELEASE).cause != CAUSE_NONE;
}

void cleaning_propose_for_rules(const Pass *pass, Decision *decision) {
    const History *history = pass->history;
    const Doubt *failed = &history->doubt;
    bool has_begun = recycle_has_begun(&history->recycle);
    Candidate ruled = has_begun ? (Candidate){0} : find_ruling(pass, RULE_RELEASE);

    if (!has_begun && ruled.cause == CAUSE_NONE)
        ruled = find_ruling(pass, RULE_RECYCLE);
    bool is_tried_again = recycle_is_repeating_wipe(history) && (has_begun || ruled.cause != CAUSE_NONE);

    /* A pod that a failed recycle has left half wiped goes even if it comes up again. */
    if (failed->origin && !is_tried_again)
        propose_cleaning(pass, decision, (Candidate){.cause = failed->cause, .origin = failed->origin},
                         failed->rule_why);
    else if (ruled.cause != CAUSE_NONE) {
        _cleanup_free_ char *doubt = pod_spec_doubt(pass->pod, pass->policy);

        propose_cleaning(pass, decision, ruled, doubt);
    }
}
