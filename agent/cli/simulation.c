#include "agent/cli/simulation.h"

#include <signal.h>

#include "policy/state/rule-lookup.h"

#define START_USEC USEC_PER_DAY
#define RUN_USEC USEC_PER_SEC
#define SANDBOX_ID "sandbox"

typedef struct Simulation {
    Pod *pod;
    RuntimeView runtime;
    Labels node_labels;
    Facts facts;
    History history;
    DeleteLimiter limiter;

    /* Of the last pass. */
    Outcome outcome;
    Decision decision;
} Simulation;

static void simulation_done(Simulation *simulation) {
    runtime_view_done(&simulation->runtime);
    history_done(&simulation->history);
    limiter_done(&simulation->limiter);
    outcome_done(&simulation->outcome);
    decision_done(&simulation->decision);
}

void simulation_result_done(SimulationResult *result) {
    free(result->origin);
    free(result->message);
    free(result->restart_origin);
    *result = (SimulationResult){0};
}

const Container *injected_fault_container(const InjectedFault *fault, const Pod *pod) {
    FOREACH(container, pod->containers, pod->n_containers)
        if (fault->container ? streq(container->name, fault->container) : container->kind == CONTAINER_MAIN)
            return container;
    return NULL;
}

static void reconcile(Simulation *simulation) {
    outcome_done(&simulation->outcome);
    decision_done(&simulation->decision);
    simulation->decision =
        policy_preview(&simulation->facts, &simulation->history, &simulation->limiter, &simulation->outcome);
}

static void wait_until(Simulation *simulation, usec_t when) {
    simulation->facts.now = MAX(simulation->facts.now, when);
    reconcile(simulation);
}

static Instance *newest_run(Simulation *simulation, const Container *container) {
    RuntimeView *runtime = &simulation->runtime;

    return &runtime->instances[runtime_view_newest(runtime, container->name) - runtime->instances];
}

static void start_run(Simulation *simulation, Container *container, bool ready) {
    const Instance *last = runtime_view_newest(&simulation->runtime, container->name);
    usec_t now = simulation->facts.now;

    container->restart_count = last ? last->attempt + 1 : 0;
    container->running = container->started = true;
    container->ready = ready;
    free(container->id);
    container->id = xasprintf("%s-%" PRIu64, container->name, container->restart_count);
    *APPEND(simulation->runtime.instances, simulation->runtime.n_instances) = (Instance){
        .id = xstrdup(container->id),
        .sandbox_id = xstrdup(SANDBOX_ID),
        .name = xstrdup(container->name),
        .attempt = container->restart_count,
        .created_at = now,
        .created_usec = now,
        .started_usec = now,
        .state = INSTANCE_RUNNING,
    };
}

static void end_run(Simulation *simulation, Container *container, Death death) {
    Instance *run = newest_run(simulation, container);

    run->death = death;
    run->death.usec = run->exited_usec = simulation->facts.now;
    run->state = INSTANCE_EXITED;
    run->ran = true;
    run->exit_code = death.code;
    run->run_usec = run->exited_usec - run->started_usec;
    container->running = container->started = container->ready = false;
    string_set(&container->exited_id, run->id);
}

static void reset_status(Pod *pod) {
    pod->created_usec = START_USEC;
    pod->started = true;
    pod->phase = PHASE_PENDING;
    FOREACH(container, pod->containers, pod->n_containers) {
        container->running = container->started = container->ready = false;
        string_set(&container->id, NULL);
        string_set(&container->exited_id, NULL);
    }
}

/* Up to the victim, if that is an init container, and otherwise until the pod is healthy. */
static void start_pod(Simulation *simulation, const Container *victim) {
    Pod *pod = simulation->pod;

    reset_status(pod);
    reconcile(simulation);
    FOREACH(container, pod->containers, pod->n_containers) {
        start_run(simulation, container, container->kind != CONTAINER_INIT);
        if (container->kind != CONTAINER_INIT)
            continue;
        if (container == victim) {
            reconcile(simulation);
            return;
        }
        end_run(simulation, container, (Death){0});
    }
    pod->phase = PHASE_RUNNING;
    reconcile(simulation);
    wait_until(simulation, simulation->facts.now + SETTLE_USEC);
}

static bool any_oom_is_new(const History *history) {
    FOREACH(past, history->containers, history->n_containers)
        if (past->oom.is_new)
            return true;
    return false;
}

static void inject_fault(Simulation *simulation, Container *victim, const InjectedFault *fault) {
    bool is_oom = fault->oom_scope != OOM_SCOPE_UNKNOWN;
    Killer killer = is_oom && fault->signal == SIGKILL ? KILLER_OOM : KILLER_NONE;

    simulation->facts.now += RUN_USEC;
    victim->ready = false;
    if (is_oom)
        history_note_oom(&simulation->history, victim->name, victim->id, 1, (Shortage){.scope = fault->oom_scope},
                         simulation->facts.now);
    if (fault->exits)
        end_run(simulation, victim, (Death){.code = fault->code, .signal = fault->signal, .killer = killer});
    reconcile(simulation);
    /* A rule may have to know whether the container survives. */
    while (any_oom_is_new(&simulation->history) && simulation->outcome.wake_usec != 0)
        wait_until(simulation, simulation->outcome.wake_usec);
}

static const Notice *find_report(const Outcome *outcome) {
    FOREACH(notice, outcome->notices, outcome->n_notices)
        if (notice->event == EVENT_CONTAINER_FAILED || notice->event == EVENT_EXIT_IGNORED)
            return notice;
    return NULL;
}

/* The report of an ignored exit names no action, although MaxRestartDelaySec= still applies to it. */
static SimulationResult result_for_exit(const Simulation *simulation, const Notice *report) {
    Notice verdict = {.origin = xstrdup(report->origin), .message = xstrdup(report->message), .action = report->action};

    if (report->event == EVENT_EXIT_IGNORED)
        outcome_verdict(&simulation->outcome, simulation->facts.policy, simulation->facts.now, &verdict);
    if (verdict.action == ACTION_NONE)
        string_set(&verdict.origin, report->origin);
    return (SimulationResult){.action = verdict.action, .origin = verdict.origin, .message = verdict.message};
}

static SimulationResult result_for_oom(const Simulation *simulation, const Container *victim) {
    const Policy *policy = simulation->facts.policy;
    const History *history = &simulation->history;
    RuleMatch match = rule_lookup_oom(policy, history, history_container(history, victim->name));
    Notice verdict = {.origin = xstrdup(match.origin),
                      .message = xasprintf("A process in container %s was OOM-killed.", victim->name)};

    outcome_verdict(&simulation->outcome, policy, simulation->facts.now, &verdict);
    return (SimulationResult){.action = verdict.action, .origin = verdict.origin, .message = verdict.message};
}

static SimulationResult read_result(const Simulation *simulation, const Container *victim, const InjectedFault *fault) {
    const Notice *report = find_report(&simulation->outcome);

    if (report)
        return result_for_exit(simulation, report);
    if (fault->oom_scope != OOM_SCOPE_UNKNOWN)
        return result_for_oom(simulation, victim);
    return (SimulationResult){.message = xasprintf("Container %s has ended, and that is no failure.", victim->name)};
}

static Block block_when_due(Simulation *simulation, const Intent *intent) {
    wait_until(simulation, intent->due_usec);

    const Candidate *candidate = decision_find(&simulation->decision, intent->method, intent->cause);
    if (!candidate)
        return BLOCK_NONE;
    return policy_lasting_block(&simulation->facts, &simulation->history, &simulation->limiter, candidate);
}

static void find_blocks(Simulation *simulation, SimulationResult *result) {
    const Intent *deletion = &simulation->outcome.deletion, *restart = &simulation->outcome.restart;
    bool restart_is_first = restart->cause != CAUSE_NONE && restart->due_usec < deletion->due_usec;

    if (result->action == ACTION_NONE)
        return;
    result->block = block_when_due(simulation, result->action == ACTION_DELETE ? deletion : restart);

    bool deletion_waits = result->action == ACTION_DELETE && (restart_is_first || result->block != BLOCK_NONE);
    if (deletion_waits && restart->cause != CAUSE_NONE && !simulation->facts.policy->dry_run &&
        block_when_due(simulation, restart) == BLOCK_NONE)
        result->restart_origin = xstrdup(restart->origin);
}

SimulationResult simulation_run(const Config *config, const Policy *policy, Pod *pod, const InjectedFault *fault) {
    _cleanup_(simulation_done) Simulation simulation = {.pod = pod, .runtime.sandbox_id = xstrdup(SANDBOX_ID)};
    const Container *found = injected_fault_container(fault, pod);

    if (!found)
        return (SimulationResult){.message =
                                      xasprintf("The pod has no container %s.", string_or(fault->container, "to run"))};

    simulation.facts = (Facts){
        .pod = pod,
        .runtime = &simulation.runtime,
        .policy = policy,
        .node = {.state_writable = true,
                 .name = "node",
                 .labels = &simulation.node_labels,
                 .protected_namespaces = &config->protected_namespaces,
                 .delete_limit = config->delete_limit},
        .now = START_USEC,
    };

    Container *victim = &pod->containers[found - pod->containers];
    bool can_recur = !fault->exits || container_restarts_after(victim, fault->code);

    start_pod(&simulation, victim);
    inject_fault(&simulation, victim, fault);
    for (uint64_t n = 1; n < fault->times && can_recur; n++) {
        if (fault->exits)
            start_run(&simulation, victim, false);
        reconcile(&simulation);
        inject_fault(&simulation, victim, fault);
    }

    SimulationResult result = read_result(&simulation, victim, fault);
    find_blocks(&simulation, &result);
    return result;
}
