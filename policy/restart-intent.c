/* When a restart in place or a recycle is wanted, and when it may begin. */
#include "policy/restart-intent.h"

#include "policy/actions/recycle.h"
#include "policy/actions/restart.h"
#include "policy/checks/checks.h"
#include "policy/observe/health.h"
#include "policy/observe/oom.h"
#include "policy/observe/rule-causes.h"
#include "policy/pass/progress.h"
#include "policy/state/describe.h"
#include "policy/state/rule-lookup.h"
#include "policy/triggers/doubts.h"
#include "policy/triggers/group.h"
#include "policy/triggers/memory.h"
#include "policy/triggers/release.h"
#include "policy/triggers/requests.h"

/* The kubelet does not back off after a first crash, so it is left to act. */
#define FIRST_CRASH_USEC (3 * USEC_PER_SEC)
/* With Action=RestartNow, a container that exits at once is still started only this often. */
#define RESTART_NOW_PACE_USEC USEC_PER_SEC

static void wish_clear(PendingRestart *pending) {
    free(pending->id);
    *pending = (PendingRestart){0};
}

static void wish_restart(const Pass *pass, ContainerHistory *past, Cause cause, usec_t due) {
    const LastRun *run = &past->run;

    if (run->id && !run->exited && past->pending.cause == CAUSE_NONE &&
        !restart_target(&pass->history->restart, run->id))
        past->pending = (PendingRestart){cause, xstrdup(run->id), due};
}

/* The others follow once per failure, so they keep the pace of the failing container's back-off. */
static void wish_others_restarted(Pass *pass, const Exit *exit) {
    const Container *failed = pod_container(pass->pod, exit->container);

    if (!failed || failed->kind == CONTAINER_INIT || exit->code == EXIT_CODE_UNKNOWN ||
        !container_restarts_after(failed, (int32_t)exit->code) || exit_restarts_all(exit, failed))
        return;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        ContainerHistory *past = history_container(pass->history, container->name);

        if (container != failed && container->kind != CONTAINER_INIT && past->run.seen_usec <= exit->seen_usec)
            wish_restart(pass, past, CAUSE_FAILURE, pass->now);
    }
}

/* A wish ends with its run, with the policy that asked for it, with the tenancy, and once the pod has recovered without
 * it. */
static void drop_outdated_wishes(Pass *pass) {
    const History *history = pass->history;
    const Blocked *blocked = &history->gate.restart;
    bool moot = history->health.healthy && blocked->block != BLOCK_NONE && blocked->cause != CAUSE_REQUEST;

    moot |= recycle_has_begun(&history->recycle);
    FOREACH(past, history->containers, history->n_containers)
        if (moot || past->run.exited || !streq(past->pending.id, past->run.id) ||
            !restart_is_asked_by(pass, past->pending.cause))
            wish_clear(&past->pending);
}

static void wish_restart_for_oom(Pass *pass, const ContainerHistory *victim) {
    bool restarts_pod = rule_says(rule_for_oom(pass->policy, pass->history, victim), RULE_RESTART_POD);

    /* An exit that it has caused speaks for itself. */
    if (!streq(victim->oom.id, victim->run.id) || victim->run.exited || !oom_restarts_by(pass, victim))
        return;
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        ContainerHistory *past = history_container(pass->history, container->name);

        if (past == victim || (restarts_pod && container->kind != CONTAINER_INIT))
            wish_restart(pass, past, CAUSE_OOM, victim->oom.usec + OOM_SURVIVAL_USEC);
    }
}

void restart_wishes_observe(Pass *pass) {
    const History *history = pass->history;

    drop_outdated_wishes(pass);
    if (pass->policy->recovery == RECOVERY_NONE)
        return;

    FOREACH(past, history->containers, history->n_containers)
        if (oom_is_ready(pass, past))
            wish_restart_for_oom(pass, past);
    FOREACH(exit, history->exits.items, history->exits.n)
        if (exit->just_confirmed && exit_restarts_pod_by(pass, exit) && !health_seems_recovered(pass))
            wish_others_restarted(pass, exit);
}

static usec_t backoff_cap(const Pass *pass, const ContainerHistory *past, const Instance *record) {
    if (rule_against_backoff(pass, past))
        return usec_sub(RESTART_NOW_PACE_USEC, record->run_usec);
    return pass->policy->max_restart_delay_usec;
}

static const char *backoff_cap_origin(const Pass *pass, const Container *container) {
    const PolicySection *rule = rule_against_backoff(pass, history_container(pass->history, container->name));

    return rule ? rule->origin : pass->policy->origins[KEY_MAX_RESTART_DELAY];
}

/* When the kubelet's back-off for a dead container is to be cut short. */
static usec_t backoff_cut_due(const Pass *pass, const Container *container) {
    const LastRun *run = container_last_run(pass, container);
    const Instance *record = runtime_view_find(pass->runtime, run->id);

    if (!run->exited || run->exit_code == EXIT_CODE_UNKNOWN || run->exited_usec < pass->history->counts_from_usec)
        return USEC_INFINITY;
    if (!container_restarts_after(container, (int32_t)run->exit_code) || !record)
        return USEC_INFINITY;
    /* In a new sandbox it may be waiting for the init containers. */
    if (!streq(record->sandbox_id, pass->runtime->sandbox_id) || pod_waiting_for_image(pass))
        return USEC_INFINITY;

    usec_t cap = backoff_cap(pass, history_container(pass->history, container->name), record);
    return usec_add(run->exited_usec, run->attempt == 0 ? MAX(cap, FIRST_CRASH_USEC) : cap);
}

static bool backoff_can_be_cut(const Pass *pass, const Container *container) {
    return container->restart_policy == RESTART_ALWAYS && backoff_cut_due(pass, container) <= pass->now;
}

/* An exit must show in the pod's status first, or removing its record would hide it. */
static bool status_shows_last_exit(const Pass *pass, const Container *container) {
    const LastRun *run = container_last_run(pass, container);

    return !run->exited || !runtime_view_find(pass->runtime, run->id) || streq(container->exited_id, run->id);
}

static bool is_concerned(const Pass *pass, Cause cause, const Container *container) {
    const PendingRestart *pending = &history_container(pass->history, container->name)->pending;
    const Strv *named = &pass->policy->restart_containers;

    if (cause == CAUSE_REQUEST)
        return named->n > 0 ? strv_contains(named, container->name) : container->kind != CONTAINER_INIT;
    if (cause == CAUSE_MAX_RESTART_DELAY)
        return backoff_can_be_cut(pass, container) && status_shows_last_exit(pass, container);
    if (cause == CAUSE_MEMORY)
        return memory_needs_restart(pass, container) && container->restart_policy == RESTART_ALWAYS;
    if (cause == CAUSE_GROUP)
        return group_restart_concerns(pass, container);
    return pending->cause != CAUSE_NONE && pending->due_usec <= pass->now;
}

/* One container that can be restarted is enough. */
static Block memory_block(const Pass *pass) {
    Block block = BLOCK_NOT_LEAKING;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        if (is_concerned(pass, CAUSE_MEMORY, container))
            return BLOCK_NONE;
        if (memory_needs_restart(pass, container))
            block = BLOCK_RESTART_POLICY;
    }
    return block;
}

static Block restart_policy_block(const Pass *pass, Cause cause) {
    bool any_can_be_cut = false;

    if (cause == CAUSE_MEMORY)
        return memory_block(pass);
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        if (container->restart_policy != RESTART_ALWAYS && is_concerned(pass, cause, container))
            return BLOCK_RESTART_POLICY;
        any_can_be_cut |= backoff_can_be_cut(pass, container);
    }
    return cause == CAUSE_MAX_RESTART_DELAY && !any_can_be_cut ? BLOCK_RESTART_POLICY : BLOCK_NONE;
}

static usec_t spacing_ready(const Pass *pass) {
    const RestartSpacing *spacing = &pass->history->spacing;
    usec_t cap = MIN(BACKOFF_MAX_USEC, pass->policy->max_restart_delay_usec);

    if (spacing->last_usec == 0)
        return 0;
    return spacing->last_usec + usec_doubled(BACKOFF_FIRST_USEC, spacing->streak, cap);
}

static Intent automatic_restart(const Pass *pass) {
    const char *const *origins = pass->policy->origins;
    Intent intent = {0}, impossible = {0}, memory = {0};

    if (pass->policy->recovery == RECOVERY_NONE)
        return intent;

    intent = group_restart(pass, spacing_ready(pass));
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const PendingRestart *pending = &history_container(pass->history, container->name)->pending;

        if (pending->cause != CAUSE_NONE)
            intent_consider(&intent, pending->cause, restart_is_asked_by(pass, pending->cause),
                            MAX(pending->due_usec, spacing_ready(pass)));
        intent_consider(container->restart_policy == RESTART_ALWAYS ? &intent : &impossible, CAUSE_MAX_RESTART_DELAY,
                        backoff_cap_origin(pass, container), backoff_cut_due(pass, container));
        if (memory_is_over(pass, container))
            memory = (Intent){.cause = CAUSE_MEMORY, .origin = origins[KEY_RESTART_AT_MEMORY]};
    }

    bool goes_first = intent.cause != CAUSE_NONE && intent.due_usec <= pass->now &&
                      restart_policy_block(pass, intent.cause) == BLOCK_NONE;
    if (memory.cause != CAUSE_NONE && !goes_first && (intent.cause == CAUSE_NONE || memory_block(pass) == BLOCK_NONE))
        return memory;
    /* A back-off that cannot be cut is reported, but does not stand in the way of anything else. */
    return intent.cause != CAUSE_NONE ? intent : impossible;
}

static void try_restart(Pass *pass, Intent *intent) {
    const Pod *pod = pass->pod;
    Block specific = restart_policy_block(pass, intent->cause);
    bool any = false, hides_exit = false;

    FOREACH(container, pod->containers, pod->n_containers)
        if (is_concerned(pass, intent->cause, container)) {
            any |= container_last_run(pass, container)->id != NULL;
            hides_exit |= !status_shows_last_exit(pass, container);
        }
    if (specific == BLOCK_NONE && (!any || !pass->runtime->sandbox_id)) {
        pass_debug(pass, "Waiting for the kubelet to show something to restart.");
        return;
    }

    if (pass->history->eviction.state == EVICTION_SENDING) {
        pass_debug(pass, "Waiting for the result of the eviction.");
        return;
    }

    intent->block = gate_check(pass, intent->cause, specific);
    if (intent->block != BLOCK_NONE || (intent->cause == CAUSE_MEMORY && !memory_take_turn(pass, intent)))
        return;
    if (!gate_confirm(pass, intent, true) || hides_exit)
        return;
    if (intent->cause == CAUSE_GROUP && !group_is_ready(pass, intent))
        return;

    restart_begin(pass, intent);
    FOREACH(container, pod->containers, pod->n_containers)
        if (container_last_run(pass, container)->id && is_concerned(pass, intent->cause, container))
            restart_add_target(pass, container);
}

static void try_telling_group(Pass *pass, Intent *intent) {
    intent->block = gate_check(pass, intent->cause, BLOCK_NONE);
    if (intent->block == BLOCK_NONE)
        group_tell(pass, intent, ACTION_RESTART);
}

/* A container that the kubelet starts during the wipe would cast doubt on it, and a rule's recycle follows an exit. */
static bool await_kubelets_restart(Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const LastRun *run = container_last_run(pass, container);
        usec_t overdue = (run->exited ? run->exited_usec : run->seen_usec) + FIRST_CRASH_USEC;

        if (container->kind == CONTAINER_INIT || (!run->exited && !run->only_created) || pass->now >= overdue)
            continue;
        pass_debug(pass, "Waiting for the kubelet to start container %s again, or to back off.", container->name);
        pass_wake_at(pass, overdue);
        return true;
    }
    return false;
}

static void try_recycle(Pass *pass, Intent *intent) {
    intent->block = gate_check(pass, intent->cause, BLOCK_NONE);
    pass->recycles_by_rule = intent->block == BLOCK_NONE && intent->cause != CAUSE_RELEASE;
    if (pass->recycles_by_rule && await_kubelets_restart(pass))
        return;
    /* The pod is marked as not reusable before it is touched. */
    if (intent->block == BLOCK_NONE && gate_confirm(pass, intent, false) && pass->pod->recycled.status == TRUTH_FALSE)
        recycle_begin(pass, intent);
}

/* A recycle does not wait for a restart that is under way. */
static Intent wanted_recycle(const Pass *pass) {
    const Policy *policy = pass->policy;

    if (release_is_pending(pass) && policy->on_release == ON_RELEASE_RESTART &&
        pass->outcome->deletion.cause != CAUSE_RELEASE)
        return (Intent){.cause = CAUSE_RELEASE, .origin = policy->origins[KEY_ON_RELEASE]};

    /* A rule's recycle that is held back must not stand in the way of a request. */
    if (restart_request_is_pending(pass) &&
        gate_check(pass, CAUSE_FAILURE, BLOCK_NONE) != gate_check(pass, CAUSE_REQUEST, BLOCK_NONE))
        return (Intent){0};

    _cleanup_free_ char *doubt = ruled_deletion_reason(pass, &(Intent){0});
    return doubt ? (Intent){0} : ruled_recycle(pass);
}

static Intent wanted_restart(const Pass *pass) {
    if (pass->history->restart.state != RESTART_IDLE)
        return (Intent){0};

    /* A request that can never be met stays pending, and must not stand in the way of the pod's recovery. */
    Intent automatic = automatic_restart(pass);
    if (restart_request_is_pending(pass) &&
        (automatic.cause == CAUSE_NONE || restart_policy_block(pass, CAUSE_REQUEST) == BLOCK_NONE))
        return (Intent){.cause = CAUSE_REQUEST, .origin = ANNOTATION_RESTART};
    return automatic;
}

/* Delete beats restart, but a deletion that has to wait does not keep the pod from recovering. */
static bool deletion_goes_first(const Pass *pass) {
    const Intent *deletion = &pass->outcome->deletion;

    if (deletion->cause == CAUSE_NONE || deletion->due_usec > pass->now)
        return false;
    if (deletion->block != BLOCK_NONE && deletion->block != BLOCK_DRY_RUN)
        return false;
    return pass->history->deletion.retry_usec <= pass->now;
}

static char *describe_cause(const Pass *pass, Cause cause) {
    if (cause == CAUSE_MEMORY)
        return memory_describe(pass, false);
    if (cause == CAUSE_GROUP)
        return group_describe(pass, ACTION_RESTART);
    return history_describe_cause(pass->history, pass->policy, cause);
}

void restart_decide(Pass *pass) {
    Intent *intent = &pass->outcome->restart;
    bool is_recycle = false;

    drop_outdated_wishes(pass);
    if (pass->history->recycle.state == RECYCLE_IDLE && !pod_is_ending(pass)) {
        *intent = wanted_recycle(pass);
        is_recycle = intent->cause != CAUSE_NONE;
        if (!is_recycle)
            *intent = wanted_restart(pass);
    }

    pass_wake_at(pass, intent->due_usec);
    if (intent->cause != CAUSE_NONE && pass->now >= intent->due_usec && !deletion_goes_first(pass) &&
        !pass->pod->all_restarting) {
        if (is_recycle)
            try_recycle(pass, intent);
        else if (intent->cause == CAUSE_GROUP && group_must_be_told(pass, ACTION_RESTART))
            try_telling_group(pass, intent);
        else
            try_restart(pass, intent);
    }

    bool has_begun =
        is_recycle ? pass->history->recycle.state != RECYCLE_IDLE : pass->history->restart.state != RESTART_IDLE;
    _cleanup_free_ char *facts = describe_cause(pass, intent->cause);
    gate_report(pass, ACTION_RESTART, has_begun ? &(Intent){0} : intent, facts);
}
