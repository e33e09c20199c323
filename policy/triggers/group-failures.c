#include "policy/triggers/group-failures.h"

#include <signal.h>

#include "policy/observe/oom.h"
#include "policy/state/describe.h"

void group_failures_done(GroupFailures *failures) {
    free(failures->items);
}

/* A member follows a peer's failure if some failure of its own would ask the same. Restarts also stand in for a
 * deletion that not all can agree to. */
const char *group_restart_origin(const Policy *policy) {
    if (!policy->group)
        return NULL;
    return string_or(rule_lookup_action(policy, RULE_RESTART_GROUP), rule_lookup_action(policy, RULE_DELETE_GROUP));
}

const char *group_deletion_origin(const Policy *policy) {
    const char *origin = policy->group ? rule_lookup_action(policy, RULE_DELETE_GROUP) : NULL;

    if (origin || !policy->group || policy->failure_limit.count == 0)
        return origin;
    return policy->origins[KEY_FAILURE_LIMIT];
}

static void add_if_for_group(GroupFailures *failures, GroupFailure failure, RuleMatch match) {
    failure.origin = match.origin;
    failure.deletes = match.action == RULE_DELETE_GROUP;
    if (failure.deletes || (match.action == RULE_RESTART_GROUP && failure.can_restart))
        *APPEND(failures->items, failures->n) = failure;
}

/* As for RestartPod, the others have nothing to start anew with unless this one has run and will run again. */
static bool can_restart_group(const Pass *pass, const Exit *exit) {
    const Container *container = pod_container(pass->pod, exit->container);

    if (pass->history->member.ran_usec == 0)
        return false;
    if (!exit->container)
        return true;
    if (!container || container->kind == CONTAINER_INIT || exit->create_error)
        return false;
    return container->restart_policy == RESTART_ALWAYS;
}

static void add_exit(const Pass *pass, Exit *exit, GroupFailures *failures) {
    GroupFailure failure = {
        .notification = &exit->notification,
        .exit = exit,
        .container = exit->container,
        .latest_usec = MAX(exit->latest_usec, exit->died_usec),
        .counted_usec = exit->counted_usec,
        .run_usec = exit->container ? exit->run_usec : USEC_INFINITY,
        .can_restart = can_restart_group(pass, exit),
        .is_pending = exit_verdict(exit) == VERDICT_PENDING,
        .is_new = exit_is_open(exit) || exit->just_confirmed,
        .is_confirmed = exit->certainty == CERTAINTY_CONFIRMED,
        .is_settled = exit->settled,
        .is_unhealed = !exit->settled,
        .is_its_own = !exit->container || exit->oom || exit->code == EXIT_CODE_OF_SIGNAL(SIGKILL),
    };

    /* The kernel's word does for a kill, which no peer's leaving can have caused either. */
    failure.is_confirmed |= failure.is_its_own && exit->spontaneous;
    if (exit->stop == STOP_NONE)
        add_if_for_group(failures, failure, rule_lookup_exit(pass->policy, exit));
}

/* An exit that the kill has caused speaks for itself. */
static void add_oom(const Pass *pass, ContainerHistory *past, GroupFailures *failures) {
    const Instance *instance = runtime_view_find(pass->runtime, past->oom.id);
    GroupFailure failure = {
        .notification = &past->oom.notification,
        .container = past->name,
        .latest_usec = past->oom.usec,
        .counted_usec = past->oom.counted_usec != 0 ? past->oom.counted_usec : past->oom.usec,
        .can_restart = true,
        .is_new = oom_is_ready(pass, past),
        .is_confirmed = true,
        .is_settled = past->oom.counted_usec == 0 && !past->oom.is_new,
        .is_unhealed = past->oom.counted_usec != 0 && !past->oom.is_new,
        .is_its_own = true,
    };

    if (!instance || !streq(past->oom.id, past->run.id) || past->run.exited)
        return;
    failure.run_usec = usec_sub(past->oom.usec, instance->started_usec);
    add_if_for_group(failures, failure, rule_lookup_oom(pass->policy, pass->history, past));
}

GroupFailures group_failures(const Pass *pass) {
    GroupFailures failures = {0};

    if (!pass->policy->group)
        return failures;
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        add_exit(pass, exit, &failures);
    FOREACH(past, pass->history->containers, pass->history->n_containers)
        add_oom(pass, past, &failures);
    return failures;
}

/* Peers follow within milliseconds, which only the nodes' own clocks can tell apart. The server's bounds their error.
 */
Culprit group_failure_culprit(const Pass *pass, const GroupFailure *failure) {
    usec_t died = failure->exit && failure->exit->died_usec != 0 ? failure->exit->died_usec : failure->latest_usec;
    Moment bounds = server_time(&pass->facts->group->clock, died);
    usec_t wall = usec_sub(pass->facts->node.wall_usec, usec_sub(pass->now, died));

    return (Culprit){.stamp = MIN(MAX(wall, bounds.earliest), bounds.latest), .is_its_own = failure->is_its_own};
}

char *group_failure_describe(const GroupFailure *failure) {
    if (!failure->container)
        return xstrdup("lost its sandbox");
    if (!failure->exit)
        return xasprintf("had an OOM kill in container %s", failure->container);
    /* All nodes can read this, and the runtime's words may quote the pod's environment. */
    if (failure->exit->create_error)
        return xasprintf("failed first: container %s could not be created", failure->container);

    _cleanup_free_ char *how = exit_describe_end(failure->exit);
    return xasprintf("failed first: container %s %s", failure->container, how);
}
