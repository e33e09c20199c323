/* Whether a pod is healthy, its two deadlines, and the condition that says so. */
#include "basic/timespan.h"
#include "policy/pass.h"

/* The status may still call an instance ready that the runtime has seen die. */
static bool container_is_ready(const Container *container, const History *history) {
    const ContainerHistory *past = history_container(history, container->name);

    return container->running && container->ready &&
           (!past || !past->id || (!past->exited && streq(past->id, container->id)));
}

static const Container *first_unready(const Pod *pod, const History *history) {
    FOREACH(container, pod->containers, pod->n_containers)
        if (container->kind != CONTAINER_INIT && !container_is_finished(container, history) &&
            !container_is_ready(container, history))
            return container;
    return NULL;
}

bool pod_containers_ready(const Pod *pod, const History *history) {
    return !first_unready(pod, history);
}

char *pod_describe_wait(const Pod *pod, const History *history) {
    const Container *container = first_unready(pod, history);

    /* While an init container waits, the others say only that the pod is initializing. */
    FOREACH(waiting, pod->containers, pod->n_containers)
        if (waiting->waiting_reason && !streq(waiting->waiting_reason, "PodInitializing"))
            return xasprintf("container %s is waiting: %s", waiting->name, waiting->waiting_reason);
    if (!container)
        return xstrdup("it keeps failing");
    if (container->waiting_reason)
        return xasprintf("container %s is waiting: %s", container->name, container->waiting_reason);
    return xasprintf("container %s is not ready", container->name);
}

static void become_healthy(Pass *pass) {
    History *history = pass->history;

    if (history->trouble != CAUSE_NONE || history->overdue != CAUSE_NONE ||
        (!history->healthy && pass->pod->healthy.status == TRUTH_FALSE))
        outcome_notice(pass->outcome, EVENT_RECOVERED, "The pod is healthy again.")->reason = "Recovered";

    history->healthy = history->was_healthy = true;
    history->trouble = history->overdue = CAUSE_NONE;
    history->failing_since_usec = history->oom_since_usec = history->limit_since_usec = 0;
    history->unhealthy_since_usec = history->covered_since_usec = 0;
}

/* A pod that is ready when its deadline falls still gets its settling time. So does one that turns out, after the
 * agent was away, to have been quiet for that long, or to be ready again by the date of its failure. */
bool health_may_settle(const Pass *pass, usec_t deadline) {
    const History *history = pass->history;

    return history->ready_since_usec != 0 &&
           (history->trouble_usec <= deadline || history->trouble_usec + SETTLE_USEC <= pass->now ||
            (history->trouble == CAUSE_FAILURE && history->ready_since_usec <= history->trouble_usec));
}

static void observe_deadline(Pass *pass) {
    History *history = pass->history;
    const Policy *policy = pass->policy;
    bool starting = !history->was_healthy;
    usec_t span = starting ? policy->start_deadline_usec : policy->unready_deadline_usec;
    usec_t since = starting ? history->covered_since_usec : history->unhealthy_since_usec;
    usec_t deadline = since != 0 ? usec_add(since, span) : USEC_INFINITY;

    if (!pass_reached(pass, deadline)) {
        history->overdue = CAUSE_NONE;
        return;
    }
    if (history->overdue != CAUSE_NONE || pass->facts->node.blind || health_may_settle(pass, deadline))
        return;
    /* The pod is not to blame for a restart that was asked for, unless it never ends. A recycle has its own time-out.
     */
    if (history->restart.cause == CAUSE_RELEASE ||
        (history->restart.cause == CAUSE_REQUEST &&
         !pass_reached(pass, history->restart.began_usec + BACKOFF_MAX_USEC)))
        return;

    history->overdue = starting ? CAUSE_START_DEADLINE : CAUSE_UNREADY_DEADLINE;

    _cleanup_free_ char *wait = pod_describe_wait(pass->pod, history);
    Notice *notice = outcome_notice(
        pass->outcome, starting ? EVENT_START_DEADLINE_EXCEEDED : EVENT_UNREADY_DEADLINE_EXCEEDED, "The pod %s %s: %s.",
        starting ? "has not become healthy within" : "has not been healthy for", FORMAT_SPAN(span), wait);
    notice_set_action(notice, policy->recovery == RECOVERY_NONE ? ACTION_NONE : ACTION_DELETE, history->overdue,
                      policy->origins[starting ? KEY_START_DEADLINE : KEY_UNREADY_DEADLINE]);
    notice->dry_run = policy->dry_run;
}

/* A pod that a starting kubelet refuses and kills also ends as Succeeded, if its containers exit with 0. */
static bool pod_has_completed(const Pod *pod) {
    FOREACH(container, pod->containers, pod->n_containers)
        if (container->kind == CONTAINER_MAIN && container->restart_policy == RESTART_ALWAYS)
            return false;
    return pod->phase == PHASE_SUCCEEDED && !pod->terminating;
}

void health_observe(Pass *pass) {
    History *history = pass->history;

    if (pod_has_completed(pass->pod))
        become_healthy(pass);
    if (pod_is_ending(pass)) {
        history->healthy &= history->trouble == CAUSE_NONE;
        return;
    }

    if (!pod_containers_ready(pass->pod, history))
        history->ready_since_usec = 0;
    else if (history->ready_since_usec == 0)
        history->ready_since_usec = pass->now;

    if (history->ready_since_usec != 0 && pass_reached(pass, history->ready_since_usec + SETTLE_USEC)) {
        if (!pass->facts->node.blind)
            become_healthy(pass);
        return;
    }

    history->healthy = false;
    if (history->was_healthy && history->unhealthy_since_usec == 0)
        history->unhealthy_since_usec = pass->now;
    if (history->was_healthy || !pass->pod->started || pass->policy->start_deadline_usec == USEC_INFINITY)
        history->covered_since_usec = 0;
    else if (history->covered_since_usec == 0)
        history->covered_since_usec = pass->now;
    observe_deadline(pass);
}

void health_want_condition(Pass *pass) {
    const History *history = pass->history;
    const Condition *current = &pass->pod->healthy;
    ConditionPatch *patch = &pass->outcome->patch.healthy;
    Cause cause = history->overdue != CAUSE_NONE ? history->overdue : history->trouble;

    if (cause != CAUSE_NONE) {
        _cleanup_free_ char *message = xasprintf("Not healthy since %s.", cause_phrases[cause]);
        condition_want(patch, current, TRUTH_FALSE, cause == CAUSE_FAILURE ? "Crashed" : cause_names[cause], message);
    } else if (history->healthy && current->status == TRUTH_FALSE)
        condition_want(patch, current, TRUTH_TRUE, "Recovered", "The containers are running and ready again.");
    else if (current->is_gate && current->status == TRUTH_ABSENT)
        condition_want(patch, current, TRUTH_TRUE, "NoFailures", "No container has failed.");
}
