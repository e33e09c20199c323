/* What the kubelet ends is no failure, however early or late podmend hears why. */
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static const int32_t stop_codes[] = {0, 1, 137, 143};

static void run_under_recovery_delete(void) {
    configure("Recovery=Delete UnreadyDeadlineSec=1s MaxRestartDelaySec=1s");
    start("app");
    elapse(SETTLE_USEC);
}

static void assert_nothing_held_against_it(void) {
    ck_assert_uint_eq(n_failures(), 0);
    ck_assert_uint_eq(scene.history.revision, 0);
}

static void end_pod(Phase phase, const char *reason) {
    show_status();
    scene.pod->ending = true;
    scene.pod->phase = phase;
    string_set(&scene.pod->end_reason, reason);
    look();
}

static void kill_sandbox(void) {
    string_set(&scene.runtime.sandbox_id, NULL);
}

START_TEST(eviction_is_reported_with_its_reason_and_is_no_failure) {
    int32_t code = stop_codes[_i];

    run_under_recovery_delete();
    finish_unshown("app", code);
    elapse(SECONDS(5));
    scene.pod->ending = true;
    elapse(USEC_PER_MINUTE);
    show_status();
    kill_sandbox();
    elapse(SECONDS(2));
    end_pod(code == 0 ? PHASE_SUCCEEDED : PHASE_FAILED, code == 0 ? NULL : "Evicted");

    ck_assert_str_eq(notice_of(EVENT_CONTAINER_STOPPED)->reason, code == 0 ? "PodEnded" : "Evicted");
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED] + scene.said[EVENT_SANDBOX_LOST], 0);
    assert_nothing_held_against_it();
}

START_TEST(job_fails_unless_the_kubelet_gives_a_reason) {
    container_named("app")->restart_policy = RESTART_NEVER;
    start("app");
    look();
    finish_unshown("app", 1);
    kill_sandbox();
    end_pod(PHASE_FAILED, _i == 0 ? "DeadlineExceeded" : NULL);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], (unsigned)_i);
    ck_assert_uint_eq(n_failures(), (uint64_t)_i);
}

START_TEST(crash_before_an_eviction_stays_a_failure) {
    start("app");
    look();
    finish_unshown("app", 1);
    start_unshown("app");
    finish_unshown("app", 143);
    end_pod(PHASE_FAILED, "Evicted");
    ck_assert_str_eq(notice_of(EVENT_CONTAINER_FAILED)->container_id, "app-0");
    ck_assert_str_eq(notice_of(EVENT_CONTAINER_STOPPED)->container_id, "app-1");
}

START_TEST(crash_is_acted_on_only_once_the_status_shows_it) {
    run_under_recovery_delete();
    finish_unshown("app", 1);
    elapse(USEC_PER_HOUR);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 0);
    start_unshown("app");
    elapse(USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 1);
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_STALE_EVIDENCE);
    ck_assert_uint_eq(scene.history.revision, 0);

    show_status();
    container_named("app")->ready = false;
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 1);
}

START_TEST(exit_that_may_answer_sigterm_waits_while_blind) {
    int32_t code = stop_codes[_i];

    run_under_recovery_delete();
    scene.facts.node.blind = true;
    finish_unshown("app", code);
    elapse(USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], code == 1);

    scene.facts.node.blind = false;
    scene.pod->terminating = true;
    look();
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_STOPPED], code == 1);
    assert_nothing_held_against_it();
}

static void edit(int kind) {
    if (kind == 0)
        container_named("app")->image_hash++;
    else
        container_named("app")->size_hash++;
}

static const char *const edit_reasons[] = {"ImageChanged", "Resized"};

START_TEST(edit_explains_one_exit) {
    configure("Recovery=Delete");
    start("app");
    look();
    edit(_i);
    look();
    restart_agent();
    finish_unshown("app", 1);
    start("app");
    look();
    ck_assert_str_eq(notice_of(EVENT_CONTAINER_STOPPED)->reason, edit_reasons[_i]);
    assert_nothing_held_against_it();

    finish("app", 1);
    look();
    ck_assert_uint_eq(n_failures(), 1);
}

START_TEST(edit_that_the_watch_shows_late_is_no_failure) {
    configure("Recovery=Delete");
    start("app");
    look();
    finish_unshown("app", 143);
    start_unshown("app");
    look();
    scene.facts.now += SECONDS(4);
    look();
    ck_assert_ptr_nonnull(wanted(STEP_CONFIRM));

    edit(_i);
    show_status();
    decide();
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_STOPPED], 1);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 0);
    assert_nothing_held_against_it();
}

START_TEST(later_news_corrects_a_report_and_lifts_the_limit) {
    configure("FailureLimit=1/1h");
    start("app");
    look();
    scene.facts.node.blind = true;
    finish_unshown("app", 143);
    start_unshown("app");
    look();
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_FAILURE_LIMIT);

    restart_agent();
    scene.facts.node.blind = false;
    edit(_i);
    show_status();
    look();
    ck_assert_ptr_nonnull(strstr(notice_of(EVENT_CONTAINER_STOPPED)->message, "no longer counts"));
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
    assert_nothing_held_against_it();
}

START_TEST(deferred_resize_explains_only_the_exit_after_its_wait) {
    start("app");
    look();
    edit(1);
    look();
    scene.pod->resize = RESIZE_PENDING;
    look();
    finish("app", 1);
    start("app");
    elapse(USEC_PER_HOUR);
    ck_assert_uint_eq(n_failures(), 1);

    scene.pod->resize = RESIZE_IN_PROGRESS;
    look();
    finish("app", 1);
    look();
    ck_assert_uint_eq(n_failures(), 1);
}

START_TEST(edit_that_stopped_nothing_excuses_no_later_crash) {
    start("app");
    look();
    edit(1);
    elapse(USEC_PER_HOUR);
    finish("app", 1);
    look();
    ck_assert_uint_eq(n_failures(), 1);
}

static const char *const three[] = {"app", "b", "c"};

static void start_three(void) {
    add_container("b", CONTAINER_MAIN, RESTART_ALWAYS);
    add_container("c", CONTAINER_MAIN, RESTART_ALWAYS);
    FOREACH(name, three + 0, ELEMENTSOF(three))
        start(*name);
    look();
}

START_TEST(lost_sandbox_is_one_failure) {
    bool watched = _i == 0, containers_first = _i == 2;

    configure("Recovery=RestartPod FailureLimit=2/10min");
    start_three();
    if (!containers_first)
        kill_sandbox();
    FOREACH(name, three + 0, ELEMENTSOF(three)) {
        if (watched || containers_first)
            decide();
        finish_unshown(*name, 137);
    }
    string_set(&scene.runtime.sandbox_id, "new");
    FOREACH(name, three + 0, ELEMENTSOF(three))
        start(*name);
    elapse(USEC_PER_MINUTE);

    ck_assert_uint_eq(n_failures(), 1);
    ck_assert_uint_eq(scene.said[EVENT_SANDBOX_LOST], 1);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED] + scene.said[EVENT_CONTAINER_STOPPED], 0);
    ck_assert_uint_eq(scene.history.revision, 0);
}

START_TEST(lost_sandbox_that_cannot_be_replaced_is_reported) {
    start_three();
    kill_sandbox();
    look();
    ck_assert_uint_eq(n_failures(), 0);
    FOREACH(name, three + 0, ELEMENTSOF(three))
        finish(*name, 143);
    look();
    ck_assert_uint_eq(scene.said[EVENT_SANDBOX_LOST], 1);
    ck_assert_uint_eq(n_failures(), 1);
}

/* Each bit of _i is a moment at which podmend looks. */
START_TEST(restart_of_all_containers_is_one_failure) {
    start_three();
    ExitRule *rule = APPEND(container_named("c")->rules, container_named("c")->n_rules);
    *rule = (ExitRule){.restarts_all = true};
    *APPEND(rule->codes, rule->n_codes) = 42;

    finish_unshown("c", 42);
    if (_i & 1)
        look();
    scene.pod->all_restarting = true;
    finish_unshown("app", 137);
    finish_unshown("b", 137);
    if (_i & 2)
        look();
    while (scene.runtime.n_instances > 0)
        remove_record(scene.runtime.instances[0].id);
    if (_i & 4)
        look();
    scene.pod->all_restarting = false;
    FOREACH(name, three + 0, ELEMENTSOF(three)) {
        start(*name);
        if (_i & 8)
            look();
    }
    look();
    ck_assert_uint_eq(n_failures(), 1);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 1);
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_STOPPED], 2);

    finish("app", 1);
    look();
    ck_assert_uint_eq(n_failures(), 2);
}

START_TEST(exit_that_awaits_the_kubelet_at_a_reboot_is_none) {
    start("app");
    look();
    finish_unshown("app", 143);
    look();
    history_note_reboot(&scene.history, scene.facts.now);
    string_set(&scene.runtime.sandbox_id, "new");
    start("app");
    look();
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(crash_is_reported_if_the_pod_cannot_be_read) {
    configure("Recovery=Delete");
    start("app");
    finish_unshown("app", 1);
    look();
    scene.facts.now += SECONDS(15);
    look();
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 1);
    ck_assert(scene.outcome.deletion.presumed);
}

START_TEST(edit_before_the_first_container_explains_nothing) {
    scene.pod->generation = 2;
    look();
    start("app");
    elapse(SECONDS(100));
    finish("app", 1);
    look();
    ck_assert_uint_eq(n_failures(), 1);
}

START_TEST(resize_that_stays_in_progress_hides_no_later_crash) {
    start("app");
    look();
    scene.pod->resize = RESIZE_IN_PROGRESS;
    for (unsigned n = 0; n < 3; n++) {
        elapse(5 * USEC_PER_MINUTE);
        finish("app", 1);
        start("app");
    }
    look();
    ck_assert_uint_eq(n_failures(), 3);
}

START_TEST(size_that_the_ledger_lacks_is_no_resize) {
    start("app");
    look();
    history_container(&scene.history, "app")->spec.size_hash = 0;
    look();
    finish("app", 1);
    look();
    ck_assert_uint_eq(n_failures(), 1);
}

START_TEST(late_news_of_a_resize_excuses_no_later_run) {
    start("app");
    look();
    container_named("app")->size_hash++;
    look();
    finish_unshown("app", 0);
    elapse(SECONDS(1));
    scene.pod->resize = RESIZE_IN_PROGRESS;
    look();
    scene.pod->resize = RESIZE_NONE;
    start("app");
    elapse(SECONDS(10));
    finish("app", 137);
    look();
    ck_assert_uint_eq(n_failures(), 1);
}

START_TEST(late_news_of_a_resize_hides_no_new_image) {
    start("app");
    look();
    finish_unshown("app", 0);

    const char *shown = container_named("app")->id;
    elapse(SECONDS(1));
    start_unshown("app");
    elapse(SECONDS(1));
    ck_assert_str_eq(container_named("app")->id, shown);
    edit(0);
    edit(1);
    scene.pod->resize = RESIZE_IN_PROGRESS;
    look();
    look();
    finish("app", 0);
    look();
    assert_nothing_held_against_it();
}

START_TEST(eviction_is_reported_if_the_record_was_gone_at_once) {
    run_under_recovery_delete();
    remove_record(container_named("app")->id);
    kill_sandbox();
    elapse(SECONDS(1));
    end_pod(PHASE_FAILED, "Evicted");
    ck_assert_str_eq(notice_of(EVENT_CONTAINER_STOPPED)->reason, "Evicted");
    ck_assert(!notice_of(EVENT_CONTAINER_STOPPED)->has_exit_code);
    assert_nothing_held_against_it();
}

static void restart_on_resize(void) {
    container_named("app")->size_hash = 1;
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_checked_fixture(tests, restart_on_resize, NULL);
    tcase_add_loop_test(tests, eviction_is_reported_with_its_reason_and_is_no_failure, 0, ELEMENTSOF(stop_codes));
    tcase_add_loop_test(tests, job_fails_unless_the_kubelet_gives_a_reason, 0, 2);
    tcase_add_test(tests, crash_before_an_eviction_stays_a_failure);
    tcase_add_test(tests, crash_is_acted_on_only_once_the_status_shows_it);
    tcase_add_loop_test(tests, exit_that_may_answer_sigterm_waits_while_blind, 0, ELEMENTSOF(stop_codes));
    tcase_add_loop_test(tests, edit_explains_one_exit, 0, 2);
    tcase_add_loop_test(tests, edit_that_the_watch_shows_late_is_no_failure, 0, 2);
    tcase_add_loop_test(tests, later_news_corrects_a_report_and_lifts_the_limit, 0, 2);
    tcase_add_test(tests, deferred_resize_explains_only_the_exit_after_its_wait);
    tcase_add_test(tests, edit_that_stopped_nothing_excuses_no_later_crash);
    tcase_add_loop_test(tests, lost_sandbox_is_one_failure, 0, 3);
    tcase_add_test(tests, lost_sandbox_that_cannot_be_replaced_is_reported);
    tcase_add_loop_test(tests, restart_of_all_containers_is_one_failure, 0, 16);
    tcase_add_test(tests, exit_that_awaits_the_kubelet_at_a_reboot_is_none);
    tcase_add_test(tests, crash_is_reported_if_the_pod_cannot_be_read);
    tcase_add_test(tests, edit_before_the_first_container_explains_nothing);
    tcase_add_test(tests, resize_that_stays_in_progress_hides_no_later_crash);
    tcase_add_test(tests, size_that_the_ledger_lacks_is_no_resize);
    tcase_add_test(tests, late_news_of_a_resize_excuses_no_later_run);
    tcase_add_test(tests, late_news_of_a_resize_hides_no_new_image);
    tcase_add_test(tests, eviction_is_reported_if_the_record_was_gone_at_once);
    return scratch_run("kubelet-ends", tests);
}
