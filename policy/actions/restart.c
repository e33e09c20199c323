/* Sees a restart in place through. */
#include "policy/actions/restart.h"

#include "basic/timespan.h"
#include "policy/actions/backoff.h"
#include "policy/actions/save-logs.h"
#include "policy/actions/stopping.h"
#include "policy/checks/checks.h"
#include "policy/checks/turn.h"
#include "policy/observe/health.h"
#include "policy/observe/runs.h"
#include "policy/pass/member.h"
#include "policy/pass/progress.h"
#include "policy/state/describe.h"
#include "policy/triggers/memory.h"
#include "policy/triggers/requests.h"
#include "policy/triggers/triggers.h"

#define KUBELET_PATIENCE_USEC (2 * USEC_PER_MINUTE)

static void restart_set_state(Pass *pass, RestartState state) {
    Restart *restart = &pass->history->restart;

    pass_debug(pass, "Restart: %s -> %s.", restart_state_names[restart->state], restart_state_names[state]);
    restart->state = state;
    if (state == RESTART_IDLE)
        restart_done(restart);
    else if (state == RESTART_RECORDING)
        pass->history->revision++;
    else if (state == RESTART_STARTING)
        restart->stopped_usec = pass->now;
}

/* The reason for the report, or NULL. A source that is down and a full disk call nothing off: they pass. */
static const char *reason_to_call_off(const Pass *pass) {
    const Candidate like_it = {.method = METHOD_RESTART, .cause = pass->history->restart.cause};

    if (!restart_is_still_wanted(pass))
        return "NotWanted";

    Block brake = checks_find_block(pass, &like_it, BLOCK_IS_BRAKE);
    if (brake != BLOCK_NONE)
        return blocks[brake].name;
    /* The kubelet is stopping the containers itself, and runs their hooks. */
    if (!pass->runtime->sandbox_id || pass->pod->all_restarting)
        return "NotWanted";
    return NULL;
}

/* A container that has had its signal, or has quit after its hook, is seen through. */
static bool target_can_be_spared(const Pass *pass, const Target *target) {
    if (cause_has(pass->history->restart.cause, CAUSE_CUTS_BACKOFF))
        return true;
    return target->state == TARGET_UNTOUCHED || (target->state < TARGET_SIGNALLING && target_is_alive(pass, target));
}

static void call_off(Pass *pass, const char *reason) {
    Restart *restart = &pass->history->restart;
    _cleanup_free_ char *names = NULL;
    bool any_hook = false;

    for (size_t i = 0; i < restart->n_targets;) {
        Target *target = &restart->targets[i];

        if (!target_can_be_spared(pass, target)) {
            i++;
            continue;
        }
        /* Its hook may yet make it quit. */
        if (target->state != TARGET_UNTOUCHED && target_is_alive(pass, target) &&
            pod_container(pass->pod, target->name)->pre_stop.kind != HOOK_NONE) {
            runs_expect_stop(pass, target->name, STOP_PODMEND);
            any_hook = true;
        }
        string_extend(&names, ", ", "%s", target->name);
        target_done(target);
        REMOVE(restart->targets, restart->n_targets, target);
    }
    if (!names)
        return;

    Notice *notice = outcome_notice(pass->outcome, EVENT_ACTION_CANCELLED, "Called off the restart of %s (%s).%s",
                                    names, reason, any_hook ? " A preStop hook that has begun is not undone." : "");
    notice_set_action(notice, ACTION_RESTART, restart->cause, restart->origin);
    notice->reason = reason;

    string_set(&restart->token, NULL); /* the request is not met */
    if (restart->n_targets == 0)
        restart_set_state(pass, RESTART_IDLE);
}

static void advance_holding(Pass *pass, bool braked) {
    if (braked || (!member_record_is_unread(pass) && !member_is_to_stop(pass)))
        restart_set_state(pass, RESTART_STARTING);
    else
        pass_debug(pass, "Waiting for the other members of the group to stop.");
}

static void report_result(Pass *pass, bool replaced) {
    const Restart *restart = &pass->history->restart;
    _cleanup_free_ char *names = NULL;

    FOREACH(target, restart->targets, restart->n_targets)
        string_extend(&names, ", ", "%s", target->name);

    _cleanup_free_ char *facts = history_describe_cause(pass->history, pass->policy, restart->cause);
    _cleanup_free_ char *wait = replaced ? NULL : pod_describe_wait(pass);
    _cleanup_free_ char *what =
        replaced ? xasprintf("Restarted %s in place", string_or(names, "nothing"))
                 : xasprintf("The kubelet has not started %s again %s after its stop: %s. It was to be restarted",
                             names, FORMAT_SPAN(KUBELET_PATIENCE_USEC), wait);
    _cleanup_free_ char *report = cause_report(what, restart->cause, restart->detail ? restart->detail : facts);
    Notice *notice = outcome_notice(pass->outcome, replaced ? EVENT_RESTARTED : EVENT_ACTION_FAILED, "%s.", report);

    notice_add_finding(notice, history_finding(pass->history, restart->cause));
    notice_set_action(notice, ACTION_RESTART, restart->cause, restart->origin);
    if (restart->n_targets == 1) {
        notice->container = xstrdup(restart->targets[0].name);
        notice->container_id = xstrdup(restart->targets[0].id);
    }
}

static void count_restart(Pass *pass) {
    const Restart *restart = &pass->history->restart;
    RestartSpacing *spacing = &pass->history->spacing;

    if (cause_has(restart->cause, CAUSE_SPACES_RESTARTS) ||
        (cause_has(restart->cause, CAUSE_IS_PLANNED) && !restart_is_excused(restart)))
        restart_spacing_count(spacing, restart->began_usec);
    if (cause_has(restart->cause, CAUSE_CUTS_BACKOFF) && !pass->history->health.was_healthy)
        spacing->n_hurried++;
}

static void restart_finish(Pass *pass, bool replaced) {
    const Restart *restart = &pass->history->restart;

    report_result(pass, replaced);
    if (restart->token)
        requests_note_restarted(pass, restart->token);
    if (restart->cause == CAUSE_MEMORY)
        FOREACH(target, restart->targets, restart->n_targets)
            memory_note_restart(pass, target);
    if (restart_is_excused(restart) ||
        (restart->cause == CAUSE_GROUP && history_trouble(pass->history).cause == CAUSE_NONE))
        health_forgive_downtime(pass);
    count_restart(pass);
    restart_set_state(pass, RESTART_IDLE);
}

/* With a record go lastState and kubectl logs --previous, so the kubelet must first say that it is backing off. That
 * takes it another look at the pod, for which a whole group would wait; and it always does after a short second run. */
static bool backoff_is_in_the_way(const Pass *pass, const Container *container, const Instance *last) {
    Cause cause = pass->history->restart.cause;
    bool is_certain = cause == CAUSE_GROUP && last->attempt > 0 && last->run_usec < BACKOFF_RESET_USEC;

    return cause_has(cause, CAUSE_CUTS_BACKOFF) ||
           ((is_certain || streq(container->waiting_reason, "CrashLoopBackOff")) &&
            status_shows_last_exit(pass, container));
}

/* A kubelet that stops between creating a container and starting it leaves a record that never exits. */
static void remove_records(Pass *pass, const Target *target) {
    const Instance *own = runtime_view_find(pass->runtime, target->id);
    bool all_saved = true;

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        bool abandoned = instance->state == INSTANCE_CREATED && own && instance < own;

        if (!streq(instance->name, target->name) || (instance->state != INSTANCE_EXITED && !abandoned))
            continue;
        all_saved &= save_logs_of_run(pass, instance);
        if (all_saved)
            backoff_remove_record(pass, instance);
    }
}

static void advance_starting(Pass *pass) {
    Restart *restart = &pass->history->restart;
    usec_t gives_up = restart->stopped_usec + KUBELET_PATIENCE_USEC;
    bool replaced = true, awaits_kubelet = false, sidecar_is_held = false;

    FOREACH(target, restart->targets, restart->n_targets) {
        const Container *container = pod_container(pass->pod, target->name);
        const Instance *newest = runtime_view_newest(pass->runtime, target->name);

        if (!container)
            continue;

        bool has_successor = !streq(container_last_run(pass, container)->id, target->id);
        if (has_successor && !(newest && newest->state == INSTANCE_CREATED))
            continue;
        replaced = false;
        if (has_successor || !newest || !backoff_is_in_the_way(pass, container, newest))
            awaits_kubelet = true;
        else if (container->kind == CONTAINER_SIDECAR || !sidecar_is_held) {
            /* The kubelet starts whatever it can, so the sidecars' back-off is lifted first. */
            sidecar_is_held |= container->kind == CONTAINER_SIDECAR;
            remove_records(pass, target);
        }
    }

    if (replaced || pass->now >= gives_up) {
        restart_finish(pass, replaced);
        return;
    }
    pass_wake_at(pass, gives_up);
    if (awaits_kubelet)
        backoff_nudge_kubelet(pass, &restart->nudges);
}

/* The kubelet takes over, but an exit that is yet to be seen may still answer our hook or signal. */
static void abandon(Pass *pass) {
    const Restart *restart = &pass->history->restart;

    FOREACH(target, restart->targets, restart->n_targets)
        if (target->state != TARGET_UNTOUCHED && target_is_alive(pass, target))
            runs_expect_stop(pass, target->name, STOP_PODMEND);
    restart_set_state(pass, RESTART_IDLE);
}

static void follow_incident(Pass *pass) {
    RestartState state = pass->history->restart.state;

    /* The next incident has come before the runs of the last. */
    if (state == RESTART_STARTING)
        restart_finish(pass, true);
    else if (stopping_add_early_runs(pass) && state == RESTART_HOLDING) {
        stopping_suspend(pass);
        restart_set_state(pass, RESTART_STOPPING);
    }
}

void restart_advance(Pass *pass) {
    const Restart *restart = &pass->history->restart;

    if (restart_has_begun(restart) && pod_is_ending(pass))
        abandon(pass);
    if (!restart_has_begun(restart))
        return;

    const char *reason = reason_to_call_off(pass);
    if (reason)
        call_off(pass, reason);
    if (restart->cause == CAUSE_GROUP && !reason && member_is_to_stop(pass))
        follow_incident(pass);
    if (restart->state == RESTART_STOPPING && !stopping_advance(pass, reason != NULL))
        restart_set_state(pass, restart->cause == CAUSE_GROUP ? RESTART_HOLDING : RESTART_STARTING);
    if (restart->state == RESTART_HOLDING)
        advance_holding(pass, reason != NULL);
    if (restart->state == RESTART_STARTING)
        advance_starting(pass);
}

usec_t restart_prepare(Pass *pass, const Candidate *candidate) {
    return turn_take(pass, candidate);
}

static const char *token_of(const Pass *pass, const Candidate *candidate) {
    return candidate->cause == CAUSE_REQUEST ? pass->policy->restart_token : NULL;
}

static const char *run_to_replace(const Pass *pass, const Candidate *candidate, const Container *container) {
    return candidate->cause == CAUSE_GROUP ? member_run(pass, container) : container_last_run(pass, container)->id;
}

bool restart_is_recording(const Pass *pass, const Candidate *candidate) {
    const Restart *restart = &pass->history->restart;
    size_t n_runs = 0;

    FOREACH(container, candidate->targets, candidate->n_targets) {
        const char *id = run_to_replace(pass, candidate, *container);

        if (id && !restart_target(restart, id))
            return false;
        n_runs += id != NULL;
    }
    return restart->state == RESTART_RECORDING && restart->cause == candidate->cause && restart->n_targets == n_runs &&
           streq(restart->token, token_of(pass, candidate));
}

void restart_record(Pass *pass, const Candidate *candidate) {
    Restart *restart = &pass->history->restart;

    *restart = (Restart){
        .cause = candidate->cause,
        .origin = xstrdup(candidate->origin),
        .token = xstrdup(token_of(pass, candidate)),
        .detail = xstrdup(candidate->detail),
        .began_usec = pass->now,
        .was_unhealthy = !pass->history->health.healthy,
    };
    FOREACH(container, candidate->targets, candidate->n_targets) {
        const char *id = run_to_replace(pass, candidate, *container);

        if (id)
            *APPEND(restart->targets, restart->n_targets) =
                (Target){.name = xstrdup((*container)->name), .id = xstrdup(id)};
    }
    restart_set_state(pass, RESTART_RECORDING);
}

/* Its peers would hang, or be blamed, so its group follows. */
static void note_lone_restart(Pass *pass) {
    const Restart *restart = &pass->history->restart;
    Membership *member = &pass->history->member;

    FOREACH(target, restart->targets, restart->n_targets) {
        const Container *container = pod_container(pass->pod, target->name);

        if (member->has_generation && member->behind_usec == 0 && cause_has(restart->cause, CAUSE_IS_PLANNED) &&
            container && container->kind == CONTAINER_MAIN)
            member->behind_usec = pass->now;
    }
}

void restart_send(Pass *pass, usec_t send_by_usec) {
    note_lone_restart(pass);
    pass->history->restart.send_by_usec = send_by_usec;
    restart_set_state(pass, RESTART_STOPPING);
    restart_advance(pass);
}

void restart_withdraw(Pass *pass) {
    if (pass->history->restart.state == RESTART_RECORDING)
        restart_set_state(pass, RESTART_IDLE);
}

void restart_give_way(Pass *pass) {
    const Restart *restart = &pass->history->restart;

    if (restart->state == RESTART_IDLE)
        return;

    Notice *notice =
        outcome_notice(pass->outcome, EVENT_ACTION_CANCELLED, "A recycle has taken over from the restart.");
    notice_set_action(notice, ACTION_RESTART, restart->cause, restart->origin);
    notice->reason = causes[recycle_cause(&pass->history->recycle)].name;
    if (restart->token)
        requests_note_restarted(pass, restart->token);
    restart_set_state(pass, RESTART_IDLE);
}

void restart_step_finished(Pass *pass, const Step *step, StepResult result, const char *message) {
    Restart *restart = &pass->history->restart;
    Target *target = restart_target(restart, step->id);
    bool dropped = result == STEP_DROPPED;

    /* A step can outlive the restart that it was for. */
    if (!target || !restart_has_begun(restart))
        return;
    if (!dropped && (step->kind == STEP_HOOK || step->kind == STEP_STOP))
        restart->send_by_usec = USEC_INFINITY;
    if (step->kind == STEP_HOOK && target->state == TARGET_HOOK)
        target_set_state(pass, target, dropped ? TARGET_UNTOUCHED : TARGET_HOOKED);
    if (step->kind == STEP_STOP && target->state == TARGET_SIGNALLING)
        target_set_state(pass, target, dropped ? TARGET_HOOKED : TARGET_SIGNALLED);
    if (result != STEP_FAILED || restart->failure_reported)
        return;

    const char *what = "A step of the restart failed";
    if (step->kind == STEP_HOOK)
        what = "The preStop hook failed, and the restart goes on";
    else
        restart->failure_reported = true;
    notice_set_action(outcome_notice(pass->outcome, EVENT_ACTION_FAILED, "%s: %s", what, message), ACTION_RESTART,
                      restart->cause, restart->origin);
}
