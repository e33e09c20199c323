/* What must hold of a restart for RestartAtMemory=. */
#include "test/sim/sim.h"

/* Long enough for a trend. */
#define GAUGED_USEC SECONDS(60)
/* From here a leak has less time left than three replicas need. */
#define IN_TIME 720
/* After so many restarts of young runs, one is left to the kernel. */
#define YOUNG_RUNS_MAX 5

static bool leaks(const Box *box) {
    return box->spec->appetite == APPETITE_LEAK || box->spec->appetite == APPETITE_FAST_LEAK;
}

static bool is_away(const SimPod *pod) {
    return pod->witness.away_usec != 0 && sim.now < pod->witness.away_usec + MANUAL_RETURN_USEC && !pod_is_over(pod);
}

static void check_siblings(const Slot *slot) {
    FOREACH(other, sim.slots + 0, N_SLOTS)
        if (other != slot && other->workload == slot->workload && slot->workload->owner_kind && entry_truth(other))
            require(!is_away(other->pod), slot->pod, "the pods of one owner restart for their memory one at a time");
}

static bool has_had_its_restart(const Box *box, const Run *run) {
    FOREACH(other, box->runs, box->n_runs)
        if (other < run && other->stopped_for_memory && other->boot == run->boot)
            return true;
    return false;
}

/* The first run of a slow leak is restarted early, and every run before its end. */
bool memory_restart_is_owed(const SimPod *pod, const Box *box) {
    const Run *run = box_last_run(box);

    if (pod->rules.memory_percent == 0 || !leaks(box) || !box_is_running(box) || sim.calm)
        return false;
    if (run->gauged_usec == 0 || run->gauged_in_life != sim.agent.life)
        return false;
    if (box->spec->appetite == APPETITE_FAST_LEAK)
        return run->memory >= MEMORY_LAST_PART && box->n_runs <= YOUNG_RUNS_MAX &&
               run->gauged_usec <= run->started_usec + SLACK_USEC;
    if (sim.now < run->gauged_usec + GAUGED_USEC)
        return false;
    return run->memory >=
           (box->was_restarted_for_memory ? MEMORY_LAST_PART : MAX(IN_TIME, 10 * pod->rules.memory_percent));
}

void check_memory_restart(const Slot *slot, const Rules *rules) {
    const Restart *restart = &slot->entry->driver.history.restart;
    SimPod *pod = slot->pod;
    bool is_ready = pod->versions[slot->entry->driver.pod->version - 1].status.ready;

    FOREACH(target, restart->targets, restart->n_targets) {
        const Run *run = pod_find_run(pod, target->id);
        Box *box = pod_find_box(pod, target->id);

        require(run->memory >= 10 * rules->memory_percent, pod, "only a container over its threshold is restarted");
        require(leaks(box) || box->spec->appetite == APPETITE_WARMING, pod,
                "a plateau, a sawtooth and files in memory are left alone");
        require(box->spec->appetite != APPETITE_WARMING || !has_had_its_restart(box, run), pod,
                "a container that warms up is restarted once at most");
        box->was_restarted_for_memory = true;
    }
    require(!is_ready || pod->witness.pdb_passed_usec + MANUAL_FRESH_READ_USEC >= sim.now, pod,
            "a ready pod restarts for its memory only when its disruption budget allows");
    if (is_ready)
        check_siblings(slot);
    slot->workload->turn_usec = sim.now;
}

void note_memory_stop(SimPod *pod, const Box *box, Run *run, usec_t began_usec) {
    Witness *witness = &pod->witness;

    run->stopped_for_memory = true;
    witness->away_usec = began_usec;
    pod->workload->turn_usec = sim.now;
    witness->away_box = box->index;
    witness->away_run = (size_t)(run - box->runs);
}
