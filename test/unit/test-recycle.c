/* Releases of pooled pods. */
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static void release(const char *policy) {
    configure("AllowAnnotations=yes");
    configure(policy);
    start("app");
    look();
    annotate(ANNOTATION_RELEASE, "1");
    decide();
}

static void begin_recycle(void) {
    release("OnRelease=Restart");
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_FALSE);
    ck_assert_ptr_null(wanted(STEP_WIPE));
    scene.pod->recycled.status = TRUTH_FALSE;
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_WIPE));
}

static void clear_the_sandbox(void) {
    begin_recycle();
    finish("app", 137);
    complete(STEP_WIPE, STEP_DONE);
    complete(STEP_STOP_SANDBOX, STEP_DONE);
    remove_record("app-0");
    complete(STEP_REMOVE, STEP_DONE);
    string_set(&scene.runtime.sandbox_id, "new");
}

static void assert_ends_in_deletion(void) {
    elapse(1);
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_ptr_null(scene.outcome.patch.released);
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(recycle_is_answered_when_the_new_containers_are_ready) {
    clear_the_sandbox();
    start("app");
    container_named("app")->ready = false;
    decide();
    ck_assert_ptr_null(scene.outcome.patch.released);

    container_named("app")->ready = true;
    decide();
    ck_assert_str_eq(scene.outcome.patch.released, "1");
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_TRUE);
    annotate(ANNOTATION_RELEASED, "1");
    decide();
    ck_assert_uint_eq(scene.said[EVENT_RECYCLED], 1);
    ck_assert_uint_eq(n_failures(), 0);
}

START_TEST(pod_that_came_back_while_the_agent_was_away_is_answered) {
    clear_the_sandbox();
    restart_agent();
    start("app");
    scene.facts.now += USEC_PER_HOUR;
    decide();
    ck_assert_str_eq(scene.outcome.patch.released, "1");
}

START_TEST(terminating_pod_is_never_answered) {
    clear_the_sandbox();
    start("app");
    scene.pod->terminating = true;
    decide();
    ck_assert(status_patch_is_empty(&scene.outcome.patch));
}

START_TEST(noop_says_not_cleaned) {
    release("OnRelease=Noop");
    ck_assert_str_eq(scene.outcome.patch.released, "1");
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_FALSE);
    ck_assert_str_eq(scene.outcome.patch.recycled.reason, "NotCleaned");
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
}

START_TEST(deletion_on_release_is_exempt_from_the_budget) {
    scene.budget.lost_usec = scene.facts.now;
    release("Recovery=None");
    assert_ends_in_deletion();
    ck_assert_uint_eq(scene.budget.n_charges, 0);
}

START_TEST(token_in_the_template_causes_no_loop) {
    scene.pod->created_with_release = true;
    annotate(ANNOTATION_RELEASE, "1");
    release("OnRelease=Delete");
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert_str_eq(scene.outcome.patch.recycled.reason, "Fresh");
}

START_TEST(writable_volume_is_a_doubt_unless_it_is_kept) {
    *APPEND(scene.pod->volumes, scene.pod->n_volumes) = (Volume){.name = xstrdup("data"), .kind = VOLUME_WRITABLE};
    scene.pod->recycled.status = TRUTH_FALSE;
    release(_i == 0 ? "OnRelease=Restart" : "OnRelease=Restart KeepVolumes=data");
    ck_assert_ptr_nonnull(wanted(_i == 0 ? STEP_EVICT : STEP_WIPE));
}

START_TEST(failed_wipe_is_a_doubt) {
    begin_recycle();
    complete(STEP_WIPE, STEP_FAILED);
    assert_ends_in_deletion();
}

START_TEST(interrupted_wipe_is_thawed_and_a_doubt) {
    begin_recycle();
    restart_agent();
    decide();
    ck_assert_ptr_null(wanted(STEP_WIPE));
    complete(STEP_THAW, STEP_DONE);
    assert_ends_in_deletion();
}

START_TEST(container_in_the_old_sandbox_is_a_doubt) {
    add_container("late", CONTAINER_MAIN, RESTART_ALWAYS);
    begin_recycle();
    start("late");
    complete(STEP_WIPE, STEP_DONE);
    finish("app", 137);
    finish("late", 137);
    assert_ends_in_deletion();
}

START_TEST(time_out_is_a_doubt) {
    clear_the_sandbox();
    elapse(5 * USEC_PER_MINUTE);
    assert_ends_in_deletion();
}

START_TEST(pod_that_cannot_be_deleted_says_why) {
    string_set(&scene.pod->ref.owner_kind, "Pool");
    strv_push(&scene.pod->doubts, "hostPID");
    release("OnRelease=Restart");
    ck_assert_ptr_null(scene.outcome.patch.released);
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_FALSE);
    ck_assert_str_eq(scene.outcome.patch.recycled.reason, "OwnerKind");
}

START_TEST(recycle_is_not_answered_before_the_init_containers_have_finished) {
    add_container("init", CONTAINER_INIT, RESTART_ON_FAILURE);
    start("init");
    finish("init", 0);
    clear_the_sandbox();
    start("init");
    start("app");
    decide();
    ck_assert_ptr_null(scene.outcome.patch.released);
    finish("init", 0);
    decide();
    ck_assert_str_eq(scene.outcome.patch.released, "1");
}

START_TEST(reload_before_the_wipe_calls_the_recycle_off) {
    release("OnRelease=Restart");
    scene.pod->recycled.status = TRUTH_FALSE;
    look();
    ck_assert_int_eq(scene.history.recycle.state, RECYCLE_RECORDING);
    configure("OnRelease=Noop");
    decide();
    ck_assert_ptr_null(wanted(STEP_WIPE));
    ck_assert_str_eq(scene.outcome.patch.recycled.reason, "NotCleaned");
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, recycle_is_answered_when_the_new_containers_are_ready);
    tcase_add_test(tests, pod_that_came_back_while_the_agent_was_away_is_answered);
    tcase_add_test(tests, terminating_pod_is_never_answered);
    tcase_add_test(tests, noop_says_not_cleaned);
    tcase_add_test(tests, deletion_on_release_is_exempt_from_the_budget);
    tcase_add_test(tests, token_in_the_template_causes_no_loop);
    tcase_add_loop_test(tests, writable_volume_is_a_doubt_unless_it_is_kept, 0, 2);
    tcase_add_test(tests, failed_wipe_is_a_doubt);
    tcase_add_test(tests, interrupted_wipe_is_thawed_and_a_doubt);
    tcase_add_test(tests, container_in_the_old_sandbox_is_a_doubt);
    tcase_add_test(tests, time_out_is_a_doubt);
    tcase_add_test(tests, pod_that_cannot_be_deleted_says_why);
    tcase_add_test(tests, recycle_is_not_answered_before_the_init_containers_have_finished);
    tcase_add_test(tests, reload_before_the_wipe_calls_the_recycle_off);
    return scratch_run("recycle", tests);
}
