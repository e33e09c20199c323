/* Drives policy/ as the daemon does: sources wake entries, and each reconcile's outcome is carried out. */
#include "test/sim/sim.h"

SimPod *entry_truth(const Slot *slot) {
    return slot->pod && slot->entry && streq(slot->pod->uid, slot->entry->uid) ? slot->pod : NULL;
}

static void wake_all(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            slot->entry->wake_usec = sim.now;
}

static void resolve_policy(SimEntry *entry) {
    policy_done(&entry->policy);
    policy_resolve(sim.sections, N_WORKLOADS, entry->pod, &entry->policy);
    entry->wake_usec = sim.now;
}

void agent_reload(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            resolve_policy(slot->entry);
}

static void take_pod(SimEntry *entry, Pod *pod) {
    if (entry->pod && pod->version < entry->pod->version) {
        pod_free(pod);
        return;
    }
    pod_free(entry->pod);
    entry->pod = pod;
    resolve_policy(entry);
}

static void read_runtime(Slot *slot) {
    SimEntry *entry = slot->entry;

    runtime_view_done(&entry->runtime);
    if (entry_truth(slot))
        entry->runtime = view_runtime(slot->pod);
    entry->next_runtime_usec = 0;
    entry->wake_usec = sim.now;
}

static void read_node(void) {
    if (labels_equal(&sim.agent.node_labels, &sim.node_labels))
        return;
    labels_done(&sim.agent.node_labels);
    sim.agent.node_labels = labels_copy(&sim.node_labels);
    wake_all();
}

void agent_read_anew(Slot *slot) {
    take_pod(slot->entry, view_pod(slot->pod));
    read_runtime(slot);
    read_node();
}

static void entry_open(Slot *slot) {
    SimEntry *entry = slot->entry = NEW(SimEntry);

    name_format(entry->uid, "%s", slot->pod->uid);
    entry->history.counts_from_usec = sim.born_usec;
    disk_read_history(slot, entry->uid, &entry->history);
    entry->recorded_revision = entry->history.revision;
    agent_read_anew(slot);
}

static void entry_close(Slot *slot) {
    SimEntry *entry = TAKE_PTR(slot->entry);

    steps_abandon(entry);
    pod_free(entry->pod);
    pod_free(entry->next_pod);
    policy_done(&entry->policy);
    runtime_view_done(&entry->runtime);
    history_done(&entry->history);
    cJSON_Delete(entry->writing);
    free(entry);
}

void agent_kill(void) {
    Agent *agent = &sim.agent;

    trace(NULL, "the agent is killed");
    disk_interrupt();
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry) {
            FOREACH(operation, slot->entry->operations, slot->entry->n_operations)
                tally.killed_during[operation->step.kind]++;
            entry_close(slot);
        }
    labels_done(&agent->node_labels);
    budget_done(&agent->budget);
    *agent = (Agent){.life = agent->life, .start_usec = sim.now + SECONDS(below(one_in(5) ? 90 : 4))};
}

static void agent_start(void) {
    trace(NULL, "the agent starts");
    sim.agent = (Agent){.up = true, .writable = true, .life = sim.agent.life + 1};
    disk_read_budget(&sim.agent.budget);
    sim.agent.written_budget = sim.agent.budget.revision;
}

void agent_note_oom(Slot *slot, const Box *box, const Run *run) {
    if (!entry_truth(slot))
        return;
    history_note_oom(&slot->entry->history, box->spec->name, run->id, 1, sim.now);
    slot->entry->wake_usec = sim.now;
}

static Facts entry_facts(const SimEntry *entry) {
    return (Facts){
        .pod = entry->pod,
        .runtime = &entry->runtime,
        .policy = &entry->policy,
        .node = {.name = NODE_NAME,
                 .labels = &sim.agent.node_labels,
                 .protected_namespaces = &sim.protected_namespaces,
                 .delete_limit = sim.delete_limit,
                 .paused = fault(FAULT_PAUSE),
                 .blind = sim.agent.blind,
                 .state_writable = sim.agent.writable},
        .now = sim.now,
        .confirmed_usec = entry->confirmed_usec,
        .recorded_revision = entry->recorded_revision,
    };
}

static void report(Slot *slot, const Outcome *outcome) {
    FOREACH(notice, outcome->notices, outcome->n_notices) {
        trace(slot->entry->uid, "> %s: %s", event_names[notice->event], notice->message);
        tally.events[notice->event]++;
        sim.busy_usec = sim.now;
        check_notice(slot, notice);
    }
    slot->entry->unsaved = true;
}

void agent_step_finished(Slot *slot, const Step *step, StepResult result) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    SimEntry *entry = slot->entry;

    /* The daemon looks at the containers again after each call to the runtime. */
    if (step->id && !fault(FAULT_RUNTIME_DOWN) && one_in(2))
        read_runtime(slot);

    Facts facts = entry_facts(entry);
    policy_step_finished(&facts, &entry->history, &sim.agent.budget, step, result, "simulated", &outcome);
    report(slot, &outcome);
    entry->wake_usec = sim.now;
}

static void reconcile(Slot *slot) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    SimEntry *entry = slot->entry;
    Facts facts = entry_facts(entry);

    policy_reconcile(&facts, &entry->history, &sim.agent.budget, &outcome);
    entry->wake_usec = outcome.wake_usec;
    tally.blocks[outcome.deletion.block]++;
    tally.blocks[outcome.restart.block]++;
    report(slot, &outcome);
    check_reconciled(slot, &outcome);
    FOREACH(step, outcome.steps, outcome.n_steps)
        steps_start(slot, step);
    steps_send_patch(slot, &outcome.patch);
}

static void watch_pod(Slot *slot) {
    SimEntry *entry = slot->entry;

    if (!entry) {
        if (slot->pod && !fault(FAULT_RUNTIME_DOWN))
            entry_open(slot);
    } else if (!entry_truth(slot)) {
        _cleanup_(outcome_done) Outcome outcome = {0};

        policy_pod_gone(&entry->pod->ref, &entry->history, &sim.agent.budget, sim.delete_limit, sim.now, &outcome);
        report(slot, &outcome);
        entry_close(slot);
    } else if (!entry->next_pod && entry->pod->version != slot->pod->version) {
        entry->next_pod = view_pod(slot->pod);
        entry->next_pod_usec = after_latency();
    } else if (entry->next_pod && entry->next_pod_usec <= sim.now)
        take_pod(entry, TAKE_PTR(entry->next_pod));
}

static void watch_runtime(Slot *slot) {
    SimEntry *entry = slot->entry;

    if (slot->runtime_changed && entry->next_runtime_usec == 0)
        entry->next_runtime_usec = after_latency();
    slot->runtime_changed = false;
    if (entry->next_runtime_usec != 0 && entry->next_runtime_usec <= sim.now)
        read_runtime(slot);
}

static void watch_sources(void) {
    static bool paused;
    bool blind = fault(FAULT_API_DOWN) || fault(FAULT_RUNTIME_DOWN);
    bool watching = !fault(FAULT_API_DOWN) && !fault(FAULT_WATCH_SILENT);

    /* A source counts as up again only after it has been listed. */
    FOREACH(slot, sim.slots + 0, N_SLOTS) {
        if (sim.agent.blind && !blind && entry_truth(slot))
            agent_read_anew(slot);
        if (watching)
            watch_pod(slot);
        if (slot->entry && !fault(FAULT_RUNTIME_DOWN))
            watch_runtime(slot);
    }
    if (watching)
        read_node();
    if (blind != sim.agent.blind || paused != fault(FAULT_PAUSE))
        wake_all();
    sim.agent.blind = blind;
    paused = fault(FAULT_PAUSE);
}

void agent_tick(void) {
    Agent *agent = &sim.agent;

    if (!agent->up || fault(FAULT_API_DOWN) || fault(FAULT_RUNTIME_DOWN) || fault(FAULT_WATCH_SILENT) ||
        fault(FAULT_DISK_FULL))
        sim.disturbed_usec = sim.now;
    if (!agent->up && agent->start_usec > sim.now)
        return;
    if (!agent->up)
        agent_start();

    watch_sources();
    disk_tick();

    /* In any order, and sometimes for no reason. Once the faults stop, only the wake-ups that were asked for come. */
    for (size_t n = 0, first = below(N_SLOTS); n < N_SLOTS && !agent->dies; n++) {
        Slot *slot = &sim.slots[(first + n) % N_SLOTS];

        if (!slot->entry)
            continue;
        steps_tick(slot);
        if (!agent->dies && ((slot->entry->wake_usec != 0 && slot->entry->wake_usec <= sim.now) || every(60)))
            reconcile(slot);
    }
    if (agent->dies || every(sim.fault_seconds))
        agent_kill();
}
