/* The state folder. Writes take time and come in batches, the node's file first; a kill can cut a batch short. */
#include "test/sim/sim.h"

#define WRITE_SECONDS_MAX 60

static cJSON *encode_node(const DeleteLimiter *limiter) {
    char boot_id[] = "boot";

    return ledger_encode_node(&(Epoch){.boot_id = boot_id, .born_usec = sim.born_usec}, limiter);
}

void disk_format(void) {
    sim.node_file = encode_node(&(DeleteLimiter){0});
}

/* Few files are ever read, so they become text only then. */
static cJSON *read_file(const cJSON *file) {
    _cleanup_free_ char *text = record_encode(file);
    cJSON *json = NULL;
    Error error;

    require(record_decode(text, strlen(text), &json, &error) >= 0, NULL, error.message);
    return json;
}

void disk_read_limiter(DeleteLimiter *limiter) {
    _cleanup_json_ cJSON *json = read_file(sim.node_file);
    Epoch epoch = {0};
    Error error;

    require(ledger_decode_node(json, &epoch, limiter, &error) >= 0, NULL, error.message);
    free(epoch.boot_id);
}

bool disk_read_history(const Slot *slot, const char *uid, History *history) {
    _cleanup_(pod_ref_done) PodRef ref = {0};
    History stored = {0};
    Error error;

    if (!slot->file)
        return false;

    _cleanup_json_ cJSON *json = read_file(slot->file);
    require(ledger_decode_pod(json, &ref, &stored, &error) >= 0, slot->pod, error.message);
    if (!streq(ref.uid, uid)) {
        history_done(&stored);
        return false;
    }
    *history = stored;
    return true;
}

static void replace(cJSON **file, cJSON **content) {
    cJSON_Delete(*file);
    *file = TAKE_PTR(*content);
}

static void land(size_t n_slots) {
    if (sim.agent.writing_node)
        replace(&sim.node_file, &sim.agent.writing_node);
    FOREACH(slot, sim.slots + 0, n_slots) {
        SimEntry *entry = slot->entry;

        if (!entry || !entry->writing)
            continue;
        replace(&slot->file, &entry->writing);
        slot->file_boot = sim.boot;
        pod_driver_note_recorded(&entry->driver, entry->driver.queued_revision);
    }
}

void disk_interrupt(void) {
    if (!fault(FAULT_DISK_FULL) && one_in(2))
        land(below(N_SLOTS + 1));
    cJSON_Delete(TAKE_PTR(sim.agent.writing_node));
}

static void begin_batch(void) {
    Agent *agent = &sim.agent;

    if (agent->written_limiter != agent->limiter.revision) {
        agent->writing_node = encode_node(&agent->limiter);
        agent->written_limiter = agent->limiter.revision;
    }
    FOREACH(slot, sim.slots + 0, N_SLOTS) {
        SimEntry *entry = slot->entry;

        if (!entry || !entry->unsaved)
            continue;

        /* Only a new revision is urgent. An action waits for it, so it gets more than its share of slow writes. */
        bool is_urgent = pod_driver_queue_revision(&entry->driver);
        if (!is_urgent && !one_in(4))
            continue;
        if (is_urgent && !sim.calm && one_in(sim.fault_seconds / 5))
            fault_begin(FAULT_DISK_SLOW, 1 + below(WRITE_SECONDS_MAX));
        entry->writing = ledger_encode_pod(&entry->driver.ref, &entry->driver.history);
        entry->unsaved = false;
    }
    agent->write_usec = after_latency();
}

void disk_tick(void) {
    Agent *agent = &sim.agent;
    bool writable = !fault(FAULT_DISK_FULL);

    if (agent->write_usec > sim.now || fault(FAULT_DISK_SLOW))
        return;
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry && writable != agent->writable)
            slot->entry->wake_usec = sim.now;
    agent->writable = writable;
    if (writable) {
        land(N_SLOTS);
        begin_batch();
    }
}
