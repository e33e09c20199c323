#include "agent/daemon/exposition.h"

#include "agent/base/journal.h"
#include "agent/daemon/protocol.h"

#define COUNTER "counter"
#define GAUGE "gauge"

static const char *const result_names[N_RESULTS] = {
    [RESULT_DONE] = "done",       [RESULT_BLOCKED] = "blocked", [RESULT_FAILED] = "failed",
    [RESULT_DRY_RUN] = "dry_run", [RESULT_SHADOW] = "shadow",
};

/* The series that can occur start at 0, or increase() would miss their first step. */
static const bool can_occur[N_ACTIONS][N_CAUSES] = {
    [ACTION_RESTART] = {[CAUSE_FAILURE] = true,
                        [CAUSE_OOM] = true,
                        [CAUSE_MAX_RESTART_DELAY] = true,
                        [CAUSE_MEMORY] = true,
                        [CAUSE_GROUP] = true,
                        [CAUSE_REQUEST] = true,
                        [CAUSE_RELEASE] = true,
                        [CAUSE_RELEASING_EXIT] = true},
    [ACTION_DELETE] = {[CAUSE_FAILURE] = true,
                       [CAUSE_OOM] = true,
                       [CAUSE_FAILURE_LIMIT] = true,
                       [CAUSE_START_DEADLINE] = true,
                       [CAUSE_UNREADY_DEADLINE] = true,
                       [CAUSE_DRIFT] = true,
                       [CAUSE_GROUP] = true,
                       [CAUSE_RELEASE] = true,
                       [CAUSE_RELEASING_EXIT] = true},
};

static void add_family(char **text, const char *name, const char *type, const char *help) {
    string_extend(text, "", "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_single(char **text, const char *name, const char *type, uint64_t value, const char *help) {
    add_family(text, name, type, help);
    string_extend(text, "", "%s %" PRIu64 "\n", name, value);
}

static void add_actions(char **text, const Counters *counters) {
    const char *name = "podmend_actions_total";

    add_family(text, name, COUNTER, "Restarts and deletions, by why they were wanted and how they ended.");
    for (size_t action = ACTION_RESTART; action < N_ACTIONS; action++)
        for (size_t cause = 0; cause < N_CAUSES; cause++)
            for (size_t result = 0; result < N_RESULTS; result++) {
                uint64_t count = counters->actions[action][cause][result];

                if (count > 0 || can_occur[action][cause])
                    string_extend(text, "", "%s{action=\"%s\",reason=\"%s\",result=\"%s\"} %" PRIu64 "\n", name,
                                  action_names[action], causes[cause].name, result_names[result], count);
            }
}

/* Rounded up, so that 0 always means "not at all". */
static uint64_t seconds_between(usec_t since_usec, usec_t now_usec) {
    return usec_sub(now_usec, since_usec) / USEC_PER_SEC + 1;
}

static bool note_blocked(uint64_t oldest[static N_BLOCKS], const Intent *intent, const ReportedBlock *blocked) {
    if (intent->block == BLOCK_NONE || intent->block == BLOCK_DRY_RUN || intent->block != blocked->block)
        return false;

    uint64_t seconds = seconds_between(blocked->since_usec, clock_now());
    oldest[intent->block] = MAX(oldest[intent->block], seconds);
    return true;
}

static bool add_blocked(char **text, const Manager *manager) {
    const char *name = "podmend_blocked_oldest_seconds";
    uint64_t oldest[N_BLOCKS] = {0};
    const Entry *entry = NULL;
    bool any = false;

    LIST_FOREACH(entry, &manager->entries, link) {
        any |= note_blocked(oldest, &entry->driver.deletion, &entry->driver.history.reported.deletion);
        any |= note_blocked(oldest, &entry->driver.restart, &entry->driver.history.reported.restart);
    }

    add_family(text, name, GAUGE, "How long the oldest action that is blocked for this reason has waited.");
    for (size_t block = 0; block < N_BLOCKS; block++)
        if (block != BLOCK_NONE && block != BLOCK_DRY_RUN)
            string_extend(text, "", "%s{reason=\"%s\"} %" PRIu64 "\n", name, blocks[block].name, oldest[block]);
    return any;
}

static void add_sources(char **text, const Manager *manager) {
    const char *name = "podmend_source_up";

    add_family(text, name, GAUGE, "Whether the source works.");
    for (size_t kind = 0; kind < N_SOURCES; kind++)
        string_extend(text, "", "%s{source=\"%s\"} %d\n", name, source_names[kind], manager->sources[kind].up);
}

static void add_build_info(char **text, const Manager *manager) {
    const char *name = "podmend_build_info";

    add_family(text, name, GAUGE, "The version, a hash of the loaded configuration, and where OOM kills come from.");
    string_extend(text, "", "%s{version=\"" PODMEND_VERSION "\",config_hash=\"%s\",oom_source=\"%s\"} 1\n", name,
                  manager->config_hash, kernel_fallback_reason(manager->kernel) ? "cgroup" : "ebpf");
}

/* Gauges, since a counter that first appears with the value 1 shows no increase. */
static void add_workloads(char **text, const Workloads *workloads) {
    static const char *const recent[N_OCCURRENCES][2] = {
        [OCCURRENCE_FAILURE] = {"podmend_workload_recent_failures", "Failures in the last half hour."},
        [OCCURRENCE_RESTART] = {"podmend_workload_recent_restarts", "Automatic restarts in the last half hour."},
        [OCCURRENCE_DELETION] = {"podmend_workload_recent_deletions", "Automatic deletions in the last half hour."},
        [OCCURRENCE_GROUP_INCIDENT] = {"podmend_workload_recent_group_incidents",
                                       "Incidents of its groups that began on this node in the last half hour."},
    };
    const char *unhealthy = "podmend_workload_unhealthy_pods";

    add_family(text, unhealthy, GAUGE, "Pods that have failed or missed a deadline, and are not healthy again.");
    FOREACH(workload, workloads->items, workloads->n)
        string_extend(text, "", "%s{%s} %" PRIu64 "\n", unhealthy, workload->labels, workload->n_unhealthy);
    for (Occurrence occurrence = 0; occurrence < N_OCCURRENCES; occurrence++) {
        add_family(text, recent[occurrence][0], GAUGE, recent[occurrence][1]);
        FOREACH(workload, workloads->items, workloads->n)
            string_extend(text, "", "%s{%s} %" PRIu64 "\n", recent[occurrence][0], workload->labels,
                          workload_count_recent(workload, occurrence));
    }
    add_single(text, "podmend_unhealthy_pods_omitted", GAUGE, workloads->n_omitted,
               "Unhealthy pods of workloads beyond those that are named.");
}

char *exposition_render(const Manager *manager, bool *ret_ageing) {
    const Counters *counters = &manager->counters;
    bool held = manager->node && manager->node->held;
    uint64_t held_seconds = held ? seconds_between(manager->node->held_since_wall_usec, clock_wall()) : 0;
    char *text = NULL;

    add_single(&text, "podmend_up", GAUGE, 1, METRICS_UP_HELP);
    add_build_info(&text, manager);
    add_single(&text, "podmend_heartbeat_timestamp_seconds", GAUGE, clock_wall() / USEC_PER_MINUTE * 60,
               "The minute in which the daemon last wrote this file.");
    add_single(&text, "podmend_container_failures_total", COUNTER, counters->failures,
               "Container exits that the pod did not intend.");
    add_single(&text, "podmend_oom_kills_total", COUNTER, counters->ooms, "OOM kills in containers.");
    add_single(&text, "podmend_oom_kills_dropped_total", COUNTER, counters->ooms_dropped,
               "OOM kills that were lost because the kernel's ring buffer was full.");
    add_single(&text, "podmend_journal_entries_dropped_total", COUNTER, journal_count_dropped(),
               "Journal entries that were lost because journald did not read.");
    add_actions(&text, counters);
    *ret_ageing = add_blocked(&text, manager) || held;
    add_workloads(&text, &manager->workloads);
    add_single(&text, "podmend_pods_fail_here", GAUGE, manager->node && manager->node->pods_fail_here,
               "Whether pods fail on this node while their replacements are well on others.");
    add_sources(&text, manager);
    add_single(&text, "podmend_config_reload_ok", GAUGE, !manager->config->refusal,
               "Whether the configuration was accepted at the last start or reload.");
    add_single(&text, "podmend_config_loaded", GAUGE, !manager->config->only_reports,
               "Whether a configuration is in force, if only an earlier one.");
    add_single(&text, "podmend_paused", GAUGE, manager->paused, "Whether restarts and deletions are paused.");
    add_single(&text, "podmend_pods_at_risk", GAUGE, manager->n_at_risk, "Pods that a kubelet restart would kill.");
    add_single(&text, "podmend_label_hold_seconds", GAUGE, held_seconds,
               "The age of the label hold on the Node, or 0.");
    return text;
}
