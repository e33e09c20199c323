/* The condition Recycled, and the answers that need no recycle. */
#include "policy/actions/recycled.h"

#include "policy/pass/progress.h"
#include "policy/triggers/release.h"

static void want_false(Pass *pass, const char *reason, const char *message) {
    condition_want(&pass->outcome->patch.recycled, &pass->pod->recycled, TRUTH_FALSE, reason, message);
}

static void want_recycling(Pass *pass) {
    want_false(pass, "Recycling", "The pod is being cleaned.");
}

static void want_for_pending_release(Pass *pass, const Decision *decision) {
    const Policy *policy = pass->policy;
    const Candidate *deletion = decision_find(decision, METHOD_EVICT, CAUSE_RELEASE);
    const Candidate *candidate = deletion ? deletion : decision_find(decision, METHOD_RECYCLE, CAUSE_RELEASE);

    if (policy->on_release == ON_RELEASE_NOOP)
        release_answer(pass, policy->release_token, RELEASE_NOT_CLEANED);
    else if (candidate_is_blocked(candidate)) {
        const BlockInfo *block = &blocks[candidate->result.block];
        _cleanup_free_ char *message = xasprintf("Not %s (%s). %s", deletion ? "deleted" : "recycled",
                                                 string_or(candidate->detail, "OnRelease=Restart"), block->meaning);
        want_false(pass, block->name, message);
    } else if (candidate && !deletion)
        want_recycling(pass);
    else if (pass->pod->recycled.status == TRUTH_TRUE || streq(pass->pod->recycled.reason, "Recycling"))
        want_false(pass, "Released", "The pod has not been cleaned.");
}

/* The pod is marked as not reusable before it is touched. While the disk may still hold the last recycle, a crash would
 * let that one answer the mark, with no wipe. */
static bool rule_is_about_to_recycle(const Pass *pass, const Decision *decision) {
    const Candidate *candidate = decision->restart;

    return candidate && candidate->method == METHOD_RECYCLE && cause_has(candidate->cause, CAUSE_IS_AUTOMATIC) &&
           candidate->stage == STAGE_READINGS && pass_is_recorded(pass);
}

static void want_for_refused_release(Pass *pass) {
    const Condition *current = &pass->pod->recycled;

    /* Nothing calls such a pod reusable, so it costs no write. */
    if (current->status == TRUTH_ABSENT && !current->is_gate)
        return;
    if (pass->policy->allows_release)
        want_false(pass, blocks[BLOCK_INVALID_POLICY].name,
                   "Not cleaned: the token is too long, or is not printable text. Set another.");
    else
        want_false(pass, "NotAllowed", "Not cleaned: AllowAnnotations= does not allow release for this pod.");
}

static void want_without_release(Pass *pass) {
    const Condition *current = &pass->pod->recycled;
    const char *token = pass->policy->release_token;

    if (token && !release_is_done(pass, token))
        release_answer(pass, token, RELEASE_FRESH);
    else if (current->is_gate && current->status == TRUTH_ABSENT)
        condition_want(&pass->outcome->patch.recycled, current, TRUTH_TRUE, release_answer_names[RELEASE_FRESH],
                       "The pod has not been released yet.");
    else if (current->status == TRUTH_FALSE && !streq(current->reason, release_answer_names[RELEASE_NOT_CLEANED]))
        want_false(pass, "Withdrawn",
                   "The token or its answer was removed, and the pod may not be clean. Release it again.");
}

void recycled_want_condition(Pass *pass, const Decision *decision) {
    const Recycle *recycle = &pass->history->recycle;
    StatusPatch *patch = &pass->outcome->patch;

    if (pod_is_ending(pass) || patch->released || patch->recycled.status == TRUTH_TRUE)
        return;

    if (recycle_has_begun(recycle) || recycle->cause != CAUSE_NONE || rule_is_about_to_recycle(pass, decision))
        want_recycling(pass);
    else if (release_is_pending(pass))
        want_for_pending_release(pass, decision);
    else if (pass->history->doubt.origin)
        want_false(pass, "Released", "The pod could not be cleaned.");
    else if (release_is_refused(pass))
        want_for_refused_release(pass);
    else
        want_without_release(pass);

    patch->remove_released = !patch->released && pass->policy->allows_release && release_shows_false_answer(pass);
}
