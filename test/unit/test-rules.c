/* Which rule covers an exit, and what each action does. */
#include <signal.h>

#include "policy/shadow.h"
#include "policy/state/rule-lookup.h"
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static void crash(const char *name, int32_t code) {
    start(name);
    look();
    finish(name, code);
    decide();
}

static void oom_kill(const char *name, OomScope scope) {
    history_note_oom(&scene.history, name, runtime_view_newest(&scene.runtime, name)->id, 1, (Shortage){.scope = scope},
                     scene.facts.now);
    decide();
}

static const struct {
    const char *words;
    Exit exit;
    bool covers;
} cases[] = {
    {"ExitCodes=0 ExitCodes=64-78", {.container = (char *)"app", .code = 0}, true},
    {"ExitCodes=64-78", {.container = (char *)"app", .code = 78}, true},
    {"ExitCodes=64-78", {.container = (char *)"app", .code = 79}, false},
    {"ExitCodes=!75 ExitCodes=64-78", {.container = (char *)"app", .code = 75}, false},
    {"ExitCodes=!0", {.container = (char *)"app", .code = 1}, true},
    {"ExitCodes=!0", {.container = (char *)"app", .code = EXIT_CODE_UNKNOWN}, false},
    {"Containers=!log-*", {.container = (char *)"app"}, true},
    {"Containers=!log-*", {.container = (char *)"log-agent"}, false},
    {"Containers=!log-*", {.code = EXIT_CODE_UNKNOWN}, false},
    {"Action=Delete", {.code = EXIT_CODE_UNKNOWN}, true},
    {"Containers=app ExitCodes=2", {.container = (char *)"app", .code = 1}, false},
    {"Signals=segv", {.code = 139, .ran = true, .witnessed = true, .signal = SIGSEGV}, true},
    {"Signals=SIGSEGV", {.code = 139, .ran = true, .witnessed = true}, false},
    {"Signals=SIGSEGV", {.code = 139, .ran = true}, true},
    {"Signals=SIGSEGV", {.code = 139}, false},
    {"OOMScope=pod OOMScope=node", {.code = 137, .oom_scope = OOM_SCOPE_NODE}, true},
    {"OOMScope=node", {.code = 137, .oom_scope = OOM_SCOPE_CONTAINER}, false},
    {"OOMScope=node", {.code = 137, .oom = true}, false},
};

START_TEST(all_conditions_must_hold) {
    add_rule(cases[_i].words);
    look();
    ck_assert_int_eq(rule_lookup_exit(&scene.policy, &cases[_i].exit).rule != NULL, cases[_i].covers);
}

static const struct {
    const char *policy;
    int32_t code;
    const char *deleted_by;
} decisions[] = {
    {"Recovery=Kubelet", 64, "ExitCodes=64-78 Action=Delete"},
    {"Recovery=Delete", 75, NULL},
    {"Recovery=Delete", 1, "Recovery=Delete"},
    {"Recovery=None", 64, NULL},
    {"FailureLimit=1/1min", 75, "FailureLimit=1/1min"},
};

START_TEST(the_last_rule_decides_in_place_of_recovery) {
    configure(decisions[_i].policy);
    add_rule("ExitCodes=64-78 Action=Delete");
    add_rule("ExitCodes=75 Action=Kubelet");
    crash("app", decisions[_i].code);
    ck_assert_pstr_eq(scene.outcome.deletion.origin, decisions[_i].deleted_by);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, decisions[_i].deleted_by != NULL);
}

START_TEST(a_guessed_signal_is_called_one) {
    add_rule("Signals=SEGV Action=Kubelet");
    start("app");
    look();
    finish("app", 139);
    look();
    ck_assert_str_eq(notice_of(EVENT_CONTAINER_FAILED)->origin, "Signals=SEGV Action=Kubelet");
    ck_assert_ptr_nonnull(strstr(notice_of(EVENT_CONTAINER_FAILED)->message, "goes by the exit code"));
}

START_TEST(an_ignored_exit_stays_ignored_and_a_new_rule_stops_a_deletion) {
    configure("Recovery=Delete DeleteDelaySec=1min");
    crash("app", 1);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_FAILURE);

    add_rule("Action=Ignore");
    look();
    ck_assert_ptr_nonnull(strstr(notice_of(EVENT_EXIT_IGNORED)->message, "no longer counts"));
    scene.n_sections = 1;
    restart_agent();
    elapse(SECONDS(90));
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
    ck_assert_uint_eq(n_failures(), 0);
    ck_assert_uint_eq(scene.said[EVENT_EXIT_IGNORED], 1);
}

START_TEST(ruled_exits_that_leave_the_ring_delete_nothing) {
    configure("Recovery=Delete");
    add_rule("ExitCodes=75 Action=Kubelet");
    for (unsigned i = 0; i < EXITS_MAX + 2; i++)
        crash("app", 75);
    ck_assert_uint_ne(scene.history.exits.older.failing_since_usec, 0);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
}

START_TEST(an_oom_kill_waits_to_see_whether_its_exit_is_ignored) {
    bool exits = _i;

    configure("OnOOM=Delete");
    add_rule("Containers=app Action=Ignore");
    start("app");
    oom_kill("app", OOM_SCOPE_CONTAINER);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
    if (exits)
        finish("app", 137);
    elapse(SECONDS(3));
    ck_assert_int_eq(scene.outcome.deletion.cause, exits ? CAUSE_NONE : CAUSE_OOM);
    ck_assert_int_eq(history_trouble(&scene.history).cause, exits ? CAUSE_NONE : CAUSE_OOM);
}

START_TEST(a_scope_covers_a_kill_that_is_survived) {
    add_rule("OOMScope=node Action=Delete");
    add_rule("OOMScope=pod Action=RestartPod");
    add_container("other", CONTAINER_MAIN, RESTART_ALWAYS);
    start("app");
    start("other");
    oom_kill("app", (OomScope)_i);
    elapse(SECONDS(3));
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i == OOM_SCOPE_NODE);
    ck_assert_uint_eq(scene.history.restart.n_targets, _i == OOM_SCOPE_POD ? 2 : 0);
}

START_TEST(restart_now_cuts_the_back_off_of_its_own_exits) {
    add_rule("ExitCodes=75 Action=RestartNow");
    crash("app", 1);
    elapse(SECONDS(60));
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_NONE);

    crash("app", 75);
    ck_assert_ptr_null(wanted(STEP_REMOVE));
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_REMOVE));
    ck_assert_str_eq(scene.history.restart.origin, "ExitCodes=75 Action=RestartNow");

    scene.n_sections = 1;
    look();
    ck_assert_str_eq(notice_of(EVENT_ACTION_CANCELLED)->reason, "NotWanted");
}

static void show_recycled(Truth status) {
    ck_assert_int_eq(scene.outcome.patch.recycled.status, status);
    ck_assert_ptr_null(scene.outcome.patch.released);
    scene.pod->recycled.status = status;
    string_set(&scene.pod->recycled.reason, scene.outcome.patch.recycled.reason);
    decide();
}

static void begin_recycle(void) {
    add_rule("Action=Recycle");
    crash("app", 0);
    ck_assert_ptr_null(wanted(STEP_WIPE));
    show_recycled(TRUTH_FALSE);
    ck_assert_ptr_null(wanted(STEP_WIPE));
    elapse(SECONDS(3));
}

START_TEST(a_rule_recycles_once_without_a_token) {
    begin_recycle();
    complete(STEP_WIPE, STEP_DONE);
    complete(STEP_STOP_SANDBOX, STEP_DONE);
    remove_record(wanted(STEP_REMOVE)->id);
    string_set(&scene.runtime.sandbox_id, "new");
    restart_agent();
    start("app");
    decide();
    show_recycled(TRUTH_TRUE);
    elapse(SECONDS(60));
    ck_assert_uint_eq(scene.said[EVENT_RECYCLED], 1);
    ck_assert_uint_eq(n_failures(), 1);
    ck_assert(!wanted(STEP_WIPE) && status_patch_is_empty(&scene.outcome.patch));
}

START_TEST(a_failed_wipe_ends_in_deletion_even_if_the_pod_comes_up) {
    begin_recycle();
    scene.facts.node.paused = true;
    complete(STEP_WIPE, STEP_FAILED);
    start("app");
    restart_agent();
    elapse(SECONDS(60));
    scene.facts.node.paused = false;
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_str_eq(scene.outcome.deletion.origin, "Action=Recycle");
}

START_TEST(a_pod_that_has_recovered_is_not_wiped) {
    add_rule("Action=Recycle");
    scene.facts.node.paused = true;
    crash("app", 0);
    start("app");
    elapse(SECONDS(11));
    scene.facts.node.paused = false;
    decide();
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_NONE);
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_ABSENT);
}

static const struct {
    const char *live, *rule;
    Event event; /* N_EVENTS for none */
} shadows[] = {
    {"Recovery=Kubelet", "Action=Delete", EVENT_DELETED},
    {"Recovery=Delete", "Action=Ignore", EVENT_SHADOW_DIFFERS},
    {"Recovery=Delete", "Action=Delete", N_EVENTS},
};

START_TEST(a_shadow_says_once_where_it_differs) {
    unsigned n_said = 0;

    configure(shadows[_i].live);
    add_rule(shadows[_i].rule)->is_shadow = true;
    start("app");
    look();
    finish("app", 1);
    for (unsigned i = 0; i < 3; i++) {
        look();
        FOREACH(notice, scene.outcome.notices, scene.outcome.n_notices)
            if (notice->shadow) {
                ck_assert_int_eq(notice->event, shadows[_i].event);
                ck_assert_str_eq(notice->origin, shadows[_i].rule);
                n_said++;
            }
    }
    ck_assert_uint_eq(n_said, shadows[_i].event != N_EVENTS);
    ck_assert_int_eq(scene.outcome.deletion.cause != CAUSE_NONE, _i > 0);
}

START_TEST(pod_does_not_recover_while_a_kill_waits_for_its_rule) {
    configure("OnOOM=Delete DeleteDelaySec=1min");
    add_rule("Signals=KILL Action=Kubelet");
    start("app");
    look();
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){0}, scene.facts.now);
    elapse(SECONDS(11));
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){0}, scene.facts.now);
    elapse(SECONDS(3));
    ck_assert_uint_eq(scene.said[EVENT_RECOVERED], 0);
    elapse(SECONDS(10));
    ck_assert_uint_eq(scene.said[EVENT_RECOVERED], 1);
}

START_TEST(rule_for_an_exit_keeps_no_survivors_restart_alive) {
    configure("OnOOM=Restart");
    add_rule("Containers=other Action=RestartNow");
    add_container("other", CONTAINER_MAIN, RESTART_ALWAYS);
    start("app");
    start("other");
    oom_kill("other", OOM_SCOPE_CONTAINER);
    finish("other", 137);
    start("other");
    elapse(SECONDS(3));
    oom_kill("app", OOM_SCOPE_CONTAINER);
    look();
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_OOM);
    configure("OnOOM=Report");
    elapse(SECONDS(3));
    ck_assert_ptr_null(wanted(STEP_STOP));
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_loop_test(tests, all_conditions_must_hold, 0, ELEMENTSOF(cases));
    tcase_add_loop_test(tests, the_last_rule_decides_in_place_of_recovery, 0, ELEMENTSOF(decisions));
    tcase_add_test(tests, a_guessed_signal_is_called_one);
    tcase_add_test(tests, an_ignored_exit_stays_ignored_and_a_new_rule_stops_a_deletion);
    tcase_add_test(tests, ruled_exits_that_leave_the_ring_delete_nothing);
    tcase_add_loop_test(tests, an_oom_kill_waits_to_see_whether_its_exit_is_ignored, 0, 2);
    tcase_add_loop_test(tests, a_scope_covers_a_kill_that_is_survived, 0, N_OOM_SCOPES);
    tcase_add_test(tests, restart_now_cuts_the_back_off_of_its_own_exits);
    tcase_add_test(tests, a_rule_recycles_once_without_a_token);
    tcase_add_test(tests, a_failed_wipe_ends_in_deletion_even_if_the_pod_comes_up);
    tcase_add_test(tests, a_pod_that_has_recovered_is_not_wiped);
    tcase_add_loop_test(tests, a_shadow_says_once_where_it_differs, 0, ELEMENTSOF(shadows));
    tcase_add_test(tests, pod_does_not_recover_while_a_kill_waits_for_its_rule);
    tcase_add_test(tests, rule_for_an_exit_keeps_no_survivors_restart_alive);
    return scratch_run("rules", tests);
}
