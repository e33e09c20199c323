#include "policy/pass.h"

static Pass pass_make(const Facts *facts, History *history, Budget *budget, Outcome *outcome) {
    return (Pass){
        .facts = facts,
        .pod = facts->pod,
        .runtime = facts->runtime,
        .policy = facts->policy,
        .now = facts->now,
        .history = history,
        .budget = budget,
        .outcome = outcome,
    };
}

static void want_status(Pass *pass) {
    const History *history = pass->history;

    if (pass->pod->terminating || history->deletion.accepted)
        return;

    health_want_condition(pass);
    recycle_want_condition(pass);
    requests_want_answer(pass);
    pass->outcome->patch.remove_sync =
        !history_is_restarting(history) && labels_get(&pass->pod->annotations, ANNOTATION_SYNC);
}

void policy_reconcile(const Facts *facts, History *history, Budget *budget, Outcome *outcome) {
    Pass pass = pass_make(facts, history, budget, outcome);

    runs_observe(&pass);
    edits_observe(&pass);
    verdicts_observe(&pass);
    restart_wishes_observe(&pass);
    verdicts_report(&pass);
    ooms_observe(&pass);
    requests_observe(&pass);

    restart_advance(&pass);
    recycle_advance(&pass);
    health_observe(&pass);
    drift_observe(&pass);

    eviction_observe(&pass);
    delete_decide(&pass);
    restart_decide(&pass);
    gate_end_pass(&pass);

    want_status(&pass);
    FOREACH(notice, outcome->notices, outcome->n_notices)
        if (notice->event == EVENT_CONTAINER_FAILED || notice->event == EVENT_SANDBOX_LOST)
            outcome_verdict(outcome, pass.policy, CAUSE_FAILURE, notice);
}

void policy_step_finished(const Facts *facts, History *history, Budget *budget, const Step *step, StepResult result,
                          const char *message, Outcome *outcome) {
    Pass pass = pass_make(facts, history, budget, outcome);

    if (step->kind == STEP_EVICT)
        eviction_finished(&pass, result, message);
    else if (step->kind == STEP_CHECK_ORDER)
        delete_order_checked(&pass, result, message);
    else if (step->kind != STEP_CONFIRM) {
        restart_step_finished(&pass, step, result, message);
        recycle_step_finished(&pass, step, result, message);
    }
}

void policy_pod_gone(const PodRef *pod, History *history, Budget *budget, Rate limit, usec_t now, Outcome *outcome) {
    eviction_pod_gone(pod, history, budget, limit, now, outcome);
    history->gate = (Gate){0};
    if (pod->uid)
        budget_leave_queue(budget, pod);
}
