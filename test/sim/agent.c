/* Drives policy/ as agent/daemon/entry.c does: sources wake entries, and each reconcile's outcome is carried out. */
#include "test/sim/sim.h"

SimPod *entry_truth(const Slot *slot) {
    return slot->pod && slot->entry && streq(slot->pod->uid, slot->entry->uid) ? slot->pod : NULL;
}

void entry_wake_at(SimEntry *entry, usec_t when) {
    if (entry->wake_usec == 0 || when < entry->wake_usec)
        entry->wake_usec = when;
}

void agent_wake_all(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            entry_wake_at(slot->entry, sim.now);
}

static void recall_all(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            operations_recall(slot);
}

void agent_reload(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            entry_resolve(slot->entry);
    recall_all();
}

static void check_pause(void) {
    if (sim.agent.paused == fault(FAULT_PAUSE) && sim.agent.paused_automatic == sim.paused_automatic)
        return;
    sim.agent.paused = fault(FAULT_PAUSE);
    sim.agent.paused_automatic = sim.paused_automatic;
    recall_all();
    agent_wake_all();
}

void entry_set_pod(Slot *slot, Pod *pod) {
    SimEntry *entry = slot->entry;
    const Pod *old = entry->pod;

    trace(entry->uid, "the agent has v%" PRIu64, pod->version);
    if (old ? old->generation != pod->generation || old->resize != pod->resize : pod->generation > 1)
        blame_edit_shown(slot->pod);
    if (pod->terminating)
        operations_recall(slot);
    pod_free(entry->pod);
    entry->pod = pod;
    entry_resolve(entry);
}

void entry_open(Slot *slot) {
    SimEntry *entry = slot->entry = NEW(SimEntry);

    name_format(entry->uid, "%s", slot->pod->uid);
    entry->history.counts_from_usec = MAX(sim.born_usec, sim.boot_usec);
    if (disk_read_history(slot, entry->uid, &entry->history) && slot->file_boot != sim.boot)
        history_note_reboot(&entry->history, sim.now);
    entry->recorded_revision = entry->history.revision;
}

static void entry_close(Slot *slot) {
    SimEntry *entry = TAKE_PTR(slot->entry);

    operations_abandon(entry);
    patch_done(&entry->patch);
    pod_free(entry->pod);
    policy_done(&entry->policy);
    shadow_free(entry->shadow);
    runtime_view_done(&entry->runtime);
    history_done(&entry->history);
    cJSON_Delete(entry->writing);
    free(entry);
}

void agent_kill(void) {
    Agent *agent = &sim.agent;

    trace(NULL, "the agent is killed");
    guards_note_kill();
    disk_interrupt();
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            entry_close(slot);
    labels_done(&agent->node_labels);
    limiter_done(&agent->limiter);
    *agent = (Agent){.life = agent->life, .start_usec = sim.now + SECONDS(below(one_in(5) ? 90 : 4))};
}

static void agent_start(void) {
    trace(NULL, "the agent starts");
    sim.agent = (Agent){.up = true, .writable = true, .life = sim.agent.life + 1, .up_usec = sim.now};
    disk_read_limiter(&sim.agent.limiter);
    sim.agent.written_limiter = sim.agent.limiter.revision;
}

void agent_note_oom(Slot *slot, const Box *box, Run *run) {
    Shortage shortage = {.scope = run->oom_scope};

    if (!entry_truth(slot))
        return;
    history_note_oom(&slot->entry->history, box->spec->name, run->id, 1, shortage, sim.now);
    if (slot->entry->shadow)
        history_note_oom(&slot->entry->shadow->history, box->spec->name, run->id, 1, shortage, sim.now);
    run->oom_seen_in_life = sim.agent.life;
    entry_wake_at(slot->entry, sim.now);
}

static void report(Slot *slot, const Outcome *outcome) {
    FOREACH(notice, outcome->notices, outcome->n_notices) {
        trace(slot->entry->uid, "> %s: %s", event_names[notice->event], notice->message);
        tally.events[notice->event] += !notice->shadow || notice->event == EVENT_SHADOW_DIFFERS;
        sim.busy_usec = sim.now;
        check_notice(slot, notice);
    }
    slot->entry->unsaved = true;
}

void agent_step_finished(Slot *slot, const Step *step, StepResult result) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    SimEntry *entry = slot->entry;
    Facts facts = entry_facts(entry);

    policy_step_finished(&facts, &entry->history, &sim.agent.limiter, step, result, "simulated", &outcome);
    report(slot, &outcome);
    entry_wake_at(entry, sim.now);
}

void entry_pod_gone(Slot *slot) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    SimEntry *entry = slot->entry;

    operations_recall(slot);
    policy_pod_gone(&entry->pod->ref, &entry->history, &sim.agent.limiter, sim.delete_limit, sim.now, &outcome);
    report(slot, &outcome);
    entry_close(slot);
}

static void reconcile(Slot *slot) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    SimEntry *entry = slot->entry;
    bool was_healthy = entry->history.health.was_healthy;

    entry_judge(slot, &outcome);
    if (entry->history.health.was_healthy && !was_healthy)
        guards_note_health(slot);
    if (outcome.forget_logs)
        operations_forget_logs(slot);
    if (outcome.debug)
        trace(entry->uid, "(%s)", outcome.debug);
    entry->wake_usec = outcome.wake_usec;
    tally.blocks[outcome.deletion.block]++;
    tally.blocks[outcome.restart.block]++;
    report(slot, &outcome);
    check_reconciled(slot, &outcome);
    patch_send(slot, &outcome.patch);
    operations_sync(slot, outcome.steps, outcome.n_steps);
}

/* A pod is also looked at for no reason. Once the faults stop, only the wake-ups that were asked for come. */
static void entry_tick(Slot *slot) {
    const SimEntry *entry = slot->entry;

    patch_tick(slot);
    operations_receive(slot);
    if (!sim.agent.dies && ((entry->wake_usec != 0 && entry->wake_usec <= sim.now) || every(60)))
        reconcile(slot);
    operations_send(slot);
}

void agent_tick(void) {
    Agent *agent = &sim.agent;

    for (Fault kind = 0; kind < N_FAULTS; kind++)
        if (!agent->up || sim.now < sim.kubelet_start_usec || (kind != FAULT_PAUSE && fault(kind)))
            sim.disturbed_usec = sim.now;
    if (!agent->up && agent->start_usec > sim.now)
        return;
    if (!agent->up)
        agent_start();

    check_pause();
    sources_tick();
    disk_tick();

    for (size_t n = 0, first = below(N_SLOTS); n < N_SLOTS && !agent->dies; n++) {
        Slot *slot = &sim.slots[(first + n) % N_SLOTS];

        if (slot->entry)
            entry_tick(slot);
    }
    if (agent->dies || every(sim.fault_seconds))
        agent_kill();
}
