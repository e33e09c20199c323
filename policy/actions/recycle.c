/* Sees a recycle through. A pod is called reusable only on proof; every doubt ends in deletion. */
#include "policy/actions/recycle.h"

#include "basic/timespan.h"
#include "policy/actions/backoff.h"
#include "policy/actions/renewal.h"
#include "policy/actions/restart.h"
#include "policy/actions/save-logs.h"
#include "policy/actions/tenancy.h"
#include "policy/observe/health.h"
#include "policy/observe/runs.h"
#include "policy/pass/progress.h"
#include "policy/triggers/doubts.h"
#include "policy/triggers/release.h"

#define RECYCLE_TIMEOUT_USEC (5 * USEC_PER_MINUTE)
/* For the kubelet to drop a termination message from the status, once the run's record is gone. */
#define MESSAGE_PATIENCE_USEC (30 * USEC_PER_SEC)
/* containerd often fails the first stop of a sandbox whose containers are just dying. */
#define REPORTED_FAILURE 3
#define TRIES_MAX 8
#define RETRY_FIRST_USEC (250 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (8 * USEC_PER_SEC)

static void recycle_set_state(Pass *pass, RecycleState state) {
    Recycle *recycle = &pass->history->recycle;

    pass_debug(pass, "Recycle: %s -> %s.", recycle_state_names[recycle->state], recycle_state_names[state]);
    recycle->state = state;
    if (state == RECYCLE_IDLE)
        recycle_done(recycle);
    /* A rule's recycle has no answer on disk, and a record that ends at the wipe would condemn the cleaned pod. */
    else if (state == RECYCLE_RECORDING || (state == RECYCLE_STARTING && !recycle->token))
        pass->history->revision++;
}

/* token is NULL for a rule's recycle. */
static void note_doubt(Pass *pass, const char *token, Cause cause, const char *origin, const char *why) {
    Doubt *doubt = &pass->history->doubt;

    if (token) {
        string_set(&doubt->token, token);
        string_set(&doubt->why, why);
    } else {
        doubt->cause = cause;
        string_set(&doubt->origin, origin);
        string_set(&doubt->rule_why, why);
    }
    pass_wake_at(pass, pass->now + 1); /* the deletion is decided in a pass of its own */
}

/* The kubelet creates, starts and stops containers at any moment, so what a try has found may not last. Returns whether
 * another follows. */
static bool try_again(Pass *pass, const char *why) {
    Upsets *upsets = &pass->history->upsets;
    uint64_t n = pass->now < upsets->retry_usec + RECYCLE_TIMEOUT_USEC ? upsets->n : 0;

    *upsets = (Upsets){0};
    if (n + 1 >= TRIES_MAX)
        return false;
    pass_debug(pass, "Trying the recycle again: %s.", why);
    *upsets = (Upsets){n + 1, pass->now + usec_doubled(RETRY_FIRST_USEC, n, RETRY_MAX_USEC)};
    pass_wake_at(pass, upsets->retry_usec);
    return true;
}

/* What the recycle has killed did not fail, even if its end is yet to be seen. */
static void recycle_abandon(Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;

    runs_expect_sandbox_stop(pass, recycle->sandbox_id, STOP_PODMEND);
    if (recycle_may_be_frozen(recycle) && pass->history->sandbox.id)
        runs_expect_sandbox_stop(pass, pass->history->sandbox.id, STOP_PODMEND);
    recycle_set_state(pass, RECYCLE_IDLE);
}

static void recycle_give_up(Pass *pass, const char *why) {
    const Recycle *recycle = &pass->history->recycle;

    notice_set_action(outcome_notice(pass->outcome, EVENT_ACTION_FAILED, "The pod could not be recycled: %s.", why),
                      ACTION_RESTART, recycle_cause(recycle), recycle->origin);
    note_doubt(pass, recycle->token, recycle->cause, recycle->origin, why);
    pass->history->upsets = (Upsets){0};
    recycle_abandon(pass);
}

/* A release stays pending by itself, and its tenant is gone. A rule may no longer ask for the next try, and the pod is
 * half wiped. */
static void start_over(Pass *pass, const Instance *intruder) {
    const Recycle *recycle = &pass->history->recycle;
    _cleanup_free_ char *why = xasprintf("container %s started in the old sandbox", intruder->name);

    if (!try_again(pass, why)) {
        recycle_give_up(pass, why);
        return;
    }
    if (recycle->token)
        tenancy_settle(pass);
    else
        note_doubt(pass, NULL, recycle->cause, recycle->origin, why);
    recycle_abandon(pass);
}

static const char *token_of(const Pass *pass, const Candidate *candidate) {
    return candidate->cause == CAUSE_RELEASE ? pass->policy->release_token : NULL;
}

usec_t recycle_prepare(Pass *pass, const Candidate *candidate) {
    usec_t overdue = pass->history->no_sandbox_usec + RECYCLE_TIMEOUT_USEC;

    if (pass->runtime->sandbox_id)
        return cause_has(candidate->cause, CAUSE_ENDS_TENANCY) || save_logs_of_pod(pass) ? USEC_INFINITY : 0;
    pass_debug(pass, "Waiting for the kubelet to make a sandbox.");
    pass_wake_at(pass, overdue);
    if (pass->now >= overdue)
        note_doubt(pass, token_of(pass, candidate), candidate->cause, candidate->origin, "it has no running sandbox");
    return 0;
}

bool recycle_is_recording(const Pass *pass, const Candidate *candidate) {
    const Recycle *recycle = &pass->history->recycle;

    return recycle->state == RECYCLE_RECORDING && recycle_cause(recycle) == candidate->cause &&
           streq(recycle->token, token_of(pass, candidate)) && streq(recycle->sandbox_id, pass->runtime->sandbox_id);
}

static void note_runs(Pass *pass) {
    Strv *runs = &pass->history->recycle.runs;

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (instance->state != INSTANCE_CREATED && !strv_contains(runs, instance->id))
            strv_push(runs, instance->id);
}

void recycle_record(Pass *pass, const Candidate *candidate) {
    const char *token = token_of(pass, candidate);

    pass->history->recycle = (Recycle){
        .origin = xstrdup(candidate->origin),
        .cause = token ? CAUSE_NONE : candidate->cause,
        .token = xstrdup(token),
        .began_usec = pass->now,
        .sandbox_id = xstrdup(pass->runtime->sandbox_id),
    };
    note_runs(pass);
    recycle_set_state(pass, RECYCLE_RECORDING);
}

static void advance_wiping(Pass *pass) {
    Recycle *recycle = &pass->history->recycle;
    const Strv *keep = &pass->policy->keep_volumes;

    FOREACH(name, keep->items, keep->n)
        if (!strv_contains(&recycle->kept, *name))
            strv_push(&recycle->kept, *name);
    pass_step(pass, STEP_WIPE, recycle->sandbox_id)->send_by_usec = recycle->send_by_usec;
}

/* A run that has started while the record was being written is wiped like the others. */
void recycle_send(Pass *pass, usec_t send_by_usec) {
    pass->history->recycle.sent_usec = pass->now;
    pass->history->recycle.send_by_usec = send_by_usec;
    note_runs(pass);
    recycle_set_state(pass, RECYCLE_WIPING);
    advance_wiping(pass);
}

void recycle_withdraw(Pass *pass) {
    if (pass->history->recycle.state == RECYCLE_RECORDING)
        recycle_set_state(pass, RECYCLE_IDLE);
}

/* The spec and the policy can change during a recycle, so this is asked up to the answer. */
static char *find_doubt(const Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;

    FOREACH(volume, pass->pod->volumes, pass->pod->n_volumes)
        if (strv_contains(&recycle->kept, volume->name) && !strv_contains(&pass->policy->keep_volumes, volume->name))
            return xasprintf("volume %s was kept, and is no longer in KeepVolumes=", volume->name);
    return pod_spec_doubt(pass->pod, pass->policy);
}

/* A rule's recycle has no token to answer. It began with the condition False, so True shows that it is done. */
static bool recycle_is_done(const Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;

    if (recycle->token)
        return release_is_done(pass, recycle->token);
    return pass->pod->recycled.status == TRUTH_TRUE && recycle->state == RECYCLE_STARTING &&
           !streq(pass->runtime->sandbox_id, recycle->sandbox_id);
}

static void answer_cleaned(Pass *pass) {
    StatusPatch *patch = &pass->outcome->patch;
    const char *token = pass->history->recycle.token;

    tenancy_settle(pass);
    if (token)
        release_answer(pass, token, RELEASE_CLEANED);
    else if (pass_is_recorded(pass))
        release_want_condition(pass, RELEASE_CLEANED);
    /* Even when it is True, its message may tell of the last tenant. */
    if (patch->recycled.status == TRUTH_TRUE && pass->pod->healthy.status != TRUTH_ABSENT)
        condition_want(&patch->healthy, &pass->pod->healthy, TRUTH_TRUE, "NoFailures",
                       "No container has failed since the pod was recycled.");
}

static void await_end_of_message(Pass *pass, const Container *container) {
    Recycle *recycle = &pass->history->recycle;

    if (recycle->message_seen_usec == 0 || pass->facts->node.blind)
        recycle->message_seen_usec = pass->now;
    if (pass->now < recycle->message_seen_usec + MESSAGE_PATIENCE_USEC) {
        backoff_nudge_kubelet(pass, &recycle->nudges);
        return;
    }

    _cleanup_free_ char *why = xasprintf("the status of container %s keeps the last tenant's " DOUBT_TERMINATION_MESSAGE
                                         ", which AcceptDoubts= does not name",
                                         container->name);
    recycle_give_up(pass, why);
}

static void recycle_finish(Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;

    if (recycle_is_done(pass))
        notice_set_action(outcome_notice(pass->outcome, EVENT_RECYCLED,
                                         "Recycled the pod: new processes, a new sandbox and empty volumes."),
                          ACTION_RESTART, recycle_cause(recycle), recycle->origin);
    pass->history->upsets = (Upsets){0};
    health_forgive_downtime(pass);
    runs_expect_sandbox_stop(pass, recycle->sandbox_id, STOP_PODMEND);
    /* Only the condition shows that a rule's recycle is done, so its end must be on disk before the next one begins. */
    if (!recycle->token)
        pass->history->revision++;
    recycle_set_state(pass, RECYCLE_IDLE);
}

/* The pod is up again in a new sandbox. */
static void advance_returned(Pass *pass) {
    const History *history = pass->history;
    const char *token = release_token_shown(pass);
    const Container *with_message = renewal_find_old_message(pass);

    /* A release that has come meanwhile has a recycle of its own, and the pod is not reusable before that. */
    if (history->recycle.token ? token && !streq(token, history->recycle.token) : release_is_pending(pass)) {
        if (!history->recycle.token)
            tenancy_settle(pass);
        recycle_finish(pass);
    } else if (!history->recycle.devices_are_checked && !pod_may_have_any_device(pass->pod, pass->policy))
        pass_step(pass, STEP_CHECK_DEVICES, history->recycle.sandbox_id);
    else if (with_message)
        await_end_of_message(pass, with_message);
    else if (history->eviction.state != EVICTION_IDLE)
        pass_debug(pass, "Waiting until an earlier eviction can no longer take effect.");
    else if (!pass->facts->node.blind)
        answer_cleaned(pass);
}

static void advance_starting(Pass *pass, bool back) {
    size_t n_steps = pass->outcome->n_steps;

    if (pass->history->recycle.stopped_usec == 0)
        pass->history->recycle.stopped_usec = pass->now;
    if (!renewal_clear_records(pass) || !renewal_all_have_started(pass)) {
        if (pass->outcome->n_steps == n_steps)
            backoff_nudge_kubelet(pass, &pass->history->recycle.nudges);
    } else if (back)
        advance_returned(pass);
    else
        pass_debug(pass, "Waiting for the recycled pod to be ready.");
}

static void advance_wiped(Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;
    usec_t deadline = pass->policy->start_deadline_usec;
    usec_t timeout = deadline == USEC_INFINITY ? RECYCLE_TIMEOUT_USEC : deadline;
    usec_t overdue = usec_add(MAX(recycle->began_usec, recycle->sent_usec), timeout);
    _cleanup_free_ char *doubt = find_doubt(pass);
    const Instance *intruder = renewal_find_intruder(pass);
    /* A pod that came back while the agent was away is not late: only the clearing up is left. */
    bool back = renewal_all_have_started(pass) && !streq(pass->runtime->sandbox_id, recycle->sandbox_id) &&
                pod_containers_ready(pass) && !exits_first_open(&pass->history->exits);

    if (!back)
        pass_wake_at(pass, overdue);

    if (pod_is_ending(pass) || recycle_is_done(pass))
        recycle_finish(pass);
    else if (doubt)
        recycle_give_up(pass, doubt);
    else if (intruder)
        start_over(pass, intruder);
    else if (!back && pass->now >= overdue && !pass->facts->node.blind) {
        _cleanup_free_ char *why = xasprintf("it was not ready again within %s", FORMAT_SPAN(timeout));
        recycle_give_up(pass, why);
    } else if (recycle->state == RECYCLE_STOPPING_SANDBOX)
        pass_step(pass, STEP_STOP_SANDBOX, recycle->sandbox_id);
    else
        advance_starting(pass, back);
}

void recycle_advance(Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;

    if (pass->runtime->sandbox_id || pass->facts->node.blind)
        pass->history->no_sandbox_usec = 0;
    if (!pass->runtime->sandbox_id && pass->history->no_sandbox_usec == 0)
        pass->history->no_sandbox_usec = pass->now;

    if (recycle->state == RECYCLE_WIPING)
        advance_wiping(pass);
    else if (recycle->state == RECYCLE_THAWING)
        pass_step(pass, STEP_THAW, recycle->sandbox_id);
    else if (recycle->state >= RECYCLE_STOPPING_SANDBOX)
        advance_wiped(pass);
}

static void wipe_finished(Pass *pass, StepResult result, const char *message) {
    if (result == STEP_DROPPED || (result == STEP_REFUSED && try_again(pass, message))) {
        recycle_set_state(pass, RECYCLE_IDLE);
        return;
    }

    restart_give_way(pass);
    if (result != STEP_DONE) {
        recycle_give_up(pass, message);
        return;
    }
    tenancy_note_wipe(pass);
    recycle_set_state(pass, RECYCLE_STOPPING_SANDBOX);
}

/* It is the new containers that are asked, since a tenant can remove a device's file. */
static void devices_checked(Pass *pass, StepResult result, const char *message) {
    Recycle *recycle = &pass->history->recycle;

    recycle->devices_are_checked = result == STEP_DONE;
    if (result == STEP_REFUSED || (result == STEP_FAILED && ++recycle->n_failed_checks >= TRIES_MAX))
        recycle_give_up(pass, message);
}

void recycle_step_finished(Pass *pass, const Step *step, StepResult result, const char *message) {
    Recycle *recycle = &pass->history->recycle;

    /* A step can outlive the recycle that it was for, or the restart that this one took over from. */
    if (!streq(step->id, recycle->sandbox_id) &&
        (step->kind != STEP_REMOVE || !strv_contains(&recycle->runs, step->id)))
        return;

    if (step->kind == STEP_WIPE)
        wipe_finished(pass, result, message);
    else if (step->kind == STEP_CHECK_DEVICES)
        devices_checked(pass, result, message);
    else if (step->kind == STEP_THAW && result == STEP_DONE)
        recycle_give_up(pass, "the wipe was interrupted");
    else if (step->kind == STEP_STOP_SANDBOX && result == STEP_DONE && recycle->state == RECYCLE_STOPPING_SANDBOX)
        recycle_set_state(pass, RECYCLE_STARTING);
    else if (result == STEP_FAILED && ++recycle->n_failed_steps == REPORTED_FAILURE) {
        notice_set_action(
            outcome_notice(pass->outcome, EVENT_ACTION_FAILED, "A step of the recycle failed: %s", message),
            ACTION_RESTART, recycle_cause(recycle), recycle->origin);
    }
}
