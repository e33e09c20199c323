/* Sees a recycle through. A pod is called reusable only on proof; every doubt ends in deletion. */
#include "policy/actions/recycle.h"

#include "basic/timespan.h"
#include "policy/actions/backoff.h"
#include "policy/actions/restart.h"
#include "policy/observe/health.h"
#include "policy/observe/oom.h"
#include "policy/observe/runs.h"
#include "policy/pass/progress.h"
#include "policy/triggers/doubts.h"
#include "policy/triggers/release.h"
#include "policy/triggers/requests.h"

#define RECYCLE_TIMEOUT_USEC (5 * USEC_PER_MINUTE)
/* For the kubelet to drop a termination message from the status, once the run's record is gone. */
#define MESSAGE_PATIENCE_USEC (30 * USEC_PER_SEC)
#define DOUBT_TERMINATION_MESSAGE "terminationMessage"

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

static void recycle_give_up(Pass *pass, const char *why) {
    const Recycle *recycle = &pass->history->recycle;

    notice_set_action(outcome_notice(pass->outcome, EVENT_ACTION_FAILED, "The pod could not be recycled: %s.", why),
                      ACTION_RESTART, recycle_cause(recycle), recycle->origin);
    note_doubt(pass, recycle->token, recycle->cause, recycle->origin, why);
    /* What the recycle has killed did not fail, even if its end is yet to be seen. */
    runs_expect_sandbox_stop(pass, recycle->sandbox_id, STOP_PODMEND);
    if (recycle_may_be_frozen(recycle) && pass->history->sandbox.id)
        runs_expect_sandbox_stop(pass, pass->history->sandbox.id, STOP_PODMEND);
    recycle_set_state(pass, RECYCLE_IDLE);
}

static const char *token_of(const Pass *pass, const Candidate *candidate) {
    return candidate->cause == CAUSE_RELEASE ? pass->policy->release_token : NULL;
}

usec_t recycle_prepare(Pass *pass, const Candidate *candidate) {
    if (pass->runtime->sandbox_id)
        return USEC_INFINITY;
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

static bool in_old_sandbox(const Pass *pass, const Instance *instance) {
    return streq(instance->sandbox_id, pass->history->recycle.sandbox_id);
}

static bool is_last_tenants(const Pass *pass, const Instance *instance) {
    return strv_contains(&pass->history->recycle.runs, instance->id);
}

/* One that started in the old sandbox could have carried data from its /dev/shm into a wiped volume. */
static const Instance *find_intruder(const Pass *pass) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (in_old_sandbox(pass, instance) && !is_last_tenants(pass, instance) &&
            (instance->state == INSTANCE_RUNNING || instance->ran))
            return instance;
    return NULL;
}

/* Whether the old sandbox is at rest and has left nothing for the kubelet to back off from. */
static bool clear_old_sandbox(Pass *pass) {
    bool cleared = !streq(pass->runtime->sandbox_id, pass->history->recycle.sandbox_id);

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        const Container *container = pod_container(pass->pod, instance->name);

        if (streq(instance->sandbox_id, pass->runtime->sandbox_id) && !in_old_sandbox(pass, instance))
            continue;
        if (instance->state == INSTANCE_RUNNING)
            cleared = false;
        else if (instance->state == INSTANCE_EXITED && container && container->restart_policy == RESTART_ALWAYS &&
                 (in_old_sandbox(pass, instance) || is_last_tenants(pass, instance))) {
            backoff_remove_record(pass, instance);
            cleared = false;
        }
    }
    return cleared;
}

/* Whether each container has run in the new sandbox: the init containers to their end. */
static bool all_started_anew(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const Instance *newest = runtime_view_newest(pass->runtime, container->name);

        if (!newest || !streq(newest->sandbox_id, pass->runtime->sandbox_id))
            return false;
        if (container->kind == CONTAINER_INIT && (newest->state != INSTANCE_EXITED || newest->exit_code != 0))
            return false;
    }
    return true;
}

/* A container whose status shows the termination message of a run from before the recycle, or NULL. */
static const Container *find_old_message(const Pass *pass) {
    if (strv_glob(&pass->policy->accept_doubts, DOUBT_TERMINATION_MESSAGE))
        return NULL;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const Instance *run = runtime_view_find(pass->runtime, container->exited_id);
        bool is_new = run && streq(run->sandbox_id, pass->runtime->sandbox_id);

        if (container->kind != CONTAINER_INIT && container->has_last_message && !is_new)
            return container;
    }
    return NULL;
}

/* The spec and the policy can change during a recycle, so this is asked up to the answer. */
static char *find_doubt(const Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;
    const Instance *intruder = find_intruder(pass);

    if (intruder)
        return xasprintf("container %s started in the old sandbox", intruder->name);
    FOREACH(volume, pass->pod->volumes, pass->pod->n_volumes)
        if (strv_contains(&recycle->kept, volume->name) && !strv_contains(&pass->policy->keep_volumes, volume->name))
            return xasprintf("volume %s was kept, and is no longer in KeepVolumes=", volume->name);
    return pod_spec_doubt(pass->pod, pass->policy);
}

/* A later recycle has cleaned what a rule's had left half wiped. */
static void forget_doubt_of_rule(History *history) {
    Doubt *doubt = &history->doubt;

    if (!doubt->origin)
        return;
    doubt->cause = CAUSE_NONE;
    string_set(&doubt->origin, NULL);
    string_set(&doubt->rule_why, NULL);
    history->revision++;
}

/* Nothing that came before the answer may lead to an action after it. */
static void end_tenancy(Pass *pass) {
    History *history = pass->history;

    if (exits_count_failures(&history->exits) > 0 || history->ooms.n > 0 || history->health.overdue != CAUSE_NONE)
        history->revision++;
    exits_forgive(&history->exits);
    forget_doubt_of_rule(history);
    ooms_forgive(history);
    health_forgive_deadlines(pass);
    restart_forgive(history);
    requests_settle_restart(pass);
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

    end_tenancy(pass);
    if (token)
        release_answer(pass, token, RELEASE_CLEANED);
    else if (pass_is_recorded(pass))
        release_want_condition(pass, RELEASE_CLEANED);
    if (patch->recycled.status == TRUTH_TRUE && pass->pod->healthy.status == TRUTH_FALSE)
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
    const Container *with_message = find_old_message(pass);

    /* A release that has come meanwhile has a recycle of its own, and the pod is not reusable before that. */
    if (history->recycle.token ? token && !streq(token, history->recycle.token) : release_is_pending(pass)) {
        if (!history->recycle.token)
            end_tenancy(pass);
        recycle_finish(pass);
    } else if (with_message)
        await_end_of_message(pass, with_message);
    else if (history->eviction.state != EVICTION_IDLE)
        pass_debug(pass, "Waiting until an earlier eviction can no longer take effect.");
    else if (!pass->facts->node.blind)
        answer_cleaned(pass);
}

static void advance_starting(Pass *pass, bool back) {
    size_t n_steps = pass->outcome->n_steps;

    if (!clear_old_sandbox(pass) || !all_started_anew(pass)) {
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
    /* A pod that came back while the agent was away is not late: only the clearing up is left. */
    bool back = all_started_anew(pass) && !streq(pass->runtime->sandbox_id, recycle->sandbox_id) &&
                pod_containers_ready(pass) && !exits_first_open(&pass->history->exits);

    if (!back)
        pass_wake_at(pass, overdue);

    if (pod_is_ending(pass) || recycle_is_done(pass))
        recycle_finish(pass);
    else if (doubt)
        recycle_give_up(pass, doubt);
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

    if (recycle->state == RECYCLE_WIPING)
        advance_wiping(pass);
    else if (recycle->state == RECYCLE_THAWING)
        pass_step(pass, STEP_THAW, recycle->sandbox_id);
    else if (recycle->state >= RECYCLE_STOPPING_SANDBOX)
        advance_wiped(pass);
}

void recycle_step_finished(Pass *pass, const Step *step, StepResult result, const char *message) {
    Recycle *recycle = &pass->history->recycle;

    /* A step can outlive the recycle that it was for, or the restart that this one took over from. */
    if (!streq(step->id, recycle->sandbox_id) &&
        (step->kind != STEP_REMOVE || !strv_contains(&recycle->runs, step->id)))
        return;

    if (step->kind == STEP_WIPE && result != STEP_DROPPED)
        restart_give_way(pass);

    if (step->kind == STEP_WIPE && result == STEP_DONE)
        recycle_set_state(pass, RECYCLE_STOPPING_SANDBOX);
    else if (step->kind == STEP_WIPE && result == STEP_DROPPED)
        recycle_set_state(pass, RECYCLE_IDLE);
    else if (step->kind == STEP_WIPE)
        recycle_give_up(pass, message);
    else if (step->kind == STEP_THAW && result == STEP_DONE)
        recycle_give_up(pass, "the wipe was interrupted");
    else if (step->kind == STEP_STOP_SANDBOX && result == STEP_DONE && recycle->state == RECYCLE_STOPPING_SANDBOX)
        recycle_set_state(pass, RECYCLE_STARTING);
    else if (result == STEP_FAILED && !recycle->failure_reported) {
        recycle->failure_reported = true;
        notice_set_action(
            outcome_notice(pass->outcome, EVENT_ACTION_FAILED, "A step of the recycle failed: %s", message),
            ACTION_RESTART, recycle_cause(recycle), recycle->origin);
    }
}
