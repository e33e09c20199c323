/* Restarts in place. */
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static void request_restart(void) {
    configure("AllowAnnotations=yes");
    start("app");
    look();
    annotate(ANNOTATION_RESTART, "1");
    decide();
}

static void see_restart_through(const char *name) {
    _cleanup_free_ char *id = xstrdup(container_named(name)->id);

    ck_assert_ptr_nonnull(wanted(STEP_STOP));
    ck_assert_str_eq(wanted(STEP_STOP)->id, id);
    finish(name, 143);
    complete(STEP_STOP, STEP_DONE);
    remove_record(id);
    complete(STEP_REMOVE, STEP_DONE);
    ck_assert_uint_ne(scene.outcome.patch.sync, 0);
    start(name);
    decide();
}

START_TEST(request_runs_the_hook_stops_and_is_answered) {
    container_named("app")->pre_stop.kind = HOOK_EXEC;
    request_restart();
    ck_assert_ptr_null(wanted(STEP_STOP));
    scene.facts.now += SECONDS(4);
    complete(STEP_HOOK, STEP_DONE);
    ck_assert_uint_eq(wanted(STEP_STOP)->timeout_usec, SECONDS(26));
    see_restart_through("app");

    ck_assert_str_eq(scene.outcome.patch.restarted, "1");
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert_uint_eq(scene.history.n_failures, 0);
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 1);
}

START_TEST(hook_is_not_run_again_after_a_crash) {
    container_named("app")->pre_stop.kind = HOOK_HTTP;
    request_restart();
    ck_assert_ptr_nonnull(wanted(STEP_HOOK));
    restart_agent();
    decide();
    ck_assert(!wanted(STEP_HOOK) && wanted(STEP_STOP));
}

START_TEST(pause_during_the_hook_holds_the_stop_back) {
    container_named("app")->pre_stop.kind = HOOK_EXEC;
    request_restart();
    scene.facts.node.paused = true;
    complete(STEP_HOOK, STEP_DONE);
    ck_assert_ptr_null(wanted(STEP_STOP));
    scene.facts.node.paused = false;
    decide();
    see_restart_through("app");
}

START_TEST(refused_request_does_not_hold_up_recovery) {
    add_container("setup", CONTAINER_INIT, RESTART_ON_FAILURE);
    configure("OnOOM=Restart");
    annotate(ANNOTATION_RESTART_CONTAINERS, "setup");
    request_restart();
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_RESTART_POLICY);
    history_note_oom(&scene.history, "app", "app-0", 1, scene.facts.now);
    decide();
    elapse(SECONDS(2));
    see_restart_through("app");
}

START_TEST(stop_is_reissued_with_the_remaining_grace) {
    request_restart();
    scene.facts.now += SECONDS(20);
    restart_agent();
    decide();
    ck_assert_uint_eq(wanted(STEP_STOP)->timeout_usec, SECONDS(10));
}

START_TEST(request_is_refused_unless_always_restarted) {
    container_named("app")->restart_policy = _i == 0 ? RESTART_NEVER : RESTART_ON_FAILURE;
    request_restart();
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_RESTART_POLICY);
    ck_assert_ptr_null(scene.outcome.patch.restarted);
}

START_TEST(token_before_the_first_container_is_only_answered) {
    configure("AllowAnnotations=yes");
    annotate(ANNOTATION_RESTART, "1");
    look();
    start("app");
    decide();
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert_str_eq(scene.outcome.patch.restarted, "1");
}

START_TEST(restart_pod_restarts_the_others) {
    configure("Recovery=RestartPod");
    add_container("other", CONTAINER_MAIN, RESTART_ALWAYS);
    start("app");
    start("other");
    look();
    finish("app", 1);
    decide();
    ck_assert_uint_eq(scene.outcome.n_steps, 1);
    see_restart_through("other");
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
}

START_TEST(automatic_restarts_are_spaced) {
    static const unsigned waits[] = {2, 10, 20, 25};

    /* Soon after the first boot, the timeline is still shorter than the time that resets the spacing. */
    scene.history.counts_from_usec = scene.facts.now = _i == 0 ? SECONDS(1) : USEC_PER_DAY;
    configure("OnOOM=Restart MaxRestartDelaySec=25s");
    start("app");
    FOREACH(wait, waits + 0, ELEMENTSOF(waits)) {
        history_note_oom(&scene.history, "app", container_named("app")->id, 1, scene.facts.now);
        elapse(SECONDS(*wait) - 1);
        ck_assert_ptr_null(wanted(STEP_STOP));
        elapse(1);
        see_restart_through("app");
    }
}

START_TEST(a_container_that_dies_of_its_oom_has_failed_and_is_not_restarted) {
    configure("OnOOM=Restart");
    start("app");
    history_note_oom(&scene.history, "app", "app-0", 1, scene.facts.now);
    elapse(SECONDS(2) - 1);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    finish("app", 137);
    decide();
    start("app");
    elapse(USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 1);
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 0);
}

START_TEST(recovery_none_means_hands_off) {
    configure("Recovery=None OnOOM=Restart FailureLimit=1/1min StartDeadlineSec=20s MaxRestartDelaySec=1s");
    start("app");
    history_note_oom(&scene.history, "app", "app-0", 1, scene.facts.now);
    elapse(SECONDS(5));
    finish("app", 1);
    elapse(USEC_PER_HOUR);
    ck_assert_uint_eq(scene.history.revision, 0);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 1);
}

START_TEST(records_go_oldest_first_once_the_crash_shows_in_the_status) {
    configure(_i == 0 ? "MaxRestartDelaySec=1s" : "AllowAnnotations=yes");
    start("app");
    finish("app", 1);
    start("app");
    finish("app", 1);
    string_set(&container_named("app")->exited_id, "app-0");
    annotate(ANNOTATION_RESTART, "1");
    elapse(SECONDS(2));
    ck_assert_uint_eq(scene.outcome.n_steps, 0);

    string_set(&container_named("app")->exited_id, "app-1");
    decide();
    ck_assert_uint_eq(scene.outcome.n_steps, 1);
    ck_assert_str_eq(wanted(STEP_REMOVE)->id, "app-0");
}

START_TEST(delete_beats_restart) {
    configure("OnOOM=Restart OnDrift=Delete");
    start("app");
    history_note_oom(&scene.history, "app", "app-0", 1, scene.facts.now - SECONDS(5));
    scene.pod->affinity.required = true;
    decide();
    ck_assert(wanted(STEP_EVICT) && !wanted(STEP_STOP));
    complete(STEP_EVICT, STEP_REFUSED);
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

START_TEST(nothing_is_done_while_all_containers_restart) {
    scene.pod->all_restarting = true;
    request_restart();
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, request_runs_the_hook_stops_and_is_answered);
    tcase_add_test(tests, hook_is_not_run_again_after_a_crash);
    tcase_add_test(tests, pause_during_the_hook_holds_the_stop_back);
    tcase_add_test(tests, refused_request_does_not_hold_up_recovery);
    tcase_add_test(tests, stop_is_reissued_with_the_remaining_grace);
    tcase_add_loop_test(tests, request_is_refused_unless_always_restarted, 0, 2);
    tcase_add_test(tests, token_before_the_first_container_is_only_answered);
    tcase_add_test(tests, restart_pod_restarts_the_others);
    tcase_add_loop_test(tests, automatic_restarts_are_spaced, 0, 2);
    tcase_add_test(tests, a_container_that_dies_of_its_oom_has_failed_and_is_not_restarted);
    tcase_add_test(tests, recovery_none_means_hands_off);
    tcase_add_loop_test(tests, records_go_oldest_first_once_the_crash_shows_in_the_status, 0, 2);
    tcase_add_test(tests, delete_beats_restart);
    tcase_add_test(tests, nothing_is_done_while_all_containers_restart);
    return scratch_run("restart", tests);
}
