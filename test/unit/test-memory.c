/* RestartAtMemory=. */
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static Instance *newest(void) {
    return &scene.runtime.instances[scene.runtime.n_instances - 1];
}

static void run_for(usec_t span) {
    start("app");
    newest()->started_usec = scene.facts.now;
    elapse(span);
}

static void use(uint64_t percent) {
    set_memory("app", percent);
    decide();
}

/* Returns whether it was restarted on its way there. */
static bool grow_to(uint64_t percent) {
    for (uint64_t step = 70; step <= percent && !wanted(STEP_STOP); step++)
        use(step);
    if (!wanted(STEP_STOP))
        return false;

    finish("app", 0);
    complete(STEP_STOP, STEP_DONE);
    return true;
}

START_TEST(the_threshold_restarts_with_the_full_grace_and_is_no_failure) {
    configure("RestartAtMemory=80% Recovery=Delete");
    run_for(USEC_PER_MINUTE);
    use(79);
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_NONE);
    use(80);
    ck_assert_uint_eq(wanted(STEP_STOP)->timeout_usec, scene.pod->grace_usec);
    ck_assert(grow_to(80));
    run_for(SECONDS(1));
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 1);
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(a_run_that_starts_out_over_is_restarted_only_if_it_grows) {
    configure("RestartAtMemory=80%");
    run_for(SECONDS(1));
    use(84);
    restart_agent();
    elapse(USEC_PER_HOUR);
    use(91);
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_NOT_LEAKING);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
    use(93);
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

static const struct {
    uint64_t plateau;
    usec_t warm_up;
    unsigned restarts;
} plateaus[] = {{85, USEC_PER_MINUTE, 1}, {98, USEC_PER_MINUTE, 3}, {85, USEC_PER_HOUR, 10}};

START_TEST(restarts_that_do_not_help_come_to_an_end) {
    unsigned n = 0;

    configure("RestartAtMemory=80%");
    for (run_for(plateaus[_i].warm_up); n < 10 && grow_to(plateaus[_i].plateau); run_for(plateaus[_i].warm_up))
        n++;
    ck_assert_uint_eq(n, plateaus[_i].restarts);
}

START_TEST(an_oom_kill_proves_the_leak) {
    configure("RestartAtMemory=80%");
    do
        run_for(USEC_PER_MINUTE);
    while (grow_to(99));
    history_note_oom(&scene.history, "app", newest()->id, 1, (Shortage){0}, scene.facts.now);
    finish("app", 137);
    decide();
    for (unsigned i = 0; i < 5; i++) {
        run_for(USEC_PER_MINUTE);
        ck_assert(grow_to(80));
    }
}

START_TEST(a_ready_pod_waits_for_its_siblings_and_its_budget) {
    PodRef sibling = {.uid = (char *)"sibling", .owner_uid = (char *)"owner"};

    configure("RestartAtMemory=80%");
    date_readiness(true);
    run_for(USEC_PER_MINUTE);
    limiter_set_restarting(&scene.limiter, &sibling, true);
    use(80);
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_SIBLING_RESTARTING);

    limiter_set_restarting(&scene.limiter, &sibling, false);
    elapse(SECONDS(1));
    complete(STEP_PROBE_EVICTION, STEP_REFUSED);
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_PDB);
    elapse(SECONDS(2));
    complete(STEP_PROBE_EVICTION, STEP_DONE);
    ck_assert(grow_to(80));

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
    ck_assert(!grow_to(99));
    ck_assert_int_eq(scene.outcome.restart.block, _i ? BLOCK_NONE : BLOCK_RESTART_POLICY);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, the_threshold_restarts_with_the_full_grace_and_is_no_failure);
    tcase_add_test(tests, a_run_that_starts_out_over_is_restarted_only_if_it_grows);
    tcase_add_loop_test(tests, restarts_that_do_not_help_come_to_an_end, 0, ELEMENTSOF(plateaus));
    tcase_add_test(tests, an_oom_kill_proves_the_leak);
    tcase_add_test(tests, a_ready_pod_waits_for_its_siblings_and_its_budget);
    tcase_add_loop_test(tests, hands_off_and_a_job_are_not_restarted, 0, 2);
    return scratch_run("memory", tests);
}
