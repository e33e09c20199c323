/* What goes wrong on the node, and what its operator does. */
#include "test/sim/sim.h"

#define EXIT_CODE_AFTER_REBOOT 255

bool fault(Fault kind) {
    return !sim.calm && sim.now < sim.fault_until_usec[kind];
}

void fault_begin(Fault kind, uint64_t seconds) {
    trace(NULL, "%s for %" PRIu64 " s", fault_names[kind], seconds);
    tally.faults[kind]++;
    sim.fault_until_usec[kind] = MAX(sim.fault_until_usec[kind], sim.now + SECONDS(seconds));
}

/* The agent comes up before or after the kubelet. */
static void reboot(void) {
    usec_t up = sim.now + SECONDS(10 + below(40));

    note_episode(NULL, EPISODE_REBOOT);
    agent_kill();
    sim.agent.start_usec = up + SECONDS(below(8));
    sim.kubelet_start_usec = up + SECONDS(below(8));
    sim.boot_usec = up;
    sim.boot++;

    FOREACH(slot, sim.slots + 0, N_SLOTS) {
        SimPod *pod = slot->pod;

        if (!pod)
            continue;
        blame_confuse(pod);
        sandbox_kill(pod, EXIT_CODE_AFTER_REBOOT, BLAME_NONE);
        FOREACH_BOX(box, pod) {
            Run *run = box_last_run(box);

            if (run && run->state == INSTANCE_CREATED)
                run_exit(pod, run, EXIT_CODE_AFTER_REBOOT, BLAME_NONE);
            box->n_backoffs = 0;
        }
        pod->frozen = pod->worker.seamless = false;
        pod->witness.timed_since_usec = 0;
    }
}

static void reload(void) {
    trace(NULL, "reload");
    rules_configure(below(N_WORKLOADS));
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->pod) {
            slot->pod->rules = rules_of(slot->workload, &slot->pod->api);
            slot->pod->witness.timed_since_usec = 0;
            slot->pod->witness.lapsed_usec = sim.now;
            owed_restarts_note_setback(slot->pod);
            blame_apply_rules(slot->pod);
        }
    agent_reload();
}

static bool an_effect_is_queued(void) {
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry && operations_have_queued_effect(slot->entry))
            return true;
    return false;
}

static void toggle(bool *state, const char *name, unsigned off_seconds) {
    if (!every(*state ? 40 : off_seconds))
        return;
    *state = !*state;
    trace(NULL, "%s: %s", name, *state ? "yes" : "no");
}

/* Something that all workloads depend on is down. */
static void begin_outage(void) {
    note_episode(NULL, EPISODE_OUTAGE);
    sim.outage_until_usec = sim.now + SECONDS(30 + below(60));
}

void faults_tick(void) {
    /* A step is in the queue for a moment only, so that moment gets more than its share of brakes. */
    bool critical = an_effect_is_queued();

    for (Fault kind = 0; kind < N_FAULTS; kind++)
        if (every(critical && kind == FAULT_PAUSE ? 10 : 2 * sim.fault_seconds) && !fault(kind))
            fault_begin(kind, 1 + below(45));
    if (every(critical ? 10 : 200))
        reload();
    toggle(&sim.cordoned, "cordoned", critical ? 20 : 400);
    toggle(&sim.paused_automatic, "automatic actions paused", critical ? 20 : 600);
    if (every(900))
        begin_outage();

    if (every(4 * sim.fault_seconds)) {
        bool forward = one_in(2);

        trace(NULL, "the wall clock steps %s", forward ? "forward" : "back");
        sim.wall = forward ? sim.wall + 10 * USEC_PER_MINUTE : sim.wall - 10 * USEC_PER_MINUTE;
        sim.clock_stepped = true;
        sim.clock_step_usec = sim.now;
        FOREACH(slot, sim.slots + 0, N_SLOTS)
            if (slot->pod)
                blame_clock_stepped(slot->pod);
    }
    if (every(streq(labels_get(&sim.node_labels, "pool"), "blue") ? 150 : 30)) {
        labels_set(&sim.node_labels, "pool", PICK("blue", "blue", "green", NULL));
        trace(NULL, "label pool=%s", string_or(labels_get(&sim.node_labels, "pool"), ""));
    }
    if (every(100)) {
        Workload *workload = &sim.workloads[below(N_WORKLOADS)];

        workload->refuses_until_usec = sim.now + SECONDS(below(90));
    }
    if (every(200)) {
        Workload *workload = &sim.workloads[below(N_WORKLOADS)];

        workload->lacks_until_usec = sim.now + SECONDS(below(60));
    }
    if (every(6 * sim.fault_seconds))
        reboot();
}
