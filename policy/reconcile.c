#include "policy/reconcile.h"

#include "policy/actions/eviction.h"
#include "policy/actions/recycle.h"
#include "policy/actions/recycled.h"
#include "policy/actions/restart.h"
#include "policy/actions/save-logs.h"
#include "policy/checks/checks.h"
#include "policy/checks/shared-limits.h"
#include "policy/delete.h"
#include "policy/observe/drift.h"
#include "policy/observe/failed-create.h"
#include "policy/observe/foreign-gate.h"
#include "policy/observe/health.h"
#include "policy/observe/oom.h"
#include "policy/observe/rule-causes.h"
#include "policy/observe/runs.h"
#include "policy/observe/spec-changes.h"
#include "policy/observe/verdict-reports.h"
#include "policy/observe/verdicts.h"
#include "policy/restart-intent.h"
#include "policy/triggers/group.h"
#include "policy/triggers/membership.h"
#include "policy/triggers/memory.h"
#include "policy/triggers/release.h"
#include "policy/triggers/requests.h"

static Pass pass_make(const Facts *facts, History *history, DeleteLimiter *limiter, Outcome *outcome) {
    return (Pass){
        .facts = facts,
        .pod = facts->pod,
        .runtime = facts->runtime,
        .policy = facts->policy,
        .now = facts->now,
        .history = history,
        .limiter = limiter,
        .outcome = outcome,
    };
}

static void want_status(Pass *pass) {
    const History *history = pass->history;

    if (pass->pod->terminating || history->deletion.accepted)
        return;

    health_want_condition(pass);
    recycled_want_condition(pass);
    requests_want_answer(pass);
    pass->outcome->patch.remove_sync =
        !history_is_restarting(history) && labels_get(&pass->pod->annotations, ANNOTATION_SYNC);
}

/* A list from the server's cache can be older than what is known. Versions go back for good only when the cluster is
 * restored from a backup, which a reading then confirms. */
static bool version_can_be_judged(Pass *pass) {
    Versions *versions = &pass->history->versions;
    uint64_t version = pass->pod->version;

    if (version < MAX(versions->newest, versions->saved)) {
        if (versions->went_back_usec == 0)
            versions->went_back_usec = pass->now;
        if (pass->facts->confirmed_usec < versions->went_back_usec)
            return false;
    }
    *versions = (Versions){.saved = MIN(versions->saved, version), .newest = version};
    return true;
}

static void wait_for_current_version(Pass *pass) {
    pass_debug(pass, "Waiting for a version of the pod that is not older than the last one.");
    limiter_leave_queue(pass->limiter, &pass->pod->ref);
    restart_suspend(pass);
    memory_hold_turn(pass, pass->pod->terminating);
    if (!pass->facts->node.blind)
        pass_read_anew(pass);
}

/* A new pod has become healthy, so replacing has helped. */
static void forgive_replacements(Pass *pass) {
    if (replacements_reset(&pass->limiter->replacements, &pass->pod->ref))
        pass->limiter->revision++;
    shared_limits_forgive(pass);
}

void policy_reconcile(const Facts *facts, History *history, DeleteLimiter *limiter, Outcome *outcome) {
    Pass pass = pass_make(facts, history, limiter, outcome);
    uint64_t revision = history->revision, stamp = history->health.shown_stamp;

    if (!version_can_be_judged(&pass)) {
        wait_for_current_version(&pass);
        return;
    }

    runs_observe(&pass);
    spec_changes_observe(&pass);
    failed_creates_observe(&pass);
    verdicts_observe(&pass);
    ruled_ignore_exits(&pass);
    memory_observe(&pass);
    restart_wishes_observe(&pass);
    membership_observe(&pass);
    verdicts_report(&pass);
    ooms_observe(&pass);
    release_observe(&pass);
    requests_observe(&pass);
    save_logs_observe(&pass);
    eviction_observe(&pass);

    restart_advance(&pass);
    recycle_advance(&pass);
    health_observe(&pass);
    foreign_gate_observe(&pass);
    drift_observe(&pass);
    if (pass.is_first_healthy)
        forgive_replacements(&pass);

    delete_decide(&pass);
    restart_decide(&pass);
    memory_end_pass(&pass);
    group_end_pass(&pass);
    gate_end_pass(&pass);
    release_end_pass(&pass);
    want_status(&pass);
    if (history->revision != revision || history->health.shown_stamp != stamp || outcome->n_notices > 0)
        history->versions.saved = facts->pod->version;

    FOREACH(notice, outcome->notices, outcome->n_notices)
        if (notice->event == EVENT_CONTAINER_FAILED || notice->event == EVENT_SANDBOX_LOST)
            outcome_verdict(outcome, pass.policy, CAUSE_FAILURE, pass.now, notice);
}

void policy_step_finished(const Facts *facts, History *history, DeleteLimiter *limiter, const Step *step,
                          StepResult result, const char *message, Outcome *outcome) {
    Pass pass = pass_make(facts, history, limiter, outcome);

    if (step->kind == STEP_EVICT)
        eviction_finished(&pass, result, message);
    else if (step->kind == STEP_CHECK_ORDER)
        delete_order_checked(&pass, result, message);
    else if (step->kind == STEP_PROBE_EVICTION) {
        memory_probe_finished(&pass, result, message);
        eviction_probe_finished(&pass, result);
    } else if (step->kind == STEP_SAVE_LOG)
        save_logs_step_finished(&pass, step, result, message);
    else if (step->kind != STEP_CONFIRM) {
        restart_step_finished(&pass, step, result, message);
        recycle_step_finished(&pass, step, result, message);
    }
}

void policy_pod_gone(const PodRef *pod, History *history, DeleteLimiter *limiter, Rate limit, usec_t now,
                     Outcome *outcome) {
    eviction_pod_gone(pod, history, limiter, limit, now, outcome);
    history->gate = (Gate){0};
    if (!pod->uid)
        return;
    limiter_leave_queue(limiter, pod);
    limiter_set_restarting(limiter, pod, false);
    eviction_leave_places(pod, limiter, now);
}
