#include "test/unit/support/scene.h"

#include <stdio.h>

#include "agent/store/ledger.h"

Scene scene;

static void scene_setup(void) {
    scene = (Scene){.pod = NEW(Pod), .wall = 20000 * USEC_PER_DAY, .n_sections = 1};
    scene.facts = (Facts){
        .pod = scene.pod,
        .runtime = &scene.runtime,
        .policy = &scene.policy,
        .node = {.name = "node",
                 .labels = &scene.node_labels,
                 .protected_namespaces = &scene.protected_namespaces,
                 .delete_limit = {5, USEC_PER_MINUTE},
                 .state_writable = true},
        .now = USEC_PER_DAY,
    };
    *scene.pod = (Pod){
        .ref = {.namespace = xstrdup("shop"),
                .name = xstrdup("web"),
                .uid = xstrdup("uid"),
                .runtime_uid = xstrdup("uid"),
                .owner_kind = xstrdup("ReplicaSet"),
                .owner_uid = xstrdup("owner")},
        .created_usec = scene.facts.now,
        .grace_usec = SECONDS(30),
        .started = true,
    };
    scene.history.counts_from_usec = scene.facts.now - USEC_PER_HOUR;
    scene.runtime.sandbox_id = xstrdup("sandbox");
    add_container("app", CONTAINER_MAIN, RESTART_ALWAYS);
}

static void scene_teardown(void) {
    pod_free(scene.pod);
    runtime_view_done(&scene.runtime);
    FOREACH(section, scene.sections, SCENE_SECTIONS_MAX)
        policy_section_done(section);
    policy_done(&scene.policy);
    shadow_free(scene.shadow);
    labels_done(&scene.node_labels);
    strv_done(&scene.protected_namespaces);
    history_done(&scene.history);
    limiter_done(&scene.limiter);
    outcome_done(&scene.outcome);
}

TCase *scene_case(void) {
    TCase *tests = tcase_create("scene");

    tcase_add_checked_fixture(tests, scene_setup, scene_teardown);
    return tests;
}

void section_assign(PolicySection *section, const char *words) {
    _cleanup_(strv_done) Strv list = {0};

    strv_add_words(&list, words);
    FOREACH(word, list.items, list.n) {
        _cleanup_free_ char *name = xstrndup(*word, strcspn(*word, "="));
        PolicyKey key = 0;

        while (key < N_POLICY_KEYS && !streq(policy_settings[key].key, name))
            key++;
        ck_assert_msg(key < N_POLICY_KEYS, "there is no key %s", name);
        *APPEND(section->assignments, section->n_assignments) =
            (Assignment){key, xstrdup(*word + strlen(name) + 1), xstrdup(*word)};
    }
}

void configure(const char *words) {
    section_assign(scene.sections, words);
}

PolicySection *add_rule(const char *words) {
    PolicySection *section = &scene.sections[scene.n_sections++];
    _cleanup_(strv_done) Strv list = {0};
    Error error;

    *section = (PolicySection){.origin = xstrdup(words), .is_rule = true};
    strv_add_words(&list, words);
    FOREACH(word, list.items, list.n) {
        const Setting *setting = rule_settings;

        while (!startswith(startswith(*word, setting->key), "="))
            ck_assert_msg(++setting < rule_settings + N_RULE_KEYS, "there is no key for %s", *word);
        ck_assert_msg(setting_assign(setting, strchr(*word, '=') + 1, &section->rule, &error) == 0, "%s",
                      error.message);
    }
    return section;
}

void annotate(const char *key, const char *value) {
    labels_set(&scene.pod->annotations, key, value);
}

Container *add_container(const char *name, ContainerKind kind, RestartPolicy restart_policy) {
    Container *container = APPEND(scene.pod->containers, scene.pod->n_containers);

    *container = (Container){.name = xstrdup(name), .kind = kind, .restart_policy = restart_policy};
    return container;
}

Container *container_named(const char *name) {
    return &scene.pod->containers[pod_container(scene.pod, name) - scene.pod->containers];
}

void start_unshown(const char *name) {
    size_t index = (size_t)(container_named(name) - scene.pod->containers);
    uint64_t attempt = scene.n_runs[index]++;

    *APPEND(scene.runtime.instances, scene.runtime.n_instances) = (Instance){
        .id = xasprintf("%s-%" PRIu64, name, attempt),
        .sandbox_id = xstrdup(scene.runtime.sandbox_id),
        .name = xstrdup(name),
        .attempt = attempt,
        .created_at = ++scene.wall,
        .created_usec = scene.facts.now,
        .state = INSTANCE_RUNNING,
        .exited_usec = scene.facts.now, /* until it exits, this holds its start */
    };
}

static void show_container(Container *container) {
    FOREACH(instance, scene.runtime.instances, scene.runtime.n_instances) {
        if (!streq(instance->name, container->name))
            continue;
        string_set(&container->id, instance->id);
        string_set(&container->waiting_reason, NULL);
        container->restart_count = instance->attempt;
        container->running = container->started = container->ready = instance->state == INSTANCE_RUNNING;
        if (instance->state == INSTANCE_EXITED)
            string_set(&container->exited_id, instance->id);
    }
}

void show_status(void) {
    FOREACH(container, scene.pod->containers, scene.pod->n_containers)
        show_container(container);
}

void start(const char *name) {
    start_unshown(name);
    show_container(container_named(name));
}

void date_readiness(bool ready) {
    scene.pod->readiness = (Readiness){
        .ready = ready, .has_changed = true, .stamp = scene.facts.now / USEC_PER_SEC, .since_usec = scene.facts.now};
}

static Instance *instance_with_id(const char *id) {
    const Instance *instance = runtime_view_find(&scene.runtime, id);

    ck_assert_ptr_nonnull(instance);
    return &scene.runtime.instances[instance - scene.runtime.instances];
}

void finish_unshown(const char *name, int32_t exit_code) {
    Instance *instance = instance_with_id(runtime_view_newest(&scene.runtime, name)->id);

    instance->state = INSTANCE_EXITED;
    instance->ran = true;
    instance->exit_code = exit_code;
    instance->run_usec = scene.facts.now - instance->exited_usec;
    instance->exited_usec = scene.facts.now;
}

void finish(const char *name, int32_t exit_code) {
    finish_unshown(name, exit_code);
    show_container(container_named(name));
}

void back_off(const char *name) {
    string_set(&container_named(name)->waiting_reason, "CrashLoopBackOff");
}

void remove_record(const char *id) {
    Instance *instance = instance_with_id(id);

    instance_done(instance);
    REMOVE(scene.runtime.instances, scene.runtime.n_instances, instance);
}

void note_oom_kill(const char *name, OomScope scope) {
    history_note_oom(&scene.history, name, runtime_view_newest(&scene.runtime, name)->id, 1, (Shortage){.scope = scope},
                     scene.facts.now);
    if (scene.shadow)
        history_note_oom(&scene.shadow->history, name, runtime_view_newest(&scene.runtime, name)->id, 1,
                         (Shortage){.scope = scope}, scene.facts.now);
}

void set_memory(const char *name, uint64_t percent) {
    instance_with_id(runtime_view_newest(&scene.runtime, name)->id)->memory =
        (MemorySample){.used = percent * MIB, .limit = 100 * MIB, .own = percent * MIB};
}

void set_leaking(const char *name, uint64_t percent) {
    MemorySample *sample = &instance_with_id(runtime_view_newest(&scene.runtime, name)->id)->memory;

    set_memory(name, percent);
    sample->full_in_usec = SECONDS(10);
    sample->is_sustained = sample->is_rising = true;
}

static void count_notices(const Outcome *outcome) {
    FOREACH(notice, outcome->notices, outcome->n_notices)
        (void)snprintf(scene.last_said[notice->event], sizeof scene.last_said[0], "%s", notice->message);
    FOREACH(notice, outcome->notices, outcome->n_notices)
        if (notice->shadow)
            scene.n_shadow_notices++;
        else
            scene.said[notice->event]++;
}

static void grant_start_checks(void) {
    scene.history.start_check.passed_usec = scene.history.quota.passed_usec = scene.facts.now;
    FOREACH(container, scene.pod->containers, scene.pod->n_containers)
        history_ensure_container(&scene.history, container->name)->start_check.passed_usec = scene.facts.now;
}

void look(void) {
    if (!scene.answers_start_checks)
        grant_start_checks();
    outcome_done(&scene.outcome);
    policy_done(&scene.policy);
    policy_resolve(scene.sections, scene.n_sections, scene.pod, &scene.policy);
    if (scene.policy.shadow_origin) {
        scene.shadow = scene.shadow ? scene.shadow : NEW(Shadow);
        policy_done(&scene.shadow->policy);
        policy_resolve_shadow(scene.sections, scene.n_sections, scene.pod, &scene.shadow->policy);
    }
    policy_reconcile(&scene.facts, &scene.history, &scene.limiter, scene.shadow, &scene.outcome);
    count_notices(&scene.outcome);
}

static void finish_step(StepKind kind, StepResult result) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    const Step *step = wanted(kind);

    ck_assert_msg(step, "step %d is not wanted", kind);
    policy_step_finished(&scene.facts, &scene.history, &scene.limiter, step, result, "it failed", &outcome);
    count_notices(&outcome);
}

void decide(void) {
    look();
    if (wanted(STEP_CHECK_DEVICES) && !scene.answers_device_checks) {
        finish_step(STEP_CHECK_DEVICES, STEP_DONE);
        look();
    }
    for (unsigned n = 0; wanted(STEP_CONFIRM) || scene.facts.recorded_revision != scene.history.revision; n++) {
        ck_assert_uint_lt(n, 4);
        if (wanted(STEP_CONFIRM))
            scene.facts.confirmed_usec = scene.facts.now;
        scene.facts.recorded_revision = scene.history.revision;
        look();
    }
}

void elapse(usec_t span) {
    usec_t end = scene.facts.now + span;

    decide();
    while (scene.outcome.wake_usec != 0 && scene.outcome.wake_usec <= end) {
        scene.facts.now = scene.outcome.wake_usec;
        decide();
    }
    scene.facts.now = end;
}

const Step *wanted(StepKind kind) {
    FOREACH(step, scene.outcome.steps, scene.outcome.n_steps)
        if (step->kind == kind)
            return step;
    return NULL;
}

void complete(StepKind kind, StepResult result) {
    finish_step(kind, result);
    decide();
}

uint64_t n_failures(void) {
    return exits_count_failures(&scene.history.exits);
}

const Notice *notice_of(Event event) {
    FOREACH(notice, scene.outcome.notices, scene.outcome.n_notices)
        if (notice->event == event)
            return notice;
    ck_abort_msg("there is no notice %s", event_names[event]);
    return NULL;
}

static cJSON *through_file(cJSON *json) {
    _cleanup_free_ char *text = record_encode(json);
    Error error;

    cJSON_Delete(json);
    ck_assert_int_eq(record_decode(text, strlen(text), &json, &error), 0);
    return json;
}

void restart_agent(void) {
    Epoch epoch = {.born_usec = 1};
    _cleanup_json_ cJSON *node = through_file(ledger_encode_node(&epoch, &scene.limiter));
    _cleanup_json_ cJSON *pod = through_file(ledger_encode_pod(&scene.pod->ref, &scene.history));
    _cleanup_(pod_ref_done) PodRef ref = {0};
    Error error;

    history_done(&scene.history);
    limiter_done(&scene.limiter);
    ck_assert_int_eq(ledger_decode_node(node, &epoch, &scene.limiter, &error), 0);
    ck_assert_int_eq(ledger_decode_pod(pod, &ref, &scene.history, &error), 0);
    scene.facts.confirmed_usec = 0;
    scene.facts.recorded_revision = scene.history.revision;
}
