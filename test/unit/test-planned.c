/* A planned restart: it takes its turn, leaves the Services first, and keeps the last run's record. */
#include "test/unit/support/scratch.h"
#include "test/unit/support/server.h"

static void show(Condition *condition, const ConditionPatch *patch) {
    ck_assert_int_ne(patch->status, TRUTH_ABSENT);
    condition->status = patch->status;
    string_set(&condition->reason, patch->reason);
}

static void request_restart(void) {
    configure("AllowAnnotations=yes");
    date_readiness(true);
    elapse(USEC_PER_MINUTE);
    annotate(ANNOTATION_RESTART, "1");
    decide();
}

static void request_restart_alone(void) {
    scene.limiter.shared = NULL;
    request_restart();
}

START_TEST(the_pod_is_out_of_its_services_before_the_hook) {
    container_named("app")->pre_stop.kind = HOOK_EXEC;
    scene.pod->ready.status = TRUTH_TRUE;
    request_restart_alone();
    elapse(SECONDS(2));
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert_int_eq(scene.outcome.patch.ready.status, TRUTH_FALSE);

    show(&scene.pod->ready, &scene.outcome.patch.ready);
    elapse(SECONDS(1) - 1);
    ck_assert_ptr_null(wanted(STEP_HOOK));
    elapse(1);
    ck_assert_ptr_nonnull(wanted(STEP_HOOK));

    /* The kubelet sets it back. */
    scene.pod->ready.status = TRUTH_TRUE;
    complete(STEP_HOOK, STEP_DONE);
    ck_assert_int_eq(scene.outcome.patch.ready.status, TRUTH_FALSE);
    ck_assert_uint_eq(wanted(STEP_STOP)->timeout_usec, scene.pod->grace_usec);
}

START_TEST(a_restart_that_is_called_off_puts_the_pod_back) {
    bool has_gate = _i == 1;

    scene.pod->ready.status = TRUTH_TRUE;
    scene.pod->healthy = (Condition){.status = has_gate ? TRUTH_TRUE : TRUTH_ABSENT, .is_gate = has_gate};
    request_restart_alone();
    show(&scene.pod->ready, &scene.outcome.patch.ready);
    ck_assert_int_eq(scene.outcome.patch.healthy.status, has_gate ? TRUTH_FALSE : TRUTH_ABSENT);
    if (has_gate)
        show(&scene.pod->healthy, &scene.outcome.patch.healthy);
    decide();
    ck_assert(status_patch_is_empty(&scene.outcome.patch));

    scene.facts.node.paused = true;
    decide();
    ck_assert_int_eq(scene.outcome.patch.ready.status, TRUTH_TRUE);
    ck_assert(status_patch_needs_version(&scene.outcome.patch));
    ck_assert_int_eq(scene.outcome.patch.healthy.status, has_gate ? TRUTH_TRUE : TRUTH_ABSENT);
}

START_TEST(an_untouched_pod_is_not_kept_out_while_podmend_is_blind) {
    scene.pod->ready.status = TRUTH_TRUE;
    scene.pod->healthy = (Condition){.status = TRUTH_TRUE, .is_gate = true};
    request_restart_alone();
    show(&scene.pod->healthy, &scene.outcome.patch.healthy);
    scene.facts.node.blind = true;
    decide();
    ck_assert_int_eq(scene.outcome.patch.ready.status, TRUTH_ABSENT);
    ck_assert_int_eq(scene.outcome.patch.healthy.status, TRUTH_TRUE);

    scene.facts.node.blind = false;
    elapse(SECONDS(2));
    ck_assert_int_eq(scene.outcome.patch.ready.status, TRUTH_FALSE);
    ck_assert_ptr_null(wanted(STEP_STOP));
}

START_TEST(an_automatic_restart_leaves_the_last_pod_in_its_service_until_it_has_stopped) {
    scene.pod->ready.status = TRUTH_TRUE;
    configure("OnOOM=Restart");
    decide();
    note_oom_kill("app", OOM_SCOPE_CONTAINER);
    elapse(SECONDS(2));
    ck_assert_int_eq(scene.outcome.patch.ready.status, TRUTH_ABSENT);
    complete(STEP_CHECK_SERVICES, _i == 0 ? STEP_REFUSED : STEP_DONE);
    ck_assert_int_eq(scene.outcome.patch.ready.status, _i == 0 ? TRUTH_ABSENT : TRUTH_FALSE);
    ck_assert_int_eq(wanted(STEP_STOP) != NULL, _i == 0);
}

START_TEST(a_record_goes_only_when_the_kubelet_backs_off) {
    request_restart_alone();
    finish("app", 0);
    complete(STEP_STOP, STEP_DONE);
    ck_assert_uint_ne(scene.outcome.patch.sync, 0);
    elapse(SECONDS(30));
    ck_assert_ptr_null(wanted(STEP_REMOVE));
    back_off("app");
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_REMOVE));
}

static SharedReply turn_of_another(void) {
    return (SharedReply){SHARED_DONE, .version = "1", .record.turn = {xstrdup("other"), server_now() + TURN_USEC}};
}

START_TEST(a_pod_waits_for_its_turn_and_gives_it_back_once_it_is_ready) {
    request_restart();
    answer(COPY_READING, turn_of_another());
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_SIBLING_RESTARTING);

    elapse(SECONDS(1));
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "2"});
    ck_assert_ptr_null(wanted(STEP_STOP));
    SharedCopy *copy = answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "3"});
    ck_assert_str_eq(copy->record.turn.pod_uid, "uid");

    finish("app", 0);
    complete(STEP_STOP, STEP_DONE);
    start("app");
    container_named("app")->ready = false;
    decide();
    restart_agent();
    decide();
    ck_assert_ptr_null(next_request());

    container_named("app")->ready = true;
    decide();
    answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "4"});
    ck_assert_ptr_null(copy->record.turn.pod_uid);
}

START_TEST(of_two_pods_that_want_the_turn_at_once_one_gets_it) {
    request_restart();
    answer(COPY_READING, (SharedReply){.result = SHARED_DONE});
    answer(COPY_WRITING, (SharedReply){.result = SHARED_CONFLICT});
    elapse(SECONDS(1));
    answer(COPY_READING, turn_of_another());
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_SIBLING_RESTARTING);
    ck_assert_int_eq(scene.history.restart.state, RESTART_IDLE);
    ck_assert_ptr_null(next_request());
}

START_TEST(a_node_takes_turns_alone_only_where_the_shared_state_is_not_set_up) {
    request_restart();
    answer(COPY_READING, (SharedReply){_i == 0 ? SHARED_ABSENT : SHARED_FAILED, .message = "no"});
    ck_assert_int_eq(scene.outcome.restart.block, _i == 0 ? BLOCK_NONE : BLOCK_SHARED_STATE);
    ck_assert_int_eq(wanted(STEP_STOP) != NULL, _i == 0);
}

START_TEST(a_pod_that_is_slow_to_stop_holds_up_its_siblings_for_two_minutes) {
    char uid[] = "sibling";
    const PodRef sibling = {.uid = uid, .owner_uid = scene.pod->ref.owner_uid};

    scene.pod->grace_usec = SECONDS(200);
    request_restart_alone();
    elapse(SECONDS(119));
    ck_assert(limiter_sibling_is_restarting(&scene.limiter, &sibling));
    elapse(SECONDS(1));
    ck_assert(!limiter_sibling_is_restarting(&scene.limiter, &sibling));
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

START_TEST(a_run_that_leaks_and_is_never_ready_is_spaced_and_meets_its_deadline) {
    unsigned n_restarts = 0;

    scene.limiter.shared = NULL;
    configure("RestartAtMemory=80% UnreadyDeadlineSec=60s");
    elapse(USEC_PER_MINUTE);

    usec_t began = scene.facts.now;
    for (; n_restarts < 10; n_restarts++) {
        container_named("app")->ready = false;
        elapse(SECONDS(12));
        set_leaking("app", 98);
        for (decide(); !wanted(STEP_STOP) && !wanted(STEP_EVICT) && scene.facts.now < began + USEC_PER_HOUR;)
            elapse(SECONDS(1));
        if (wanted(STEP_EVICT))
            break;
        finish("app", 143);
        complete(STEP_STOP, STEP_DONE);
        start("app");
    }
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_uint_eq(n_restarts, 3);
    ck_assert_uint_lt(scene.facts.now - began, SECONDS(70));
}

START_TEST(a_pod_that_was_never_healthy_gets_twenty_hurried_restarts) {
    bool was_healthy = _i == 1;
    unsigned n = 0;

    configure("MaxRestartDelaySec=5s");
    elapse(SECONDS(was_healthy ? 10 : 3));
    for (; n < 30; n++) {
        finish("app", 1);
        elapse(SECONDS(5));
        if (!wanted(STEP_REMOVE))
            break;
        remove_record(container_named("app")->id);
        complete(STEP_REMOVE, STEP_DONE);
        start("app");
        elapse(SECONDS(3));
        restart_agent();
    }
    ck_assert_uint_eq(n, was_healthy ? 30 : 20);
    ck_assert_int_eq(scene.outcome.restart.block, was_healthy ? BLOCK_NONE : BLOCK_GAVE_UP);
}

int main(void) {
    TCase *tests = server_case();

    tcase_add_test(tests, the_pod_is_out_of_its_services_before_the_hook);
    tcase_add_loop_test(tests, a_restart_that_is_called_off_puts_the_pod_back, 0, 2);
    tcase_add_test(tests, an_untouched_pod_is_not_kept_out_while_podmend_is_blind);
    tcase_add_loop_test(tests, an_automatic_restart_leaves_the_last_pod_in_its_service_until_it_has_stopped, 0, 2);
    tcase_add_test(tests, a_record_goes_only_when_the_kubelet_backs_off);
    tcase_add_test(tests, a_pod_waits_for_its_turn_and_gives_it_back_once_it_is_ready);
    tcase_add_test(tests, of_two_pods_that_want_the_turn_at_once_one_gets_it);
    tcase_add_loop_test(tests, a_node_takes_turns_alone_only_where_the_shared_state_is_not_set_up, 0, 2);
    tcase_add_test(tests, a_pod_that_is_slow_to_stop_holds_up_its_siblings_for_two_minutes);
    tcase_add_test(tests, a_run_that_leaks_and_is_never_ready_is_spaced_and_meets_its_deadline);
    tcase_add_loop_test(tests, a_pod_that_was_never_healthy_gets_twenty_hurried_restarts, 0, 2);
    return scratch_run("planned", tests);
}
