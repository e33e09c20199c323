/* The agent as a whole: it starts, meets brakes and is killed. */
#include "test/sim/sim.h"

void agent_wake_all(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            entry_wake_at(slot->entry, sim.now);
}

static void recall_all(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            step_queue_recall(&slot->entry->driver.steps);
}

void agent_reload(void) {
    recall_all();
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            entry_resolve(slot->entry);
}

static void check_pause(void) {
    if (sim.agent.paused == fault(FAULT_PAUSE) && sim.agent.paused_automatic == sim.paused_automatic)
        return;
    sim.agent.paused = fault(FAULT_PAUSE);
    sim.agent.paused_automatic = sim.paused_automatic;
    recall_all();
    agent_wake_all();
}

void agent_kill(void) {
    Agent *agent = &sim.agent;

    trace(NULL, "the agent is killed");
    guards_note_kill();
    disk_interrupt();
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry) {
            operations_note_kill(slot->entry);
            entry_close(slot);
        }
    labels_done(&agent->node_labels);
    limiter_done(&agent->limiter);
    *agent = (Agent){.life = agent->life, .start_usec = sim.now + SECONDS(below(one_in(5) ? 90 : 4))};
}

static void agent_start(void) {
    trace(NULL, "the agent starts");
    sim.agent = (Agent){.up = true, .writable = true, .life = sim.agent.life + 1, .up_usec = sim.now};
    sim.agent.driver = (NodeDriver){.handlers = &sim_handlers, .limiter = &sim.agent.limiter};
    disk_read_limiter(&sim.agent.limiter);
    sim.agent.written_limiter = sim.agent.limiter.revision;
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
