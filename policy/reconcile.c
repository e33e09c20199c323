#include "policy/reconcile.h"

#include "policy/actions/barrier.h"
#include "policy/actions/drain.h"
#include "policy/actions/elsewhere.h"
#include "policy/actions/eviction.h"
#include "policy/actions/incident.h"
#include "policy/actions/recycle.h"
#include "policy/actions/recycled.h"
#include "policy/actions/replaced.h"
#include "policy/actions/restart.h"
#include "policy/actions/save-logs.h"
#include "policy/actions/start.h"
#include "policy/actions/stopping.h"
#include "policy/checks/comeback.h"
#include "policy/checks/memory-restart.h"
#include "policy/checks/ordered-start.h"
#include "policy/checks/standstill.h"
#include "policy/checks/turn.h"
#include "policy/observe.h"
#include "policy/observe/health.h"
#include "policy/report.h"
#include "policy/triggers/release.h"
#include "policy/triggers/requests.h"
#include "policy/triggers/triggers.h"

static void want_status(Pass *pass, const Decision *decision) {
    const History *history = pass->history;

    if (pass->pod->terminating || history->deletion.accepted)
        return;

    health_want_condition(pass);
    drain_want_conditions(pass, decision);
    recycled_want_condition(pass, decision);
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
    stopping_suspend(pass);
    turn_hold(pass, pass->pod->terminating);
    if (!pass->facts->node.blind)
        pass_ask(pass, STEP_CONFIRM);
}

static void act(Pass *pass, const Decision *decision) {
    decision_carry_out(pass, decision);
    turn_end_pass(pass, decision);
    restart_probe_end_pass(pass, decision);
    barrier_end_pass(pass, decision);
    incident_end_pass(pass, decision);
    release_end_pass(pass);
    want_status(pass, decision);
}

static Decision decide(Pass *pass) {
    Decision decision = policy_decide(pass->facts, pass->history, pass->limiter);

    pass_wake_at(pass, decision_next_change(&decision, pass->now));
    report_intents(pass, &decision);
    return decision;
}

void policy_reconcile(const Facts *facts, History *history, DeleteLimiter *limiter, Shadow *shadow, Outcome *outcome) {
    Pass pass = pass_make(facts, history, limiter, outcome);
    uint64_t revision = history->revision, stamp = history->health.shown_stamp;

    if (!version_can_be_judged(&pass)) {
        wait_for_current_version(&pass);
        return;
    }

    if (shadow)
        shadow_follow(shadow, history);
    policy_observe(&pass);
    replaced_observe(&pass);

    _cleanup_(decision_done) Decision decision = decide(&pass);
    report_blocks(&pass, &decision);
    if (shadow)
        shadow_compare(shadow, &pass, &decision);
    triggers_note_decision(&pass, &decision);
    act(&pass, &decision);

    if (history->revision != revision || history->health.shown_stamp != stamp || outcome->n_notices > 0)
        history->versions.saved = facts->pod->version;
}

Decision policy_preview(const Facts *facts, History *history, DeleteLimiter *limiter, Outcome *outcome) {
    Pass pass = pass_make(facts, history, limiter, outcome);

    policy_observe(&pass);
    return decide(&pass);
}

void policy_step_finished(const Facts *facts, History *history, DeleteLimiter *limiter, const Step *step,
                          StepResult result, const char *message, Outcome *outcome) {
    Pass pass = pass_make(facts, history, limiter, outcome);

    if (step->kind == STEP_EVICT)
        eviction_finished(&pass, result, message);
    else if (step->kind == STEP_CHECK_ORDER)
        ordered_start_checked(&pass, result, message);
    else if (step->kind == STEP_CHECK_START)
        can_start_checked(&pass, step, result, message);
    else if (step->kind == STEP_CHECK_QUOTA)
        quota_checked(&pass, result, message);
    else if (step->kind == STEP_CHECK_SERVICES)
        drain_services_checked(&pass, result);
    else if (step->kind == STEP_CHECK_STANDSTILL)
        standstill_checked(&pass, result, message);
    else if (step->kind == STEP_CORDON)
        elsewhere_step_finished(&pass, result, message);
    else if (step->kind == STEP_PROBE_EVICTION) {
        restart_probe_finished(&pass, result, message);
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
    save_logs_pod_gone(history, outcome);
    history->reported = (Reported){0};
    if (!pod->uid)
        return;
    limiter_leave_queue(limiter, pod);
    limiter_set_restarting(limiter, pod, false);
    eviction_leave_places(pod, limiter, now);
}

void policy_member_gone(const PodRef *pod, const History *history, const RuntimeView *view, DeleteLimiter *limiter,
                        usec_t now) {
    incident_pod_gone(pod, &history->member, runtime_view_has_running(view), limiter->shared, now);
}
