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
    back_off(name);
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
    ck_assert_uint_eq(n_failures(), 0);
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 1);
}

START_TEST(no_restart_begins_while_an_eviction_is_under_way) {
    configure("AllowAnnotations=yes Recovery=Delete");
    start("app");
    look();
    finish("app", 1);
    start("app");
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));

    configure("Recovery=Kubelet");
    annotate(ANNOTATION_RESTART, "1");
    decide();
    ck_assert_int_eq(scene.history.restart.state, RESTART_IDLE);
    policy_step_finished(&scene.facts, &scene.history, &scene.limiter, &(Step){.kind = STEP_EVICT}, STEP_REFUSED, "no",
                         &scene.outcome);
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

START_TEST(own_stop_is_no_failure_in_a_pod_that_ends_meanwhile) {
    request_restart();
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
    scene.pod->ending = true;
    decide();
    ck_assert_int_eq(scene.history.restart.state, RESTART_IDLE);

    finish_unshown("app", 1);
    look();
    ck_assert_int_eq(scene.history.exits.items[0].stop, STOP_PODMEND);
}

START_TEST(hook_is_not_run_again_after_a_crash) {
    container_named("app")->pre_stop.kind = HOOK_HTTP;
    request_restart();
    ck_assert_ptr_nonnull(wanted(STEP_HOOK));
    restart_agent();
    decide();
    ck_assert(!wanted(STEP_HOOK) && wanted(STEP_STOP));
}

static const char *const brakes[] = {"Paused", "DryRun", "NotWanted"};

static void set_brake(int brake, bool on) {
    scene.facts.node.paused = on && brake == 0;
    configure(on && brake == 1 ? "DryRun=yes" : "DryRun=no");
    configure(on && brake == 2 ? "Recovery=None" : "Recovery=Kubelet");
}

static void begin_restart_after_oom(void) {
    configure("OnOOM=Restart");
    start("app");
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){0}, scene.facts.now);
    elapse(SECONDS(2));
}

START_TEST(brake_during_the_hook_calls_the_restart_off) {
    container_named("app")->pre_stop.kind = HOOK_EXEC;
    begin_restart_after_oom();
    ck_assert_ptr_nonnull(wanted(STEP_HOOK));
    set_brake(_i, true);
    look();
    ck_assert_str_eq(notice_of(EVENT_ACTION_CANCELLED)->reason, brakes[_i]);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    elapse(USEC_PER_DAY);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_CANCELLED], 1);
}

START_TEST(restart_that_was_called_off_begins_anew_with_full_grace) {
    container_named("app")->pre_stop.kind = HOOK_EXEC;
    request_restart();
    set_brake(_i, true);
    complete(STEP_HOOK, STEP_DONE);
    elapse(USEC_PER_DAY);
    ck_assert_ptr_null(scene.outcome.patch.restarted);
    set_brake(_i, false);
    decide();
    complete(STEP_HOOK, STEP_DONE);
    ck_assert_uint_eq(wanted(STEP_STOP)->timeout_usec, SECONDS(30));
    see_restart_through("app");
    ck_assert_str_eq(scene.outcome.patch.restarted, "1");
}

START_TEST(brake_calls_off_a_first_stop_only_if_it_was_not_sent) {
    bool sent = _i == 1;

    begin_restart_after_oom();
    Step stop = {.kind = wanted(STEP_STOP)->kind, .id = container_named("app")->id};
    set_brake(0, true);
    look();
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    policy_step_finished(&scene.facts, &scene.history, &scene.limiter, &stop, sent ? STEP_FAILED : STEP_DROPPED, "",
                         &scene.outcome);
    look();
    ck_assert_int_eq(wanted(STEP_STOP) != NULL, sent);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_CANCELLED], !sent);
}

START_TEST(container_that_quits_after_a_hook_that_was_called_off_has_not_failed) {
    container_named("app")->pre_stop.kind = HOOK_EXEC;
    request_restart();
    set_brake(0, true);
    elapse(_i == 0 ? SECONDS(20) : USEC_PER_HOUR);
    finish("app", 0);
    look();
    ck_assert_uint_eq(n_failures(), (uint64_t)_i);
}

START_TEST(time_spent_blind_or_down_costs_no_grace) {
    container_named("app")->pre_stop.kind = HOOK_EXEC;
    request_restart();
    scene.facts.node.blind = true;
    complete(STEP_HOOK, STEP_DONE);
    elapse(USEC_PER_DAY);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    if (_i == 1)
        restart_agent();
    scene.facts.node.blind = false;
    decide();
    ck_assert_uint_eq(wanted(STEP_STOP)->timeout_usec, SECONDS(30));
}

START_TEST(wait_for_the_current_version_costs_no_grace) {
    container_named("app")->pre_stop.kind = HOOK_EXEC;
    scene.pod->version = 10;
    request_restart();
    scene.pod->version = 1;
    scene.facts.now += SECONDS(20);
    look();
    scene.pod->version = 20;
    look();
    complete(STEP_HOOK, STEP_DONE);
    ck_assert_uint_eq(wanted(STEP_STOP)->timeout_usec, SECONDS(30));
}

START_TEST(wait_for_a_reading_beside_another_stop_costs_no_grace) {
    add_container("slow", CONTAINER_MAIN, RESTART_ALWAYS)->pre_stop =
        (Hook){.kind = HOOK_SLEEP, .sleep_usec = SECONDS(10)};
    start("slow");
    request_restart();
    scene.facts.now += SECONDS(10);
    look();
    ck_assert_ptr_nonnull(wanted(STEP_CONFIRM));
    scene.facts.now += SECONDS(15);
    decide();

    const Step *last = &scene.outcome.steps[scene.outcome.n_steps - 1];
    ck_assert_str_eq(last->id, "slow-0");
    ck_assert_uint_eq(last->timeout_usec, SECONDS(20));
}

START_TEST(failure_does_not_wait_behind_a_restart_for_an_oom_kill) {
    configure("Recovery=RestartPod OnOOM=Restart");
    add_container("other", CONTAINER_MAIN, RESTART_ALWAYS);
    start("app");
    start("other");
    look();
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){0}, scene.facts.now);
    decide();
    ck_assert_ptr_null(wanted(STEP_STOP));
    finish("other", 1);
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

START_TEST(restart_for_an_oom_kill_does_not_wait_behind_one_that_is_blocked) {
    configure("Recovery=RestartPod OnOOM=Restart");
    container_named("app")->restart_policy = RESTART_ON_FAILURE;
    add_container("logger", CONTAINER_SIDECAR, RESTART_ALWAYS);
    add_container("proxy", CONTAINER_SIDECAR, RESTART_ALWAYS);
    start("logger");
    start("proxy");
    start("app");
    look();
    finish("logger", 1);
    decide();
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_RESTART_POLICY);
    history_note_oom(&scene.history, "proxy", "proxy-0", 1, (Shortage){0}, scene.facts.now);
    decide();
    elapse(SECONDS(2));
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
    ck_assert_str_eq(wanted(STEP_STOP)->id, "proxy-0");
}

START_TEST(sidecars_stop_after_the_main_containers_from_last_to_first) {
    static const char *const order[] = {"app", "second", "first"};

    add_container("first", CONTAINER_SIDECAR, RESTART_ALWAYS);
    add_container("second", CONTAINER_SIDECAR, RESTART_ALWAYS);
    start("first");
    start("second");
    request_restart();
    FOREACH(name, order + 0, ELEMENTSOF(order)) {
        ck_assert_uint_eq(scene.outcome.n_steps, 1);
        ck_assert_str_eq(wanted(STEP_STOP)->id, container_named(*name)->id);
        ck_assert_uint_eq(wanted(STEP_STOP)->timeout_usec, SECONDS(30 - 5 * (name - order)));
        scene.facts.now += SECONDS(5);
        finish(*name, 143);
        back_off(*name);
        complete(STEP_STOP, STEP_DONE);
    }
    ck_assert_uint_eq(scene.outcome.n_steps, 3);
    ck_assert_ptr_null(wanted(STEP_STOP));
}

START_TEST(record_that_never_started_is_removed_with_the_others) {
    configure("MaxRestartDelaySec=1s");
    start("app");
    scene.runtime.instances[0].state = INSTANCE_CREATED;
    start("app");
    finish("app", 1);
    elapse(SECONDS(1));
    ck_assert_str_eq(wanted(STEP_REMOVE)->id, "app-0");
    ck_assert_uint_eq(n_failures(), 1);
}

START_TEST(back_off_that_cannot_be_cut_is_reported) {
    configure("MaxRestartDelaySec=1s");
    add_container("other", _i == 0 ? CONTAINER_INIT : CONTAINER_MAIN, RESTART_ON_FAILURE);
    start("other");
    finish("other", 1);
    elapse(SECONDS(5));
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_MAX_RESTART_DELAY);
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_RESTART_POLICY);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
}

START_TEST(nothing_is_restarted_on_a_status_that_trails_the_runtime) {
    configure("AllowAnnotations=yes");
    start_unshown("app");
    look();
    annotate(ANNOTATION_RESTART, "1");
    elapse(SECONDS(20));
    ck_assert_ptr_null(wanted(STEP_STOP));
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_STALE_EVIDENCE);
    show_status();
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

START_TEST(refused_request_does_not_hold_up_recovery) {
    add_container("setup", CONTAINER_INIT, RESTART_ON_FAILURE);
    configure("OnOOM=Restart");
    annotate(ANNOTATION_RESTART_CONTAINERS, "setup");
    request_restart();
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_RESTART_POLICY);
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){0}, scene.facts.now);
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
        history_note_oom(&scene.history, "app", container_named("app")->id, 1, (Shortage){0}, scene.facts.now);
        elapse(SECONDS(*wait) - 1);
        ck_assert_ptr_null(wanted(STEP_STOP));
        elapse(1);
        see_restart_through("app");
    }
}

START_TEST(a_container_that_dies_of_its_oom_has_failed_and_is_not_restarted) {
    configure("OnOOM=Restart");
    start("app");
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){0}, scene.facts.now);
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
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){0}, scene.facts.now);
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
    back_off("app");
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
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){0}, scene.facts.now - SECONDS(5));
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

START_TEST(brake_calls_off_the_cut_of_a_back_off) {
    configure("MaxRestartDelaySec=1s");
    start("app");
    finish("app", 1);
    elapse(SECONDS(3));
    ck_assert_ptr_nonnull(wanted(STEP_REMOVE));
    set_brake(_i, true);
    look();
    ck_assert_str_eq(notice_of(EVENT_ACTION_CANCELLED)->reason, brakes[_i]);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
}

START_TEST(container_that_waits_for_a_new_sandbox_is_in_no_back_off) {
    configure("MaxRestartDelaySec=1s");
    start("app");
    look();
    finish("app", 137);
    string_set(&scene.runtime.sandbox_id, "new");
    elapse(USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.history.revision, 0);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, request_runs_the_hook_stops_and_is_answered);
    tcase_add_test(tests, no_restart_begins_while_an_eviction_is_under_way);
    tcase_add_test(tests, own_stop_is_no_failure_in_a_pod_that_ends_meanwhile);
    tcase_add_test(tests, hook_is_not_run_again_after_a_crash);
    tcase_add_loop_test(tests, brake_during_the_hook_calls_the_restart_off, 0, ELEMENTSOF(brakes));
    tcase_add_loop_test(tests, restart_that_was_called_off_begins_anew_with_full_grace, 0, 2);
    tcase_add_loop_test(tests, brake_calls_off_a_first_stop_only_if_it_was_not_sent, 0, 2);
    tcase_add_loop_test(tests, container_that_quits_after_a_hook_that_was_called_off_has_not_failed, 0, 2);
    tcase_add_loop_test(tests, time_spent_blind_or_down_costs_no_grace, 0, 2);
    tcase_add_test(tests, wait_for_the_current_version_costs_no_grace);
    tcase_add_test(tests, wait_for_a_reading_beside_another_stop_costs_no_grace);
    tcase_add_test(tests, failure_does_not_wait_behind_a_restart_for_an_oom_kill);
    tcase_add_test(tests, restart_for_an_oom_kill_does_not_wait_behind_one_that_is_blocked);
    tcase_add_test(tests, sidecars_stop_after_the_main_containers_from_last_to_first);
    tcase_add_test(tests, record_that_never_started_is_removed_with_the_others);
    tcase_add_loop_test(tests, back_off_that_cannot_be_cut_is_reported, 0, 2);
    tcase_add_test(tests, nothing_is_restarted_on_a_status_that_trails_the_runtime);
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
    tcase_add_loop_test(tests, brake_calls_off_the_cut_of_a_back_off, 0, 3);
    tcase_add_test(tests, container_that_waits_for_a_new_sandbox_is_in_no_back_off);
    return scratch_run("restart", tests);
}
