/* Which exits are reported before the kubelet shows them, what is said of them, and which logs are saved. */
#include <signal.h>
#include <stdio.h>

#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static Instance *newest(void) {
    return &scene.runtime.instances[scene.runtime.n_instances - 1];
}

static void start_with_log(void) {
    start("app");
    newest()->started_usec = scene.facts.now;
    newest()->log_path = xstrdup("0.log");
    look();
}

static void die(uint64_t signal, Killer killer) {
    newest()->death = (Death){
        .usec = scene.facts.now,
        .was_init = true,
        .code = EXIT_CODE_OF_SIGNAL((int32_t)signal),
        .signal = signal,
        .killer = killer,
        .memory = {3 * MIB, 32 * MIB},
    };
}

static const struct {
    uint64_t signal;
    Killer killer;
    HookKind hook;
    bool peer_was_signalled, at_once;
} deaths[] = {
    {SIGSEGV, KILLER_NONE, HOOK_NONE, false, true},  {SIGSEGV, KILLER_NONE, HOOK_SLEEP, false, true},
    {SIGSEGV, KILLER_NONE, HOOK_EXEC, false, false}, {SIGSEGV, KILLER_NONE, HOOK_NONE, true, false},
    {SIGKILL, KILLER_OOM, HOOK_EXEC, true, true},    {SIGKILL, KILLER_PROCESS, HOOK_EXEC, true, true},
    {SIGKILL, KILLER_NONE, HOOK_NONE, false, false}, {SIGKILL, KILLER_RUNTIME, HOOK_NONE, false, false},
    {SIGTERM, KILLER_INIT, HOOK_NONE, false, false},
};

START_TEST(only_what_the_kubelet_cannot_have_caused_is_reported_at_once) {
    add_container("peer", CONTAINER_MAIN, RESTART_ALWAYS)->pre_stop.kind = deaths[_i].hook;
    start("peer");
    newest()->signalled_usec = deaths[_i].peer_was_signalled ? scene.facts.now : 0;
    start_with_log();
    die(deaths[_i].signal, deaths[_i].killer);
    look();
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], deaths[_i].at_once);

    restart_agent();
    finish("app", newest()->death.code);
    look();
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 1);
    ck_assert_uint_eq(n_failures(), 1);
}

START_TEST(a_kill_by_the_kubelet_itself_waits_for_its_word) {
    start_with_log();
    die(SIGKILL, KILLER_PROCESS);
    (void)snprintf(newest()->death.sender, sizeof newest()->death.sender, "kubelet (PID 7)");
    look();
    ck_assert_uint_eq(scene.said[EVENT_CONTAINER_FAILED], 0);
}

START_TEST(action_waits_for_the_kubelet_and_then_tells_the_facts) {
    configure("FailureLimit=1/10min KeepLogLines=0");
    start_with_log();
    elapse(SECONDS(3));
    die(SIGSEGV, KILLER_NONE);
    decide();
    ck_assert_ptr_null(wanted(STEP_EVICT));

    restart_agent();
    newest()->death = (Death){0};
    finish("app", 139);
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_str_eq(scene.history.eviction.detail,
                     "container app died of SIGSEGV (exit code 139), 3s into its run (1 failure, limit 1/10min)");
}

static void crash(void) {
    start_with_log();
    finish("app", 1);
    decide();
}

START_TEST(eviction_waits_for_the_log_but_not_for_long) {
    configure("Recovery=Delete");
    crash();
    ck_assert_str_eq(wanted(STEP_SAVE_LOG)->id, "app-0");
    elapse(SECONDS(2) - 1);
    ck_assert_ptr_null(wanted(STEP_EVICT));

    if (_i == 0)
        elapse(1);
    else
        complete(STEP_SAVE_LOG, _i == 1 ? STEP_DONE : STEP_FAILED);
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_uint_eq(scene.said[EVENT_ACTION_FAILED], _i == 2);
}

START_TEST(restart_waits_for_all_logs_at_once) {
    crash();
    crash();
    configure("MaxRestartDelaySec=1s");
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_SAVE_LOG));
    ck_assert_ptr_null(wanted(STEP_REMOVE));

    elapse(SECONDS(2));
    remove_record("app-0");
    complete(STEP_REMOVE, STEP_DONE);
    ck_assert_ptr_nonnull(wanted(STEP_REMOVE));
}

START_TEST(dry_run_saves_nothing) {
    configure("Recovery=Delete DryRun=yes");
    crash();
    ck_assert_uint_eq(scene.said[EVENT_DELETED], 1);
    ck_assert_ptr_null(wanted(STEP_SAVE_LOG));
}

START_TEST(released_tenants_log_is_never_saved) {
    configure(_i == 0 ? "Recovery=Delete AllowAnnotations=yes" : "Recovery=Delete");
    start_with_log();
    annotate(ANNOTATION_RELEASE, "1");
    finish("app", 1);
    look();
    ck_assert(scene.outcome.forget_logs);
    restart_agent();
    decide();
    ck_assert_ptr_null(wanted(STEP_SAVE_LOG));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(shut_gate_of_another_controller_is_reported_once) {
    configure("StartDeadlineSec=20s UnreadyDeadlineSec=20s");
    scene.pod->unmet_gate = xstrdup("example.com/registered");
    start("app");
    elapse(SECONDS(19));
    ck_assert_uint_eq(scene.said[EVENT_READINESS_GATE_UNMET], 0);
    elapse(SECONDS(2));
    restart_agent();
    elapse(USEC_PER_HOUR);
    ck_assert_uint_eq(scene.said[EVENT_READINESS_GATE_UNMET], 1);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_loop_test(tests, only_what_the_kubelet_cannot_have_caused_is_reported_at_once, 0, ELEMENTSOF(deaths));
    tcase_add_test(tests, a_kill_by_the_kubelet_itself_waits_for_its_word);
    tcase_add_test(tests, action_waits_for_the_kubelet_and_then_tells_the_facts);
    tcase_add_loop_test(tests, eviction_waits_for_the_log_but_not_for_long, 0, 3);
    tcase_add_test(tests, restart_waits_for_all_logs_at_once);
    tcase_add_test(tests, dry_run_saves_nothing);
    tcase_add_loop_test(tests, released_tenants_log_is_never_saved, 0, 2);
    tcase_add_test(tests, shut_gate_of_another_controller_is_reported_once);
    return scratch_run("evidence", tests);
}
