#include "agent/daemon/inspect.h"

#include "agent/daemon/memory-chart.h"
#include "agent/daemon/next-steps.h"
#include "basic/text.h"
#include "policy/state/describe.h"
#include "policy/state/rule-lookup.h"

#define TEXT_MAX (4 * KIB)
#define FAILURES_SHOWN 5

static void add_text(cJSON *object, const char *key, const char *text) {
    _cleanup_free_ char *escaped = text ? text_escape(text, TEXT_MAX) : NULL;

    json_add_string(object, key, escaped);
}

static void add_age(cJSON *object, const char *key, usec_t since_usec) {
    if (since_usec == 0)
        cJSON_AddNullToObject(object, key);
    else
        json_add_int(object, key, (int64_t)(usec_sub(clock_now(), since_usec) / USEC_PER_SEC));
}

static void add_pause(cJSON *json, const Pause *pause) {
    usec_t left = usec_sub(pause->until_wall_usec, clock_wall());

    cJSON_AddBoolToObject(json, "onlyAutomatic", pause->only_automatic);
    add_text(json, "reason", pause->reason);
    if (pause->until_wall_usec == 0)
        cJSON_AddNullToObject(json, "inSeconds");
    else
        json_add_int(json, "inSeconds", (int64_t)(left / USEC_PER_SEC));
}

static void add_refusal(cJSON *json, const Config *config) {
    _cleanup_free_ char *refusal = config_describe_refusal(config);

    json_add_string(json, "configRefused", refusal);
}

cJSON *inspect_agent(const Manager *manager) {
    cJSON *json = cJSON_CreateObject();

    add_text(json, "node", api_node_name(manager->api));
    json_add_string(json, "version", PODMEND_VERSION);
    json_add_string(json, "configHash", manager->config_hash);
    cJSON_AddBoolToObject(json, "paused", manager->paused);
    cJSON_AddBoolToObject(json, "pausedByCommand", manager->paused_locally);
    cJSON_AddBoolToObject(json, "pausedByAnnotation", manager->node && manager->node->paused);
    cJSON_AddBoolToObject(json, "labelsHeld", manager->node && manager->node->held);
    cJSON_AddBoolToObject(json, "kubeletSilent", manager->node && manager->node->kubelet_silent);
    cJSON_AddBoolToObject(json, "reloadOk", !manager->config->refusal);
    cJSON_AddBoolToObject(json, "configLoaded", !manager->config->only_reports);
    add_refusal(json, manager->config);
    if (manager->paused_locally)
        add_pause(json_object_at(json, "pause"), &manager->pause);

    cJSON *sources = json_object_at(json, "sources");
    for (size_t kind = 0; kind < N_SOURCES; kind++) {
        const Source *source = &manager->sources[kind];
        cJSON *item = json_object_at(sources, source_names[kind]);

        cJSON_AddBoolToObject(item, "up", source->up);
        add_text(item, "detail", string_or(source->detail, ""));
    }
    return json;
}

static const char *state_word(const Entry *entry) {
    const History *history = &entry->driver.history;
    const Health *health = &history->health;
    Cause trouble = health->overdue != CAUSE_NONE ? health->overdue : history_trouble(history).cause;

    if (entry->driver.pod->terminating || history->deletion.accepted)
        return "Terminating";
    if (pod_phase_is_final(entry->driver.pod))
        return entry->driver.pod->phase == PHASE_SUCCEEDED ? "Succeeded" : "Failed";
    if (trouble != CAUSE_NONE)
        return trouble == CAUSE_FAILURE ? "Crashed" : causes[trouble].name;
    if (history->foreign_gate.reported)
        return "ReadinessGateUnmet";
    if (health->healthy)
        return "Healthy";
    if (health->ready_since_usec != 0)
        return "Settling";
    return health->was_healthy ? "Unready" : "Starting";
}

static void add_summary(cJSON *json, const Entry *entry) {
    const History *history = &entry->driver.history;
    const PodRef *ref = &entry->driver.pod->ref;

    json_add_string(json, "namespace", ref->namespace);
    json_add_string(json, "name", ref->name);
    json_add_string(json, "uid", ref->uid);
    json_add_string(json, "state", state_word(entry));
    cJSON_AddBoolToObject(json, "admitted", history->admission.admitted);
    cJSON_AddBoolToObject(json, "drifted", history->admission.drift_since_usec != 0);
    cJSON_AddBoolToObject(json, "atRisk", !forecast_survives(entry->forecast));
    cJSON_AddBoolToObject(json, "healthy", history->health.healthy);
    json_add_int(json, "failures", (int64_t)exits_count_failures(&history->exits));
    json_add_int(json, "ooms", (int64_t)history->ooms.n);
    cJSON_AddItemToObject(json, "next", next_steps_of_pod(entry));
}

static int compare_entries(const void *left, const void *right) {
    const PodRef *a = &(*(const Entry *const *)left)->driver.pod->ref,
                 *b = &(*(const Entry *const *)right)->driver.pod->ref;
    int order = strcmp(a->namespace, b->namespace);

    return order != 0 ? order : strcmp(a->name, b->name);
}

cJSON *inspect_status(const Manager *manager) {
    cJSON *json = inspect_agent(manager), *pods = cJSON_AddArrayToObject(json, "pods");
    _cleanup_free_ const Entry **entries = NULL;
    const Entry *entry = NULL;
    size_t n = 0;

    LIST_FOREACH(entry, &manager->entries, link)
        if (entry->driver.pod)
            *APPEND(entries, n) = entry;
    if (n > 0)
        qsort(entries, n, sizeof(const Entry *), compare_entries);
    FOREACH(each, entries, n)
        add_summary(json_append_object(pods), *each);
    return json;
}

/* The origin of a list is only its last line. */
static void add_earlier_origins(cJSON *item, const Config *config, const PodDriver *driver, PolicyKey key) {
    _cleanup_(strv_done) Strv origins = policy_list_origins(config->sections, config->n_sections, driver->pod, key);
    _cleanup_free_ char *text = NULL;

    FOREACH(origin, origins.items, origins.n)
        if (!streq(*origin, driver->policy.origins[key]))
            string_extend(&text, ", ", "%s", *origin);
    if (text)
        add_text(item, "addsTo", text);
}

static void add_policy(cJSON *json, const Config *config, const PodDriver *driver) {
    const Policy *policy = &driver->policy;
    cJSON *keys = json_object_at(json, "policy");

    for (size_t key = 0; key < N_POLICY_KEYS; key++) {
        _cleanup_free_ char *value = setting_format(&policy_settings[key], policy);
        cJSON *item = json_object_at(keys, policy_settings[key].key);

        add_text(item, "value", value);
        add_text(item, "origin", policy->origins[key]);
        add_earlier_origins(item, config, driver, (PolicyKey)key);
    }
    add_text(json, "complaints", policy->complaints);
}

static void add_rules(cJSON *json, const Policy *policy) {
    cJSON *list = cJSON_AddArrayToObject(json, "rules");

    for (size_t i = 0; i < policy->n_rules; i++) {
        _cleanup_free_ char *text = rule_format(&policy->rules[i]->rule);
        cJSON *item = json_append_object(list);

        add_text(item, "value", text);
        add_text(item, "origin", policy->rules[i]->origin);
        cJSON_AddBoolToObject(item, "shadow", policy->rules[i]->is_shadow);
    }
}

static void add_memory(cJSON *item, const RunVitals *vitals) {
    _cleanup_free_ char *chart = vitals ? memory_history_format(&vitals->memory) : NULL;

    json_add_memory_history(item, chart, vitals ? memory_history_span(&vitals->memory) / USEC_PER_SEC : 0,
                            vitals ? vitals->memory_limit : 0);
}

static void add_containers(cJSON *json, const History *history, const PodVitals *vitals) {
    cJSON *containers = cJSON_AddArrayToObject(json, "containers");

    FOREACH(past, history->containers, history->n_containers) {
        if (!past->run.id && !past->oom.id)
            continue;

        cJSON *item = json_append_object(containers);
        add_text(item, "name", past->name);
        add_text(item, "id", past->run.id);
        json_add_int(item, "attempt", (int64_t)past->run.attempt);
        if (past->run.exited && past->run.exit_code >= 0)
            json_add_int(item, "exitCode", past->run.exit_code);
        else
            cJSON_AddNullToObject(item, "exitCode");
        add_age(item, "exitSecondsAgo", past->run.exited ? past->run.exited_usec : 0);
        add_age(item, "oomSecondsAgo", past->oom.usec);
        add_memory(item, pod_vitals_find(vitals, past->run.id));
    }
}

static void add_failure(cJSON *item, const Policy *policy, const Exit *exit) {
    RuleMatch match = rule_lookup_exit(policy, exit);
    _cleanup_free_ char *how = exit_describe(exit);
    _cleanup_free_ char *message =
        exit->container ? xasprintf("Container %s %s.", exit->container, how) : xstrdup("The pod's sandbox died.");

    message_add_remedy(&message, exit->diagnosis.kind, exit->oom_scope);
    add_text(item, "diagnosis", exit->diagnosis.text ? diagnosis_names[exit->diagnosis.kind] : NULL);
    add_text(item, "container", exit->container);
    add_age(item, "secondsAgo", exit->usec);
    add_text(item, "message", message);
    add_text(item, "rule", match.rule ? match.origin : NULL);
}

static void add_failures(cJSON *json, const Policy *policy, const Exits *exits) {
    cJSON *list = cJSON_AddArrayToObject(json, "lastFailures");
    uint64_t n_left = exits_count_failures(exits) - exits->older.n_failures;

    FOREACH(exit, exits->items, exits->n)
        if (exit_verdict(exit) == VERDICT_FAILURE && n_left-- <= FAILURES_SHOWN)
            add_failure(json_append_object(list), policy, exit);
}

static const Entry *find_pod(const Manager *manager, const char *name) {
    const Entry *entry = NULL;

    LIST_FOREACH(entry, &manager->entries, link) {
        const char *rest = entry->driver.pod ? startswith(name, entry->driver.pod->ref.namespace) : NULL;

        if (rest && *rest == '/' && streq(rest + 1, entry->driver.pod->ref.name))
            return entry;
    }
    return NULL;
}

cJSON *inspect_pod(const Manager *manager, const char *name) {
    const Entry *entry = find_pod(manager, name);
    cJSON *json = cJSON_CreateObject();

    /* Without the list of pods, that one is missing from it means nothing. */
    if (!entry && !manager->sources[SOURCE_PODS].up) {
        json_add_string(json, "error", "the daemon has no current list of pods; podmend status says why");
        return json;
    }
    cJSON_AddBoolToObject(json, "present", entry != NULL);
    if (!entry)
        return json;

    const PodRef *ref = &entry->driver.pod->ref;
    _cleanup_free_ char *owner =
        ref->owner_kind ? xasprintf("%s/%s", ref->owner_kind, string_or(ref->owner_name, "")) : NULL;

    add_summary(json, entry);
    add_refusal(json, manager->config);
    add_text(json, "owner", owner);
    add_text(json, "group", entry->driver.policy.group);
    cJSON_AddBoolToObject(json, "paused", manager->paused);
    cJSON_AddBoolToObject(json, "protected", strv_glob(&manager->config->protected_namespaces, ref->namespace));
    json_add_string(json, "risk", forecast_survives(entry->forecast) ? NULL : forecast_phrases[entry->forecast]);
    add_policy(json, manager->config, &entry->driver);
    add_rules(json, entry->driver.shadow ? &entry->driver.shadow->policy : &entry->driver.policy);
    add_containers(json, &entry->driver.history, entry->driver.vitals);
    add_failures(json, &entry->driver.policy, &entry->driver.history.exits);
    add_text(json, "unmetGate", entry->driver.pod->unmet_gate);
    return json;
}
