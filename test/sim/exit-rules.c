/* Random [Rule] sections, over the exits that the simulated containers have. */
#include <signal.h>

#include "test/sim/sim.h"

/* In the order of the bits of Ruling. */
static const char *const actions[] = {"Kubelet", "RestartPod", "Delete", "Ignore", "RestartNow", "Recycle"};

static void draw_codes(SimRule *rule) {
    static const int32_t ranges[][2] = {{0, 0}, {1, 1}, {0, 1}, {2, RULE_EXIT_CODE}, {137, 137}, {137, 143}};
    const int32_t *range = ranges[below(ELEMENTSOF(ranges))];

    rule->has_codes = true;
    rule->excludes_codes = one_in(3);
    rule->first_code = range[0];
    rule->last_code = range[1];
}

SimRule exit_rule_draw(const Workload *workload) {
    SimRule rule = {.ruling = (Ruling)(1U << below(ELEMENTSOF(actions)))};

    /* Few kills are survived, so the rules for them are drawn wide. */
    if (one_in(8))
        return (SimRule){.scope = OOM_SCOPE_CONTAINER, .ruling = one_in(2) ? RULING_RESTART_NOW : RULING_RESTART_POD};
    if (one_in(3)) {
        rule.container = workload->boxes[below(workload->n_boxes)].name;
        rule.excludes_container = one_in(3);
    }
    if (one_in(3))
        draw_codes(&rule);
    else if (one_in(4))
        rule.signal = one_in(2) ? SIGKILL : SIGTERM;
    if (one_in(4))
        rule.scope = (OomScope)(OOM_SCOPE_CONTAINER + below(N_OOM_SCOPES - 1));
    return rule;
}

static void assign(PolicySection *section, RuleKey key, const char *value) {
    Error error;

    trace(NULL, "%s: [Rule] %s=%s", section->origin, rule_settings[key].key, value);
    require(setting_assign(&rule_settings[key], value, &section->rule, &error) >= 0, NULL, error.message);
}

bool exit_rules_release(void) {
    return sim.seed % 3 == 0;
}

void exit_rule_write(PolicySection *section, const SimRule *rule) {
    static const char *const scopes[N_OOM_SCOPES] = {
        [OOM_SCOPE_CONTAINER] = "container", [OOM_SCOPE_POD] = "pod", [OOM_SCOPE_NODE] = "node"};
    Name text;

    section->is_rule = true;
    if (rule->container) {
        name_format(text, "%s%.3s*", rule->excludes_container ? "!" : "", rule->container);
        assign(section, KEY_CONTAINERS, text);
    }
    if (rule->has_codes) {
        name_format(text, "%s%" PRIi32 "-%" PRIi32, rule->excludes_codes ? "!" : "", rule->first_code, rule->last_code);
        assign(section, KEY_EXIT_CODES, text);
    }
    if (rule->signal != 0)
        assign(section, KEY_SIGNALS, rule->signal == SIGKILL ? "KILL" : "SIGTERM");
    if (rule->scope != OOM_SCOPE_UNKNOWN)
        assign(section, KEY_OOM_SCOPE, scopes[rule->scope]);
    assign(section, KEY_ACTION,
           rule->ruling == RULING_RECYCLE && exit_rules_release() ? "Release" : actions[__builtin_ctz(rule->ruling)]);
}
