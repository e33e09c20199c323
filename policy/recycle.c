/* Releases of pooled pods. A pod is called reusable only on proof; every doubt ends in deletion. */
#include "basic/timespan.h"
#include "policy/pass.h"

#define RECYCLE_TIMEOUT_USEC (5 * USEC_PER_MINUTE)

static bool is_answered(const Pass *pass, const char *token) {
    return streq(token, labels_get(&pass->pod->annotations, ANNOTATION_RELEASED));
}

bool release_is_pending(const Pass *pass) {
    const char *token = pass->policy->release_token;

    return token && !is_answered(pass, token) && !streq(token, pass->history->release_exempt);
}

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

    _cleanup_free_ char *doubt = streq(pass->history->doubt_token, policy->release_token)
                                     ? xstrdup(pass->history->doubt)
                                     : spec_doubt(pass->pod, policy);
    return doubt ? xasprintf("it cannot be cleaned in place: %s", doubt) : NULL;
}

static void note_doubt(Pass *pass, const char *token, const char *why) {
    string_set(&pass->history->doubt_token, token);
    string_set(&pass->history->doubt, why);
    (void)pass_reached(pass, pass->now + 1); /* the deletion is decided in a pass of its own */
}

void recycle_give_up(Pass *pass, const char *why) {
    Restart *restart = &pass->history->restart;

    notice_set_action(outcome_notice(pass->outcome, EVENT_ACTION_FAILED, "The pod could not be recycled: %s.", why),
                      ACTION_RESTART, CAUSE_RELEASE, restart->rule);
    note_doubt(pass, restart->token, why);

    /* What the recycle has killed or removed did not fail, even if its end is yet to be seen. */
    FOREACH(past, pass->history->containers, pass->history->n_containers) {
        const Instance *instance = runtime_view_find(pass->runtime, past->id);
        bool ended = instance ? restart->wiped && streq(instance->sandbox_id, restart->sandbox_id)
                              : restart_target(restart, past->id) != NULL;

        if (ended && !past->exited) {
            past->exited = true;
            past->exit_code = -1;
        }
    }
    restart_done(restart);
}

void recycle_begin(Pass *pass, const Intent *intent) {
    Restart *restart = &pass->history->restart;

    if (!pass->runtime->sandbox_id) {
        note_doubt(pass, pass->policy->release_token, "it has no running sandbox");
        return;
    }

    restart_begin(pass, intent, pass->policy->release_token);
    restart->sandbox_id = xstrdup(pass->runtime->sandbox_id);
    restart->wipe_due = true;
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (instance->state != INSTANCE_CREATED)
            restart_add_target(restart, instance->name, instance->id);
}

static bool in_old_sandbox(const Pass *pass, const Instance *instance) {
    return streq(instance->sandbox_id, pass->history->restart.sandbox_id);
}

/* One that started in the old sandbox could have carried data from its /dev/shm into a wiped volume. */
static const Instance *find_intruder(const Pass *pass) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (in_old_sandbox(pass, instance) && !restart_target(&pass->history->restart, instance->id) &&
            (instance->state == INSTANCE_RUNNING || instance->ran))
            return instance;
    return NULL;
}

/* Whether the old sandbox is at rest and has left nothing for the kubelet to back off from. */
static bool clear_old_sandbox(Pass *pass) {
    const Restart *restart = &pass->history->restart;
    bool cleared = true;

    if (!restart->sandbox_stopped) {
        pass_step(pass, STEP_STOP_SANDBOX, restart->sandbox_id, 0);
        return false;
    }

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        const Container *container = pod_container(pass->pod, instance->name);

        if (streq(instance->sandbox_id, pass->runtime->sandbox_id) && !in_old_sandbox(pass, instance))
            continue;
        if (instance->state == INSTANCE_RUNNING)
            cleared = false;
        else if (instance->state == INSTANCE_EXITED && container && container->restart_policy == RESTART_ALWAYS &&
                 (in_old_sandbox(pass, instance) || restart_target(restart, instance->id))) {
            restart_remove_record(pass, instance);
            cleared = false;
        }
    }
    return cleared && !streq(pass->runtime->sandbox_id, restart->sandbox_id);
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
    Restart *restart = &pass->history->restart;

    if (is_answered(pass, restart->token))
        notice_set_action(outcome_notice(pass->outcome, EVENT_RECYCLED,
                                         "Recycled the pod: new processes, a new sandbox and empty volumes."),
                          ACTION_RESTART, CAUSE_RELEASE, restart->rule);
    pass->history->unhealthy_since_usec = 0;
    restart_done(restart);
}

void recycle_advance(Pass *pass) {
    const Restart *restart = &pass->history->restart;
    usec_t deadline = pass->policy->start_deadline_usec;
    usec_t timeout = deadline == USEC_INFINITY ? RECYCLE_TIMEOUT_USEC : deadline;

    if (!restart->wiped) {
        /* Only the process that began a wipe knows how far it got. */
        pass_step(pass, restart->wipe_due ? STEP_WIPE : STEP_THAW, restart->sandbox_id, 0);
        return;
    }
    if (pod_is_ending(pass) || is_answered(pass, restart->token)) {
        recycle_finish(pass);
        return;
    }

    const Instance *intruder = find_intruder(pass);
    if (intruder) {
        _cleanup_free_ char *why = xasprintf("container %s started in the old sandbox", intruder->name);
        recycle_give_up(pass, why);
        return;
    }

    /* A pod that came back while the agent was away is not late: only the clearing up is left. */
    bool back = all_started_anew(pass) && !streq(pass->runtime->sandbox_id, restart->sandbox_id) &&
                pod_containers_ready(pass->pod, pass->history);
    if (!back && pass_reached(pass, usec_add(restart->began_usec, timeout)) && !pass->facts->node.blind) {
        _cleanup_free_ char *why = xasprintf("it was not ready again within %s", FORMAT_SPAN(timeout));
        recycle_give_up(pass, why);
        return;
    }

    bool started = clear_old_sandbox(pass) && all_started_anew(pass);
    if (started && back) {
        if (!streq(pass->policy->release_token, restart->token))
            recycle_finish(pass);
        else if (!pass->facts->node.blind)
            answer(pass, restart->token, TRUTH_TRUE, "Cleaned", "Nothing of the last tenant is left.");
    } else if (!started && restart->sandbox_stopped && pass->outcome->n_steps == 0)
        restart_nudge_kubelet(pass);
}

void recycle_want_condition(Pass *pass) {
    const Condition *current = &pass->pod->recycled;
    ConditionPatch *patch = &pass->outcome->patch.recycled;
    const History *history = pass->history;
    const char *token = pass->policy->release_token;

    if (pod_is_ending(pass) || pass->outcome->patch.released)
        return;

    if (!release_is_pending(pass)) {
        if (token && !is_answered(pass, token))
            answer(pass, token, TRUTH_TRUE, "Fresh", "The token came before the first container.");
        else if (current->is_gate && current->status == TRUTH_ABSENT)
            condition_want(patch, current, TRUTH_TRUE, "Fresh", "The pod has not been released yet.");
        return;
    }

    if (pass->policy->on_release == ON_RELEASE_NOOP && history->restart.cause != CAUSE_RELEASE &&
        !pass->policy->invalid) {
        answer(pass, token, TRUTH_FALSE, "NotCleaned", "OnRelease=Noop: the last tenant's data is still there.");
        return;
    }

    _cleanup_free_ char *why = release_deletion_reason(pass);
    const Blocked *blocked = why ? &history->blocked_delete : &history->blocked_restart;

    if (blocked->cause == CAUSE_RELEASE) {
        _cleanup_free_ char *message = xasprintf("Not %s (%s). %s", why ? "deleted" : "recycled",
                                                 string_or(why, "OnRelease=Restart"), block_remedies[blocked->block]);
        condition_want(patch, current, TRUTH_FALSE, block_names[blocked->block], message);
    } else if (!why && pass->policy->on_release == ON_RELEASE_RESTART)
        condition_want(patch, current, TRUTH_FALSE, "Recycling", "The pod is being cleaned.");
    else if (current->status == TRUTH_TRUE)
        condition_want(patch, current, TRUTH_FALSE, "Released", "The pod has not been cleaned.");
}
