#include "policy/triggers/pending-restarts.h"

#include "policy/observe/health.h"
#include "policy/observe/oom.h"
#include "policy/pass/progress.h"

static bool restarts_survivor(RuleMatch match) {
    return match.action == RULE_RESTART_NOW || match.action == RULE_RESTART_POD;
}

static const char *exit_restarts_pod_by(const Pass *pass, const Exit *exit) {
    RuleMatch match = rule_lookup_exit(pass->policy, exit);

    return match.action == RULE_RESTART_POD ? match.origin : NULL;
}

/* The latest exit names the rule. */
static const char *failure_origin(const Pass *pass) {
    const Exits *exits = &pass->history->exits;

    for (size_t i = exits->n; i-- > 0;)
        if (exit_verdict(&exits->items[i]) == VERDICT_FAILURE && exit_restarts_pod_by(pass, &exits->items[i]))
            return exit_restarts_pod_by(pass, &exits->items[i]);
    return exits_have_only_unknown_failures(exits) ? exit_restarts_pod_by(pass, &unknown_failure) : NULL;
}

/* A rule that covers only the exit after a kill asks nothing for a survivor. */
static const char *oom_origin(const Pass *pass) {
    FOREACH(past, pass->history->containers, pass->history->n_containers) {
        RuleMatch match = past->oom.id ? rule_lookup_oom(pass->policy, pass->history, past) : (RuleMatch){0};

        if (restarts_survivor(match) && restarts_survivor(rule_lookup_survived_oom(pass->policy, pass->history, past)))
            return match.origin;
    }
    return NULL;
}

const char *pending_restart_origin(const Pass *pass, Cause cause) {
    return cause == CAUSE_OOM ? oom_origin(pass) : failure_origin(pass);
}

void pending_restarts_expire(Pass *pass) {
    const History *history = pass->history;

    FOREACH(past, history->containers, history->n_containers) {
        PendingRestart *pending = &past->pending;
        bool is_moot = recycle_has_begun(&history->recycle) || (history->health.healthy && pending->was_blocked);

        if (pending->cause == CAUSE_NONE)
            continue;
        if (is_moot || past->run.exited || !streq(pending->id, past->run.id) ||
            !pending_restart_origin(pass, pending->cause)) {
            free(pending->id);
            *pending = (PendingRestart){0};
        }
    }
}

static bool concerns_unrestartable(const Pass *pass, Cause cause) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->restart_policy != RESTART_ALWAYS &&
            history_container(pass->history, container->name)->pending.cause == cause)
            return true;
    return false;
}

/* A run has room for one cause. A second one brings the restart forward, or takes over if the first cannot be met. */
static void add_pending(const Pass *pass, ContainerHistory *past, Cause cause, usec_t due) {
    const LastRun *run = &past->run;
    PendingRestart *pending = &past->pending;

    if (!run->id || run->exited || restart_is_stopping(&pass->history->restart, run->id))
        return;
    if (pending->cause == CAUSE_NONE || (pending->cause != cause && concerns_unrestartable(pass, pending->cause))) {
        pending->cause = cause;
        pending->due_usec = due;
    }
    string_set(&pending->id, run->id);
    pending->due_usec = MIN(pending->due_usec, due);
    pending->was_blocked = false;
}

/* The others follow once per failure, so they keep the pace of the failing container's back-off. */
static void observe_failure(Pass *pass, const Exit *exit) {
    const Container *failed = pod_container(pass->pod, exit->container);

    if (!failed || failed->kind == CONTAINER_INIT || exit->code == EXIT_CODE_UNKNOWN ||
        !container_restarts_after(failed, (int32_t)exit->code) || exit_restarts_all(exit, failed))
        return;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        ContainerHistory *past = history_container(pass->history, container->name);

        if (container != failed && container->kind != CONTAINER_INIT && past->run.seen_usec <= exit->seen_usec)
            add_pending(pass, past, CAUSE_FAILURE, pass->now);
    }
}

static void observe_oom(Pass *pass, const ContainerHistory *victim) {
    RuleMatch match = rule_lookup_oom(pass->policy, pass->history, victim);

    /* An exit that it has caused speaks for itself. */
    if (!streq(victim->oom.id, victim->run.id) || victim->run.exited || !restarts_survivor(match))
        return;
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        ContainerHistory *past = history_container(pass->history, container->name);

        if (past == victim || (match.action == RULE_RESTART_POD && container->kind != CONTAINER_INIT))
            add_pending(pass, past, CAUSE_OOM, victim->oom.usec + OOM_SURVIVAL_USEC);
    }
}

void pending_restarts_observe(Pass *pass) {
    const History *history = pass->history;

    pending_restarts_expire(pass);
    FOREACH(past, history->containers, history->n_containers)
        if (oom_is_ready(pass, past))
            observe_oom(pass, past);
    FOREACH(exit, history->exits.items, history->exits.n)
        if (exit->just_confirmed && exit_restarts_pod_by(pass, exit) && !health_seems_recovered(pass))
            observe_failure(pass, exit);
}

static const PendingRestart *pending_of(const Pass *pass, const Container *container) {
    return &history_container(pass->history, container->name)->pending;
}

typedef bool ContainerFilter(const Container *container);

static bool is_any(_unused_ const Container *container) {
    return true;
}

static bool is_restartable(const Container *container) {
    return container->restart_policy == RESTART_ALWAYS;
}

static bool is_not_restartable(const Container *container) {
    return !is_restartable(container);
}

/* Restarts are spaced, so one takes along the containers that are due for the other cause, where they allow it. */
static void propose_for_cause(const Pass *pass, Cause cause, ContainerFilter *filter, Decision *decision) {
    Candidate candidate = {.method = METHOD_RESTART, .cause = cause};
    usec_t first_due = USEC_INFINITY;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (filter(container) && pending_of(pass, container)->cause == cause)
            first_due = MIN(first_due, pending_of(pass, container)->due_usec);
    candidate.origin = first_due != USEC_INFINITY ? pending_restart_origin(pass, cause) : NULL;
    if (!candidate.origin)
        return;

    candidate.due_usec = MAX(first_due, restart_spacing_ends(pass));
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const PendingRestart *pending = pending_of(pass, container);
        bool is_due = pending->cause != CAUSE_NONE && pending->due_usec <= MAX(pass->now, candidate.due_usec);

        if (is_due && (pending->cause == cause ? filter(container) : is_restartable(container)))
            candidate_add_target(&candidate, container);
    }
    decision_add(decision, candidate);
}

static bool oom_restarts_pod(const Pass *pass) {
    FOREACH(past, pass->history->containers, pass->history->n_containers)
        if (past->oom.id && rule_lookup_oom(pass->policy, pass->history, past).action == RULE_RESTART_POD)
            return true;
    return false;
}

/* RestartPod is all or none. A container that has survived a kill does not depend on the others that have. */
void pending_restarts_propose(const Pass *pass, Decision *decision) {
    propose_for_cause(pass, CAUSE_FAILURE, is_any, decision);
    if (oom_restarts_pod(pass)) {
        propose_for_cause(pass, CAUSE_OOM, is_any, decision);
        return;
    }
    propose_for_cause(pass, CAUSE_OOM, is_restartable, decision);
    propose_for_cause(pass, CAUSE_OOM, is_not_restartable, decision);
}

void pending_restarts_note_decision(Pass *pass, const Decision *decision) {
    FOREACH(candidate, decision->candidates, decision->n_candidates)
        FOREACH(target, candidate->targets, candidate->n_targets) {
            PendingRestart *pending = &history_container(pass->history, (*target)->name)->pending;

            pending->was_blocked |= pending->cause == candidate->cause && candidate_is_blocked(candidate);
        }
}
