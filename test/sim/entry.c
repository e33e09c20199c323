/* Connects a pod's driver to the simulated sources, disk and executor, as agent/daemon/entry.c does to the real ones.
 */
#include "test/sim/sim.h"

SimPod *entry_truth(const Slot *slot) {
    return slot->pod && slot->entry && streq(slot->pod->uid, slot->entry->uid) ? slot->pod : NULL;
}

void entry_wake_at(SimEntry *entry, usec_t when) {
    if (entry->wake_usec == 0 || when < entry->wake_usec)
        entry->wake_usec = when;
}

static SimEntry *entry_of(void *slot) {
    return ((Slot *)slot)->entry;
}

static usec_t read_clock(_unused_ void *slot) {
    return sim.now;
}

static usec_t read_view_time(void *slot) {
    return entry_of(slot)->view_usec;
}

static NodeFacts read_node_facts(_unused_ void *slot) {
    return (NodeFacts){
        .name = NODE_NAME,
        .labels = &sim.agent.node_labels,
        .protected_namespaces = &sim.protected_namespaces,
        .delete_limit = sim.delete_limit,
        .paused = sim.agent.paused,
        .paused_automatic = sim.agent.paused_automatic,
        .cordoned = sim.agent.cordoned,
        .blind = sim.agent.blind,
        .state_writable = sim.agent.writable,
    };
}

static void wake_at(void *slot, usec_t when) {
    entry_wake_at(entry_of(slot), when);
}

static void expire_steps_at(void *slot, usec_t when) {
    entry_of(slot)->expire_usec = MIN(entry_of(slot)->expire_usec, when);
}

void entry_refresh_view(void *slot) {
    if (entry_of(slot)->next_runtime_usec == 0)
        entry_of(slot)->next_runtime_usec = after_latency();
}

static void save(void *slot) {
    entry_of(slot)->unsaved = true;
}

static void report(void *slot, const Outcome *outcome) {
    FOREACH(notice, outcome->notices, outcome->n_notices) {
        trace(entry_of(slot)->uid, "> %s: %s", event_names[notice->event], notice->message);
        tally.events[notice->event] += !notice->shadow || notice->event == EVENT_SHADOW_DIFFERS;
        sim.busy_usec = sim.now;
        check_notice(slot, notice);
    }
}

static void forget_logs(SimPod *pod) {
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            run->log_saved = false;
}

static void on_reconciled(void *userdata, Outcome *outcome) {
    Slot *slot = userdata;
    SimEntry *entry = slot->entry;

    if (entry->driver.history.health.healthy && (!entry->was_healthy || entry->was_on_trial))
        guards_note_health(slot);
    if (outcome->forget_logs && entry_truth(slot))
        forget_logs(slot->pod);
    if (outcome->debug)
        trace(entry->uid, "(%s)", outcome->debug);
    tally.blocks[outcome->deletion.block]++;
    tally.blocks[outcome->restart.block]++;
    properties_after_reconcile(slot, outcome);
    report(slot, outcome);
    check_reconciled(slot, outcome);
    patch_send(slot, &outcome->patch);
}

const DriverHandlers sim_handlers = {
    .node_facts = read_node_facts,
    .wake_at = wake_at,
    .reconciled = on_reconciled,
    .report = report,
    .save = save,
    .steps = {.now = read_clock,
              .view_usec = read_view_time,
              .refresh_view = entry_refresh_view,
              .expire_at = expire_steps_at,
              .start = operation_start,
              .is_unsent = operation_is_queued,
              .cancel = operation_cancel,
              .note_result = operation_note_result},
};

void entry_resolve(SimEntry *entry) {
    (void)pod_driver_resolve(&entry->driver, sim.sections, N_SECTIONS);
}

void entry_set_pod(Slot *slot, Pod *pod) {
    SimEntry *entry = slot->entry;
    const Pod *old = entry->driver.pod;

    trace(entry->uid, "the agent has v%" PRIu64, pod->version);
    if (old ? old->generation != pod->generation || old->resize != pod->resize : pod->generation > 1)
        blame_edit_shown(slot->pod);
    pod_driver_set_pod(&entry->driver, pod);
    entry_resolve(entry);
}

void entry_open(Slot *slot) {
    SimEntry *entry = slot->entry = NEW(SimEntry);
    History history = {.counts_from_usec = MAX(sim.born_usec, sim.boot_usec)};

    name_format(entry->uid, "%s", slot->pod->uid);
    entry->expire_usec = USEC_INFINITY;
    if (disk_read_history(slot, entry->uid, &history) && slot->file_boot != sim.boot)
        history_note_reboot(&history, sim.now);
    if (history.recycle.state != RECYCLE_IDLE)
        slot->pod->witness.recycle_open_usec = sim.now;
    pod_driver_init(&entry->driver, &sim.agent.driver, &entry->runtime, slot);
    pod_driver_load_history(&entry->driver, &history);
    properties_open(entry);
}

void entry_close(Slot *slot) {
    SimEntry *entry = TAKE_PTR(slot->entry);

    pod_driver_done(&entry->driver);
    properties_close(entry);
    patch_done(&entry->patch);
    runtime_view_done(&entry->runtime);
    cJSON_Delete(entry->writing);
    free(entry);
}

void entry_pod_gone(Slot *slot) {
    pod_driver_set_pod(&slot->entry->driver, NULL);
    pod_driver_note_gone(&slot->entry->driver);
    entry_close(slot);
}

void entry_note_oom(Slot *slot, const Box *box, Run *run) {
    if (!entry_truth(slot))
        return;
    sources_look_up(slot, run);
    pod_driver_note_oom(&slot->entry->driver, box->spec->name, run->id, 1, (Shortage){.scope = run->oom_scope});
    properties_note_oom(slot, box, run);
    run->oom_seen_in_life = sim.agent.life;
    entry_wake_at(slot->entry, sim.now);
}

static void reconcile(Slot *slot) {
    SimEntry *entry = slot->entry;

    kernel_annotate_view(slot);
    memory_annotate_view(slot);
    entry->was_healthy = entry->driver.history.health.was_healthy;
    entry->was_on_trial = entry->driver.history.is_on_trial;
    entry->was_recording_restart = entry->driver.history.restart.state == RESTART_RECORDING;
    entry->was_recording_recycle = entry->driver.history.recycle.state == RECYCLE_RECORDING;
    entry->wake_usec = 0;
    properties_before_reconcile(slot);
    pod_driver_reconcile(&entry->driver);
}

/* A pod is also looked at for no reason. Once the faults stop, only the wake-ups that were asked for come. */
void entry_tick(Slot *slot) {
    const SimEntry *entry = slot->entry;

    patch_tick(slot);
    operations_receive(slot);
    if (!sim.agent.dies && ((entry->wake_usec != 0 && entry->wake_usec <= sim.now) || every(60)))
        reconcile(slot);
    operations_send(slot);
}
