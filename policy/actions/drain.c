/* A node may write the condition Ready, which the EndpointSlices follow. The kubelet sets it back every 10 s, and it is
 * then written again. A pod with the readiness gate has no such gaps, since the kubelet leaves that condition alone. */
#include "policy/actions/drain.h"

#include "policy/pass/progress.h"

/* For the EndpointSlices, and the proxies that follow them. */
#define PROPAGATION_USEC USEC_PER_SEC
/* A status that cannot be written is reported, and must not hold the restart for ever. */
#define WRITE_PATIENCE_USEC (15 * USEC_PER_SEC)

/* Nobody has asked for an automatic restart, so it must not cost a Service its last pod for as long as the hook runs.
 */
static DrainState decide(const Pass *pass) {
    const Restart *restart = &pass->history->restart;
    bool needs_answer = cause_has(restart->cause, CAUSE_IS_AUTOMATIC) && pass->pod->ready.status == TRUTH_TRUE &&
                        restart->send_by_usec != USEC_INFINITY;

    return needs_answer ? DRAIN_UNDECIDED : DRAIN_LEAVING;
}

bool drain_advance(Pass *pass) {
    const Restart *restart = &pass->history->restart;
    Drain *drain = &pass->history->restart.drain;
    bool is_in_service = pass->pod->ready.status == TRUTH_TRUE;

    if (drain->state == DRAIN_UNDECIDED)
        drain->state = decide(pass);
    if (drain->state == DRAIN_STAYING || restart->send_by_usec == USEC_INFINITY ||
        (drain->began_usec == 0 && !is_in_service))
        return true;
    if (drain->began_usec == 0)
        drain->began_usec = pass->now;
    if (drain->unready_usec == 0 && !is_in_service)
        drain->unready_usec = pass->now;

    usec_t ends = drain->began_usec + WRITE_PATIENCE_USEC;
    if (drain->unready_usec != 0)
        ends = MIN(ends, drain->unready_usec + PROPAGATION_USEC);
    if (pass->now >= ends)
        return true;
    if (drain->state == DRAIN_UNDECIDED)
        pass_ask(pass, STEP_CHECK_SERVICES);
    pass_debug(pass, "Waiting for the pod to leave its Services.");
    pass_wake_at(pass, ends);
    return false;
}

void drain_services_checked(Pass *pass, StepResult result) {
    Restart *restart = &pass->history->restart;

    if (restart->state == RESTART_STOPPING && restart->drain.state == DRAIN_UNDECIDED && result != STEP_DROPPED)
        restart->drain.state = result == STEP_REFUSED ? DRAIN_STAYING : DRAIN_LEAVING;
}

void drain_suspend(Restart *restart) {
    if (restart->send_by_usec != USEC_INFINITY)
        restart->drain = (Drain){0};
}

/* From when the kubelet shows that, its own word keeps the pod out. */
static bool any_target_is_shown_ready(const Pass *pass) {
    const Restart *restart = &pass->history->restart;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->ready && restart_is_stopping(restart, container->id))
            return true;
    return false;
}

static Truth status_after(const ConditionPatch *patch, const Condition *current) {
    return patch->status != TRUTH_ABSENT ? patch->status : current->status;
}

static void take_out(Pass *pass, const char *message) {
    StatusPatch *patch = &pass->outcome->patch;
    const Pod *pod = pass->pod;

    if (pod->ready.status == TRUTH_TRUE)
        condition_want(&patch->ready, &pod->ready, TRUTH_FALSE, REASON_RESTARTING, message);
    if (pod->healthy.is_gate && status_after(&patch->healthy, &pod->healthy) != TRUTH_FALSE)
        condition_want(&patch->healthy, &pod->healthy, TRUTH_FALSE, REASON_RESTARTING, message);
}

static bool gates_are_open(const Pass *pass) {
    const Pod *pod = pass->pod;

    return !pod->unmet_gate &&
           (!pod->healthy.is_gate || status_after(&pass->outcome->patch.healthy, &pod->healthy) == TRUTH_TRUE) &&
           (!pod->recycled.is_gate || pod->recycled.status == TRUTH_TRUE);
}

static void put_back(Pass *pass) {
    StatusPatch *patch = &pass->outcome->patch;
    const Pod *pod = pass->pod;

    if (streq(pod->healthy.reason, REASON_RESTARTING) && patch->healthy.status == TRUTH_ABSENT)
        condition_want(&patch->healthy, &pod->healthy, TRUTH_TRUE, "NoFailures", "No container has failed.");
    if (pod->ready.status == TRUTH_FALSE && streq(pod->ready.reason, REASON_RESTARTING) && !pod_is_ending(pass) &&
        !pass->facts->node.blind && pod->readiness.ready && pod_containers_ready(pass) && gates_are_open(pass))
        condition_want(&patch->ready, &pod->ready, TRUTH_TRUE, "", "");
}

static bool is_leaving_with_group(const Decision *decision) {
    const Candidate *eviction = decision_find(decision, METHOD_EVICT, CAUSE_GROUP);

    return eviction && eviction->stage > STAGE_BARS;
}

void drain_want_conditions(Pass *pass, const Decision *decision) {
    const Restart *restart = &pass->history->restart;
    bool is_out = restart->drain.state == DRAIN_LEAVING || restart->state >= RESTART_HOLDING;

    if (is_leaving_with_group(decision))
        take_out(pass, "podmend is deleting or restarting the pod's group.");
    else if (is_out && any_target_is_shown_ready(pass))
        take_out(pass, "podmend is restarting a container in place.");
    else if (!any_target_is_shown_ready(pass) || pass->facts->node.blind)
        put_back(pass);
}
