/* Where rules meet the other actions, a restart of the agent, or each other. */
#include "test/unit/support/pool.h"
#include "test/unit/support/scratch.h"

/* The sanitizers find a pointer that both own. */
START_TEST(a_copy_of_the_history_outlives_the_original) {
    configure("Recovery=RestartPod");
    add_container("peer", CONTAINER_MAIN, RESTART_ALWAYS);
    start("app");
    start("peer");
    decide();
    finish("app", 1);
    decide();

    History copy = history_copy(&scene.history);
    history_done(&scene.history);
    scene.history = copy;
    decide();
    ck_assert_str_eq(wanted(STEP_STOP)->id, "peer-0");
    ck_assert_uint_eq(n_failures(), 1);
}

static void oom_kill(const char *name) {
    note_oom_kill(name, OOM_SCOPE_UNKNOWN);
    decide();
}

START_TEST(no_rule_judges_the_stop_that_follows_a_survived_kill) {
    configure("OnOOM=Restart");
    add_rule("ExitCodes=!0 Action=Delete");
    start("app");
    oom_kill("app");
    elapse(SECONDS(2));
    finish("app", 143);
    complete(STEP_STOP, STEP_DONE);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
}

START_TEST(a_second_kill_waits_for_its_exit_like_the_first) {
    configure("OnOOM=Delete");
    add_rule("ExitCodes=137 Action=Kubelet");
    for (unsigned i = 0; i < 2; i++) {
        start("app");
        oom_kill("app");
        ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
        finish("app", 137);
        elapse(SECONDS(3));
        ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
    }
}

static void fail_under_recycling_rule(void) {
    add_rule("Action=Recycle");
    start("app");
    look();
    finish("app", 1);
    decide();
}

static void begin_recycle_by_rule(void) {
    fail_under_recycling_rule();
    accept_patch();
    elapse(SECONDS(3));
}

START_TEST(a_release_that_cleans_the_pod_ends_the_doubt_of_a_rule) {
    configure("AllowAnnotations=yes OnRelease=Restart");
    begin_recycle_by_rule();
    scene.facts.node.paused_automatic = true;
    complete(STEP_WIPE, STEP_FAILED);
    annotate(ANNOTATION_RELEASE, "1");
    decide();
    wipe_and_clear();
    start("app");
    decide();
    accept_patch();
    ck_assert_str_eq(scene.pod->recycled.reason, "Cleaned");

    scene.facts.node.paused_automatic = false;
    decide();
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
}

START_TEST(the_end_of_a_rules_wipe_is_on_disk_before_cleaned) {
    begin_recycle_by_rule();

    uint64_t at_wipe = scene.history.revision;
    add_rule("Action=Ignore");
    wipe_and_clear();
    start("app");
    scene.facts.recorded_revision = at_wipe;
    look();
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_ABSENT);
    decide();
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_TRUE);
}

START_TEST(the_end_of_a_rules_recycle_is_on_disk_before_the_next_marks_the_pod) {
    begin_recycle_by_rule();
    wipe_and_clear();
    start("app");
    decide();
    ck_assert_str_eq(scene.outcome.patch.recycled.reason, "Cleaned");
    scene.pod->recycled.status = TRUTH_TRUE;
    string_set(&scene.pod->recycled.reason, "Cleaned");
    look();
    ck_assert_uint_eq(scene.said[EVENT_RECYCLED], 1);

    scene.facts.now += BACKOFF_FIRST_USEC;
    finish("app", 1);
    look();
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_ABSENT);
    decide();
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_FALSE);
}

START_TEST(a_newer_sandbox_that_a_failed_wipe_kills_is_not_lost) {
    begin_recycle_by_rule();
    string_set(&scene.runtime.sandbox_id, "second");
    look();
    scene.facts.node.paused = true;
    complete(STEP_WIPE, STEP_FAILED);
    string_set(&scene.runtime.sandbox_id, "third");
    decide();
    ck_assert_uint_eq(scene.said[EVENT_SANDBOX_LOST], 0);
}

START_TEST(a_paused_recycle_by_rule_lets_a_request_pass) {
    configure("AllowAnnotations=yes");
    scene.facts.node.paused_automatic = true;
    fail_under_recycling_rule();
    start("app");
    annotate(ANNOTATION_RESTART, "1");
    decide();
    ck_assert_int_eq(scene.history.restart.cause, CAUSE_REQUEST);
}

START_TEST(a_pod_keeps_its_memory_turn_while_its_version_is_old) {
    char uid[] = "sibling";
    PodRef sibling = {.uid = uid, .owner_uid = scene.pod->ref.owner_uid};

    scene.history.turn.began_usec = scene.facts.now;
    scene.history.versions.saved = scene.pod->version + 1;
    restart_agent();
    look();
    ck_assert(limiter_sibling_is_restarting(&scene.limiter, &sibling));
}

START_TEST(a_restart_that_is_impossible_does_not_hide_a_leak) {
    configure("Recovery=RestartPod RestartAtMemory=80%");
    add_container("once", CONTAINER_MAIN, RESTART_NEVER);
    add_container("crashing", CONTAINER_MAIN, RESTART_ALWAYS);
    start("app");
    start("once");
    start("crashing");
    look();
    finish("crashing", 1);
    elapse(SECONDS(20));
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_RESTART_POLICY);

    set_leaking("app", 90);
    look();
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_MEMORY);
}

START_TEST(a_reload_that_ignores_an_exit_does_not_delete_or_wipe) {
    if (_i == 0)
        configure("Recovery=Delete");
    else
        add_rule("Action=Recycle");
    add_rule("ExitCodes=1 Action=Kubelet");
    scene.pod->recycled.status = TRUTH_FALSE;
    start("app");
    decide();
    for (unsigned n = 0; n < EXITS_MAX + 2; n++) {
        finish("app", 1);
        elapse(SECONDS(4));
        ck_assert_msg(!wanted(STEP_EVICT) && !wanted(STEP_WIPE), "acted at exit %u", n);
        start("app");
        remove_record(scene.runtime.instances[0].id);
        elapse(SECONDS(1));
    }
    finish("app", 1);
    elapse(SECONDS(20));
    add_rule("ExitCodes=1 Action=Ignore");
    decide();
    ck_assert_msg(!wanted(STEP_EVICT) && !wanted(STEP_WIPE), "%s", wanted(STEP_EVICT) ? "evicted" : "wiped");
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, a_copy_of_the_history_outlives_the_original);
    tcase_add_test(tests, no_rule_judges_the_stop_that_follows_a_survived_kill);
    tcase_add_test(tests, a_second_kill_waits_for_its_exit_like_the_first);
    tcase_add_test(tests, a_release_that_cleans_the_pod_ends_the_doubt_of_a_rule);
    tcase_add_test(tests, the_end_of_a_rules_wipe_is_on_disk_before_cleaned);
    tcase_add_test(tests, the_end_of_a_rules_recycle_is_on_disk_before_the_next_marks_the_pod);
    tcase_add_test(tests, a_newer_sandbox_that_a_failed_wipe_kills_is_not_lost);
    tcase_add_test(tests, a_paused_recycle_by_rule_lets_a_request_pass);
    tcase_add_test(tests, a_pod_keeps_its_memory_turn_while_its_version_is_old);
    tcase_add_test(tests, a_restart_that_is_impossible_does_not_hide_a_leak);
    tcase_add_loop_test(tests, a_reload_that_ignores_an_exit_does_not_delete_or_wipe, 0, 2);
    return scratch_run("rule-cases", tests);
}
