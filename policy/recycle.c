/* Releases of pooled pods. A pod is called reusable only on proof; every doubt ends in deletion. */
#include "basic/timespan.h"
#include "policy/pass.h"

#define RECYCLE_TIMEOUT_USEC (5 * USEC_PER_MINUTE)

/* What in the pod's spec keeps a recycle from being complete. */
static char *spec_doubt(const Pod *pod, const Policy *policy) {
    if (pod->reaches_out)
        return xasprintf("it has %s", pod->reaches_out);
    FOREACH(container, pod->containers, pod->n_containers)
        if (container->kind == CONTAINER_MAIN && container->restart_policy != RESTART_ALWAYS)
            return xasprintf("container %s is not always restarted", container->name);
    FOREACH(volume, pod->volumes, pod->n_volumes)
        if (volume->kind == VOLUME_WRITABLE && !strv_contains(&policy->keep_volumes, volume->name))
            return xasprintf("volume %s is writable and not in KeepVolumes=", volume->name);
    return NULL;
}

char *release_deletion_reason(const Pass *pass) {
    const Policy *policy = pass->policy;

    if (!release_is_pending(pass) || policy->on_release == ON_RELEASE_NOOP)
        return NULL;
    if (policy->on_release == ON_RELEASE_DELETE)
        return xstrdup("OnRelease=Delete");

    _cleanup_free_ char *doubt = streq(pass->history->doubt.token, policy->release_token)
                                     ? xstrdup(pass->history->doubt.why)
                                     : spec_doubt(pass->pod, policy);
    return doubt ? xasprintf("it cannot be cleaned in place: %s", doubt) : NULL;
}

static void recycle_set_state(Pass *pass, RecycleState state) {
    Recycle *recycle = &pass->history->recycle;

    pass_debug(pass, "Recycle: %s -> %s.", recycle_state_names[recycle->state], recycle_state_names[state]);
    recycle->state = state;
    if (state == RECYCLE_IDLE)
        recycle_done(recycle);
    else if (state == RECYCLE_RECORDING)
        pass->history->revision++;
}

static void note_doubt(Pass *pass, const char *token, const char *why) {
    string_set(&pass->history->doubt.token, token);
    string_set(&pass->history->doubt.why, why);
    pass_wake_at(pass, pass->now + 1); /* the deletion is decided in a pass of its own */
}

static void recycle_give_up(Pass *pass, const char *why) {
    const Recycle *recycle = &pass->history->recycle;

    notice_set_action(outcome_notice(pass->outcome, EVENT_ACTION_FAILED, "The pod could not be recycled: %s.", why),
                      ACTION_RESTART, CAUSE_RELEASE, recycle->rule);
    note_doubt(pass, recycle->token, why);
    /* What the recycle has killed did not fail, even if its end is yet to be seen. */
    runs_expect_sandbox_stop(pass, recycle->sandbox_id, STOP_PODMEND);
    recycle_set_state(pass, RECYCLE_IDLE);
}

void recycle_begin(Pass *pass, const Intent *intent) {
    Recycle *recycle = &pass->history->recycle;

    if (!pass->runtime->sandbox_id) {
        note_doubt(pass, pass->policy->release_token, "it has no running sandbox");
        return;
    }

    *recycle = (Recycle){
        .rule = xstrdup(intent->rule),
        .token = xstrdup(pass->policy->release_token),
        .began_usec = pass->now,
        .sandbox_id = xstrdup(pass->runtime->sandbox_id),
    };
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (instance->state != INSTANCE_CREATED)
            strv_push(&recycle->runs, instance->id);
    recycle_set_state(pass, RECYCLE_RECORDING);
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

static void answer(Pass *pass, const char *token, Truth status, const char *reason, const char *message) {
    StatusPatch *patch = &pass->outcome->patch;

    string_set(&patch->released, token);
    condition_want(&patch->recycled, &(Condition){0}, status, reason, message);
}

static void recycle_finish(Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;

    if (release_is_answered(pass, recycle->token))
        notice_set_action(outcome_notice(pass->outcome, EVENT_RECYCLED,
                                         "Recycled the pod: new processes, a new sandbox and empty volumes."),
                          ACTION_RESTART, CAUSE_RELEASE, recycle->rule);
    health_forgive_downtime(pass);
    runs_expect_sandbox_stop(pass, recycle->sandbox_id, STOP_PODMEND);
    recycle_set_state(pass, RECYCLE_IDLE);
}

/* Nothing has been done before the wipe, so until then the recycle can be called off. */
static void advance_recording(Pass *pass) {
    const Policy *policy = pass->policy;
    bool wanted = streq(policy->release_token, pass->history->recycle.token) && release_is_pending(pass) &&
                  policy->on_release == ON_RELEASE_RESTART;
    _cleanup_free_ char *doubt = release_deletion_reason(pass);

    if (!wanted || doubt || pod_is_ending(pass) || gate_check(pass, BLOCK_NONE) != BLOCK_NONE)
        recycle_set_state(pass, RECYCLE_IDLE);
    else if (pass_is_recorded(pass))
        recycle_set_state(pass, RECYCLE_WIPING);
}

static void advance_starting(Pass *pass, bool back) {
    Recycle *recycle = &pass->history->recycle;
    size_t n_steps = pass->outcome->n_steps;

    if (!clear_old_sandbox(pass) || !all_started_anew(pass)) {
        if (pass->outcome->n_steps == n_steps)
            backoff_nudge_kubelet(pass, &recycle->nudges);
    } else if (!back)
        pass_debug(pass, "Waiting for the recycled pod to be ready.");
    else if (!streq(pass->policy->release_token, recycle->token))
        recycle_finish(pass);
    else if (!pass->facts->node.blind)
        answer(pass, recycle->token, TRUTH_TRUE, "Cleaned", "Nothing of the last tenant is left.");
}

static void advance_wiped(Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;
    usec_t deadline = pass->policy->start_deadline_usec;
    usec_t timeout = deadline == USEC_INFINITY ? RECYCLE_TIMEOUT_USEC : deadline;
    usec_t overdue = usec_add(recycle->began_usec, timeout);
    const Instance *intruder = find_intruder(pass);
    /* A pod that came back while the agent was away is not late: only the clearing up is left. */
    bool back =
        all_started_anew(pass) && !streq(pass->runtime->sandbox_id, recycle->sandbox_id) && pod_containers_ready(pass);

    if (!back)
        pass_wake_at(pass, overdue);

    if (pod_is_ending(pass) || release_is_answered(pass, recycle->token))
        recycle_finish(pass);
    else if (intruder) {
        _cleanup_free_ char *why = xasprintf("container %s started in the old sandbox", intruder->name);
        recycle_give_up(pass, why);
    } else if (!back && pass->now >= overdue && !pass->facts->node.blind) {
        _cleanup_free_ char *why = xasprintf("it was not ready again within %s", FORMAT_SPAN(timeout));
        recycle_give_up(pass, why);
    } else if (recycle->state == RECYCLE_STOPPING_SANDBOX)
        pass_step(pass, STEP_STOP_SANDBOX, recycle->sandbox_id);
    else
        advance_starting(pass, back);
}

void recycle_advance(Pass *pass) {
    const Recycle *recycle = &pass->history->recycle;

    if (recycle->state == RECYCLE_RECORDING)
        advance_recording(pass);

    if (recycle->state == RECYCLE_WIPING)
        pass_step(pass, STEP_WIPE, recycle->sandbox_id);
    else if (recycle->state == RECYCLE_THAWING)
        pass_step(pass, STEP_THAW, recycle->sandbox_id);
    else if (recycle->state >= RECYCLE_STOPPING_SANDBOX)
        advance_wiped(pass);
}

void recycle_step_finished(Pass *pass, const Step *step, StepResult result, const char *message) {
    Recycle *recycle = &pass->history->recycle;

    /* A step can outlive the recycle that it was for. */
    if (!streq(step->id, recycle->sandbox_id) && !strv_contains(&recycle->runs, step->id))
        return;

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
            ACTION_RESTART, CAUSE_RELEASE, recycle->rule);
    }
}

void recycle_want_condition(Pass *pass) {
    const Condition *current = &pass->pod->recycled;
    ConditionPatch *patch = &pass->outcome->patch.recycled;
    const History *history = pass->history;
    const char *token = pass->policy->release_token;

    if (pod_is_ending(pass) || pass->outcome->patch.released)
        return;

    if (!release_is_pending(pass)) {
        if (token && !release_is_answered(pass, token))
            answer(pass, token, TRUTH_TRUE, "Fresh", "The token came before the first container.");
        else if (current->is_gate && current->status == TRUTH_ABSENT)
            condition_want(patch, current, TRUTH_TRUE, "Fresh", "The pod has not been released yet.");
        return;
    }

    if (pass->policy->on_release == ON_RELEASE_NOOP && history->recycle.state == RECYCLE_IDLE &&
        !pass->policy->invalid) {
        answer(pass, token, TRUTH_FALSE, "NotCleaned", "OnRelease=Noop: the last tenant's data is still there.");
        return;
    }

    _cleanup_free_ char *why = release_deletion_reason(pass);
    const Blocked *blocked = why ? &history->gate.deletion : &history->gate.restart;

    if (blocked->cause == CAUSE_RELEASE) {
        _cleanup_free_ char *message = xasprintf("Not %s (%s). %s", why ? "deleted" : "recycled",
                                                 string_or(why, "OnRelease=Restart"), block_remedies[blocked->block]);
        condition_want(patch, current, TRUTH_FALSE, block_names[blocked->block], message);
    } else if (!why && pass->policy->on_release == ON_RELEASE_RESTART)
        condition_want(patch, current, TRUTH_FALSE, "Recycling", "The pod is being cleaned.");
    else if (current->status == TRUTH_TRUE)
        condition_want(patch, current, TRUTH_FALSE, "Released", "The pod has not been cleaned.");
}
