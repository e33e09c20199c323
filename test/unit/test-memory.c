/* RestartAtMemory=. Programs are curves of memory over their age, which go through the trend as a gauge's samples do.
 */
#include "agent/store/ledger.h"
#include "policy/model/memory-trend.h"
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

#define MINUTE 60.0
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* In percent of the limit, and seconds. */
typedef struct Program {
    double base;
    double warm_up, warm_up_span; /* it adds this much, and then stops */
    double leak_span;             /* in which it would leak the whole limit */
    double leak_step_span;
    double garbage, garbage_span;
    double spike, spike_span; /* at the end of each minute, it builds up for this long */
    double noise;
    double files_span; /* in which files in a tmpfs would fill the limit; they stop at 95% */
    double others;     /* under the same limit */
    unsigned hook;
} Program;

typedef enum End {
    END_NONE,
    END_RESTARTED,
    END_KILLED,
} End;

static struct {
    double percent, age; /* at the last sample */
    unsigned n_writes;
} last;

static Instance *newest(void) {
    return &scene.runtime.instances[scene.runtime.n_instances - 1];
}

static void run_for(usec_t span) {
    start("app");
    newest()->started_usec = scene.facts.now;
    elapse(span);
}

static void leak_to(uint64_t percent) {
    set_leaking("app", percent);
    decide();
}

static bool finish_restart(void) {
    if (!wanted(STEP_STOP))
        return false;
    finish("app", 0);
    complete(STEP_STOP, STEP_DONE);
    return true;
}

static double modulo(double value, double span) {
    return span > 0 ? value - span * (double)(uint64_t)(value / span) : 0;
}

static double own_percent(const Program *program, double age) {
    static uint64_t random = 1;
    double own = program->base, into_spike = modulo(age, MINUTE) - (MINUTE - program->spike_span - 2);

    random = random * 48271 % INT32_MAX;
    own += program->noise * (double)random / INT32_MAX;
    if (program->warm_up > 0)
        own += program->warm_up * MIN(age / program->warm_up_span, 1);
    if (program->leak_span > 0)
        own += 100 * (age - modulo(age, program->leak_step_span)) / program->leak_span;
    if (program->garbage > 0)
        own += program->garbage * modulo(age, program->garbage_span) / program->garbage_span;
    if (program->spike > 0 && into_spike > 0)
        own += program->spike * MIN(into_spike / program->spike_span, 1);
    return own;
}

static void decide_and_count_writes(void) {
    _cleanup_json_ cJSON *before = ledger_encode_pod(&scene.pod->ref, &scene.history);

    decide();

    _cleanup_json_ cJSON *after = ledger_encode_pod(&scene.pod->ref, &scene.history);
    last.n_writes += !cJSON_Compare(before, after, true);
}

static void end_run(End end) {
    if (end == END_KILLED) {
        note_oom_kill("app", OOM_SCOPE_CONTAINER);
        finish("app", 137);
        decide();
        return;
    }
    finish("app", 0);
    decide();
}

/* One run, for at most so long. The pod is looked at only when the trend or the policy asks for that. */
static End run_program(const Program *program, double span) {
    bool is_slow = program->leak_span >= HOUR;
    MemoryTrend trend = {0};

    container_named("app")->pre_stop =
        (Hook){.kind = program->hook != 0 ? HOOK_SLEEP : HOOK_NONE, .sleep_usec = SECONDS(program->hook)};
    run_for(0);
    do {
        last.age = (double)(scene.facts.now - newest()->started_usec) / USEC_PER_SEC;
        double own = own_percent(program, last.age);
        double files = program->files_span > 0 ? MIN(100 * last.age / program->files_span, 95 - own) : 0;

        last.percent = own + files + program->others;
        if (last.percent >= 100) {
            end_run(END_KILLED);
            return END_KILLED;
        }
        newest()->memory =
            (MemorySample){.used = (uint64_t)(last.percent * MIB), .limit = 100 * MIB, .own = (uint64_t)(own * MIB)};
        if (memory_trend_update(&trend, &newest()->memory, scene.policy.restart_at_memory, scene.facts.now) ||
            (scene.outcome.wake_usec != 0 && scene.outcome.wake_usec <= scene.facts.now))
            decide_and_count_writes();
        if (restart_has_begun(&scene.history.restart)) {
            end_run(END_RESTARTED);
            return END_RESTARTED;
        }
        scene.facts.now += is_slow || last.percent < 78 ? SECONDS(2) : 200 * USEC_PER_MSEC;
    } while (last.age < span);
    return END_NONE;
}

static unsigned count_restarts(const Program *program, double span) {
    unsigned n = 0;
    End end = END_NONE;

    while (n < 20 && (end = run_program(program, span)) == END_RESTARTED)
        n++;
    ck_assert_int_ne(end, END_KILLED);
    return n;
}

START_TEST(the_threshold_restarts_with_the_full_grace_and_is_no_failure) {
    configure("RestartAtMemory=80% Recovery=Delete");
    run_for(2 * USEC_PER_MINUTE);
    leak_to(79);
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_NONE);
    leak_to(80);
    ck_assert_uint_eq(wanted(STEP_STOP)->timeout_usec, scene.pod->grace_usec);
    ck_assert(finish_restart());
    run_for(SECONDS(1));
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 1);
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(nothing_is_restarted_below_a_high_threshold) {
    configure("RestartAtMemory=98%");
    for (unsigned n = 0; n < 3; n++) {
        ck_assert_int_eq(run_program(&(Program){.leak_span = 3 * MINUTE}, HOUR), END_RESTARTED);
        ck_assert_double_ge(last.percent, 98);
    }
}

static const Program harmless[] = {
    {.base = 85},
    {.base = 96, .noise = 2},
    {.base = 79, .noise = 2},
    {.base = 75, .spike = 9, .spike_span = 0.1},
    {.base = 75, .spike = 9, .spike_span = 5, .hook = 15},
    {.base = 75, .spike = 9, .spike_span = 30, .hook = 15},
    {.base = 60, .spike = 28, .spike_span = 5},
    {.base = 50, .garbage = 40, .garbage_span = 7},
    {.base = 50, .garbage = 38, .garbage_span = 45, .noise = 1, .hook = 15},
    {.base = 40, .garbage = 48, .garbage_span = 10 * MINUTE},
    {.base = 5, .files_span = 2 * MINUTE},
    {.base = 5, .noise = 1, .others = 90},
    {.warm_up = 95, .warm_up_span = 5},
    {.warm_up = 90, .warm_up_span = 20},
    {.warm_up = 90, .warm_up_span = MINUTE, .hook = 15},
    {.warm_up = 90, .warm_up_span = 10 * MINUTE, .hook = 5},
    {.base = 20, .warm_up = 65, .warm_up_span = 10 * MINUTE, .hook = 15},
    {.warm_up = 94, .warm_up_span = HOUR},
};

START_TEST(what_does_not_leak_is_left_alone_and_reported_once_at_most) {
    configure("RestartAtMemory=80%");
    ck_assert_msg(run_program(&harmless[_i], 1.5 * HOUR) == END_NONE, "it ends at %.1f%% after %.0f s", last.percent,
                  last.age);
    ck_assert_uint_le(scene.said[EVENT_ACTION_BLOCKED], 1);
    ck_assert_uint_le(last.n_writes, 3);
}

START_TEST(a_plateau_is_reported_once_and_until_it_has_long_been_left) {
    configure("RestartAtMemory=80%");
    run_program(&(Program){.base = 85}, MINUTE);
    restart_agent();
    elapse(USEC_PER_HOUR);
    set_memory("app", 70);
    elapse(USEC_PER_MINUTE);
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_NOT_LEAKING);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
    elapse(10 * USEC_PER_MINUTE);
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_NONE);
}

static const struct {
    Program program;
    unsigned restarts;
} warm_ups[] = {
    {{.warm_up = 85, .warm_up_span = 2 * MINUTE}, 1},
    {{.warm_up = 90, .warm_up_span = 3 * MINUTE}, 1},
    {{.warm_up = 90, .warm_up_span = 10 * MINUTE, .hook = 15}, 1},
    {{.warm_up = 96, .warm_up_span = HOUR}, 1},
    {{.base = 50, .garbage = 38, .garbage_span = 100}, 1},
    {{.warm_up = 96, .warm_up_span = 30}, 5},
};

START_TEST(restarts_of_what_only_looks_like_a_leak_come_to_an_end) {
    configure("RestartAtMemory=80%");
    ck_assert_uint_eq(count_restarts(&warm_ups[_i].program, 2 * HOUR), warm_ups[_i].restarts);
}

START_TEST(a_leak_that_has_ended_vouches_for_ten_restarts_only) {
    configure("RestartAtMemory=80%");
    for (unsigned n = 0; n < 2; n++)
        ck_assert_int_eq(run_program(&(Program){.leak_span = 2 * MINUTE}, HOUR), END_RESTARTED);
    restart_agent();
    ck_assert_uint_eq(count_restarts(&warm_ups[0].program, HOUR), 10);
}

START_TEST(a_slow_leak_does_not_vouch_for_the_warm_up_before_it) {
    const Program program = {.warm_up = 85, .warm_up_span = 2 * MINUTE, .leak_span = DAY};

    configure("RestartAtMemory=80%");
    for (unsigned n = 0; n < 4; n++) {
        ck_assert_int_eq(run_program(&program, DAY), END_RESTARTED);
        ck_assert(n == 0 || last.age > 2 * HOUR);
    }
}

/* The seconds that are left: as a rule, and in a run that is on trial. */
static const struct {
    Program program;
    double left, left_on_trial;
} leaks[] = {
    {{.leak_span = 2 * MINUTE}, 23, 10},
    {{.leak_span = 3 * MINUTE}, 33, 11},
    {{.base = 40, .leak_span = 5 * MINUTE}, 33, 11},
    {{.leak_span = 3 * MINUTE, .noise = 1}, 30, 10},
    {{.leak_span = 3 * MINUTE, .leak_step_span = 5}, 25, 9},
    {{.leak_span = 4 * MINUTE, .hook = 15}, 47, 21},
    {{.leak_span = 5 * MINUTE, .hook = 15}, 59, 26},
    {{.others = 50, .leak_span = 6 * MINUTE}, 33, 11},
    {{.leak_span = DAY}, HOUR, HOUR / 2},
    {{.leak_span = DAY, .spike = 9, .spike_span = 1}, HOUR / 2, HOUR / 4},
    {{.leak_span = HOUR, .garbage = 20, .garbage_span = 20}, MINUTE, 30},
};

START_TEST(a_leak_is_restarted_in_time_every_time) {
    const Program *program = &leaks[_i].program;

    configure("RestartAtMemory=80%");
    for (unsigned n = 0; n < (program->leak_span < HOUR ? 25 : 3); n++) {
        ck_assert_msg(run_program(program, 2 * DAY) == END_RESTARTED, "run %u is not restarted", n);

        double left = (100 - last.percent) / 100 * program->leak_span;
        ck_assert_msg(left >= (n % 11 == 1 ? leaks[_i].left_on_trial : leaks[_i].left), "run %u has %.1f s left", n,
                      left);
        ck_assert_double_ge(last.percent, 80);
    }
    ck_assert(program->leak_span >= HOUR || scene.said[EVENT_ACTION_BLOCKED] == 0);
}

START_TEST(a_leak_of_seconds_is_left_to_the_kernel_once) {
    configure("RestartAtMemory=80%");
    for (unsigned n = 0; n < 30; n++) {
        ck_assert_int_eq(run_program(&(Program){.leak_span = 12}, HOUR), n == 5 ? END_KILLED : END_RESTARTED);
        elapse(5 * USEC_PER_MINUTE);
    }
}

START_TEST(a_trial_that_ends_in_a_kill_is_not_repeated) {
    const Program program = {.leak_span = 2 * MINUTE};

    configure("RestartAtMemory=80%");
    ck_assert_int_eq(run_program(&program, HOUR), END_RESTARTED);
    scene.facts.node.paused = true;
    if (_i == 0)
        ck_assert_int_eq(run_program(&program, HOUR), END_KILLED);
    else { /* A kill at 87% is not the leak's doing. */
        run_program(&program, 105);
        end_run(END_KILLED);
    }
    scene.facts.node.paused = false;
    ck_assert_int_eq(run_program(&program, HOUR), END_RESTARTED);
    ck_assert_int_eq(last.percent > 90, _i);
}

/* Three turns of 12 s and the hook. */
static const struct {
    const char *command;
    unsigned ahead;
} hooks[] = {{"sh -c sleep 5", 51}, {"/bin/sleep 100", 126}, {"drain", 81}, {"sh -c sleep 1; drain", 81}};

START_TEST(a_hook_takes_as_long_as_it_sleeps_or_half_the_grace_period) {
    Hook *hook = &container_named("app")->pre_stop;

    configure("RestartAtMemory=80%");
    hook->kind = HOOK_EXEC;
    strv_add_words(&hook->command, hooks[_i].command);
    run_for(USEC_PER_HOUR);
    set_leaking("app", 85);
    newest()->memory.full_in_usec = SECONDS(hooks[_i].ahead + 1);
    decide();
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_NONE);
    newest()->memory.full_in_usec = SECONDS(hooks[_i].ahead);
    decide();
    ck_assert_int_eq(scene.history.restart.cause, CAUSE_MEMORY);
}

START_TEST(a_container_that_stops_growing_while_it_waits_is_left_alone) {
    PodRef sibling = {.uid = (char *)"sibling", .owner_uid = (char *)"owner"};

    configure("RestartAtMemory=80%");
    run_for(USEC_PER_HOUR);
    date_readiness(true);
    limiter_set_restarting(&scene.limiter, &sibling, true);
    leak_to(85);
    set_memory("app", 85);
    elapse(SECONDS(10));
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_SIBLING_RESTARTING);
    elapse(SECONDS(10));
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_NOT_LEAKING);
}

START_TEST(a_ready_pod_waits_for_its_siblings_and_its_budget) {
    PodRef sibling = {.uid = (char *)"sibling", .owner_uid = (char *)"owner"};

    configure("RestartAtMemory=80%");
    date_readiness(true);
    run_for(2 * USEC_PER_MINUTE);
    limiter_set_restarting(&scene.limiter, &sibling, true);
    leak_to(80);
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_SIBLING_RESTARTING);

    limiter_set_restarting(&scene.limiter, &sibling, false);
    elapse(SECONDS(1));
    complete(STEP_PROBE_EVICTION, STEP_REFUSED);
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_PDB);
    elapse(SECONDS(2));
    complete(STEP_PROBE_EVICTION, STEP_DONE);
    ck_assert(finish_restart());

    /* It keeps the turn until it is ready again. */
    start("app");
    container_named("app")->ready = false;
    decide();
    restart_agent();
    decide();
    ck_assert(limiter_sibling_is_restarting(&scene.limiter, &sibling));
    container_named("app")->ready = true;
    decide();
    ck_assert(!limiter_sibling_is_restarting(&scene.limiter, &sibling));
}

START_TEST(hands_off_and_a_job_are_not_restarted) {
    configure(_i ? "RestartAtMemory=80% Recovery=None" : "RestartAtMemory=80%");
    container_named("app")->restart_policy = _i ? RESTART_ALWAYS : RESTART_ON_FAILURE;
    run_for(USEC_PER_MINUTE);
    leak_to(99);
    ck_assert(!finish_restart());
    ck_assert_int_eq(scene.outcome.restart.block, _i ? BLOCK_NONE : BLOCK_RESTART_POLICY);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, the_threshold_restarts_with_the_full_grace_and_is_no_failure);
    tcase_add_test(tests, nothing_is_restarted_below_a_high_threshold);
    tcase_add_loop_test(tests, what_does_not_leak_is_left_alone_and_reported_once_at_most, 0, ELEMENTSOF(harmless));
    tcase_add_test(tests, a_plateau_is_reported_once_and_until_it_has_long_been_left);
    tcase_add_loop_test(tests, restarts_of_what_only_looks_like_a_leak_come_to_an_end, 0, ELEMENTSOF(warm_ups));
    tcase_add_test(tests, a_leak_that_has_ended_vouches_for_ten_restarts_only);
    tcase_add_test(tests, a_slow_leak_does_not_vouch_for_the_warm_up_before_it);
    tcase_add_loop_test(tests, a_leak_is_restarted_in_time_every_time, 0, ELEMENTSOF(leaks));
    tcase_add_test(tests, a_leak_of_seconds_is_left_to_the_kernel_once);
    tcase_add_loop_test(tests, a_trial_that_ends_in_a_kill_is_not_repeated, 0, 2);
    tcase_add_loop_test(tests, a_hook_takes_as_long_as_it_sleeps_or_half_the_grace_period, 0, ELEMENTSOF(hooks));
    tcase_add_test(tests, a_container_that_stops_growing_while_it_waits_is_left_alone);
    tcase_add_test(tests, a_ready_pod_waits_for_its_siblings_and_its_budget);
    tcase_add_loop_test(tests, hands_off_and_a_job_are_not_restarted, 0, 2);
    return scratch_run("memory", tests);
}
