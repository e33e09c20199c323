/* The guards, by the manual: when each must stop a deletion, and when it may. */
#include "test/sim/sim.h"

#define UNBOUNDED (UINT64_MAX / 2)

bool guards_hold_node(const Rules *rules) {
    return sim.paused_automatic || (rules->pauses_when_cordoned && sim.cordoned);
}

/* ReplaceLimit= counts the deletions that the agent has learned of, and the health that it has seen. */
static Replaced *replaced_of(const Slot *slot) {
    return &slot->workload->replaced[streq(slot->entry->driver.ref.template_hash, "first") ? 0 : 1];
}

void guards_note_deletion(const Slot *slot, Cause cause) {
    Replaced *replaced = replaced_of(slot);

    if (cause != CAUSE_RELEASE && cause != CAUSE_RELEASING_EXIT && cause != CAUSE_DRIFT && slot->workload->owner_kind)
        *replaced = (Replaced){replaced->least + 1, replaced->most + 1, sim.now};
}

/* A new pod has been healthy, which may be enough. It is for certain once that pod's trial is over. */
void guards_note_health(const Slot *slot) {
    Replaced *replaced = replaced_of(slot);

    *replaced = (Replaced){0, slot->entry->driver.history.is_on_trial ? replaced->most : 0, sim.now};
}

/* The last changes may be lost, and an eviction that was on disk may be counted again. */
void guards_note_kill(void) {
    FOREACH(workload, sim.workloads + 0, N_WORKLOADS)
        FOREACH(replaced, workload->replaced + 0, N_REVISIONS) {
            if (was_lately(replaced->changed_usec) || !witness_was_watched(SLACK_USEC))
                replaced->least = 0;
            replaced->most = UNBOUNDED;
        }
}

/* The pods of one owner are one workload, which the first of their slots stands for. */
static size_t count_workloads(bool (*counts)(const Slot *slot)) {
    bool counted[N_SLOTS] = {0};
    size_t n = 0;

    FOREACH(slot, sim.slots + 0, N_SLOTS) {
        size_t first = (size_t)(slot - sim.slots) - (slot->workload->owner_kind ? slot->ordinal : 0);

        if (!counted[first] && counts(slot)) {
            counted[first] = true;
            n++;
        }
    }
    return n;
}

/* An empty slot may have had a pod a moment ago. */
static bool may_exist(_unused_ const Slot *slot) {
    return true;
}

static bool may_be_in_trouble(const Slot *slot) {
    const SimPod *pod = entry_truth(slot);

    return pod ? pod->witness.seen_healthy_usec != sim.now || pod_is_over(pod) : slot->entry != NULL;
}

static bool is_known_to_be_in_trouble(const Slot *slot) {
    usec_t since = slot->pod ? slot->pod->witness.in_trouble_since_usec : 0;

    return since != 0 && since + 2 * SLACK_USEC <= sim.now;
}

/* A pod that has lost its readiness is in trouble, unless the agent is restarting it. */
void guards_tick(const Slot *slot) {
    Witness *witness = &slot->pod->witness;

    if (witness->seen_healthy_usec == 0 || witness->ready_since_usec != 0 || slot->pod->api.status.ready ||
        pod_is_over(slot->pod) || !witness_was_watched(TICK_USEC + SLACK_USEC) || !entry_truth(slot) ||
        history_is_restarting(&slot->entry->driver.history))
        witness->in_trouble_since_usec = 0;
    else if (witness->in_trouble_since_usec == 0)
        witness->in_trouble_since_usec = sim.now;
}

static bool must_be_mass_failure(const Rules *rules) {
    size_t n = count_workloads(is_known_to_be_in_trouble);

    return rules->failing_percent != 0 && n >= MANUAL_MASS_FAILURE &&
           100 * n >= rules->failing_percent * count_workloads(may_exist);
}

static bool may_be_mass_failure(const Rules *rules) {
    return rules->failing_percent != 0 && count_workloads(may_be_in_trouble) >= MANUAL_MASS_FAILURE;
}

static bool may_have_given_up(const SimPod *pod) {
    return pod->rules.replace_limit != 0 && pod->workload->replaced[pod->revision].most >= pod->rules.replace_limit;
}

bool guards_keep_from_wipe(const SimPod *pod, const Rules *rules) {
    return (rules->keeps_marked && rules->is_marked) || (rules->keeps_local_data && pod->workload->has_local_data);
}

bool guards_may_stop_recycle(const SimPod *pod) {
    return !exit_rules_release() && (guards_keep_from_wipe(pod, &pod->rules) || may_be_mass_failure(&pod->rules));
}

static bool is_kept(const SimPod *pod, const Rules *rules) {
    return guards_keep_from_wipe(pod, rules) || streq(pod->workload->owner_kind, "Job");
}

bool guards_may_keep(const SimPod *pod) {
    return is_kept(pod, &pod->rules) || may_have_given_up(pod) || may_be_mass_failure(&pod->rules);
}

void check_guards(const Slot *slot, const Rules *rules, Cause cause) {
    const SimPod *pod = slot->pod;
    const Replaced *replaced = replaced_of(slot);

    if (cause == CAUSE_RELEASE) {
        if (is_kept(pod, rules))
            note_episode(pod->uid, EPISODE_RELEASE_PASSES_GUARD);
        return;
    }
    check_could_start(pod);
    require(!is_kept(pod, rules), pod, "a marked pod, one with local data and a Job's are kept");
    require(!must_be_mass_failure(rules), pod, "no pod is deleted in a mass failure");
    /* Another pod's deletion may have come to light while this eviction was in the queue. */
    require(cause == CAUSE_DRIFT || cause == CAUSE_RELEASING_EXIT || rules->replace_limit == 0 ||
                replaced->least < rules->replace_limit || replaced->changed_usec + MANUAL_FRESH_READ_USEC >= sim.now,
            pod, "ReplaceLimit= holds");
}

void check_guard_blocks(const Slot *slot, Block block) {
    const SimPod *pod = slot->pod;

    require(block != BLOCK_GAVE_UP || may_have_given_up(pod) || may_be_done_hurrying(pod), pod,
            "the agent gives up only after that many deletions in vain");
    require(block != BLOCK_MASS_FAILURE || may_be_mass_failure(&pod->rules), pod,
            "a mass failure takes three workloads");
}
