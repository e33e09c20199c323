/* What must hold of the reports of dry runs and of shadow sections. */
#include "test/sim/sim.h"

static bool was_just_charged(const SimPod *pod) {
    FOREACH(charge, sim.agent.limiter.charges, sim.agent.limiter.n_charges)
        if (streq(charge->pod_uid, pod->uid) && charge->at_usec == sim.now)
            return true;
    return false;
}

/* An agent that starts knows nothing of the earlier dry runs. */
static void check_limits(const SimPod *pod) {
    uint64_t recent = 0;

    FOREACH(earlier, sim.rehearsals, sim.n_rehearsals) {
        bool has_same_owner = earlier->workload == pod->workload && pod->workload->owner_kind;

        if (earlier->life != sim.agent.life)
            continue;
        recent += earlier->usec + sim.delete_limit.span_usec > sim.now;
        require(!has_same_owner || earlier->usec + manual_spacing(0) <= sim.now, pod,
                "dry runs for one owner are spaced");
    }
    require(recent < sim.delete_limit.count, pod, "dry runs meet DeleteLimit=");
    *APPEND(sim.rehearsals, sim.n_rehearsals) = (Rehearsal){pod->workload, sim.now, sim.agent.life};
}

void check_rehearsal(const Slot *slot, const Notice *notice) {
    SimPod *pod = entry_truth(slot);

    if (!pod)
        return;
    if (notice->shadow) {
        require(slot->workload->has_shadow, pod, "only a shadow section reports as one");
        if (notice->event != EVENT_SHADOW_DIFFERS)
            note_episode(pod->uid, EPISODE_SHADOW_ACTS);
        return;
    }

    require(pod->witness.eviction_cause != CAUSE_NONE || !was_just_charged(pod), pod,
            "a dry run does not use up the real budget");
    /* A pod is reported again when its cause changes, and keeps its turn. */
    if (notice->cause != CAUSE_RELEASE && !pod->witness.was_rehearsed)
        check_limits(pod);
    pod->witness.was_rehearsed = true;
}
