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

static Rules random_rules(void) {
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
    return rules;
}

/* A default is left out half of the time. */
static void assign(PolicySection *section, PolicyKey key, const char *value, const char *fallback) {
    if (!value || (streq(value, fallback) && one_in(2)))
        return;
    trace(NULL, "%s: %s=%s", section->namespaces.items[0], policy_settings[key].key, value);
    *APPEND(section->assignments, section->n_assignments) = (Assignment){key, xstrdup(value), xstrdup("sim")};
}

static void assign_span(PolicySection *section, PolicyKey key, usec_t span, const char *fallback) {
    Name text = "off";

    if (span != USEC_INFINITY)
        name_format(text, "%" PRIu64 "s", span / USEC_PER_SEC);
    assign(section, key, text, fallback);
}

static void write_section(PolicySection *section, const Rules *rules) {
    const char *allowed = rules->allows_requests ? "restart release" : "no";
    Name limit = "off";

    if (rules->failure_span_usec != USEC_INFINITY)
        name_format(limit, "%u/%" PRIu64 "s", rules->failure_count, rules->failure_span_usec / USEC_PER_SEC);

    assign(section, KEY_ALLOW_ANNOTATIONS, rules->allows_keys ? "yes" : allowed, "no");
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
}

void rules_configure(size_t workload) {
    PolicySection *section = &sim.sections[workload];
    Rules *rules = &sim.workloads[workload].rules;

    *rules = one_in(12) ? defaults : random_rules();
    policy_section_done(section);
    *section = (PolicySection){0};
    strv_push(&section->namespaces, sim.workloads[workload].namespace);
    write_section(section, rules);
}

Rules rules_of(const Workload *workload, const ApiPod *api) {
    Rules rules = workload->rules;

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
