/* What counts as a failure, and that it counts once. */
#include "policy/model/runtime-match.h"
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static const struct {
    ContainerKind kind;
    RestartPolicy restart_policy;
    int32_t exit_code;
    uint64_t failures;
} exits[] = {
    {CONTAINER_MAIN, RESTART_ALWAYS, 0, 1},     {CONTAINER_MAIN, RESTART_ON_FAILURE, 0, 0},
    {CONTAINER_MAIN, RESTART_ON_FAILURE, 1, 1}, {CONTAINER_MAIN, RESTART_NEVER, 1, 1},
    {CONTAINER_INIT, RESTART_ON_FAILURE, 0, 0}, {CONTAINER_INIT, RESTART_ON_FAILURE, 1, 1},
    {CONTAINER_SIDECAR, RESTART_ALWAYS, 0, 1},
};

START_TEST(unintended_exit_counts_once) {
    add_container("other", exits[_i].kind, exits[_i].restart_policy);
    start("other");
    look();
    finish("other", exits[_i].exit_code);
    look();
    restart_agent();
    look();
    ck_assert_uint_eq(n_failures(), exits[_i].failures);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], exits[_i].failures);
}

START_TEST(exit_in_a_terminating_pod_is_none) {
    start("app");
    look();
    scene.pod->terminating = true;
    finish("app", 1);
    look();
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(exit_for_a_new_image_is_none) {
    start("app");
    look();
    container_named("app")->image_hash++;
    finish("app", 143);
    look();
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(sidecar_stopped_after_the_main_containers_is_none) {
    container_named("app")->restart_policy = RESTART_NEVER;
    add_container("proxy", CONTAINER_SIDECAR, RESTART_ALWAYS);
    scene.facts.node.blind = _i == 1;
    start("proxy");
    start("app");
    finish("app", 0);
    finish("proxy", 137);
    look();
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(exit_before_the_ledger_is_none) {
    configure("Recovery=Delete MaxRestartDelaySec=1s");
    start("app");
    finish("app", 1);
    scene.history.counts_from_usec = scene.facts.now += SECONDS(5);
    elapse(SECONDS(5));
    ck_assert_uint_eq(n_failures(), 0);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
}

START_TEST(exit_by_a_reboot_is_none) {
    start("app");
    look();
    history_note_reboot(&scene.history, scene.facts.now);
    finish("app", 255);
    start("app");
    look();
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(start_counts_if_it_fails_but_not_if_the_runtime_loses_it) {
    start("app");
    finish("app", _i == 0 ? 0 : 128);
    scene.runtime.instances[0].ran = false;
    look();
    ck_assert_uint_eq(n_failures(), (uint64_t)_i);
}

START_TEST(missing_record_is_no_exit) {
    start("app");
    look();
    remove_record("app-0");
    look();
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(exit_code_137_is_no_oom) {
    start("app");
    finish("app", 137);
    look();
    ck_assert_str_eq(scene.outcome.patch.healthy.reason, "Crashed");

    start("app");
    history_note_oom(&scene.history, "app", "app-1", 1, (Shortage){0}, scene.facts.now);
    finish("app", 137);
    look();
    ck_assert_str_eq(scene.outcome.patch.healthy.reason, "OOMKilled");
    ck_assert_uint_eq(n_failures(), 2);
}

START_TEST(failures_while_away_count_but_prove_a_rate_only_within_the_span) {
    usec_t gap = _i == 0 ? SECONDS(5) : 20 * USEC_PER_MINUTE;

    configure("FailureLimit=3/1min");
    start("app");
    look();
    for (unsigned n = 0; n < 3; n++) {
        _cleanup_free_ char *id = xstrdup(container_named("app")->id);

        scene.facts.now += gap;
        finish("app", 1);
        remove_record(id);
        start("app");
    }
    look();
    ck_assert_uint_eq(n_failures(), 3);
    ck_assert_int_eq(scene.outcome.deletion.cause, _i == 0 ? CAUSE_FAILURE_LIMIT : CAUSE_NONE);
}

START_TEST(failure_limit_slides) {
    static const unsigned gaps[] = {40, 40, 40, 15};

    configure("FailureLimit=3/1min");
    FOREACH(gap, gaps + 0, ELEMENTSOF(gaps)) {
        ck_assert_ptr_null(wanted(STEP_EVICT));
        start("app");
        elapse(SECONDS(*gap));
        finish("app", 1);
        decide();
    }
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(step_forward_of_the_wall_clock_hides_no_failure) {
    scene.history.counts_from_usec = scene.facts.now;
    start("app");
    look();
    finish("app", 1);
    scene.runtime.instances[0].exited_usec -= 10 * USEC_PER_MINUTE;
    look();
    ck_assert_uint_eq(n_failures(), 1);
}

START_TEST(step_back_of_the_wall_clock_doubles_no_failure) {
    start("app");
    finish("app", 1);
    look();
    scene.wall -= 10 * USEC_PER_MINUTE;
    start("app");
    finish("app", 1);
    scene.runtime.instances[1].exited_usec += 10 * USEC_PER_MINUTE;
    look();
    look();
    ck_assert_uint_eq(n_failures(), 2);
    ck_assert_uint_eq(history_trouble(&scene.history).usec, scene.facts.now);
}

START_TEST(failures_that_leave_the_ring_keep_their_count_and_their_date) {
    configure(_i == 0 ? "Recovery=Delete DeleteDelaySec=10min" : "FailureLimit=1/1min DeleteDelaySec=10min");
    for (unsigned n = 0; n <= 600; n++) {
        ck_assert_ptr_null(wanted(STEP_EVICT));
        scene.facts.now += SECONDS(1);
        start("app");
        if (n > 0)
            remove_record(scene.runtime.instances[0].id);
        finish("app", 1);
        decide();
    }
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    restart_agent();
    ck_assert_uint_eq(n_failures(), 601);
    ck_assert_uint_eq(scene.history.exits.n, EXITS_MAX);
}

START_TEST(start_that_the_kubelet_gives_up_is_none) {
    start("app");
    finish("app", 128);
    scene.runtime.instances[0].ran = false;
    scene.runtime.instances[0].start_cancelled = true;
    look();
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(failed_create_counts_once_for_each_run) {
    configure("Recovery=Delete");
    container_named("app")->create_error = xstrdup("container create failed: no such file");
    elapse(SECONDS(20));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    complete(STEP_EVICT, STEP_FAILED);
    restart_agent();
    look();
    ck_assert_uint_eq(n_failures(), 1);

    /* The status still shows the same error. */
    start_unshown("app");
    finish_unshown("app", 1);
    look();
    ck_assert_uint_eq(scene.history.exits.n, 2);

    show_status();
    elapse(SECONDS(20));
    ck_assert_uint_eq(n_failures(), 3);
}

START_TEST(runtime_is_matched_by_container_id) {
    ck_assert_int_eq(runtime_match_pod(scene.pod, &scene.runtime), RUNTIME_MATCH_UNKNOWN);
    start("app");
    ck_assert_int_eq(runtime_match_pod(scene.pod, &scene.runtime), RUNTIME_MATCH_YES);

    /* Another runtime may have an old record of the same pod. */
    string_set(&scene.runtime.instances[0].id, "old");
    ck_assert_int_eq(runtime_match_pod(scene.pod, &scene.runtime), RUNTIME_MATCH_NO);
    scene.pod->terminating = true;
    ck_assert_int_eq(runtime_match_pod(scene.pod, &scene.runtime), RUNTIME_MATCH_UNKNOWN);
    start_unshown("app");
    ck_assert_int_eq(runtime_match_pod(scene.pod, &scene.runtime), RUNTIME_MATCH_YES);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_loop_test(tests, unintended_exit_counts_once, 0, ELEMENTSOF(exits));
    tcase_add_test(tests, exit_in_a_terminating_pod_is_none);
    tcase_add_test(tests, exit_for_a_new_image_is_none);
    tcase_add_loop_test(tests, sidecar_stopped_after_the_main_containers_is_none, 0, 2);
    tcase_add_test(tests, exit_before_the_ledger_is_none);
    tcase_add_test(tests, exit_by_a_reboot_is_none);
    tcase_add_loop_test(tests, start_counts_if_it_fails_but_not_if_the_runtime_loses_it, 0, 2);
    tcase_add_test(tests, missing_record_is_no_exit);
    tcase_add_test(tests, exit_code_137_is_no_oom);
    tcase_add_loop_test(tests, failures_while_away_count_but_prove_a_rate_only_within_the_span, 0, 2);
    tcase_add_test(tests, failure_limit_slides);
    tcase_add_test(tests, step_forward_of_the_wall_clock_hides_no_failure);
    tcase_add_test(tests, step_back_of_the_wall_clock_doubles_no_failure);
    tcase_add_loop_test(tests, failures_that_leave_the_ring_keep_their_count_and_their_date, 0, 2);
    tcase_add_test(tests, start_that_the_kubelet_gives_up_is_none);
    tcase_add_test(tests, failed_create_counts_once_for_each_run);
    tcase_add_test(tests, runtime_is_matched_by_container_id);
    return scratch_run("failures", tests);
}
