/* Health, its condition, the two deadlines, and drift. */
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

START_TEST(healthy_pod_costs_no_write_and_no_wake_up) {
    start("app");
    elapse(SETTLE_USEC);
    ck_assert(scene.history.health.healthy);
    ck_assert(status_patch_is_empty(&scene.outcome.patch));
    ck_assert_uint_eq(scene.outcome.wake_usec, 0);
}

START_TEST(readiness_gate_starts_true) {
    scene.pod->healthy.is_gate = true;
    look();
    ck_assert_int_eq(scene.outcome.patch.healthy.status, TRUTH_TRUE);
    ck_assert_str_eq(scene.outcome.patch.healthy.reason, "NoFailures");
}

START_TEST(condition_clears_after_ten_quiet_seconds) {
    start("app");
    finish("app", 1);
    look();
    ck_assert_int_eq(scene.outcome.patch.healthy.status, TRUTH_FALSE);
    scene.pod->healthy = (Condition){.status = TRUTH_FALSE, .reason = xstrdup("Crashed")};

    start("app");
    elapse(SETTLE_USEC - 1);
    ck_assert(status_patch_is_empty(&scene.outcome.patch));
    elapse(1);
    ck_assert_str_eq(scene.outcome.patch.healthy.reason, "Recovered");
    ck_assert_uint_eq(scene.said[EVENT_RECOVERED], 1);
}

START_TEST(start_deadline_outlives_the_agent_and_ignores_the_wall_clock) {
    configure("StartDeadlineSec=1min");
    elapse(SECONDS(30));
    restart_agent();
    scene.pod->created_usec = _i == 0 ? scene.facts.now + SECONDS(600) : scene.facts.now - SECONDS(600);
    elapse(SECONDS(30) - 1);
    ck_assert_ptr_null(wanted(STEP_EVICT));
    elapse(1);
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_str_eq(scene.outcome.patch.healthy.reason, "StartDeadlineExceeded");
}

START_TEST(start_deadline_counts_from_when_the_policy_came) {
    elapse(USEC_PER_HOUR);
    configure("StartDeadlineSec=1min");
    elapse(SECONDS(59));
    ck_assert_ptr_null(wanted(STEP_EVICT));
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(pod_that_is_ready_at_the_deadline_gets_its_settling_time) {
    configure("StartDeadlineSec=1min");
    elapse(SECONDS(58));
    start("app");
    elapse(SECONDS(9));
    ck_assert_uint_eq(scene.said[EVENT_START_DEADLINE_EXCEEDED], 0);

    if (_i == 1)
        finish("app", 1);
    elapse(SECONDS(1));
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i);
}

START_TEST(deadline_that_fell_on_a_stale_view_deletes_no_ready_pod) {
    configure("StartDeadlineSec=1min");
    look();
    scene.facts.now += USEC_PER_MINUTE;
    look();
    ck_assert_ptr_nonnull(wanted(STEP_CONFIRM));

    start("app");
    decide();
    ck_assert_ptr_null(wanted(STEP_EVICT));
    elapse(SETTLE_USEC);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
}

START_TEST(missing_image_is_reported_and_kept) {
    configure("StartDeadlineSec=1min");
    container_named("app")->waiting_reason = xstrdup("ImagePullBackOff");
    elapse(USEC_PER_HOUR);
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_WAITING_FOR_IMAGE);
    ck_assert_uint_eq(scene.said[EVENT_START_DEADLINE_EXCEEDED], 1);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
}

START_TEST(unready_deadline_is_reset_only_by_health) {
    configure("StartDeadlineSec=20s UnreadyDeadlineSec=1min");
    start("app");
    elapse(USEC_PER_HOUR);
    container_named("app")->ready = false;
    elapse(SECONDS(30));
    container_named("app")->ready = true;
    elapse(SECONDS(9));
    container_named("app")->ready = false;
    elapse(SECONDS(20));
    ck_assert_ptr_null(wanted(STEP_EVICT));
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_UNREADY_DEADLINE);
}

START_TEST(no_deadline_falls_while_blind) {
    configure("StartDeadlineSec=1min");
    scene.facts.node.blind = true;
    elapse(USEC_PER_HOUR);
    ck_assert_uint_eq(scene.said[EVENT_START_DEADLINE_EXCEEDED], 0);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
}

START_TEST(drift_is_reported_once_and_deletes_only_on_request) {
    strv_push(&selector_add(&scene.pod->affinity.node_selector, "pool", OPERATOR_IN)->values, "blue");
    labels_set(&scene.node_labels, "pool", "blue");
    start("app");
    look();
    labels_set(&scene.node_labels, "pool", "green");
    look();
    restart_agent();
    decide();
    ck_assert_uint_eq(scene.said[EVENT_AFFINITY_DRIFT], 1);
    ck_assert_str_eq(labels_get(&scene.history.admission.labels, "pool"), "blue");
    ck_assert_ptr_null(wanted(STEP_EVICT));

    configure("OnDrift=Delete");
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

static void set_ready(bool ready) {
    container_named("app")->ready = ready;
    date_readiness(ready);
}

static void stay_away(usec_t span) {
    restart_agent();
    scene.facts.now += span;
}

START_TEST(unwatched_time_counts_only_if_the_kubelet_vouches_for_it) {
    bool was_ready_meanwhile = _i == 1;

    configure("UnreadyDeadlineSec=1min");
    start("app");
    elapse(SETTLE_USEC);
    set_ready(false);
    elapse(SECONDS(1));
    stay_away(USEC_PER_HOUR);
    if (was_ready_meanwhile)
        set_ready(false);
    elapse(SECONDS(59));
    ck_assert_int_eq(wanted(STEP_EVICT) == NULL, was_ready_meanwhile);
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(flicker_of_a_crash_loop_does_not_move_the_start_deadline) {
    configure("StartDeadlineSec=1min");
    set_ready(false);
    look();
    stay_away(SECONDS(40));
    start("app");
    scene.facts.now += SECONDS(1);
    finish("app", 1);
    set_ready(false);
    elapse(SECONDS(19));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(old_failure_of_a_pod_that_has_recovered_deletes_nothing) {
    bool seen_before = _i & 1, unready_again = _i & 2;

    configure("Recovery=Delete");
    start("app");
    set_ready(true);
    elapse(SETTLE_USEC);
    finish("app", 1);
    if (seen_before)
        look();
    start("app");
    set_ready(true);
    stay_away(7 * USEC_PER_DAY);
    if (unready_again)
        set_ready(false);
    elapse(USEC_PER_MINUTE);
    ck_assert_uint_eq(n_failures(), 1);
    ck_assert_uint_eq(scene.history.revision, 0);
}

START_TEST(pod_that_was_ready_before_the_ledger_has_no_start_deadline) {
    configure("StartDeadlineSec=1min");
    scene.pod->created_usec = scene.history.counts_from_usec - SECONDS(1);
    start("app");
    set_ready(_i == 0);
    scene.pod->readiness.has_changed = _i != 2;
    look();
    container_named("app")->ready = false;
    elapse(USEC_PER_HOUR);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i == 2);
}

static Container *await_creation(Container *container, PullPolicy pull_policy) {
    container->waiting_reason = xstrdup("ContainerCreating");
    container->pull_policy = pull_policy;
    return container;
}

START_TEST(pod_waits_for_its_pull_and_then_gets_its_time) {
    configure("StartDeadlineSec=20s");
    await_creation(container_named("app"), PULL_IF_NOT_PRESENT);
    elapse(SECONDS(70));
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_WAITING_FOR_IMAGE);

    restart_agent();
    start("app");
    container_named("app")->ready = false;
    elapse(SECONDS(19));
    ck_assert_ptr_null(wanted(STEP_EVICT));
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(wait_for_a_volume_or_an_init_container_is_no_pull) {
    configure("StartDeadlineSec=20s");
    if (_i == 0) {
        await_creation(container_named("app"), PULL_ALWAYS);
        string_set(&scene.runtime.sandbox_id, NULL);
    } else {
        container_named("app")->kind = CONTAINER_INIT;
        container_named("app")->restart_policy = RESTART_ON_FAILURE;
        start("app");
        await_creation(add_container("main", CONTAINER_MAIN, RESTART_ALWAYS), PULL_ALWAYS);
    }
    elapse(SECONDS(20));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(ignore_blocks_lifts_the_wait_for_an_image) {
    configure("StartDeadlineSec=1min IgnoreBlocks=WaitingForImage");
    container_named("app")->waiting_reason = xstrdup("ImagePullBackOff");
    elapse(USEC_PER_MINUTE);
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(status_that_trails_the_runtime_bars_a_deadline_unless_a_hook_holds_it_up) {
    configure("StartDeadlineSec=20s");
    await_creation(container_named("app"), PULL_NEVER)->has_post_start = _i == 1;
    start_unshown("app");
    elapse(SECONDS(30));
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i);
    ck_assert_int_eq(scene.outcome.deletion.block, _i == 1 ? BLOCK_NONE : BLOCK_STALE_EVIDENCE);
}

/* As the exits of state format 1 are. */
START_TEST(runs_of_unknown_length_do_not_lift_the_start_deadline) {
    configure("StartDeadlineSec=1min");
    start("app");
    elapse(SECONDS(5));
    finish("app", 1);
    elapse(SECONDS(20));
    start("app");
    finish("app", 1);
    look();
    FOREACH(exit, scene.history.exits.items, scene.history.exits.n)
        exit->code = EXIT_CODE_UNKNOWN;
    restart_agent();
    set_ready(false);
    elapse(USEC_PER_MINUTE);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_START_DEADLINE);
}

START_TEST(readiness_shown_for_a_dead_container_settles_nothing) {
    configure("Recovery=Delete");
    start("app");
    date_readiness(true);
    elapse(USEC_PER_MINUTE);
    finish_unshown("app", 7);
    elapse(SECONDS(40));
    scene.facts.node.blind = true;
    elapse(SECONDS(5));
    if (_i > 0)
        start_unshown("app");
    if (_i == 2)
        elapse(SECONDS(20));
    show_status();
    container_named("app")->ready = false;
    date_readiness(false);
    scene.facts.node.blind = false;
    decide();
    ck_assert_int_eq(scene.outcome.deletion.cause, _i == 2 ? CAUSE_NONE : CAUSE_FAILURE);
}

START_TEST(clock_that_steps_back_hides_no_unwatched_health) {
    configure("UnreadyDeadlineSec=1min");
    start("app");
    elapse(SETTLE_USEC);
    finish("app", 1);
    set_ready(false);
    elapse(SECONDS(10));
    start("app");
    set_ready(true);
    elapse(SECONDS(1));
    stay_away(SECONDS(70));
    /* A date in the future is read as the present. */
    scene.runtime.instances[1].created_usec = scene.facts.now;
    set_ready(false);
    elapse(SECONDS(59));
    ck_assert_ptr_null(wanted(STEP_EVICT));
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(edited_image_that_has_come_is_no_pull) {
    configure("StartDeadlineSec=20s");
    container_named("app")->pull_policy = PULL_ALWAYS;
    start("app");
    look();
    container_named("app")->image_hash++;
    finish("app", 0);
    container_named("app")->waiting_reason = _i == 1 ? xstrdup("CreateContainerConfigError") : NULL;
    elapse(SECONDS(20));
    ck_assert_int_eq(scene.outcome.deletion.block, _i == 1 ? BLOCK_NONE : BLOCK_WAITING_FOR_IMAGE);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, healthy_pod_costs_no_write_and_no_wake_up);
    tcase_add_test(tests, readiness_gate_starts_true);
    tcase_add_test(tests, condition_clears_after_ten_quiet_seconds);
    tcase_add_loop_test(tests, start_deadline_outlives_the_agent_and_ignores_the_wall_clock, 0, 2);
    tcase_add_test(tests, start_deadline_counts_from_when_the_policy_came);
    tcase_add_loop_test(tests, pod_that_is_ready_at_the_deadline_gets_its_settling_time, 0, 2);
    tcase_add_test(tests, deadline_that_fell_on_a_stale_view_deletes_no_ready_pod);
    tcase_add_test(tests, missing_image_is_reported_and_kept);
    tcase_add_test(tests, unready_deadline_is_reset_only_by_health);
    tcase_add_test(tests, no_deadline_falls_while_blind);
    tcase_add_test(tests, drift_is_reported_once_and_deletes_only_on_request);
    tcase_add_loop_test(tests, unwatched_time_counts_only_if_the_kubelet_vouches_for_it, 0, 2);
    tcase_add_test(tests, flicker_of_a_crash_loop_does_not_move_the_start_deadline);
    tcase_add_loop_test(tests, old_failure_of_a_pod_that_has_recovered_deletes_nothing, 0, 4);
    tcase_add_loop_test(tests, pod_that_was_ready_before_the_ledger_has_no_start_deadline, 0, 3);
    tcase_add_test(tests, pod_waits_for_its_pull_and_then_gets_its_time);
    tcase_add_loop_test(tests, wait_for_a_volume_or_an_init_container_is_no_pull, 0, 2);
    tcase_add_test(tests, ignore_blocks_lifts_the_wait_for_an_image);
    tcase_add_loop_test(tests, status_that_trails_the_runtime_bars_a_deadline_unless_a_hook_holds_it_up, 0, 2);
    tcase_add_test(tests, runs_of_unknown_length_do_not_lift_the_start_deadline);
    tcase_add_test(tests, clock_that_steps_back_hides_no_unwatched_health);
    tcase_add_loop_test(tests, edited_image_that_has_come_is_no_pull, 0, 2);
    tcase_add_loop_test(tests, readiness_shown_for_a_dead_container_settles_nothing, 0, 3);
    return scratch_run("health", tests);
}
