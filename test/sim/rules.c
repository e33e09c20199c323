/* Each workload's policy is drawn in plain terms, which the checks read. The agent gets only the text made from it. */
#include "test/sim/sim.h"

static const Rules defaults = {
    .recovery = "Kubelet",
    .on_oom = "Report",
    .on_drift = "Report",
    .on_release = "Delete",
    .failure_span_usec = USEC_INFINITY,
    .start_deadline_usec = USEC_INFINITY,
    .unready_deadline_usec = USEC_INFINITY,
    .max_restart_delay_usec = USEC_INFINITY,
};

static usec_t seconds_or_off(unsigned seconds) {
    return seconds > 0 ? SECONDS(seconds) : USEC_INFINITY;
}

static void draw_guards(Rules *rules) {
    rules->keeps_marked = one_in(4);
    rules->keeps_local_data = one_in(4);
    rules->pauses_when_cordoned = one_in(3);
    rules->failing_percent = PICK_NUMBER(0, 0, 0, 50, 75, 100);
    rules->replace_limit = PICK_NUMBER(0, 0, 3, 1, 2);
}

static Rules random_rules(const Workload *workload) {
    Rules rules = defaults;

    rules.allows_requests = !one_in(6);
    rules.allows_keys = rules.allows_requests && !one_in(5);
    rules.dry_run = one_in(9);
    rules.keeps_data = !one_in(3);
    rules.ignores_order = one_in(6);
    rules.ignores_image = one_in(6);
    rules.extra_owner = PICK("Job", "none", "Node", NULL, NULL);
    rules.recovery =
        PICK("Kubelet", "Kubelet", "Kubelet", "Kubelet", "RestartPod", "RestartPod", "Delete", "Delete", "None");
    rules.on_oom = PICK("Report", "Report", "Restart", "Restart", "Delete");
    rules.on_drift = PICK("Report", "Report", "Delete");
    rules.on_release = PICK("Restart", "Restart", "Restart", "Restart", "Noop", "Delete");
    rules.failure_count = PICK_NUMBER(2, 3);
    rules.failure_span_usec = seconds_or_off(PICK_NUMBER(0, 0, 20, 120));
    rules.start_deadline_usec = seconds_or_off(PICK_NUMBER(0, 0, 20, 90));
    rules.unready_deadline_usec = seconds_or_off(PICK_NUMBER(0, 0, 20, 60));
    rules.delete_delay_usec = SECONDS(PICK_NUMBER(0, 0, 5, 40));
    rules.max_restart_delay_usec = seconds_or_off(PICK_NUMBER(0, 0, 2, 15));
    rules.memory_percent = PICK_NUMBER(0, 60, 80);
    if (workload->is_short_of_memory && one_in(2)) {
        rules.on_oom = "Restart";
        rules.memory_percent = 80;
    }
    draw_guards(&rules);
    rules.n_exit_rules = one_in(2) ? 1 + below(EXIT_RULES_MAX) : 0;
    FOREACH(rule, rules.exit_rules + 0, rules.n_exit_rules)
        *rule = exit_rule_draw(workload);
    return rules;
}

/* A default is left out half of the time. */
static void assign(PolicySection *section, PolicyKey key, const char *value, const char *fallback) {
    if (!value || (streq(value, fallback) && one_in(2)))
        return;
    trace(NULL, "%s: %s=%s", section->origin, policy_settings[key].key, value);
    *APPEND(section->assignments, section->n_assignments) = (Assignment){key, xstrdup(value), xstrdup(KEY_ORIGIN)};
}

static void assign_span(PolicySection *section, PolicyKey key, usec_t span, const char *fallback) {
    Name text = "off";

    if (span != USEC_INFINITY)
        name_format(text, "%" PRIu64 "s", span / USEC_PER_SEC);
    assign(section, key, text, fallback);
}

static void assign_number(PolicySection *section, PolicyKey key, unsigned number, const char *unit) {
    Name text = "off";

    if (number != 0)
        name_format(text, "%u%s", number, unit);
    assign(section, key, text, key == KEY_REPLACE_LIMIT ? "3" : "off");
}

static void write_guards(PolicySection *section, const Rules *rules) {
    assign(section, KEY_KEEP_ANNOTATIONS, rules->keeps_marked ? "example.com/other " MARK_ANNOTATION "=true" : NULL,
           NULL);
    assign(section, KEY_KEEP_LOCAL_DATA, rules->keeps_local_data ? "yes" : "no", "no");
    assign(section, KEY_PAUSE_WHEN_CORDONED, rules->pauses_when_cordoned ? "yes" : "no", "no");
    assign_number(section, KEY_PAUSE_WHEN_FAILING, rules->failing_percent, "%");
    assign(section, KEY_REPLACE_LIMIT, (const char *[]){"off", "1", "2", "3"}[rules->replace_limit], "3");
}

static void write_section(PolicySection *section, const Rules *rules) {
    const char *allowed = rules->allows_requests ? "restart release" : "no";
    Name limit = "off";

    if (rules->failure_span_usec != USEC_INFINITY)
        name_format(limit, "%u/%" PRIu64 "s", rules->failure_count, rules->failure_span_usec / USEC_PER_SEC);

    assign(section, KEY_ALLOW_ANNOTATIONS, rules->allows_keys ? "yes" : allowed, "no");
    assign(section, KEY_DELETE_OWNERS, rules->extra_owner ? "ReplicaSet StatefulSet" : NULL, NULL);
    assign(section, KEY_DELETE_OWNERS, rules->extra_owner, NULL);
    assign(section, KEY_IGNORE_BLOCKS, rules->ignores_order ? "OrderedStart" : NULL, NULL);
    assign(section, KEY_IGNORE_BLOCKS, rules->ignores_image ? "WaitingForImage" : NULL, NULL);
    assign(section, KEY_DRY_RUN, rules->dry_run ? "yes" : "no", "no");
    assign(section, KEY_RECOVERY, rules->recovery, defaults.recovery);
    assign(section, KEY_ON_OOM, rules->on_oom, defaults.on_oom);
    assign(section, KEY_FAILURE_LIMIT, limit, "off");
    assign_span(section, KEY_START_DEADLINE, rules->start_deadline_usec, "off");
    assign_span(section, KEY_UNREADY_DEADLINE, rules->unready_deadline_usec, "off");
    assign_span(section, KEY_DELETE_DELAY, rules->delete_delay_usec, "0s");
    assign_span(section, KEY_MAX_RESTART_DELAY, rules->max_restart_delay_usec, "off");
    assign(section, KEY_ON_DRIFT, rules->on_drift, defaults.on_drift);
    assign(section, KEY_ON_RELEASE, rules->on_release, defaults.on_release);
    assign(section, KEY_KEEP_VOLUMES, rules->keeps_data ? "data" : NULL, NULL);
    assign_number(section, KEY_RESTART_AT_MEMORY, rules->memory_percent, "%");
    write_guards(section, rules);
}

static PolicySection *open_section(PolicySection *section, const Workload *workload, bool is_shadow) {
    section->origin = xasprintf("%s:%td%s", workload->namespace, section - sim.sections, is_shadow ? " shadow" : "");
    section->is_shadow = is_shadow;
    strv_push(&section->namespaces, workload->namespace);
    return section;
}

/* The checks know nothing of what these say, so any action that follows from them breaks a promise. */
static void write_shadows(PolicySection *sections, const Workload *workload) {
    Rules rules = random_rules(workload);
    SimRule rule = exit_rule_draw(workload);

    write_section(open_section(&sections[0], workload, true), &rules);
    exit_rule_write(open_section(&sections[1], workload, true), &rule);
}

void rules_configure(size_t index) {
    PolicySection *next = &sim.sections[index * SECTIONS_PER_WORKLOAD];
    Workload *workload = &sim.workloads[index];
    Rules *rules = &workload->rules;

    FOREACH(section, next, SECTIONS_PER_WORKLOAD) {
        policy_section_done(section);
        *section = (PolicySection){0};
    }
    *rules = one_in(12) ? defaults : random_rules(workload);
    write_section(open_section(next++, workload, false), rules);
    FOREACH(rule, rules->exit_rules + 0, rules->n_exit_rules)
        exit_rule_write(open_section(next++, workload, false), rule);
    workload->has_shadow = !checks_properties && one_in(8);
    if (workload->has_shadow)
        write_shadows(next, workload);
    else if (checks_properties && (sim.seed + index) % 2 == 0)
        write_section(open_section(next, workload, true), rules);
}

Rules rules_of(const Workload *workload, const ApiPod *api) {
    Rules rules = workload->rules;

    rules.is_marked = streq(api->mark, "true");
    if (rules.allows_keys && streq(api->recovery, "nonsense"))
        rules.invalid = true;
    else if (rules.allows_keys && api->recovery)
        rules.recovery = api->recovery;
    if (rules.allows_requests) {
        memcpy(rules.restart_token, api->restart, sizeof(Name));
        memcpy(rules.release_token, api->release, sizeof(Name));
        rules.restart_container = api->restart_container;
    }
    return rules;
}
