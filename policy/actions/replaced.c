#include "policy/actions/replaced.h"

#include "policy/checks/shared-limits.h"
#include "policy/shared/failing-node.h"

/* The end of a request wakes only the pods that have an action. */
#define ANSWER_RECHECK_USEC USEC_PER_SEC

/* Each returns whether a deletion still waits for this pod's proof. */
static bool forgive_here(Pass *pass, usec_t healthy_since) {
    DeleteLimiter *limiter = pass->limiter;
    const Replacement *last = replacements_find(&limiter->replacements, &pass->pod->ref, pass->now);

    if (!last)
        return false;

    usec_t proven = healthy_since + replacement_proof_usec(last->lasted_usec);
    pass_wake_at(pass, proven);
    if (pass->now < proven)
        return true;
    replacements_reset(&limiter->replacements, &pass->pod->ref);
    limiter->revision++;
    return false;
}

static bool is_flawless(const History *history) {
    return exits_count_failures(&history->exits) == 0 && history->ooms.n == 0;
}

static bool forgive_everywhere(Pass *pass, usec_t healthy_since) {
    if (!pass->limiter->shared || !pass->pod->ref.owner_uid || pass->policy->replace_limit == 0 ||
        !policy_may_replace(pass->policy))
        return false;

    _cleanup_free_ char *name = owner_record_name(pass);
    SharedCopy *copy = shared_ensure(pass->limiter->shared, name, pass->now);
    if (shared_is_absent(copy, pass->now))
        return false;
    if (copy->clock.asked_usec < healthy_since) {
        shared_read(copy);
        pass_wake_at(pass, MAX(pass->now + ANSWER_RECHECK_USEC, copy->retry_usec));
        return true;
    }

    Claim claim = {.revision = owner_record_revision(pass),
                   .proof_usec = pass->now - healthy_since,
                   .node = is_flawless(pass->history) ? string_hash(pass->facts->node.name) : 0};
    bool any_proven = false, any_open = false;

    FOREACH(place, copy->record.places, copy->record.n_places) {
        usec_t proof = MIN(place->proof_usec, REPLACEMENT_PROOF_MAX_USEC);

        if (place->revision != claim.revision)
            continue;
        any_proven |= proof <= claim.proof_usec;
        any_open |= proof > claim.proof_usec;
        pass_wake_at(pass, healthy_since + proof);
    }
    if (any_proven)
        shared_edit(copy,
                    &(Edit){EDIT_FORGIVE, pass->pod->ref.uid, claim, .lapses_usec = pass->now + BACKOFF_RESET_USEC});
    return any_open;
}

void replaced_observe(Pass *pass) {
    History *history = pass->history;
    const Health *health = &history->health;

    if (pass->is_first_healthy) {
        history->is_on_trial = true;
        failing_node_note_health(pass->limiter, &pass->pod->ref);
    }
    if (!history->is_on_trial || !health->healthy || pass->facts->node.blind || pass->pod->terminating)
        return;

    /* A pod that has run to its end has done all that it could. */
    usec_t since =
        pod_phase_is_final(pass->pod) ? usec_sub(pass->now, REPLACEMENT_PROOF_MAX_USEC) : health->ready_since_usec;
    bool waits_here = forgive_here(pass, since), waits_elsewhere = forgive_everywhere(pass, since);
    history->is_on_trial = waits_here || waits_elsewhere;
}
