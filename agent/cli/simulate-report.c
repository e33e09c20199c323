#include "agent/cli/simulate-report.h"

#include "agent/base/json.h"

#define TEXT_MAX (8 * KIB)

_printf_(2, 3) static void print_line(FILE *out, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *line = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *escaped = text_escape(line, TEXT_MAX);
    (void)fprintf(out, "%s\n", escaped);
}

static char *summarize(const SimulationResult *result) {
    char *text = xstrdup(action_names[result->action]);

    if (result->block != BLOCK_NONE)
        string_extend(&text, ", ", "blocked by %s", blocks[result->block].name);
    if (result->origin)
        string_extend(&text, " ", "[%s]", result->origin);
    return text;
}

static void print_policy(FILE *out, const Policy *policy) {
    for (size_t key = 0; key < N_POLICY_KEYS; key++) {
        _cleanup_free_ char *value = setting_format(&policy_settings[key], policy);

        if (!streq(policy->origins[key], "default"))
            print_line(out, "  Policy:  %s=%s [%s]", policy_settings[key].key, value, policy->origins[key]);
    }
    for (size_t i = 0; i < policy->n_rules; i++) {
        _cleanup_free_ char *text = rule_format(&policy->rules[i]->rule);

        print_line(out, "  Rule:    %s [%s]", text, policy->rules[i]->origin);
    }
    if (policy->group)
        print_line(out, "  Group:   %s; RestartGroup and DeleteGroup act on all its members", policy->group);
    else if (policy_acts_on_group(policy))
        print_line(out, "  Group:   none, for want of a label of GroupBy=; RestartGroup and DeleteGroup do nothing");
    if (policy->complaints)
        print_line(out, "  Annotation %s", policy->complaints);
}

void simulation_print_text(FILE *out, const char *kind, const Pod *pod, const Policy *policy,
                           const SimulationResult *result, const SimulationResult *shadow) {
    _cleanup_free_ char *summary = summarize(result), *shadow_summary = shadow ? summarize(shadow) : NULL;
    _cleanup_free_ char *remedy = block_describe(result->block);

    print_line(out, "%s/%s (%s): %s", pod->ref.namespace, pod->ref.name, kind, summary);
    print_line(out, "  %s", result->message);
    if (result->block != BLOCK_NONE)
        print_line(out, "  %s", remedy);
    if (result->restart_origin)
        print_line(out, "  Meanwhile: %s [%s]", action_names[ACTION_RESTART], result->restart_origin);
    if (shadow)
        print_line(out, "  Shadow:  %s", shadow_summary);
    print_policy(out, policy);
}

void simulation_print_json(FILE *out, const Pod *pod, const SimulationResult *result) {
    _cleanup_json_ cJSON *row = cJSON_CreateObject();
    _cleanup_free_ char *rule = result->origin ? text_escape(result->origin, TEXT_MAX) : NULL;

    json_add_string(row, "namespace", pod->ref.namespace);
    json_add_string(row, "name", pod->ref.name);
    json_add_string(row, "action", action_names[result->action]);
    json_add_string(row, "rule", rule);
    json_add_string(row, "blocked", result->block == BLOCK_NONE ? NULL : blocks[result->block].name);

    _cleanup_free_ char *text = json_print(row);
    (void)fputs(text, out);
}
