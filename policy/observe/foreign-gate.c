/* A readiness gate of another controller that stays shut. It is reported, and is no reason to act: the containers work,
 * and a new pod would wait for the same controller. */
#include "policy/observe/foreign-gate.h"

#include "basic/timespan.h"
#include "policy/pass/progress.h"
#include "policy/state/describe.h"

/* Unless a deadline of the policy is shorter. */
#define GATE_PATIENCE_USEC USEC_PER_MINUTE

void foreign_gate_observe(Pass *pass) {
    ForeignGate *gate = &pass->history->foreign_gate;
    const Policy *policy = pass->policy;

    if (!pass->pod->unmet_gate) {
        *gate = (ForeignGate){0};
        return;
    }
    if (gate->reported || pod_is_ending(pass) || !pod_containers_ready(pass)) {
        gate->since_usec = 0;
        return;
    }
    if (gate->since_usec == 0)
        gate->since_usec = pass->now;

    usec_t deadline = MIN(policy->start_deadline_usec, policy->unready_deadline_usec);
    usec_t overdue = gate->since_usec + MIN(deadline, GATE_PATIENCE_USEC);
    pass_wake_at(pass, overdue);
    if (pass->now < overdue || pass->facts->node.blind)
        return;

    gate->reported = true;
    outcome_notice(pass->outcome, EVENT_READINESS_GATE_UNMET,
                   "The containers have been ready for %s, but the pod is not Ready, because its readiness gate %s is "
                   "not met. Look at the controller that sets that condition. The pod is not deleted for this.",
                   FORMAT_SPAN(span_round(pass->now - gate->since_usec)), pass->pod->unmet_gate)
        ->reason = pass->pod->unmet_gate;
}
