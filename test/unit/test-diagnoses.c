/* Which diagnosis the node's evidence gives, and what follows from it. */
#include <signal.h>

#include "policy/observe/diagnose-oom.h"
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static RunVitals run = {.id = (char *)"app-0"};
static RunVitals *runs[] = {&run};
static const PodVitals vitals = {runs, 1, NULL};

static const Death stopped = {.killer = KILLER_RUNTIME, .had_notice = true, .had_sigterm = true};

static void run_and_die(Death death, int32_t code) {
    scene.facts.vitals = &vitals;
    start("app");
    elapse(SECONDS(600));
    death.usec = scene.facts.now;
    death.code = code;
    scene.runtime.instances[0].death = death;
    finish("app", code);
    decide();
}

static DiagnosisKind diagnosis(void) {
    return exit_diagnosis(scene.history.exits.items).kind;
}

#define PROBE(text) .failed_probe = PROBE_KIND_LIVENESS, .output = (char *)(text), .by_kubelet = true
#define THROTTLED .n_periods = 100, .n_throttled = 90

static const struct {
    bool has_probe, had_sigterm;
    DiagnosisKind kind;
    LoggedEnd log;
    StopVitals stop;
    const char *start;
} stops[] = {
    {true, true, DIAGNOSIS_PROBE_FAILED, {PROBE("500")}, {0}, "failed its liveness probe (500)"},
    {true, true, DIAGNOSIS_PROBE_FAILED, {0}, {0}, "probably failed its liveness probe"},
    {true, true, DIAGNOSIS_CPU_THROTTLED, {PROBE("timed out")}, {THROTTLED}, "failed"},
    {true, true, DIAGNOSIS_PROBE_FAILED, {PROBE("500")}, {THROTTLED}, "failed"},
    {true, true, DIAGNOSIS_PROBE_FAILED, {PROBE("timed out")}, {.n_periods = 100, .n_throttled = 20}, "failed"},
    {true, true, DIAGNOSIS_BLOCKED_ON_IO, {PROBE("timed out")}, {.n_blocked = 2}, "failed"},
    {true, true, DIAGNOSIS_STOPPED_BY_OTHER, {.is_complete = true}, {0}, "was stopped"},
    {true, true, DIAGNOSIS_NONE, {.is_complete = true, .by_kubelet = true}, {0}, NULL},
    {true, false, DIAGNOSIS_NONE, {0}, {0}, NULL},
    {false, true, DIAGNOSIS_STOPPED_BY_OTHER, {0}, {0}, "was stopped"},
    {false, false, DIAGNOSIS_STOPPED_BY_OTHER, {.was_asked_to_stop = true}, {0}, "was stopped"},
    {false, false, DIAGNOSIS_NONE, {.is_complete = true}, {0}, NULL},
};

START_TEST(stop_is_put_down_to_its_cause) {
    bool is_failure = stops[_i].kind != DIAGNOSIS_STOPPED_BY_OTHER;

    configure("Recovery=Delete");
    container_named("app")->has_liveness_probe = stops[_i].has_probe;
    run.log = stops[_i].log;
    run.stop = stops[_i].stop;
    run_and_die(stops[_i].had_sigterm ? stopped : (Death){.killer = KILLER_RUNTIME}, 137);

    ck_assert_int_eq(diagnosis(), stops[_i].kind);
    ck_assert(!stops[_i].start || startswith(scene.history.exits.items->diagnosis.text, stops[_i].start));
    ck_assert_uint_eq(n_failures(), is_failure);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, is_failure);
    restart_agent();
    ck_assert_int_eq(diagnosis(), stops[_i].kind);
}

START_TEST(nothing_is_done_before_the_logs_are_read) {
    configure("Recovery=Delete");
    add_rule("Diagnosis=ProbeFailed Action=Kubelet");
    run.log.is_awaited = true;
    run_and_die(stopped, 143);
    ck_assert_uint_eq(n_failures(), 0);

    run.log = (LoggedEnd){PROBE("500")};
    decide();
    ck_assert_uint_eq(n_failures(), 1);
    ck_assert_ptr_null(wanted(STEP_EVICT));
}

START_TEST(exit_with_0_has_failed_once_the_kubelet_retries_it) {
    container_named("app")->restart_policy = RESTART_ON_FAILURE;
    container_named("app")->has_liveness_probe = _i;
    run_and_die(stopped, 0);
    ck_assert_uint_eq(n_failures(), 0);
    start("app");
    decide();
    ck_assert_uint_eq(n_failures(), (uint64_t)_i);
    ck_assert_int_eq(diagnosis(), _i ? DIAGNOSIS_PROBE_FAILED : DIAGNOSIS_NONE);
}

START_TEST(only_a_recent_refusal_of_a_fork_is_blamed) {
    usec_t end = scene.facts.now + SECONDS(600);
    const ForkVitals forks[] = {
        {.sampled_usec = end - SECONDS(50)},
        {3, end - SECONDS(10), end - SECONDS(10)},
        {3, end - SECONDS(10), end - SECONDS(70)},
        {0},
    };

    run.forks = forks[_i];
    run_and_die((Death){.n_refused_forks = 3, .pids_limit = 64}, 1);
    ck_assert_int_eq(diagnosis(), _i < 2 ? DIAGNOSIS_PID_LIMIT : DIAGNOSIS_NONE);
}

START_TEST(condition_follows_the_diagnosis_and_keeps_it) {
    container_named("app")->has_liveness_probe = true;
    scene.pod->healthy = (Condition){TRUTH_FALSE, xstrdup("Crashed"), .message_hash = string_hash("an older one")};
    run_and_die(stopped, 143);
    ck_assert_ptr_nonnull(
        startswith(scene.outcome.patch.healthy.message, "Container app probably failed its liveness"));

    scene.pod->healthy.message_hash = string_hash(scene.outcome.patch.healthy.message);
    decide();
    ck_assert(status_patch_is_empty(&scene.outcome.patch));
    start("app");
    elapse(SETTLE_USEC);
    ck_assert_int_eq(scene.outcome.patch.healthy.status, TRUTH_TRUE);
    ck_assert_ptr_nonnull(strstr(scene.outcome.patch.healthy.message, "container app probably failed its liveness"));
}

static void refuse_create(const char *reason) {
    string_set(&container_named("app")->create_error, reason);
    string_set(&container_named("app")->waiting_reason, reason);
}

START_TEST(create_error_that_the_kubelet_overcomes_is_no_failure) {
    refuse_create("CreateContainerError");
    elapse(SECONDS(15));
    refuse_create(NULL);
    start("app");
    elapse(SECONDS(60));
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(create_error_leads_to_a_new_pod_only_where_that_could_help) {
    configure("Recovery=Delete");
    refuse_create(_i == 0 ? "CreateContainerConfigError" : "CreateContainerError");
    scene.facts.node.paused = true;
    elapse(SECONDS(20));
    ck_assert_int_eq(diagnosis(), DIAGNOSIS_START_ERROR);
    if (_i == 1) {
        refuse_create(NULL);
        start("app");
    }
    scene.facts.node.paused = false;
    decide();
    ck_assert_uint_eq(n_failures(), 1);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i == 2);
}

/* A startup probe's early failures are normal, and a container that crashes takes its hook with it. */
START_TEST(crash_is_not_put_down_to_what_the_kubelet_has_logged) {
    Container *app = container_named("app");

    app->has_startup_probe = app->has_post_start = true;
    app->pre_stop.kind = HOOK_EXEC;
    run.log = _i ? (LoggedEnd){.hook_has_failed = true} : (LoggedEnd){.failed_probe = PROBE_KIND_STARTUP};
    run_and_die((Death){.signal = SIGSEGV}, 139);
    ck_assert_int_eq(diagnosis(), DIAGNOSIS_NONE);
    ck_assert_uint_eq(n_failures(), 1);
}

#define AT(where, mib) .scope = OOM_SCOPE_##where, .held = (mib)*MIB, .total = 100 * MIB
#define BUSY(percent) \
    { SECONDS(100), SECONDS(percent) }
#define RISE(mib) \
    { (mib) * MIB, USEC_PER_MINUTE, MIB, USEC_PER_HOUR }

static const struct {
    OomVitals oom;
    unsigned age;
    StartState start;
    DiagnosisKind kind;
} kills[] = {
    {{AT(CONTAINER, 100)}, 5, START_DONE, DIAGNOSIS_MEMORY_TOO_SMALL},
    {{AT(CONTAINER, 100), .growth = RISE(1)}, 60, START_PENDING, DIAGNOSIS_MEMORY_TOO_SMALL},
    {{AT(CONTAINER, 100), .growth = RISE(80)}, 60, START_DONE, DIAGNOSIS_MEMORY_LEAK},
    {{AT(CONTAINER, 100), .spike = RISE(1)}, 60, START_DONE, DIAGNOSIS_MEMORY_SPIKE},
    {{AT(POD, 30), .tmpfs_used = 70 * MIB, .tmpfs_name = (char *)"/dev/shm"}, 5, START_DONE, DIAGNOSIS_MEMORY_VOLUME},
    {{AT(CONTAINER, 100)}, 60, START_DONE, DIAGNOSIS_NONE},
    /* No probe says when its start is over. */
    {{AT(CONTAINER, 100), .growth = RISE(1), .effort = BUSY(1)}, 60, START_UNKNOWN, DIAGNOSIS_MEMORY_LEAK},
    {{AT(CONTAINER, 100), .growth = RISE(1), .effort = BUSY(10)}, 60, START_UNKNOWN, DIAGNOSIS_NONE},
    {{AT(CONTAINER, 100), .growth = RISE(1)}, 60, START_UNKNOWN, DIAGNOSIS_NONE},
    {{AT(CONTAINER, 100), .growth = RISE(1), .effort = BUSY(100)}, 700, START_UNKNOWN, DIAGNOSIS_MEMORY_LEAK},
    {{AT(CONTAINER, 100), .growth = RISE(1), .effort = BUSY(100)}, 60, START_DONE, DIAGNOSIS_MEMORY_LEAK},
    /* The victim of another's hunger. */
    {{AT(NODE, 100)}, 5, START_DONE, DIAGNOSIS_NONE},
    {{AT(POD, 20)}, 5, START_DONE, DIAGNOSIS_NONE},
    {{AT(NODE, 100), .growth = RISE(80)}, 60, START_DONE, DIAGNOSIS_NONE},
    {{AT(UNKNOWN, 100), .growth = RISE(1)}, 60, START_DONE, DIAGNOSIS_NONE},
};

START_TEST(oom_kill_is_put_down_to_its_cause) {
    _cleanup_(diagnosis_done) Diagnosis found = diagnose_oom(&kills[_i].oom, SECONDS(kills[_i].age), kills[_i].start);

    ck_assert_int_eq(found.kind, kills[_i].kind);
}

START_TEST(rule_covers_a_kill_that_the_container_survives) {
    add_rule(_i ? "Diagnosis=MemoryLeak Action=Delete" : "Diagnosis=MemorySpike Action=Delete");
    scene.facts.vitals = &vitals;
    start("app");
    elapse(SECONDS(60));
    run.oom = (OomVitals){scene.facts.now, AT(CONTAINER, 100), .growth = RISE(1), .effort = BUSY(1)};
    note_oom_kill("app", OOM_SCOPE_CONTAINER);
    elapse(SECONDS(3));
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i);
}

START_TEST(event_tells_a_developer_nothing_that_needs_the_node) {
    configure("Recovery=Delete");
    scene.facts.node.paused = true;
    run_and_die((Death){.signal = SIGSEGV}, 139);
    scene.history.reported = (Reported){0};
    look();

    _cleanup_free_ char *event = notice_format_event(notice_of(EVENT_ACTION_BLOCKED), "n1");
    _cleanup_free_ char *entry = notice_format(notice_of(EVENT_ACTION_BLOCKED));
    ck_assert_ptr_nonnull(startswith(event, "Container app died of SIGSEGV"));
    ck_assert(strstr(event, "Node: n1.") && !strstr(event, "podmend resume") && strstr(entry, "podmend resume"));
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_loop_test(tests, stop_is_put_down_to_its_cause, 0, ELEMENTSOF(stops));
    tcase_add_test(tests, nothing_is_done_before_the_logs_are_read);
    tcase_add_loop_test(tests, exit_with_0_has_failed_once_the_kubelet_retries_it, 0, 2);
    tcase_add_loop_test(tests, only_a_recent_refusal_of_a_fork_is_blamed, 0, 4);
    tcase_add_test(tests, condition_follows_the_diagnosis_and_keeps_it);
    tcase_add_test(tests, create_error_that_the_kubelet_overcomes_is_no_failure);
    tcase_add_loop_test(tests, create_error_leads_to_a_new_pod_only_where_that_could_help, 0, 3);
    tcase_add_loop_test(tests, crash_is_not_put_down_to_what_the_kubelet_has_logged, 0, 2);
    tcase_add_loop_test(tests, oom_kill_is_put_down_to_its_cause, 0, ELEMENTSOF(kills));
    tcase_add_loop_test(tests, rule_covers_a_kill_that_the_container_survives, 0, 2);
    tcase_add_test(tests, event_tells_a_developer_nothing_that_needs_the_node);
    return scratch_run("diagnoses", tests);
}
