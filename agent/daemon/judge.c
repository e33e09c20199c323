#include "agent/daemon/judge.h"

#include "agent/daemon/manager.h"
#include "agent/daemon/sharing.h"
#include "agent/runtime/runtime.h"
#include "agent/store/ledger.h"

void judge_resolve(Entry *entry) {
    const Config *config = entry->manager->config;
    _cleanup_free_ char *old_group = TAKE_PTR(entry->policy.group);

    policy_done(&entry->policy);
    if (entry->pod)
        policy_resolve(config->sections, config->n_sections, entry->pod, &entry->policy);
    if (!streq(old_group, entry->policy.group))
        sharing_regroup(entry->manager->sharing);
    if (!entry->policy.shadow_origin) {
        shadow_free(TAKE_PTR(entry->shadow));
        return;
    }

    if (!entry->shadow)
        entry->shadow = NEW(Shadow);
    policy_done(&entry->shadow->policy);
    policy_resolve_shadow(config->sections, config->n_sections, entry->pod, &entry->shadow->policy);
}

Facts judge_facts(const Entry *entry) {
    return (Facts){
        .pod = entry->pod,
        .runtime = entry_view(entry),
        .policy = &entry->policy,
        .group = shared_find(entry->manager->limiter.shared, entry->policy.group),
        .node = manager_node_facts(entry->manager),
        .now = clock_now(),
        .confirmed_usec = MIN(entry->confirm.done_usec, entry->runtime->refreshed_usec),
        .recorded_revision = entry->recorded_revision,
    };
}

static WorkloadCount count_workloads(const Manager *manager) {
    const Entry *entry = NULL;
    Census census = {0};

    LIST_FOREACH(entry, &manager->entries, link)
        if (entry->pod)
            census_add(&census, entry->pod, &entry->history);
    return census_finish(&census);
}

/* The lower of the two, where 0 is off. */
static uint64_t memory_threshold(const Entry *entry) {
    uint64_t live = entry->policy.restart_at_memory,
             other = entry->shadow ? entry->shadow->policy.restart_at_memory : 0;

    return live == 0 || other == 0 ? MAX(live, other) : MIN(live, other);
}

static void copy_history(const Entry *entry) {
    _cleanup_(history_done) History copy = {0};

    if (ledger_copy_history(&entry->ref, &entry->history, &copy, &(Error){0}) >= 0)
        shadow_take_history(entry->shadow, &copy);
}

void judge_reconcile(Entry *entry, Outcome *outcome) {
    Manager *manager = entry->manager;
    RuntimeView *view = &entry->runtime->view;
    Shadow *shadow = entry->shadow;

    kernel_annotate(manager->kernel, view);
    gauges_watch(manager->gauges, &entry->gauge, entry->ref.runtime_uid, view, memory_threshold(entry), entry);
    if (shadow && !shadow->has_history && !history_is_restarting(&entry->history))
        copy_history(entry);

    Facts facts = judge_facts(entry);
    if (entry->policy.pause_when_failing != 0 || (shadow && shadow->policy.pause_when_failing != 0))
        facts.node.workloads = count_workloads(manager);
    policy_reconcile(&facts, &entry->history, &manager->limiter, outcome);
    if (shadow)
        shadow_reconcile(shadow, &facts, &entry->history, &manager->limiter, outcome);
}
