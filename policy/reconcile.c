#include "policy/pass.h"

static Pass pass_make(const Facts *facts, History *history, Budget *budget, Outcome *outcome) {
    return (Pass){facts, facts->pod, facts->runtime, facts->policy, facts->now, history, budget, outcome, false};
}

static void observe_complaints(Pass *pass) {
    const char *complaints = pass->policy->complaints;
    uint64_t hash = string_hash(complaints);

    if (complaints && hash != pass->history->complaints_hash && !pod_is_ending(pass))
        outcome_notice(pass->outcome, EVENT_INVALID_POLICY, "Annotation %s", complaints)->reason =
            pass->policy->invalid ? "BadValue" : "Ignored";
    pass->history->complaints_hash = hash;
}

static bool any_container_has_started(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->id || container->exited_id)
            return true;
    return pass->history->n_containers > 0;
}

/* A token that is there before the first container asks for nothing. That also keeps one in a pod template from
 * deleting or restarting each new pod. This holds whether or not the token is allowed yet. */
static void observe_tokens(Pass *pass) {
    History *history = pass->history;
    const Pod *pod = pass->pod;
    const char *restart = labels_get(&pod->annotations, ANNOTATION_RESTART);
    const char *release = labels_get(&pod->annotations, ANNOTATION_RELEASE);
    const char *released = labels_get(&pod->annotations, ANNOTATION_RELEASED);
    bool fresh = !any_container_has_started(pass);

    if (fresh || (!history->seen && pod->created_with_restart))
        string_set(&history->restart_done, restart);
    if (fresh || (!history->seen && pod->created_with_release && !released))
        string_set(&history->release_exempt, release);
    if (!streq(history->release_exempt, release) || streq(release, released))
        string_set(&history->release_exempt, NULL);
    history->seen = true;
}

static void want_status(Pass *pass) {
    const Pod *pod = pass->pod;
    const History *history = pass->history;
    StatusPatch *patch = &pass->outcome->patch;
    const char *token = pass->policy->restart_token;

    if (pod->terminating || history->deleted)
        return;

    health_want_condition(pass);
    recycle_want_condition(pass);
    /* The answer follows the record, so that a restart that is answered is not reported again after a crash. */
    if (token && streq(token, history->restart_done) &&
        !streq(token, labels_get(&pod->annotations, ANNOTATION_RESTARTED)) &&
        (pass_is_recorded(pass) || !pass->facts->node.state_writable))
        patch->restarted = xstrdup(token);
    patch->remove_sync = history->restart.cause == CAUSE_NONE && labels_get(&pod->annotations, ANNOTATION_SYNC);
}

void policy_reconcile(const Facts *facts, History *history, Budget *budget, Outcome *outcome) {
    Pass pass = pass_make(facts, history, budget, outcome);
    const Intent *deletion = &outcome->deletion;

    failures_observe(&pass);
    observe_tokens(&pass);
    restart_advance(&pass);
    health_observe(&pass);
    drift_observe(&pass);
    observe_complaints(&pass);

    /* Delete beats restart, but a deletion that has to wait does not keep the pod from recovering. */
    delete_decide(&pass);
    restart_decide(&pass, deletion->cause == CAUSE_NONE || deletion->due_usec > pass.now ||
                              (deletion->block != BLOCK_NONE && deletion->block != BLOCK_DRY_RUN) ||
                              history->eviction_retry_usec > pass.now);
    if (!pass.awaits_evidence)
        history->unconfirmed_since_usec = 0;

    want_status(&pass);
    FOREACH(notice, outcome->notices, outcome->n_notices)
        if (notice->event == EVENT_CONTAINER_FAILED)
            outcome_verdict(outcome, pass.policy, CAUSE_FAILURE, notice);
}

static void restart_step_finished(Pass *pass, const Step *step, bool done, const char *message) {
    Restart *restart = &pass->history->restart;

    if (step->kind == STEP_THAW && done) {
        recycle_give_up(pass, "the wipe was interrupted");
        return;
    }
    if (step->kind == STEP_WIPE && !done) {
        recycle_give_up(pass, message);
        return;
    }

    restart->wiped |= step->kind == STEP_WIPE;
    restart->sandbox_stopped |= step->kind == STEP_STOP_SANDBOX && done;
    FOREACH(target, restart->targets, restart->n_targets)
        if (step->kind == STEP_HOOK && streq(target->id, step->id))
            target->hook_due = false;

    if (done || restart->failure_reported)
        return;
    restart->failure_reported = step->kind != STEP_HOOK;
    notice_set_action(outcome_notice(pass->outcome, EVENT_ACTION_FAILED, "%s: %s",
                                     step->kind == STEP_HOOK ? "The preStop hook failed, and the restart goes on"
                                                             : "A step of the restart failed, and will be tried again",
                                     message),
                      ACTION_RESTART, restart->cause, restart->rule);
}

void policy_step_finished(const Facts *facts, History *history, Budget *budget, const Step *step, StepResult result,
                          const char *message, Outcome *outcome) {
    Pass pass = pass_make(facts, history, budget, outcome);
    const Restart *restart = &history->restart;

    if (step->kind == STEP_EVICT)
        delete_finished(&pass, result, message);
    /* A step can outlive the restart that it was for. */
    else if (step->id && (restart_target(restart, step->id) || streq(step->id, restart->sandbox_id)))
        restart_step_finished(&pass, step, result == STEP_DONE, message);
}

void policy_pod_gone(const PodRef *pod, History *history, Budget *budget, Rate limit, usec_t now, Outcome *outcome) {
    if (history->eviction.unrecorded && history->eviction.only_try)
        budget_refund(budget, pod);
    else if (history->eviction.cause != CAUSE_NONE)
        delete_accepted(pod, history, budget, limit, now, outcome);
    history->blocked_delete = history->blocked_restart = (Blocked){0};
    if (pod->uid)
        budget_leave_queue(budget, pod);
}
