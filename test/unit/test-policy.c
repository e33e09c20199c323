/* Which policy a pod gets. */
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static void add_section(PolicySection *section, const char *namespaces, const char *selector, const char *words) {
    Error error;

    strv_add_words(&section->namespaces, namespaces);
    if (selector)
        ck_assert_int_eq(selector_parse(selector, &section->selector, &error), 0);
    section_assign(section, words);
}

START_TEST(defaults_only_report) {
    look();
    ck_assert_int_eq(scene.policy.recovery, RECOVERY_KUBELET);
    ck_assert_int_eq(scene.policy.on_oom, ON_OOM_REPORT);
    ck_assert_int_eq(scene.policy.on_drift, ON_DRIFT_REPORT);
    ck_assert_uint_eq(scene.policy.failure_limit.span_usec, USEC_INFINITY);
    ck_assert_uint_eq(scene.policy.start_deadline_usec, USEC_INFINITY);
    ck_assert_uint_eq(scene.policy.unready_deadline_usec, USEC_INFINITY);
    ck_assert_uint_eq(scene.policy.max_restart_delay_usec, USEC_INFINITY);
    ck_assert_uint_eq(scene.policy.delete_owners.n, 4);
    ck_assert_str_eq(scene.policy.origins[KEY_RECOVERY], "default");
}

START_TEST(matching_sections_apply_in_order_key_by_key) {
    PolicySection sections[4] = {0};

    labels_set(&scene.pod->labels, "tier", "web");
    add_section(&sections[0], "", NULL, "Recovery=Delete OnOOM=Delete DeleteOwners=Pool");
    add_section(&sections[1], "bank sh*", "tier in (web)", "Recovery=none");
    add_section(&sections[2], "bank", NULL, "OnOOM=Restart");
    add_section(&sections[3], "shop", "tier=db", "DryRun=yes");
    policy_resolve(sections, ELEMENTSOF(sections), scene.pod, &scene.policy);

    ck_assert_int_eq(scene.policy.recovery, RECOVERY_NONE);
    ck_assert_str_eq(scene.policy.origins[KEY_RECOVERY], "Recovery=none");
    ck_assert_int_eq(scene.policy.on_oom, ON_OOM_DELETE);
    ck_assert(!scene.policy.dry_run);
    ck_assert_uint_eq(scene.policy.delete_owners.n, 1);
    FOREACH(section, sections + 0, ELEMENTSOF(sections))
        policy_section_done(section);
}

START_TEST(empty_value_clears_a_list_and_restores_a_default) {
    configure("Recovery=Delete Recovery= DeleteOwners= DeleteOwners=Pool");
    look();
    ck_assert_int_eq(scene.policy.recovery, RECOVERY_KUBELET);
    ck_assert_uint_eq(scene.policy.delete_owners.n, 1);
}

static const struct {
    const char *namespaces, *first, *second, *expected, *origins;
} owner_lists[] = {
    {"", "DeleteOwners=ReplicaSet", "", "ReplicaSet", "DeleteOwners=ReplicaSet"},
    {"", "DeleteOwners=A DeleteOwners=B", "", "A B", "DeleteOwners=A DeleteOwners=B"},
    {"", "DeleteOwners=A", "DeleteOwners=B", "A B", "DeleteOwners=A DeleteOwners=B"},
    {"", "DeleteOwners=A", "DeleteOwners=", "", ""},
    {"", "DeleteOwners=A", "DeleteOwners= DeleteOwners=B", "B", "DeleteOwners=B"},
    {"bank", "DeleteOwners=A", "DeleteOwners=B", "B", "DeleteOwners=B"},
    {"bank", "DeleteOwners=A", "", "ReplicaSet StatefulSet DaemonSet ReplicationController", ""},
};

START_TEST(first_owners_that_cover_a_pod_replace_the_default) {
    PolicySection sections[2] = {0};

    add_section(&sections[0], owner_lists[_i].namespaces, NULL, owner_lists[_i].first);
    add_section(&sections[1], "", NULL, owner_lists[_i].second);
    policy_resolve(sections, ELEMENTSOF(sections), scene.pod, &scene.policy);

    _cleanup_(strv_done) Strv origins = policy_list_origins(sections, 2, scene.pod, KEY_DELETE_OWNERS);
    _cleanup_free_ char *kinds = strv_join(&scene.policy.delete_owners, " "), *lines = strv_join(&origins, " ");
    ck_assert_str_eq(kinds, owner_lists[_i].expected);
    ck_assert_str_eq(lines, owner_lists[_i].origins);
    FOREACH(section, sections + 0, ELEMENTSOF(sections))
        policy_section_done(section);
}

static const struct {
    const char *words, *key, *value;
    bool is_kept;
} marks[] = {
    {"", "karpenter.sh/do-not-disrupt", "true", true},
    {"", "karpenter.sh/do-not-disrupt", "30m", true},
    {"", "karpenter.sh/do-not-evict", "true", true},
    {"", "cluster-autoscaler.kubernetes.io/safe-to-evict", "false", true},
    {"", "cluster-autoscaler.kubernetes.io/safe-to-evict", "true", false},
    {"", "descheduler.alpha.kubernetes.io/prefer-no-eviction", "", true},
    {"", "descheduler.alpha.kubernetes.io/evict", "true", false},
    {"KeepAnnotations=keep", "karpenter.sh/do-not-disrupt", "true", true},
    {"KeepAnnotations=", "karpenter.sh/do-not-disrupt", "true", false},
};

START_TEST(do_not_evict_marks_keep_a_pod_by_default) {
    _cleanup_free_ char *words = xasprintf("Recovery=Delete %s", marks[_i].words);

    configure(words);
    labels_set(&scene.pod->foreign_annotations, marks[_i].key, marks[_i].value);
    start("app");
    finish("app", 1);
    decide();
    ck_assert_int_eq(scene.outcome.deletion.block, marks[_i].is_kept ? BLOCK_KEEP_ANNOTATION : BLOCK_NONE);
}

START_TEST(mark_may_be_among_annotations_that_were_not_kept) {
    configure(_i == 0 ? "Recovery=Delete" : "Recovery=Delete KeepAnnotations=");
    scene.pod->has_more_annotations = true;
    start("app");
    finish("app", 1);
    decide();
    ck_assert_int_eq(scene.outcome.deletion.block, _i == 0 ? BLOCK_KEEP_ANNOTATION : BLOCK_NONE);
    ck_assert(_i != 0 || strstr(notice_of(EVENT_ACTION_BLOCKED)->message, "too many annotations"));
}

START_TEST(only_allowed_annotations_apply) {
    configure("Recovery=Delete AllowAnnotations=recovery");
    annotate("podmend.io/recovery", "None");
    annotate("podmend.io/on-oom", "Delete");
    annotate(ANNOTATION_RESTART, "1");
    look();
    look();

    ck_assert_int_eq(scene.policy.recovery, RECOVERY_NONE);
    ck_assert_str_eq(scene.policy.origins[KEY_RECOVERY], "podmend.io/recovery");
    ck_assert_int_eq(scene.policy.on_oom, ON_OOM_REPORT);
    ck_assert_ptr_null(scene.policy.restart_token);
    ck_assert(!scene.policy.invalid);
    ck_assert_uint_eq(scene.said[EVENT_INVALID_POLICY], 1);
}

START_TEST(misspelt_annotation_names_the_nearest) {
    configure("AllowAnnotations=yes");
    annotate("podmend.io/recovry", "None");
    look();
    ck_assert(!scene.policy.invalid);
    ck_assert_ptr_nonnull(strstr(scene.policy.complaints, "podmend.io/recovery?"));
}

#define LIMIT "FailureLimit=1/1h "

/* Each pod crashes once, and its policy asks for a deletion. */
static const struct {
    const char *words, *key, *value;
    bool is_blocked;
    const char *complaint;
} bad_values[] = {
    {"Recovery=Delete", "failure-limit", "3", false, "is ignored: expected COUNT/SPAN such as 3/10min"},
    {LIMIT, "failure-limit", "3", true, "what FailureLimit= could have prevented is blocked"},
    {LIMIT "Recovery=Delete", "failure-limit", "3", false, "is blocked"},
    {LIMIT, "recovery", "Nome", true, "did you mean None?"},
    {LIMIT, "delete-delay", "long", true, "is blocked"},
    {LIMIT, "on-oom", "Explode", false, "is ignored"},
    {LIMIT "OnOOM=Delete", "on-oom", "Explode", false, "is blocked"},
    {LIMIT, "start-deadline", "soon", false, "is ignored"},
    {LIMIT "StartDeadlineFactor=10", "start-deadline", "soon", false, "is blocked"},
    {LIMIT, "unready-deadline", "soon", false, "is ignored"},
    {LIMIT, "max-restart-delay", "10ms", false, "is ignored"},
    {LIMIT, "restart-at-memory", "80", false, "is ignored"},
    {LIMIT, "on-drift", "x", false, "is ignored"},
    {LIMIT, "on-release", "x", false, "is blocked"},
    {LIMIT, "keep-volumes", "../etc", false, "is blocked"},
    {LIMIT, "restart", "a\nb", false, "is ignored"},
    {LIMIT, "restart-containers", "none", false, "requested restarts are blocked"},
};

static void annotate_badly(const char *words, const char *name, const char *value) {
    _cleanup_free_ char *key = xasprintf(ANNOTATION_PREFIX "%s", name);

    configure("AllowAnnotations=yes");
    configure(words);
    annotate(key, value);
    start("app");
}

START_TEST(bad_value_blocks_only_what_it_could_have_prevented) {
    annotate_badly(bad_values[_i].words, bad_values[_i].key, bad_values[_i].value);
    finish("app", 1);
    decide();
    ck_assert_int_eq(scene.outcome.deletion.block, bad_values[_i].is_blocked ? BLOCK_INVALID_POLICY : BLOCK_NONE);
    ck_assert(!wanted(STEP_EVICT) == bad_values[_i].is_blocked);
    ck_assert_msg(strstr(scene.policy.complaints, bad_values[_i].complaint), "%s", scene.policy.complaints);
    ck_assert_uint_eq(scene.said[EVENT_INVALID_POLICY], 1);
}

static void run_out_of_memory(void) {
    note_oom_kill("app", OOM_SCOPE_CONTAINER);
    elapse(SECONDS(5));
}

static void never_start(void) {
    finish("app", 1);
    elapse(SECONDS(120));
}

static void ask_for_restart(void) {
    annotate(ANNOTATION_RESTART, "1");
}

static void release(void) {
    annotate(ANNOTATION_RELEASE, "1");
}

static const struct {
    const char *words, *key;
    void (*provoke)(void);
    bool is_blocked;
} own_actions[] = {
    {"OnOOM=Delete", "on-oom", run_out_of_memory, true},
    {"OnOOM=Restart", "on-oom", run_out_of_memory, true},
    {"OnOOM=Restart", "delete-delay", run_out_of_memory, false},
    {"StartDeadlineSec=1min", "start-deadline", never_start, true},
    {"StartDeadlineSec=1min", "delete-delay", never_start, false},
    {"", "restart-containers", ask_for_restart, true},
    {"", "recovery", ask_for_restart, false},
    {"", "on-release", release, true},
    {"", "keep-volumes", release, false},
    {"OnRelease=Restart", "keep-volumes", release, true},
};

START_TEST(bad_value_blocks_the_action_of_its_own_key) {
    annotate_badly(own_actions[_i].words, own_actions[_i].key, "?");
    decide();
    own_actions[_i].provoke();
    decide();
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], own_actions[_i].is_blocked);
    ck_assert((scene.outcome.n_steps == 0) == own_actions[_i].is_blocked);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, defaults_only_report);
    tcase_add_test(tests, matching_sections_apply_in_order_key_by_key);
    tcase_add_test(tests, empty_value_clears_a_list_and_restores_a_default);
    tcase_add_loop_test(tests, first_owners_that_cover_a_pod_replace_the_default, 0, ELEMENTSOF(owner_lists));
    tcase_add_loop_test(tests, do_not_evict_marks_keep_a_pod_by_default, 0, ELEMENTSOF(marks));
    tcase_add_loop_test(tests, mark_may_be_among_annotations_that_were_not_kept, 0, 2);
    tcase_add_test(tests, only_allowed_annotations_apply);
    tcase_add_test(tests, misspelt_annotation_names_the_nearest);
    tcase_add_loop_test(tests, bad_value_blocks_only_what_it_could_have_prevented, 0, ELEMENTSOF(bad_values));
    tcase_add_loop_test(tests, bad_value_blocks_the_action_of_its_own_key, 0, ELEMENTSOF(own_actions));
    return scratch_run("policy", tests);
}
