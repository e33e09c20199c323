/* Asks policy/ for its decisions as agent/daemon/judge.c does. */
#include "test/sim/sim.h"

void entry_resolve(SimEntry *entry) {
    policy_done(&entry->policy);
    policy_resolve(sim.sections, N_SECTIONS, entry->pod, &entry->policy);
    entry_wake_at(entry, sim.now);
    if (!entry->policy.shadow_origin) {
        shadow_free(TAKE_PTR(entry->shadow));
        return;
    }

    if (!entry->shadow)
        entry->shadow = NEW(Shadow);
    policy_done(&entry->shadow->policy);
    policy_resolve_shadow(sim.sections, N_SECTIONS, entry->pod, &entry->shadow->policy);
}

Facts entry_facts(const SimEntry *entry) {
    return (Facts){
        .pod = entry->pod,
        .runtime = &entry->runtime,
        .policy = &entry->policy,
        .node = {.name = NODE_NAME,
                 .labels = &sim.agent.node_labels,
                 .protected_namespaces = &sim.protected_namespaces,
                 .delete_limit = sim.delete_limit,
                 .paused = sim.agent.paused,
                 .paused_automatic = sim.agent.paused_automatic,
                 .cordoned = sim.agent.cordoned,
                 .blind = sim.agent.blind,
                 .state_writable = sim.agent.writable},
        .now = sim.now,
        .confirmed_usec = entry->confirmed_usec,
        .recorded_revision = entry->recorded_revision,
    };
}

static WorkloadCount count_workloads(void) {
    Census census = {0};

    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->entry)
            census_add(&census, slot->entry->pod, &slot->entry->history);
    return census_finish(&census);
}

static void copy_history(const SimEntry *entry) {
    _cleanup_(history_done) History copy = {0};
    Error error;

    require(ledger_copy_history(&entry->pod->ref, &entry->history, &copy, &error) >= 0, NULL, error.message);
    shadow_take_history(entry->shadow, &copy);
}

void entry_judge(Slot *slot, Outcome *outcome) {
    SimEntry *entry = slot->entry;
    Shadow *shadow = entry->shadow;
    Facts facts = entry_facts(entry);

    kernel_annotate_view(slot);
    memory_annotate_view(slot);
    if (shadow && !shadow->has_history && !history_is_restarting(&entry->history))
        copy_history(entry);
    if (entry->policy.pause_when_failing != 0 || (shadow && shadow->policy.pause_when_failing != 0))
        facts.node.workloads = count_workloads();
    policy_reconcile(&facts, &entry->history, &sim.agent.limiter, outcome);
    if (shadow)
        shadow_reconcile(shadow, &facts, &entry->history, &sim.agent.limiter, outcome);
}
