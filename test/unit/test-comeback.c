/* podmend ends only what can come back, and says so if something has not. */
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static char gpu[] = "gpu", empty[] = "", disk_pressure[] = "node.kubernetes.io/disk-pressure";
static const Labels gpu_taint = {(Label[]){{gpu, empty}}, 1}, pressure = {(Label[]){{disk_pressure, empty}}, 1};

static void crash_under_delete(void) {
    configure("Recovery=Delete");
    start("app");
    look();
    finish("app", 1);
    decide();
}

static void assert_deletion_blocked(Block block, const char *text) {
    ck_assert_int_eq(scene.outcome.deletion.block, block);
    ck_assert_ptr_nonnull(strstr(notice_of(EVENT_ACTION_BLOCKED)->message, text));
    ck_assert_ptr_null(wanted(STEP_EVICT));
}

static void answer_start_check(StepResult result, const char *message) {
    ck_assert_ptr_nonnull(wanted(STEP_CHECK_START));
    policy_step_finished(&scene.facts, &scene.history, &scene.limiter, wanted(STEP_CHECK_START), result, message,
                         &(Outcome){0});
    decide();
}

START_TEST(a_pod_that_only_this_node_could_take_is_kept_while_it_would_not) {
    if (_i == 0)
        string_set(&scene.pod->ref.owner_kind, "DaemonSet");
    else {
        labels_set(&scene.node_labels, "kubernetes.io/hostname", "node");
        strv_push(&selector_add(&scene.pod->affinity.node_selector, "kubernetes.io/hostname", OPERATOR_IN)->values,
                  "node");
    }
    scene.facts.node.no_schedule_taints = &gpu_taint;
    crash_under_delete();
    assert_deletion_blocked(BLOCK_NOT_RECREATED, "the taint gpu");

    *APPEND(scene.pod->no_schedule_tolerations, scene.pod->n_no_schedule_tolerations) = (Toleration){0};
    scene.facts.node.no_schedule_taints = &pressure;
    decide();
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_NOT_RECREATED);

    scene.facts.node.no_schedule_taints = &gpu_taint;
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(a_taint_keeps_a_free_pod_only_if_a_volume_binds_it) {
    scene.answers_start_checks = true;
    scene.facts.node.no_schedule_taints = &gpu_taint;
    crash_under_delete();
    answer_start_check(_i == 0 ? STEP_DONE : STEP_ONLY_HERE, NULL);
    if (_i == 0)
        ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    else
        assert_deletion_blocked(BLOCK_NOT_RECREATED, "the taint gpu");
}

START_TEST(a_jobs_pod_is_never_deleted) {
    string_set(&scene.pod->ref.owner_kind, "Job");
    configure("DeleteOwners=Job OnOOM=Delete");
    start("app");
    look();
    note_oom_kill("app", OOM_SCOPE_CONTAINER);
    decide();
    assert_deletion_blocked(BLOCK_NOT_RECREATED, "its Job");
}

START_TEST(a_pod_is_kept_until_what_a_new_one_needs_is_back) {
    scene.answers_start_checks = true;
    crash_under_delete();
    answer_start_check(STEP_REFUSED, "ConfigMap settings is gone");
    assert_deletion_blocked(BLOCK_CANNOT_START, "ConfigMap settings is gone");
    ck_assert_ptr_null(wanted(STEP_CHECK_START));

    elapse(SECONDS(2));
    answer_start_check(STEP_FAILED, "the Secret cannot be decrypted");
    ck_assert_str_eq(scene.history.start_check.obstacle, "the Secret cannot be decrypted");
    elapse(SECONDS(4));
    if (_i == 0)
        answer_start_check(STEP_DONE, NULL);
    else {
        configure("IgnoreBlocks=CannotStart");
        decide();
    }
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
}

START_TEST(a_run_that_begins_as_a_block_ends_gets_its_chance) {
    scene.facts.node.paused = true;
    crash_under_delete();
    elapse(USEC_PER_MINUTE);
    start("app");
    container_named("app")->ready = false;
    scene.facts.node.paused = false;
    elapse(SECONDS(25));
    ck_assert_ptr_null(wanted(STEP_EVICT));

    if (_i == 0)
        container_named("app")->ready = true;
    else if (_i == 1)
        finish("app", 1);
    elapse(_i == 0 ? SECONDS(10) : _i == 1 ? 0 : SECONDS(5));
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i != 0);
    ck_assert_int_eq(scene.history.health.healthy, _i == 0);
}

START_TEST(a_restart_asks_about_each_container_that_still_runs) {
    scene.answers_start_checks = true;
    configure("AllowAnnotations=yes");
    add_container("down", CONTAINER_MAIN, RESTART_ALWAYS);
    start("app");
    start("down");
    look();
    finish("down", 1);
    annotate(ANNOTATION_RESTART, "1");
    decide();
    ck_assert_uint_eq(scene.outcome.n_steps, 1);
    ck_assert_str_eq(wanted(STEP_CHECK_START)->id, "app");

    answer_start_check(STEP_REFUSED, "the kubelet does not answer");
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_CANNOT_START);
    elapse(SECONDS(2));
    answer_start_check(STEP_DONE, NULL);
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

START_TEST(on_a_full_node_a_pod_gets_ten_minutes_to_recover) {
    scene.facts.neighbours.scarce_resource = "cpu";
    scene.history.health.was_healthy = _i != 2;
    crash_under_delete();
    assert_deletion_blocked(BLOCK_NODE_FULL, "too little cpu");
    elapse(9 * USEC_PER_MINUTE);
    ck_assert_ptr_null(wanted(STEP_EVICT));
    if (_i == 1)
        configure("IgnoreBlocks=NodeFull");
    elapse(_i == 1 ? 0 : USEC_PER_MINUTE);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i != 2);
}

START_TEST(a_node_is_full_where_a_second_such_pod_would_not_fit) {
    _cleanup_(resources_done) Resources allocatable = {0};
    _cleanup_(pod_freep) Pod *other = NEW(Pod);
    NeighbourSurvey survey = {.pod = scene.pod};

    resources_set(&allocatable, "cpu", 1000);
    resources_set(&scene.pod->requests, "cpu", 300);
    resources_set(&other->requests, "cpu", _i == 0 ? 400 : 401);
    resources_set(&other->requests, "memory", 1);
    other->phase = _i == 2 ? PHASE_SUCCEEDED : PHASE_RUNNING;
    neighbours_add(&survey, scene.pod, &scene.history);
    neighbours_add(&survey, other, &(History){0});
    ck_assert_pstr_eq(neighbours_finish(&survey, &allocatable).scarce_resource, _i == 1 ? "cpu" : NULL);
}

START_TEST(a_deleted_pod_that_stays_is_reported_once_with_its_finalizer) {
    crash_under_delete();
    complete(STEP_EVICT, STEP_DONE);
    scene.pod->terminating = true;
    scene.pod->finalizers = xstrdup("example.com/keep");
    elapse(SECONDS(59));
    ck_assert_uint_eq(scene.said[EVENT_DELETION_STUCK], 0);
    restart_agent();
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(strstr(notice_of(EVENT_DELETION_STUCK)->message, "finalizer example.com/keep"));
    restart_agent();
    elapse(USEC_PER_HOUR);
    ck_assert_uint_eq(scene.said[EVENT_DELETION_STUCK], 1);
}

START_TEST(a_container_that_does_not_return_is_reported) {
    configure("AllowAnnotations=yes");
    start("app");
    look();
    annotate(ANNOTATION_RESTART, "1");
    decide();
    finish("app", 0);
    string_set(&container_named("app")->waiting_reason, "CreateContainerConfigError");
    complete(STEP_STOP, STEP_DONE);
    elapse(2 * USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_FAILED], 1);
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 0);
}

START_TEST(a_stop_that_would_have_the_kubelet_kill_the_others_is_blocked) {
    add_container("other", CONTAINER_MAIN, RESTART_ALWAYS);

    Container *app = container_named("app");
    ExitRule *rule = APPEND(app->rules, app->n_rules);
    *rule = (ExitRule){.restarts_all = true, .negated = _i == 0};
    *APPEND(rule->codes, rule->n_codes) = _i == 0 ? 0 : 42;
    configure("AllowAnnotations=yes");
    start("app");
    start("other");
    look();
    annotate(ANNOTATION_RESTART, "1");
    decide();
    ck_assert_int_eq(scene.outcome.restart.block, _i == 0 ? BLOCK_RESTART_POLICY : BLOCK_NONE);
    ck_assert_int_eq(wanted(STEP_STOP) != NULL, _i == 1);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_loop_test(tests, a_pod_that_only_this_node_could_take_is_kept_while_it_would_not, 0, 2);
    tcase_add_loop_test(tests, a_taint_keeps_a_free_pod_only_if_a_volume_binds_it, 0, 2);
    tcase_add_test(tests, a_jobs_pod_is_never_deleted);
    tcase_add_loop_test(tests, a_pod_is_kept_until_what_a_new_one_needs_is_back, 0, 2);
    tcase_add_loop_test(tests, a_run_that_begins_as_a_block_ends_gets_its_chance, 0, 3);
    tcase_add_test(tests, a_restart_asks_about_each_container_that_still_runs);
    tcase_add_loop_test(tests, on_a_full_node_a_pod_gets_ten_minutes_to_recover, 0, 3);
    tcase_add_loop_test(tests, a_node_is_full_where_a_second_such_pod_would_not_fit, 0, 3);
    tcase_add_test(tests, a_deleted_pod_that_stays_is_reported_once_with_its_finalizer);
    tcase_add_test(tests, a_container_that_does_not_return_is_reported);
    tcase_add_loop_test(tests, a_stop_that_would_have_the_kubelet_kill_the_others_is_blocked, 0, 2);
    return scratch_run("comeback", tests);
}
