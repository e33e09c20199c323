#include "policy/triggers/cleaning.h"

#include "policy/observe/health.h"
#include "policy/triggers/doubts.h"
#include "policy/triggers/release.h"
#include "policy/triggers/trouble.h"

/* doubt is NULL if there is none. */
static void propose_cleaning(Decision *decision, Candidate candidate, const char *doubt) {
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

        propose_cleaning(decision, candidate, doubt);
    }
}

void cleaning_propose_for_rules(const Pass *pass, Decision *decision) {
    const Doubt *failed = &pass->history->doubt;
    _cleanup_(decision_done) Decision found = {0};

    /* A pod that a failed recycle has left half wiped goes even if it comes up again. */
    if (failed->origin) {
        propose_cleaning(decision, (Candidate){.cause = failed->cause, .origin = failed->origin}, failed->rule_why);
        return;
    }
    if (recycle_has_begun(&pass->history->recycle))
        return;

    trouble_propose_by_rule(pass, RULE_RECYCLE, (Candidate){.method = METHOD_RECYCLE}, &found);
    if (found.n_candidates == 0 || found.candidates->presumed || health_seems_recovered(pass))
        return;

    _cleanup_free_ char *doubt = pod_spec_doubt(pass->pod, pass->policy);
    propose_cleaning(decision, found.candidates[0], doubt);
}
