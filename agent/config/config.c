#include "agent/config/config.h"

#include <stdio.h>

#include "agent/config/scope.h"
#include "policy/state/delete-limiter.h"

#define ORIGIN_MAX (4 * KIB)
#define KEY(name, kind, field) .key = (name), .type = &(kind), .offset = offsetof(Config, field)

static const char *const level_names[] = {"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", NULL};

static int parse_level(const Setting *setting, const char *text, void *value, Error *error) {
    if (text_is_made_of(text, "01234567", 1))
        text = level_names[*text - '0'];
    else if (text_is_made_of(text, DIGITS "-", SETTING_VALUE_MAX))
        return error_set(error, -ERANGE, "a level as a number is from 0 (emerg) to 7 (debug)");
    return setting_choice.parse(setting, text, value, error);
}

static char *format_level(const Setting *setting, const void *value) {
    return setting_choice.format(setting, value);
}

static const SettingType setting_level = {.parse = parse_level, .format = format_level};

const Setting agent_settings[N_AGENT_KEYS] = {
    [KEY_NODE_NAME] = {KEY("NodeName", setting_word, node_name), .characters = LOWERCASE DIGITS "-.",
                       .expected = "the name of a node, in lower case"},
    [KEY_KUBECONFIG] = {KEY("Kubeconfig", setting_path, kubeconfig)},
    [KEY_RUNTIME_ENDPOINT] = {KEY("RuntimeEndpoint", setting_path, runtime_endpoint)},
    [KEY_KUBELET_ROOT] = {KEY("KubeletRoot", setting_path, kubelet_root)},
    [KEY_PROTECTED_NAMESPACES] = {KEY("ProtectedNamespaces", setting_list, protected_namespaces),
                                  .fallback = "kube-system", .characters = GLOB_CHARACTERS,
                                  .expected = NAMESPACE_GLOB_EXPECTED},
    [KEY_DELETE_LIMIT] = {KEY("DeleteLimit", setting_rate, delete_limit), .fallback = "5/1min", .min = 1,
                          .max = DELETE_LIMIT_MAX},
    [KEY_CLUSTER_DELETE_LIMIT] = {KEY("ClusterDeleteLimit", setting_rate, cluster_delete_limit), .fallback = "off",
                                  .min = 1, .max = DELETE_LIMIT_MAX, .span_max_usec = SHARED_SPAN_MAX_USEC},
    [KEY_METRICS_FILE] = {KEY("MetricsFile", setting_path, metrics_file)},
    [KEY_PUBLISH_STATUS] = {KEY("PublishStatus", setting_boolean, publish_status), .fallback = "no"},
    [KEY_LOG_LEVEL] = {KEY("LogLevel", setting_level, log_level), .fallback = "info", .choices = level_names},
    [KEY_EVIDENCE_MAX_USE] = {KEY("EvidenceMaxUse", setting_size, evidence_max_use), .fallback = "64M",
                              .min = 32 * KIB},
    [KEY_EVIDENCE_MAX_AGE] = {KEY("EvidenceMaxAgeSec", setting_timeout, evidence_max_age_usec), .fallback = "7d"},
    [KEY_HOLD_LABELS] = {KEY("HoldLabels", setting_boolean, hold_labels), .fallback = "no"},
    [KEY_HOLD_CORDON] = {KEY("HoldCordon", setting_boolean, hold_cordon), .fallback = "yes"},
    [KEY_HOLD_TIMEOUT] = {KEY("HoldTimeoutSec", setting_span, hold_timeout_usec), .fallback = "5min",
                          .min = USEC_PER_SEC, .max = USEC_PER_DAY},
    [KEY_HOLD_KUBECONFIG] = {KEY("HoldKubeconfig", setting_path, hold_kubeconfig)},
};

Config *config_new(void) {
    Config *config = NEW(Config);

    settings_init(agent_settings, N_AGENT_KEYS, config);
    return config;
}

void config_free(Config *config) {
    if (!config)
        return;
    settings_done(agent_settings, N_AGENT_KEYS, config);
    FOREACH(origin, config->origins, N_AGENT_KEYS)
        free(*origin);
    FOREACH(section, config->sections, config->n_sections)
        policy_section_done(section);
    free(config->sections);
    strv_done(&config->files);
    strv_done(&config->texts);
    free(config->refusal);
    strv_done(&config->ignored_files);
    flaws_done(&config->errors);
    flaws_done(&config->warnings);
    kubelet_facts_done(&config->kubelet);
    free(config);
}

/* Whoever has just written a brake with a typo must not believe that it holds. */
char *config_describe_refusal(const Config *config) {
    if (!config->refusal)
        return NULL;
    return xasprintf("The configuration was refused, so podmend %s. Fix this, and run systemctl reload podmend: %s",
                     config->only_reports ? "only reports"
                                          : "still acts on the last one that loaded; podmend pause stops that",
                     config->refusal);
}

/* Above its line, since a comment cannot follow a value. */
static void print_comment(FILE *out, const char *text) {
    _cleanup_free_ char *escaped = text_escape(text, ORIGIN_MAX);

    (void)fprintf(out, "# %s\n", escaped);
}

static void print_agent(FILE *out, const Config *config) {
    (void)fputs("[Agent]\n", out);
    for (size_t i = 0; i < N_AGENT_KEYS; i++) {
        const Setting *setting = &agent_settings[i];
        _cleanup_free_ char *value = setting_format(setting, config);

        if (!config->origins[i]) {
            (void)fprintf(out, "#%s=%s\n", setting->key, value);
            continue;
        }
        print_comment(out, config->origins[i]);
        if (setting->type == &setting_list && *value)
            (void)fprintf(out, "%s=\n", setting->key); /* else it would add to the default */
        (void)fprintf(out, "%s=%s\n", setting->key, value);
    }
}

/* The last line of the section that sets this one's key, and comes before it; or NULL. */
static const Assignment *find_earlier(const PolicySection *section, const Assignment *assignment) {
    const Assignment *found = NULL;

    FOREACH(other, section->assignments, section->n_assignments) {
        if (other == assignment)
            break;
        if (other->key == assignment->key)
            found = other;
    }
    return found;
}

/* Whether a line replaces the default or adds depends on the sections before it, and may differ from pod to pod. */
static char *describe_effect(const Config *config, const PolicySection *section, const Assignment *assignment) {
    const Assignment *some = NULL;

    for (size_t i = (size_t)(section - config->sections) + 1; i-- > 0;) {
        const PolicySection *other = &config->sections[i];
        const Assignment *earlier = find_earlier(other, assignment);

        if (!earlier || (other->is_shadow && !section->is_shadow) || !scopes_may_overlap(other, section))
            continue;
        if (other == section || scope_includes(other, section))
            return xasprintf("Adds to the list as of %s.", (some ? some : earlier)->origin);
        some = some ? some : earlier;
    }
    if (some)
        return xasprintf("Adds for pods that an earlier line covers, such as %s, and replaces the default for others.",
                         some->origin);
    return xstrdup("Replaces the default.");
}

static void print_assignment(FILE *out, const Assignment *assignment, const char *effect) {
    const Setting *setting = &policy_settings[assignment->key];
    _cleanup_(policy_done) Policy policy = {0};
    Error error;

    /* Starting from nothing, so that a list shows what this line adds. */
    (void)setting_assign(setting, assignment->value, &policy, &error);
    _cleanup_free_ char *value = setting_format(setting, &policy);
    if (effect)
        print_comment(out, effect);
    print_comment(out, assignment->origin);
    (void)fprintf(out, "%s=%s\n", setting->key, value);
}

static void print_rule(FILE *out, const Rule *rule) {
    FOREACH(setting, rule_settings, N_RULE_KEYS) {
        _cleanup_free_ char *value = setting_format(setting, rule);

        if (*value)
            (void)fprintf(out, "%s=%s\n", setting->key, value);
    }
}

static void print_section(FILE *out, const Config *config, const PolicySection *section) {
    _cleanup_free_ char *namespaces = strv_join(&section->namespaces, " ");

    (void)fputc('\n', out);
    print_comment(out, section->origin);
    (void)fputs(section->is_rule ? "[Rule]\n" : "[Policy]\n", out);
    if (section->is_shadow)
        (void)fputs("Shadow=yes\n", out);
    if (*namespaces)
        (void)fprintf(out, "Namespaces=%s\n", namespaces);
    if (section->selector_text)
        (void)fprintf(out, "Selector=%s\n", section->selector_text);
    FOREACH(assignment, section->assignments, section->n_assignments) {
        bool may_replace = policy_settings[assignment->key].replaces_default && *assignment->value;
        _cleanup_free_ char *effect = may_replace ? describe_effect(config, section, assignment) : NULL;

        print_assignment(out, assignment, effect);
    }
    if (section->is_rule)
        print_rule(out, &section->rule);
}

char *config_format(const Config *config) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        abort();
    print_agent(out, config);
    FOREACH(section, config->sections, config->n_sections)
        print_section(out, config, section);
    if (fclose(out) != 0)
        abort();
    return text;
}

char *config_hash(const Config *config) {
    _cleanup_free_ char *text = config_format(config), *settings = xstrdup("");

    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");

        if (*line != '#')
            string_extend(&settings, "\n", "%s", line);
    }
    return xasprintf("%013" PRIx64, string_hash(settings));
}
