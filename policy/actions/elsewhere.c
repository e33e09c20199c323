#include "policy/actions/elsewhere.h"

#include "policy/checks/eviction-tries.h"

/* Of the cordon's time, the first part is for the eviction and the rest for the controller and the scheduler. */
#define CORDON_USEC (8 * USEC_PER_SEC)
#define CORDON_SEND_USEC (3 * USEC_PER_SEC)
#define CORDON_GRACE_MAX_USEC USEC_PER_MINUTE
/* Other pods' cordons come one at a time, and a label hold can last minutes. */
#define CORDON_PATIENCE_USEC USEC_PER_MINUTE

/* A ReplicaSet makes its new pod at once. Other controllers may wait until the old one has gone. */
static usec_t cordon_span(const Pass *pass) {
    bool waits = !streq(pass->pod->ref.owner_kind, "ReplicaSet");

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (waits && instance->state == INSTANCE_RUNNING)
            return CORDON_USEC + MIN(pass->pod->grace_usec, CORDON_GRACE_MAX_USEC);
    return CORDON_USEC;
}

/* Without a cordon the deletion is what it would be with ReplaceElsewhere=no. */
usec_t elsewhere_prepare(Pass *pass, const Candidate *candidate) {
    Cordon *cordon = &pass->history->cordon;

    if (!deletion_needs_cordon(pass, candidate->cause) || cordon->has_failed)
        return USEC_INFINITY;
    if (pass->now < cordon->send_by_usec)
        return cordon->send_by_usec;
    if (cordon->wanted_usec == 0)
        cordon->wanted_usec = pass->now;
    if (pass->now >= cordon->wanted_usec + CORDON_PATIENCE_USEC)
        return USEC_INFINITY;

    Step *step = pass_step(pass, STEP_CORDON, NULL);
    step->timeout_usec = cordon_span(pass);
    step->send_by_usec = candidate->result.expiry_usec;
    pass_wake_at(pass, cordon->wanted_usec + CORDON_PATIENCE_USEC);
    return 0;
}

void elsewhere_step_finished(Pass *pass, StepResult result, const char *message) {
    Cordon *cordon = &pass->history->cordon;

    if (result == STEP_DONE)
        cordon->send_by_usec = pass->now + CORDON_SEND_USEC;
    if (result != STEP_FAILED)
        return;

    cordon->has_failed = true;
    outcome_notice(pass->outcome, EVENT_ACTION_FAILED,
                   "The node could not be cordoned, so the pod's replacement may come back here: %s", message)
        ->reason = "Cordon";
}
