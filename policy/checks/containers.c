#include "policy/checks/containers.h"

#include "policy/pass/progress.h"

#define NEW_RUN_PATIENCE_USEC (30 * USEC_PER_SEC)

/* The kubelet applies its rules to any exit, whoever has caused it, and then gives the other containers no grace. */
static bool stop_would_restart_all(const Pass *pass, const Container *container) {
    static const int32_t usual_codes[] = {0, 1, 137, 143};

    if (pass->pod->n_containers == 1 || container_last_run(pass, container)->exited)
        return false;
    FOREACH(code, usual_codes + 0, ELEMENTSOF(usual_codes))
        if (container_restarts_all_after(container, *code))
            return true;
    return false;
}

CheckResult check_restart_policy(const Pass *pass, const Candidate *candidate) {
    FOREACH(target, candidate->targets, candidate->n_targets) {
        if ((*target)->restart_policy != RESTART_ALWAYS)
            return check_blocked(BLOCK_RESTART_POLICY, NULL, 0);
        if (stop_would_restart_all(pass, *target))
            return check_blocked(BLOCK_RESTART_POLICY,
                                 xasprintf("container %s has a RestartAllContainers rule", (*target)->name), 0);
    }
    return check_passed();
}

/* Each start of a broken release can renew its rollout's deadline, which the kubelet's back-off lets run out. */
CheckResult check_hurried_restarts(const Pass *pass, const Candidate *candidate) {
    const History *history = pass->history;

    if (history->health.was_healthy || history->spacing.n_hurried < HURRIED_RESTARTS_MAX ||
        !streq(candidate->origin, pass->policy->origins[KEY_MAX_RESTART_DELAY]))
        return check_passed();
    return check_blocked(BLOCK_GAVE_UP,
                         xasprintf("%" PRIu64 " hurried restarts, and never healthy", history->spacing.n_hurried), 0);
}

/* What has held a deletion up is often what kept the pod down, like a registry or the peers that a budget counts. It
 * ends just as the kubelet tries again, and that run has a head start on any new pod. */
CheckResult check_new_run(const Pass *pass, const Candidate *candidate) {
    usec_t since = MAX(usec_add(candidate->due_usec, SETTLE_USEC), history_trouble(pass->history).usec);
    usec_t ready_since = pass->history->health.ready_since_usec;

    if (cause_has(candidate->cause, CAUSE_IS_DEADLINE) || cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP))
        return check_passed();
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        usec_t ends = usec_add(instance->created_usec + NEW_RUN_PATIENCE_USEC, pass->pod->start_budget_usec);

        if (ready_since != 0)
            ends = MAX(ends, ready_since + SETTLE_USEC);
        if (instance->state != INSTANCE_EXITED && instance->created_usec > since && pass->now < ends)
            return check_waiting("a new run to become ready", ends);
    }
    return check_passed();
}

CheckResult check_no_restart_under_way(const Pass *pass, _unused_ const Candidate *candidate) {
    if (restart_has_begun(&pass->history->restart) || recycle_has_begun(&pass->history->recycle))
        return check_waiting(NULL, 0);
    return check_passed();
}

CheckResult check_targets_exist(const Pass *pass, const Candidate *candidate) {
    FOREACH(target, candidate->targets, candidate->n_targets)
        if (pass->runtime->sandbox_id && container_last_run(pass, *target)->id)
            return check_passed();
    return check_waiting("the kubelet to show something to restart", 0);
}

/* The kubelet writes no status while it waits to start a frozen member. */
CheckResult check_exits_are_shown(const Pass *pass, const Candidate *candidate) {
    FOREACH(target, candidate->targets, candidate->n_targets)
        if (!cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP) && !status_shows_last_exit(pass, *target))
            return check_waiting("the status to show the last exit", 0);
    return check_passed();
}

/* A container that the kubelet starts during the wipe would cast doubt on it, and a rule's recycle follows an exit. */
CheckResult check_kubelet_has_restarted(const Pass *pass, _unused_ const Candidate *candidate) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const LastRun *run = container_last_run(pass, container);
        usec_t overdue = (run->exited ? run->exited_usec : run->seen_usec) + FIRST_CRASH_USEC;

        if (container->kind != CONTAINER_INIT && (run->exited || run->only_created) && pass->now < overdue)
            return check_asking("the kubelet to start a container again, or to back off", overdue);
    }
    return check_passed();
}

CheckResult check_marked_not_reusable(const Pass *pass, _unused_ const Candidate *candidate) {
    if (pass->pod->recycled.status == TRUTH_FALSE)
        return check_passed();
    return check_asking("the pod to show that it is not reusable", 0);
}
