#include "policy/triggers/triggers.h"

#include "policy/pass/member.h"
#include "policy/pass/progress.h"
#include "policy/triggers/cleaning.h"
#include "policy/triggers/group.h"
#include "policy/triggers/memory.h"
#include "policy/triggers/pending-restarts.h"
#include "policy/triggers/requests.h"
#include "policy/triggers/restart-delay.h"
#include "policy/triggers/trouble.h"

/* Of candidates that are otherwise equal, that of the earlier trigger goes first. */
static void (*const triggers[])(const Pass *pass, Decision *decision) = {
    cleaning_propose_for_release,
    cleaning_propose_for_rules,
    requests_propose,
    group_propose,
    trouble_propose,
    drift_propose,
    pending_restarts_propose,
    restart_delay_propose,
    memory_propose,
};

/* Recovery=None overrides every trigger. */
static bool is_hands_off(const Policy *policy, Cause cause) {
    return policy->recovery == RECOVERY_NONE && cause_has(cause, CAUSE_IS_AUTOMATIC);
}

static bool has_been_observed(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (!history_container(pass->history, container->name))
            return false;
    return true;
}

void triggers_propose(const Pass *pass, Decision *decision) {
    if (!has_been_observed(pass) || pod_is_ending(pass))
        return;

    FOREACH(trigger, triggers + 0, ELEMENTSOF(triggers))
        (*trigger)(pass, decision);
    for (size_t i = decision->n_candidates; i-- > 0;)
        if (is_hands_off(pass->policy, decision->candidates[i].cause)) {
            candidate_done(&decision->candidates[i]);
            REMOVE(decision->candidates, decision->n_candidates, &decision->candidates[i]);
        }
}

void triggers_note_decision(Pass *pass, const Decision *decision) {
    pending_restarts_note_decision(pass, decision);
}

bool restart_is_still_wanted(const Pass *pass) {
    const Policy *policy = pass->policy;
    Cause cause = pass->history->restart.cause;

    if (is_hands_off(policy, cause))
        return false;

    switch (cause) {
    case CAUSE_REQUEST:
        return policy->restart_token;
    case CAUSE_MAX_RESTART_DELAY:
        return restart_delay_is_still_cut(pass);
    case CAUSE_MEMORY:
        return policy->restart_at_memory != 0;
    case CAUSE_GROUP:
        return policy->group && (pass->history->restart.state != RESTART_STOPPING || member_record_is_unread(pass) ||
                                 member_is_to_stop(pass));
    default:
        return pending_restart_origin(pass, cause);
    }
}
