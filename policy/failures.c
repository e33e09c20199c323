/* Turns the runtime's records into failures, each counted once. A record that is missing proves nothing; one that has
 * a successor has ended, whether or not it is still there. */
#include "policy/pass.h"

/* An exit this near to an OOM in the same instance is put down to it. */
#define OOM_EXIT_WINDOW_USEC (5 * USEC_PER_SEC)
/* The kernel's report comes before the exit that it may cause. */
#define OOM_SURVIVAL_USEC (2 * USEC_PER_SEC)
#define EXIT_CODE_SIGTERM 143

bool container_is_finished(const Container *container, const History *history) {
    const ContainerHistory *past = history_container(history, container->name);

    return past && past->exited && past->exit_code >= 0 &&
           !container_restarts_after(container, (int32_t)past->exit_code);
}

/* The phase comes last: the kubelet sets it only after it has stopped the sidecars. */
bool pod_is_finished(const Pod *pod, const History *history) {
    bool mains_finished = true;

    FOREACH(container, pod->containers, pod->n_containers) {
        bool finished = container_is_finished(container, history);

        if (container->kind == CONTAINER_MAIN)
            mains_finished &= finished;
        else if (finished && history_container(history, container->name)->exit_code != 0)
            return true;
    }
    return mains_finished || pod_phase_is_final(pod);
}

static void note_trouble(Pass *pass, Cause cause, usec_t when) {
    History *history = pass->history;

    history->trouble = cause;
    history->trouble_usec = MAX(history->trouble_usec, when);
    history->ready_since_usec = 0;
}

static void want_restart(ContainerHistory *past, Cause cause, usec_t due) {
    if (past->id && !past->exited && past->restart_cause == CAUSE_NONE) {
        past->restart_cause = cause;
        past->restart_due_usec = due;
    }
}

/* The failure came at some time from when to latest. One that is dated less exactly than the span proves no rate. */
static void note_failure_limit(Pass *pass, usec_t when, usec_t latest) {
    History *history = pass->history;
    Rate limit = pass->policy->failure_limit;

    if (usec_sub(latest, when) > limit.span_usec)
        return;
    if (history->n_recent_failures == FAILURE_LIMIT_MAX)
        REMOVE(history->recent_failures, history->n_recent_failures, history->recent_failures);
    size_t i = history->n_recent_failures;
    (void)APPEND(history->recent_failures, history->n_recent_failures);
    for (; i > 0 && history->recent_failures[i - 1] > when; i--)
        history->recent_failures[i] = history->recent_failures[i - 1];
    history->recent_failures[i] = when;

    size_t n = history->n_recent_failures;
    if (history->limit_since_usec == 0 && limit.span_usec != USEC_INFINITY && n >= limit.count &&
        MAX(history->recent_failures[n - 1], latest) - history->recent_failures[n - limit.count] <= limit.span_usec) {
        history->limit_since_usec = pass->now;
        history->limit_reached = limit;
    }
}

static void note_failure(Pass *pass, Cause cause, usec_t when, usec_t latest) {
    History *history = pass->history;

    history->n_failures++;
    if (history->failing_since_usec == 0)
        history->failing_since_usec = pass->now;
    note_trouble(pass, cause, when);
    note_failure_limit(pass, when, latest);
}

/* The others follow once per failure, so they keep the pace of the failing container's back-off. */
static void want_others_restarted(Pass *pass, const Container *failed, int32_t exit_code) {
    if (pass->policy->recovery != RECOVERY_RESTART_POD || failed->kind == CONTAINER_INIT ||
        !container_restarts_after(failed, exit_code))
        return;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        ContainerHistory *past = history_container(pass->history, container->name);

        if (past && container != failed && container->kind != CONTAINER_INIT &&
            !restart_target(&pass->history->restart, past->id))
            want_restart(past, CAUSE_FAILURE, pass->now);
    }
}

static bool exit_is_intended(const Pass *pass, const Container *container, const ContainerHistory *past) {
    if (pass->pod->terminating || pass->history->deleted || restart_target(&pass->history->restart, past->id))
        return true;
    /* The kubelet replaces a container whose image was edited. */
    if (past->image_hash != container->image_hash)
        return true;
    if (pass->pod->all_restarting)
        return past->exit_code <= 0 || !container_rule_matches(container, (int32_t)past->exit_code);
    if (container->kind == CONTAINER_SIDECAR)
        return pod_is_finished(pass->pod, pass->history);
    /* A pod whose container is always restarted ends only because the kubelet has rejected or evicted it. */
    return container->restart_policy == RESTART_ALWAYS ? pod_phase_is_final(pass->pod) : past->exit_code == 0;
}

/* An exit whose record is gone. Its time is unknown, so it is dated as early as can be. */
static void note_unseen_exit(Pass *pass, const Container *container, const char *id, usec_t when) {
    note_failure(pass, CAUSE_FAILURE, when, pass->now);

    Notice *notice =
        outcome_notice(pass->outcome, EVENT_CONTAINER_FAILED,
                       "Container %s ended, and its record was gone before it could be read.", container->name);
    notice->reason = "Crashed";
    notice->container = xstrdup(container->name);
    notice->container_id = xstrdup(id);
}

static void note_exit(Pass *pass, const Container *container, ContainerHistory *past, const Instance *instance) {
    /* The date comes from the wall clock. If that has stepped, the exit still follows the one before. */
    past->exited = true;
    past->exit_code = MAX(instance->exit_code, 0) + (instance->exit_code < 0);
    past->exited_usec = MIN(MAX(instance->exited_usec, past->exited_usec), pass->now);
    past->restart_cause = CAUSE_NONE;

    if (past->exited_usec < pass->history->counts_from_usec || exit_is_intended(pass, container, past) ||
        streq(instance->sandbox_id, string_or(pass->history->restart.sandbox_id, "")))
        return;
    /* A start that fails has a code. This one was cut short by a restart of the runtime. */
    if (!instance->ran && instance->exit_code == 0)
        return;

    bool oom = streq(past->oom_id, past->id) && past->oom_usec + OOM_EXIT_WINDOW_USEC > past->exited_usec;
    note_failure(pass, oom ? CAUSE_OOM : CAUSE_FAILURE, past->exited_usec, past->exited_usec);
    want_others_restarted(pass, container, instance->exit_code);

    Notice *notice = outcome_notice(pass->outcome, EVENT_CONTAINER_FAILED,
                                    "Container %s exited with code %" PRIi32 "%s (failure %" PRIu64 " of this pod).",
                                    container->name, instance->exit_code,
                                    oom             ? " after an OOM kill"
                                    : instance->ran ? ""
                                                    : " without having started",
                                    pass->history->n_failures);
    notice->reason = oom ? "OOMKilled" : "Crashed";
    notice->container = xstrdup(container->name);
    notice->container_id = xstrdup(instance->id);
    notice->log_path = xstrdup(instance->log_path);
    notice->has_exit_code = true;
    notice->exit_code = instance->exit_code;
}

/* Counts the runs that ended unseen between the instance that is known and a newer one. */
static void note_missed_exits(Pass *pass, const Container *container, ContainerHistory *past, const Instance *newer) {
    const History *history = pass->history;
    bool pod_is_newer_than_ledger = !pass->pod->mirror && pass->pod->created_usec >= history->counts_from_usec;
    uint64_t expected = past->id ? past->attempt + 1 : pod_is_newer_than_ledger ? 0 : newer->attempt;
    usec_t when = MAX(MAX(past->exited_usec, history->counts_from_usec), MIN(pass->pod->created_usec, pass->now));

    /* An init container also runs again, having succeeded, when the sandbox is replaced. */
    if (pass->pod->terminating || history->deleted || pass->pod->all_restarting ||
        history->restart.cause == CAUSE_RELEASE || container->kind == CONTAINER_INIT)
        return;

    if (past->id && !past->exited && !runtime_view_find(pass->runtime, past->id) &&
        !restart_target(&history->restart, past->id) && past->image_hash == container->image_hash)
        note_unseen_exit(pass, container, past->id, when);
    for (uint64_t n = 0; expected + n < newer->attempt && n < FAILURE_LIMIT_MAX; n++)
        note_unseen_exit(pass, container, NULL, when);
}

/* The attempt starts again when the kubelet has lost its logs, and the clock can step back, but hardly both at once. */
static bool is_newer(const Instance *instance, const ContainerHistory *past) {
    return !past->id || instance->attempt > past->attempt || instance->created_at > past->created_at;
}

/* The kubelet may know of a deletion that a blind agent does not. So an exit that looks like an answer to SIGTERM is
 * judged only once the pod can be seen again, or the kubelet has restarted the container. */
static bool exit_awaits_news(const Pass *pass, const Container *container, const Instance *instance) {
    /* A success needs no excuse, and explains why the sidecars are stopped next. */
    if (container->restart_policy != RESTART_ALWAYS && instance->exit_code == 0)
        return false;
    return pass->facts->node.blind && (instance->exit_code == 0 || instance->exit_code == EXIT_CODE_SIGTERM) &&
           instance == runtime_view_newest(pass->runtime, instance->name) && pass->history->restart.cause == CAUSE_NONE;
}

static void observe_container(Pass *pass, const Container *container) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        if (!streq(instance->name, container->name))
            continue;

        ContainerHistory *past = history_ensure_container(pass->history, container->name);
        if (!streq(instance->id, past->id)) {
            if (!is_newer(instance, past) ||
                (instance->attempt < past->attempt && runtime_view_find(pass->runtime, past->id)))
                continue;
            note_missed_exits(pass, container, past, instance);
            string_set(&past->id, instance->id);
            past->attempt = instance->attempt;
            past->created_at = instance->created_at;
            past->image_hash = container->image_hash;
            past->exited = false;
            past->restart_cause = CAUSE_NONE;
        }
        if (instance->state == INSTANCE_EXITED && !past->exited && !exit_awaits_news(pass, container, instance))
            note_exit(pass, container, past, instance);
        else if (!past->exited && instance->state != INSTANCE_EXITED) /* its exit will be ours to judge */
            past->exited_usec = MAX(past->exited_usec, pass->history->counts_from_usec);
    }
}

static void observe_oom(Pass *pass, ContainerHistory *past) {
    past->oom_is_new = false;
    if (!pod_container(pass->pod, past->name) || pass->pod->terminating || pass->history->deleted)
        return;

    note_trouble(pass, CAUSE_OOM, past->oom_usec);
    if (pass->history->oom_since_usec == 0)
        pass->history->oom_since_usec = pass->now;
    if (pass->policy->on_oom == ON_OOM_RESTART && streq(past->oom_id, past->id) &&
        !restart_target(&pass->history->restart, past->id))
        want_restart(past, CAUSE_OOM, past->oom_usec + OOM_SURVIVAL_USEC);
}

void failures_observe(Pass *pass) {
    History *history = pass->history;
    Rate limit = pass->policy->failure_limit;

    if (limit.count != history->limit_reached.count || limit.span_usec != history->limit_reached.span_usec) {
        history->limit_since_usec = 0;
        history->limit_reached = (Rate){0};
    }

    /* Sidecars last: whether their exit is a failure depends on the others. */
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->kind != CONTAINER_SIDECAR)
            observe_container(pass, container);
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->kind == CONTAINER_SIDECAR)
            observe_container(pass, container);

    FOREACH(past, history->containers, history->n_containers)
        if (past->oom_is_new)
            observe_oom(pass, past);
}
