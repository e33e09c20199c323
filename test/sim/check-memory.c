/* What must hold of a restart for RestartAtMemory=. That it does not loop shows in the agent's falling silent. */
#include "test/sim/sim.h"

static bool is_away(const SimPod *pod) {
    return pod->witness.away_usec != 0 && sim.now < pod->witness.away_usec + MANUAL_RETURN_USEC && !pod_is_over(pod);
}

static void check_siblings(const Slot *slot) {
    FOREACH(other, sim.slots + 0, N_SLOTS)
        if (other != slot && other->workload == slot->workload && slot->workload->owner_kind && entry_truth(other))
            require(!is_away(other->pod), slot->pod, "the pods of one owner restart for their memory one at a time");
}

/* The agent has had its gauge on the run since that began. */
static bool was_gauged_from_start(const SimPod *pod, const Run *run) {
    usec_t since = pod->witness.timed_since_usec;

    return since != 0 && since < run->started_usec && witness_was_watched(sim.now - run->started_usec);
}

void check_memory_restart(const Slot *slot, const Rules *rules) {
    const Restart *restart = &slot->entry->driver.history.restart;
    SimPod *pod = slot->pod;
    bool is_ready = pod->versions[slot->entry->driver.pod->version - 1].status.ready;

    FOREACH(target, restart->targets, restart->n_targets) {
        const Run *run = pod_find_run(pod, target->id);
        Box *box = pod_find_box(pod, target->id);

        require(run->memory >= 10 * rules->memory_percent, pod, "only a container over its threshold is restarted");
        require(box->spec->appetite != APPETITE_LARGE || !was_gauged_from_start(pod, run), pod,
                "a container that is flat over its threshold from the start is left alone");
        box->was_restarted_for_memory = true;
    }
    require(!is_ready || pod->witness.pdb_passed_usec + MANUAL_FRESH_READ_USEC >= sim.now, pod,
            "a ready pod restarts for its memory only when its disruption budget allows");
    check_siblings(slot);
    slot->workload->memory_restart_usec = sim.now;
}

void note_memory_stop(SimPod *pod, const Box *box, const Run *run) {
    Witness *witness = &pod->witness;

    witness->away_usec = pod->workload->memory_restart_usec = sim.now;
    witness->away_box = box->index;
    witness->away_run = (size_t)(run - box->runs);
}
