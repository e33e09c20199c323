/* Releases of pooled pods. */
#include "test/unit/support/pool.h"
#include "test/unit/support/scratch.h"

static void assert_left_alone(void) {
    for (unsigned second = 0; second < 600; second++) {
        elapse(SECONDS(1));
        ck_assert_uint_eq(scene.outcome.n_steps, 0);
    }
    ck_assert_ptr_nonnull(scene.pod->recycled.reason);
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_ABSENT);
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
    accept_patch();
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

/* A no-op is answered on a full disk too, so after a crash the pod can show an answer that the ledger lacks. */
START_TEST(noop_answer_that_the_ledger_missed_stays_on_the_pod) {
    configure("AllowAnnotations=yes OnRelease=Noop");
    start("app");
    look();
    annotate(ANNOTATION_RELEASE, "1");
    annotate(ANNOTATION_RELEASED, "1");
    scene.pod->recycled = (Condition){TRUTH_FALSE, xstrdup("NotCleaned"), .is_gate = false};
    look();
    ck_assert(!scene.outcome.patch.remove_released);
    decide();
    ck_assert_int_eq(scene.history.release.state, RELEASE_DONE);
}

START_TEST(deletion_on_release_is_exempt_from_the_budget) {
    scene.limiter.lost_usec = scene.facts.now;
    release("Recovery=None");
    assert_ends_in_deletion();
    ck_assert_uint_eq(scene.limiter.n_charges, 0);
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

START_TEST(restart_request_of_the_last_tenant_is_settled) {
    configure(_i == 0 ? "" : "Recovery=RestartPod");
    start("app");
    look();
    annotate(ANNOTATION_RESTART, "r");
    annotate(ANNOTATION_RELEASE, "1");
    clear_the_sandbox();
    come_back();
    ck_assert_str_eq(labels_get(&scene.pod->annotations, ANNOTATION_RESTARTED), "r");
    restart_agent();
    assert_left_alone();
}

START_TEST(failures_of_the_last_tenant_do_not_count_for_the_next) {
    configure("FailureLimit=2/1h OnOOM=Delete DeleteDelaySec=5s");
    start("app");
    look();
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){0}, scene.facts.now);
    finish("app", 1);
    start("app");
    scene.pod->healthy.status = TRUTH_FALSE;
    clear_the_sandbox();
    elapse(SECONDS(20));
    ck_assert_ptr_null(wanted(STEP_EVICT));
    ck_assert_uint_eq(n_failures(), 1);

    start("app");
    decide();
    ck_assert_int_eq(scene.outcome.patch.healthy.status, TRUTH_TRUE);
    accept_patch();
    ck_assert_uint_eq(n_failures() + scene.history.ooms.n + scene.said[EVENT_CONTAINER_STOPPED], 0);

    finish("app", 1);
    elapse(SECONDS(8));
    ck_assert_uint_eq(n_failures(), 1);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
}

START_TEST(answer_waits_for_the_disk) {
    clear_the_sandbox();
    start("app");
    scene.facts.node.state_writable = false;
    look();
    look();
    ck_assert_ptr_null(scene.outcome.patch.released);
    decide();
    ck_assert_pstr_eq(scene.outcome.patch.released, "1");
}

START_TEST(answer_waits_while_an_eviction_may_take_effect) {
    configure("Recovery=Delete");
    start("app");
    look();
    finish("app", 1);
    start("app");
    decide();
    complete(STEP_EVICT, STEP_FAILED);
    clear_the_sandbox();
    start("app");
    elapse(SECONDS(100));
    ck_assert_ptr_null(scene.outcome.patch.released);
    elapse(SECONDS(30));
    accept_patch();
    ck_assert_str_eq(scene.pod->recycled.reason, "Cleaned");
    assert_left_alone();
}

START_TEST(release_takes_over_from_a_restart) {
    configure("AllowAnnotations=yes");
    scene.pod->grace_usec = USEC_PER_HOUR;
    start("app");
    look();
    annotate(ANNOTATION_RESTART, "r");
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_STOP));

    clear_the_sandbox();
    ck_assert_int_eq(scene.history.restart.state, RESTART_IDLE);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_CANCELLED], 1);
    come_back();
    ck_assert_uint_eq(n_failures(), 0);
    assert_left_alone();
}

START_TEST(recycle_ends_clean_without_its_token_or_its_policy) {
    clear_the_sandbox();
    if (_i == 0)
        annotate(ANNOTATION_RELEASE, NULL);
    else
        configure("AllowAnnotations=no");
    come_back();
    ck_assert_uint_eq(scene.said[EVENT_RECYCLED], 1);
    configure("AllowAnnotations=yes");
    assert_left_alone();
}

START_TEST(release_that_is_withdrawn_before_the_wipe_says_so) {
    scene.facts.node.paused = true;
    release("OnRelease=Restart");
    accept_patch();
    annotate(ANNOTATION_RELEASE, NULL);
    decide();
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_FALSE);
    ck_assert_str_eq(scene.outcome.patch.recycled.reason, "Withdrawn");
}

START_TEST(doubt_that_comes_during_the_recycle_is_never_answered) {
    *APPEND(scene.pod->volumes, scene.pod->n_volumes) = (Volume){.name = xstrdup("cache"), .kind = VOLUME_EMPTY_DIR};
    strv_push(&scene.pod->doubts, "nvidia.com/gpu");
    configure("KeepVolumes=cache AcceptDoubts=nvidia.com/*");
    clear_the_sandbox();
    if (_i == 0)
        scene.pod->final_doubt = "an ephemeral container";
    else
        configure(_i == 1 ? "KeepVolumes=" : "AcceptDoubts=");
    start("app");
    for (unsigned n = 0; n < 5; n++) {
        elapse(USEC_PER_MINUTE);
        ck_assert_ptr_null(scene.outcome.patch.released);
        complete(STEP_EVICT, STEP_REFUSED);
        ck_assert_ptr_null(scene.outcome.patch.released);
    }
}

START_TEST(answer_that_someone_else_wrote_is_removed_and_proves_nothing) {
    configure("AllowAnnotations=yes");
    start("app");
    scene.pod->recycled = (Condition){TRUTH_TRUE, xstrdup("Fresh"), .is_gate = true};
    look();
    annotate(ANNOTATION_RELEASED, "1");
    look();
    ck_assert(scene.outcome.patch.remove_released);

    clear_the_sandbox();
    annotate(ANNOTATION_RELEASED, "1");
    decide();
    ck_assert_uint_eq(scene.said[EVENT_RECYCLED], 0);
    come_back();
}

START_TEST(copy_of_the_pod_without_the_answer_is_not_wiped_again) {
    clear_the_sandbox();
    come_back();
    restart_agent();
    annotate(ANNOTATION_RELEASED, NULL);
    scene.pod->recycled.status = TRUTH_FALSE;
    string_set(&scene.pod->recycled.reason, "Recycling");
    decide();
    accept_patch();
    ck_assert_str_eq(scene.pod->recycled.reason, "Withdrawn");
    assert_left_alone();
}

START_TEST(token_is_a_new_release_again_only_once_its_answer_was_gone_too) {
    clear_the_sandbox();
    come_back();
    annotate(ANNOTATION_RELEASE, NULL);
    decide();
    annotate(ANNOTATION_RELEASE, "1");
    assert_left_alone();

    annotate(ANNOTATION_RELEASE, NULL);
    annotate(ANNOTATION_RELEASED, NULL);
    decide();
    begin_recycle();
}

START_TEST(answer_that_landed_before_a_crash_stands_without_its_annotation) {
    clear_the_sandbox();
    start("app");
    decide();
    restart_agent();
    scene.pod->recycled.status = TRUTH_TRUE;
    string_set(&scene.pod->recycled.reason, "Cleaned");
    container_named("app")->ready = false;
    assert_left_alone();
}

START_TEST(pod_that_was_answered_before_the_ledger_knew_it_is_not_wiped) {
    annotate(ANNOTATION_RELEASE, "1");
    annotate(ANNOTATION_RELEASED, "1");
    scene.pod->recycled = (Condition){TRUTH_TRUE, xstrdup("Cleaned"), .is_gate = true};
    release("OnRelease=Restart");
    assert_left_alone();
}

START_TEST(release_that_is_not_taken_ends_the_condition) {
    _cleanup_free_ char *token = xasprintf("%0*d", _i == 0 ? 1 : TOKEN_MAX + 1, 1);

    configure(_i == 0 ? "" : "AllowAnnotations=release");
    start("app");
    look();
    annotate(ANNOTATION_RELEASE, token);
    look();
    ck_assert(status_patch_is_empty(&scene.outcome.patch));

    scene.pod->recycled.status = TRUTH_TRUE;
    look();
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_FALSE);
    ck_assert_str_eq(scene.outcome.patch.recycled.reason, _i == 0 ? "NotAllowed" : "InvalidPolicy");
}

START_TEST(termination_message_that_the_kubelet_carries_over_is_a_doubt) {
    clear_the_sandbox();
    start("app");
    container_named("app")->shows_own_text = true;
    elapse(SECONDS(5));
    ck_assert_ptr_null(scene.outcome.patch.released);

    if (_i == 0) {
        elapse(SECONDS(40));
        assert_ends_in_deletion();
        return;
    }
    if (_i == 1)
        container_named("app")->shows_own_text = false;
    else
        configure("AcceptDoubts=terminationMessage");
    decide();
    ck_assert_pstr_eq(scene.outcome.patch.released, "1");
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, recycle_is_answered_when_the_new_containers_are_ready);
    tcase_add_test(tests, pod_that_came_back_while_the_agent_was_away_is_answered);
    tcase_add_test(tests, terminating_pod_is_never_answered);
    tcase_add_test(tests, noop_says_not_cleaned);
    tcase_add_test(tests, noop_answer_that_the_ledger_missed_stays_on_the_pod);
    tcase_add_test(tests, deletion_on_release_is_exempt_from_the_budget);
    tcase_add_test(tests, token_in_the_template_causes_no_loop);
    tcase_add_loop_test(tests, writable_volume_is_a_doubt_unless_it_is_kept, 0, 2);
    tcase_add_test(tests, failed_wipe_is_a_doubt);
    tcase_add_test(tests, interrupted_wipe_is_thawed_and_a_doubt);
    tcase_add_test(tests, time_out_is_a_doubt);
    tcase_add_test(tests, pod_that_cannot_be_deleted_says_why);
    tcase_add_test(tests, recycle_is_not_answered_before_the_init_containers_have_finished);
    tcase_add_test(tests, reload_before_the_wipe_calls_the_recycle_off);
    tcase_add_loop_test(tests, restart_request_of_the_last_tenant_is_settled, 0, 2);
    tcase_add_test(tests, failures_of_the_last_tenant_do_not_count_for_the_next);
    tcase_add_test(tests, answer_waits_for_the_disk);
    tcase_add_test(tests, answer_waits_while_an_eviction_may_take_effect);
    tcase_add_test(tests, release_takes_over_from_a_restart);
    tcase_add_loop_test(tests, recycle_ends_clean_without_its_token_or_its_policy, 0, 2);
    tcase_add_test(tests, release_that_is_withdrawn_before_the_wipe_says_so);
    tcase_add_loop_test(tests, doubt_that_comes_during_the_recycle_is_never_answered, 0, 3);
    tcase_add_test(tests, answer_that_someone_else_wrote_is_removed_and_proves_nothing);
    tcase_add_test(tests, copy_of_the_pod_without_the_answer_is_not_wiped_again);
    tcase_add_test(tests, token_is_a_new_release_again_only_once_its_answer_was_gone_too);
    tcase_add_test(tests, answer_that_landed_before_a_crash_stands_without_its_annotation);
    tcase_add_test(tests, pod_that_was_answered_before_the_ledger_knew_it_is_not_wiped);
    tcase_add_loop_test(tests, release_that_is_not_taken_ends_the_condition, 0, 2);
    tcase_add_loop_test(tests, termination_message_that_the_kubelet_carries_over_is_a_doubt, 0, 3);
    return scratch_run("recycle", tests);
}
