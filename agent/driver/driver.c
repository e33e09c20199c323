#include "agent/driver/driver.h"

#define FREEZE_RETRY_USEC (500 * USEC_PER_MSEC)

static usec_t now(const PodDriver *driver) {
    return driver->node->handlers->steps.now(driver->userdata);
}

static void wake_at(const PodDriver *driver, usec_t when) {
    if (when != 0 && when != USEC_INFINITY)
        driver->node->handlers->wake_at(driver->userdata, when);
}

static WorkloadCount count_workloads(const NodeDriver *node) {
    const PodDriver *driver = NULL;
    Census census = {0};

    LIST_FOREACH(driver, &node->pods, link)
        if (driver->pod)
            census_add(&census, driver->pod, &driver->history);
    return census_finish(&census);
}

static Neighbours survey_neighbours(const PodDriver *driver, const Resources *allocatable) {
    NeighbourSurvey survey = {.pod = driver->pod};
    const PodDriver *other = NULL;

    LIST_FOREACH(other, &driver->node->pods, link)
        if (other->pod)
            neighbours_add(&survey, other->pod, &other->history);

    Neighbours neighbours = neighbours_finish(&survey, allocatable);
    neighbours.n_replaced = replacements_count(&driver->node->limiter->replacements, &driver->ref, now(driver));
    return neighbours;
}

static Facts facts_without_census(const PodDriver *driver) {
    const DriverHandlers *handlers = driver->node->handlers;
    const Shared *shared = driver->node->limiter->shared;
    usec_t view_usec = handlers->steps.view_usec(driver->userdata);

    return (Facts){
        .pod = driver->pod,
        .runtime = driver->view,
        .vitals = driver->vitals,
        .policy = &driver->policy,
        .group = shared ? shared_find(shared, driver->policy.group) : NULL,
        .node = handlers->node_facts(driver->userdata),
        .is_frozen = driver->is_frozen,
        .now = now(driver),
        .confirmed_usec = MIN(driver->confirmed_usec, view_usec),
        .recorded_revision = driver->recorded_revision,
    };
}

Facts pod_driver_facts(const PodDriver *driver) {
    Facts facts = facts_without_census(driver);

    /* The census looks at every pod of the node. */
    if (driver->policy.pause_when_failing != 0 || (driver->shadow && driver->shadow->policy.pause_when_failing != 0))
        facts.node.workloads = count_workloads(driver->node);
    if (policy_may_replace(&driver->policy) || (driver->shadow && policy_may_replace(&driver->shadow->policy)))
        facts.neighbours = survey_neighbours(driver, facts.node.allocatable);
    return facts;
}

static void set_frozen(PodDriver *driver, bool is_wanted) {
    if (is_wanted == driver->is_frozen)
        return;

    driver->is_frozen = driver->node->handlers->freeze(driver->userdata, is_wanted);
    if (driver->is_frozen != is_wanted)
        wake_at(driver, now(driver) + FREEZE_RETRY_USEC);
    else if (is_wanted)
        wake_at(driver, now(driver));
}

void pod_driver_thaw(PodDriver *driver) {
    set_frozen(driver, false);
}

void pod_driver_reconcile(PodDriver *driver) {
    const DriverHandlers *handlers = driver->node->handlers;
    _cleanup_(outcome_done) Outcome outcome = {0};
    Facts facts = pod_driver_facts(driver);

    policy_reconcile(&facts, &driver->history, driver->node->limiter, driver->shadow, &outcome);
    driver->deletion = outcome.deletion;
    driver->restart = outcome.restart;
    wake_at(driver, outcome.wake_usec);
    set_frozen(driver, outcome.freeze);

    if (outcome.forget_logs)
        step_queue_stop_saving(&driver->steps);
    handlers->reconciled(driver->userdata, &outcome);
    handlers->save(driver->userdata);
    wake_at(driver, step_queue_sync(&driver->steps, outcome.steps, outcome.n_steps));
}

static void on_step_finished(void *userdata, const QueuedStep *queued, StepResult result, const char *message) {
    PodDriver *driver = userdata;
    const DriverHandlers *handlers = driver->node->handlers;
    _cleanup_(outcome_done) Outcome outcome = {0};

    if (queued->step.kind == STEP_CONFIRM && result == STEP_DONE)
        driver->confirmed_usec = queued->began_usec;

    Facts facts = facts_without_census(driver);
    policy_step_finished(&facts, &driver->history, driver->node->limiter, &queued->step, result,
                         string_or(message, "no reason is known"), &outcome);
    handlers->report(driver->userdata, &outcome);
    handlers->save(driver->userdata);
    wake_at(driver, facts.now);
}

void pod_driver_note_gone(PodDriver *driver) {
    const DriverHandlers *handlers = driver->node->handlers;
    _cleanup_(outcome_done) Outcome outcome = {0};

    policy_member_gone(&driver->ref, &driver->history, driver->view, driver->node->limiter, now(driver));
    policy_pod_gone(&driver->ref, &driver->history, driver->node->limiter,
                    handlers->node_facts(driver->userdata).delete_limit, now(driver), &outcome);
    if (outcome.n_notices == 0 && !outcome.forget_logs)
        return;
    handlers->report(driver->userdata, &outcome);
    handlers->save(driver->userdata);
}

void pod_driver_note_oom(PodDriver *driver, const char *container, const char *id, uint64_t count, Shortage shortage) {
    usec_t when = now(driver);

    history_note_oom(&driver->history, container, id, count, shortage, when);
    if (driver->shadow)
        history_note_oom(&driver->shadow->history, container, id, count, shortage, when);
}

uint64_t pod_driver_memory_threshold(const PodDriver *driver) {
    uint64_t live = driver->policy.restart_at_memory,
             other = driver->shadow ? driver->shadow->policy.restart_at_memory : 0;

    return live == 0 || other == 0 ? MAX(live, other) : MIN(live, other);
}

static void resolve_shadow(PodDriver *driver, const PolicySection *sections, size_t n_sections) {
    if (!driver->policy.shadow_origin) {
        shadow_free(TAKE_PTR(driver->shadow));
        return;
    }

    if (!driver->shadow)
        driver->shadow = NEW(Shadow);
    policy_done(&driver->shadow->policy);
    policy_resolve_shadow(sections, n_sections, driver->pod, &driver->shadow->policy);
}

bool pod_driver_resolve(PodDriver *driver, const PolicySection *sections, size_t n_sections) {
    _cleanup_free_ char *old_group = TAKE_PTR(driver->policy.group);

    driver->deletion = driver->restart = (Intent){0};
    policy_done(&driver->policy);
    if (driver->pod)
        policy_resolve(sections, n_sections, driver->pod, &driver->policy);
    resolve_shadow(driver, sections, n_sections);
    wake_at(driver, now(driver));
    return !streq(old_group, driver->policy.group);
}

void pod_driver_set_pod(PodDriver *driver, Pod *pod) {
    bool is_other = !pod || !streq(pod->ref.uid, driver->ref.uid);

    /* An eviction that is still queued must not be taken for the one that has ended the pod. */
    if (is_other || pod->terminating)
        step_queue_recall(&driver->steps);
    if (is_other) {
        step_queue_clear(&driver->steps);
        pod_driver_thaw(driver);
    }

    pod_free(driver->pod);
    driver->pod = pod;
    if (pod)
        pod_ref_copy(&driver->ref, &pod->ref);
}

void pod_driver_load_history(PodDriver *driver, History *history) {
    history_done(&driver->history);
    driver->history = *history;
    *history = (History){0};
    driver->queued_revision = driver->recorded_revision = driver->history.revision;
}

bool pod_driver_queue_revision(PodDriver *driver) {
    bool is_new = driver->queued_revision != driver->history.revision;

    driver->queued_revision = driver->history.revision;
    return is_new;
}

void pod_driver_note_recorded(PodDriver *driver, uint64_t revision) {
    if (revision <= driver->recorded_revision)
        return;
    driver->recorded_revision = revision;
    wake_at(driver, now(driver));
}

void pod_driver_init(PodDriver *driver, NodeDriver *node, const RuntimeView *view, void *userdata) {
    *driver = (PodDriver){
        .node = node,
        .userdata = userdata,
        .view = view,
        .steps = {.handlers = &node->handlers->steps,
                  .userdata = userdata,
                  .finished = on_step_finished,
                  .finished_userdata = driver},
    };
    LIST_INSERT_HEAD(&node->pods, driver, link);
}

void pod_driver_done(PodDriver *driver) {
    step_queue_clear(&driver->steps);
    pod_driver_thaw(driver);
    LIST_REMOVE(driver, link);
    history_done(&driver->history);
    policy_done(&driver->policy);
    shadow_free(driver->shadow);
    pod_free(driver->pod);
    pod_ref_done(&driver->ref);
}
