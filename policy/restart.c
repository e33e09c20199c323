/* Restarts in place: when one is wanted, and the steps that see it through. */
#include "policy/pass.h"

/* Like the kubelet, leave time for SIGTERM even after a hook that used up the grace period. */
#define GRACE_MIN_USEC (2 * USEC_PER_SEC)
/* The kubelet does not back off after a first crash, so it is left to act. */
#define FIRST_CRASH_USEC (3 * USEC_PER_SEC)
#define KUBELET_PATIENCE_USEC (2 * USEC_PER_MINUTE)
#define SYNC_FIRST_USEC (500 * USEC_PER_MSEC)
#define SYNC_MAX_USEC (8 * USEC_PER_SEC)
#define SYNCS_PER_DOUBLING 6

void restart_add_target(Restart *restart, const char *name, const char *id) {
    *APPEND(restart->targets, restart->n_targets) = (Target){.name = xstrdup(name), .id = xstrdup(id)};
}

void restart_begin(Pass *pass, const Intent *intent, const char *token) {
    pass->history->restart = (Restart){
        .cause = intent->cause,
        .rule = xstrdup(intent->rule),
        .token = xstrdup(token),
        .began_usec = pass->now,
        .unrecorded = true,
    };
    pass->history->blocked_restart = (Blocked){0};
    pass->history->revision++;
}

/* A kubelet that is backing off looks at the pod again when the pod changes. */
void restart_nudge_kubelet(Pass *pass) {
    Restart *restart = &pass->history->restart;

    if (!pass_reached(pass, restart->sync_usec))
        return;
    pass->outcome->patch.sync = pass->now / USEC_PER_MSEC;
    restart->sync_usec =
        pass->now + usec_doubled(SYNC_FIRST_USEC, restart->n_syncs++ / SYNCS_PER_DOUBLING, SYNC_MAX_USEC);
    (void)pass_reached(pass, restart->sync_usec);
}

/* One at a time and oldest first: a record that outlived its successor would pass for the newest, with the kubelet
 * too. */
void restart_remove_record(Pass *pass, const Instance *instance) {
    FOREACH(step, pass->outcome->steps, pass->outcome->n_steps)
        if (step->kind == STEP_REMOVE && streq(runtime_view_find(pass->runtime, step->id)->name, instance->name))
            return;
    pass_step(pass, STEP_REMOVE, instance->id, 0);
}

static void stop_target(Pass *pass, const Container *container, Target *target) {
    const Restart *restart = &pass->history->restart;
    usec_t grace = pass->pod->grace_usec;
    Block block = gate_check(pass, BLOCK_NONE);

    /* Until the signal is sent, a pause still holds, and so does a kubelet that would not start the container again. */
    if (target->kill_usec == 0 && block != BLOCK_NONE && block != BLOCK_STATE_UNWRITABLE)
        return;
    if (target->hook_due) {
        pass_step(pass, STEP_HOOK, target->id, grace);
        return;
    }
    if (container->pre_stop.kind == HOOK_SLEEP &&
        !pass_reached(pass, restart->began_usec + MIN(container->pre_stop.sleep_usec, grace)))
        return;

    if (target->kill_usec == 0) {
        usec_t spent_on_hook = container->pre_stop.kind == HOOK_NONE ? 0 : pass->now - restart->began_usec;
        target->kill_usec = pass->now + MAX(usec_sub(grace, spent_on_hook), GRACE_MIN_USEC);
    }
    /* The runtime may have missed the earlier requests, so even a late one starts with SIGTERM. */
    pass_step(pass, STEP_STOP, target->id, MAX(usec_sub(target->kill_usec, pass->now), GRACE_MIN_USEC));
}

typedef enum Progress {
    PROGRESS_STOPPING,
    PROGRESS_REMOVING,
    PROGRESS_WAITING,
    PROGRESS_REPLACED,
} Progress;

static Progress advance_target(Pass *pass, Target *target) {
    const Container *container = pod_container(pass->pod, target->name);
    const ContainerHistory *past = history_container(pass->history, target->name);
    const Instance *newest = runtime_view_newest(pass->runtime, target->name);

    if (!container || !past)
        return PROGRESS_REPLACED;
    if (!streq(past->id, target->id))
        return newest && newest->state == INSTANCE_CREATED ? PROGRESS_WAITING : PROGRESS_REPLACED;
    if (!past->exited && newest) {
        stop_target(pass, container, target);
        return PROGRESS_STOPPING;
    }

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (streq(instance->name, target->name) && instance->state == INSTANCE_EXITED)
            restart_remove_record(pass, instance);
    return newest ? PROGRESS_REMOVING : PROGRESS_WAITING;
}

static void restart_finish(Pass *pass, bool replaced) {
    History *history = pass->history;
    Restart *restart = &history->restart;
    _cleanup_free_ char *names = NULL;

    FOREACH(target, restart->targets, restart->n_targets)
        string_extend(&names, ", ", "%s", target->name);

    Notice *notice = outcome_notice(pass->outcome, EVENT_RESTARTED, "Restarted %s in place because %s%s.", names,
                                    cause_phrases[restart->cause],
                                    replaced ? "" : "; the kubelet has yet to start the new container");
    notice_set_action(notice, ACTION_RESTART, restart->cause, restart->rule);
    if (restart->n_targets == 1) {
        notice->container = xstrdup(restart->targets[0].name);
        notice->container_id = xstrdup(restart->targets[0].id);
    }

    if (restart->cause == CAUSE_REQUEST) {
        string_set(&history->restart_done, restart->token);
        history->unhealthy_since_usec = 0;
        history->revision++;
    } else if (restart->cause != CAUSE_MAX_RESTART_DELAY) {
        bool quiet =
            history->restarted_usec == 0 || history->restarted_usec + BACKOFF_RESET_USEC <= restart->began_usec;

        history->restart_streak = quiet ? 0 : history->restart_streak + 1;
        history->restarted_usec = restart->began_usec;
    }
    restart_done(restart);
}

void restart_advance(Pass *pass) {
    Restart *restart = &pass->history->restart;
    Progress least = PROGRESS_REPLACED;
    bool awaits_kubelet = false;

    if (restart->cause == CAUSE_NONE)
        return;

    /* Nothing has been done before the first step, so until then it can still be called off. */
    if (restart->unrecorded && (pod_is_ending(pass) || gate_check(pass, BLOCK_NONE) != BLOCK_NONE)) {
        restart_done(restart);
        return;
    }
    if (restart->unrecorded && !pass_is_recorded(pass))
        return;
    restart->unrecorded = false;

    if (restart->cause == CAUSE_RELEASE) {
        recycle_advance(pass);
        return;
    }
    if (pod_is_ending(pass)) {
        restart_done(restart);
        return;
    }

    FOREACH(target, restart->targets, restart->n_targets) {
        Progress progress = advance_target(pass, target);

        least = MIN(least, progress);
        awaits_kubelet |= progress == PROGRESS_WAITING;
    }
    if (least != PROGRESS_STOPPING && restart->stopped_usec == 0)
        restart->stopped_usec = pass->now;

    if (least == PROGRESS_REPLACED ||
        (least != PROGRESS_STOPPING && pass_reached(pass, restart->stopped_usec + KUBELET_PATIENCE_USEC)))
        restart_finish(pass, least == PROGRESS_REPLACED);
    else if (awaits_kubelet)
        restart_nudge_kubelet(pass);
}

static bool request_is_pending(const Pass *pass) {
    const char *token = pass->policy->restart_token;

    return token && !streq(token, labels_get(&pass->pod->annotations, ANNOTATION_RESTARTED)) &&
           !streq(token, pass->history->restart_done);
}

/* When the kubelet's back-off for a crashed container is to be cut short. The exit must show in the pod's status
 * first, or removing its record would hide it. */
static usec_t backoff_cut_due(const Pass *pass, const Container *container, const ContainerHistory *past) {
    usec_t cap = pass->policy->max_restart_delay_usec;

    if (!past || !past->exited || container->restart_policy != RESTART_ALWAYS ||
        past->exited_usec < pass->history->counts_from_usec || !runtime_view_find(pass->runtime, past->id) ||
        !pass->runtime->sandbox_id || pod_waiting_for_image(pass->pod))
        return USEC_INFINITY;
    return usec_add(past->exited_usec, past->attempt == 0 ? MAX(cap, FIRST_CRASH_USEC) : cap);
}

static bool is_concerned(const Pass *pass, Cause cause, const Container *container) {
    const ContainerHistory *past = history_container(pass->history, container->name);
    const Strv *named = &pass->policy->restart_containers;

    if (cause == CAUSE_REQUEST)
        return named->n > 0 ? strv_contains(named, container->name) : container->kind != CONTAINER_INIT;
    if (cause == CAUSE_MAX_RESTART_DELAY)
        return backoff_cut_due(pass, container, past) <= pass->now && streq(container->exited_id, past->id);
    return past && past->restart_cause != CAUSE_NONE && past->restart_due_usec <= pass->now;
}

static usec_t spacing_ready(const Pass *pass) {
    const History *history = pass->history;
    usec_t cap = MIN(BACKOFF_MAX_USEC, pass->policy->max_restart_delay_usec);

    if (history->restarted_usec == 0)
        return 0;
    return history->restarted_usec + usec_doubled(BACKOFF_FIRST_USEC, history->restart_streak, cap);
}

static void consider(Intent *intent, Cause cause, const char *rule, usec_t due) {
    if (due != USEC_INFINITY && (intent->cause == CAUSE_NONE || due < intent->due_usec))
        *intent = (Intent){.cause = cause, .rule = rule, .due_usec = due};
}

static Intent automatic_restart(const Pass *pass) {
    const Policy *policy = pass->policy;
    Intent intent = {0};

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const ContainerHistory *past = history_container(pass->history, container->name);

        if (!past || policy->recovery == RECOVERY_NONE)
            continue;
        if (past->restart_cause != CAUSE_NONE)
            consider(&intent, past->restart_cause,
                     policy->origins[past->restart_cause == CAUSE_OOM ? KEY_ON_OOM : KEY_RECOVERY],
                     MAX(past->restart_due_usec, spacing_ready(pass)));
        consider(&intent, CAUSE_MAX_RESTART_DELAY, policy->origins[KEY_MAX_RESTART_DELAY],
                 backoff_cut_due(pass, container, past));
    }
    return intent;
}

/* A restart that the policy no longer asks for is dropped, and so is a blocked one once the pod is healthy without it.
 */
static void drop_outdated_wishes(Pass *pass) {
    const Policy *policy = pass->policy;
    const Blocked *blocked = &pass->history->blocked_restart;
    bool moot = pass->history->healthy && blocked->block != BLOCK_NONE && blocked->cause != CAUSE_REQUEST;

    FOREACH(past, pass->history->containers, pass->history->n_containers) {
        bool asked = past->restart_cause == CAUSE_OOM
                         ? policy->on_oom == ON_OOM_RESTART && policy->recovery != RECOVERY_NONE
                         : policy->recovery == RECOVERY_RESTART_POD;

        if (!asked || moot)
            past->restart_cause = CAUSE_NONE;
    }
}

static Block restart_policy_block(const Pass *pass, Cause cause) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->restart_policy != RESTART_ALWAYS && is_concerned(pass, cause, container))
            return BLOCK_RESTART_POLICY;
    return BLOCK_NONE;
}

static void try_restart(Pass *pass, Intent *intent) {
    Block specific = restart_policy_block(pass, intent->cause);
    bool any = false, hides_exit = false;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (is_concerned(pass, intent->cause, container)) {
            const ContainerHistory *past = history_container(pass->history, container->name);

            any |= past && past->id;
            hides_exit |= past && past->exited && runtime_view_find(pass->runtime, past->id) &&
                          !streq(container->exited_id, past->id);
        }
    if (!any && specific == BLOCK_NONE)
        return;

    intent->block = gate_check(pass, specific);
    if (intent->block != BLOCK_NONE || !gate_confirm(pass, intent, true))
        return;
    /* A crash must show in the pod's status before its record is removed. */
    if (hides_exit)
        return;

    Restart *restart = &pass->history->restart;
    restart_begin(pass, intent, intent->cause == CAUSE_REQUEST ? pass->policy->restart_token : NULL);
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const ContainerHistory *past = history_container(pass->history, container->name);
        HookKind hook = container->pre_stop.kind;

        if (!past || !past->id || !is_concerned(pass, intent->cause, container))
            continue;
        restart_add_target(restart, container->name, past->id);
        restart->targets[restart->n_targets - 1].hook_due =
            (hook == HOOK_EXEC || hook == HOOK_HTTP) && pass->pod->grace_usec > 0;
    }
}

static void try_recycle(Pass *pass, Intent *intent) {
    intent->block = gate_check(pass, BLOCK_NONE);
    /* The pod is marked as not reusable before it is touched. */
    if (intent->block == BLOCK_NONE && gate_confirm(pass, intent, false) && pass->pod->recycled.status == TRUTH_FALSE)
        recycle_begin(pass, intent);
}

void restart_decide(Pass *pass, bool may_begin) {
    const Restart *restart = &pass->history->restart;
    Intent *intent = &pass->outcome->restart;

    drop_outdated_wishes(pass);
    if (restart->cause != CAUSE_NONE || pod_is_ending(pass)) {
        pass->history->blocked_restart = (Blocked){0};
        return;
    }

    /* A request that can never be met stays pending, and must not stand in the way of the pod's recovery. */
    *intent = automatic_restart(pass);
    if (release_is_pending(pass) && pass->policy->on_release == ON_RELEASE_RESTART &&
        pass->outcome->deletion.cause != CAUSE_RELEASE)
        *intent = (Intent){.cause = CAUSE_RELEASE, .rule = pass->policy->origins[KEY_ON_RELEASE]};
    else if (request_is_pending(pass) &&
             (intent->cause == CAUSE_NONE || restart_policy_block(pass, CAUSE_REQUEST) == BLOCK_NONE))
        *intent = (Intent){.cause = CAUSE_REQUEST, .rule = ANNOTATION_RESTART};

    if (intent->cause != CAUSE_NONE && pass_reached(pass, intent->due_usec) && may_begin && !pass->pod->all_restarting)
        (intent->cause == CAUSE_RELEASE ? try_recycle : try_restart)(pass, intent);
    gate_report(pass, ACTION_RESTART, intent, &pass->history->blocked_restart, NULL);
}
