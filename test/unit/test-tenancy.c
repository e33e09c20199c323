/* Recycles that meet the kubelet's own work, and what a recycle makes of the pod's past. */
#include "test/unit/support/pool.h"
#include "test/unit/support/scratch.h"
#include "test/unit/support/server.h"

/* Returns the seconds until that step is wanted. */
static unsigned wait_for(StepKind kind) {
    unsigned seconds = 0;

    for (decide(); !wanted(kind); seconds++) {
        ck_assert_uint_lt(seconds, 1000);
        if (scene.outcome.patch.recycled.status != TRUTH_ABSENT)
            accept_patch();
        if (wanted(kind))
            break;
        elapse(SECONDS(1));
    }
    return seconds;
}

START_TEST(a_wipe_that_finds_the_pod_changed_is_tried_again_but_not_for_ever) {
    begin_recycle();
    for (unsigned n = 0; n < 7; n++) {
        complete(STEP_WIPE, STEP_REFUSED);
        ck_assert(!wanted(STEP_WIPE) && !wanted(STEP_EVICT));
        wait_for(STEP_WIPE);
    }
    if (_i == 0) {
        wipe_and_clear();
        come_back();
        ck_assert_uint_eq(scene.said[EVENT_ACTION_FAILED], 0);
    } else {
        complete(STEP_WIPE, STEP_REFUSED);
        ck_assert_uint_le(wait_for(STEP_EVICT), 1);
    }
}

START_TEST(a_pod_between_two_sandboxes_is_waited_for) {
    look();
    string_set(&scene.runtime.sandbox_id, NULL);
    release("OnRelease=Restart");
    accept_patch();
    elapse(SECONDS(295));
    ck_assert_ptr_null(wanted(STEP_EVICT));
    if (_i == 0)
        replace_sandbox();
    ck_assert_uint_le(wait_for(_i == 0 ? STEP_WIPE : STEP_EVICT), 10);
}

START_TEST(a_run_that_has_started_unseen_brings_another_wipe) {
    begin_recycle();
    finish("app", 1);
    start("app");
    complete(STEP_WIPE, STEP_DONE);
    finish("app", 137);
    replace_sandbox();
    start("app");
    if (_i == 1)
        restart_agent();
    decide();
    ck_assert_ptr_null(scene.outcome.patch.released);

    wait_for(STEP_WIPE);
    wipe_and_clear();
    come_back();
    ck_assert_uint_eq(n_failures() + scene.said[EVENT_ACTION_FAILED], 0);
}

START_TEST(a_record_stays_until_the_status_has_lost_the_tenants_text) {
    begin_recycle();
    if (_i == 0)
        finish_unshown("app", 1);
    else {
        finish("app", 137);
        container_named("app")->shows_own_text = true;
    }
    complete(STEP_WIPE, STEP_DONE);
    complete(STEP_STOP_SANDBOX, STEP_DONE);
    elapse(SECONDS(5));
    ck_assert_ptr_null(wanted(STEP_REMOVE));

    show_status();
    container_named("app")->shows_own_text = false;
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_REMOVE));
}

START_TEST(the_answer_waits_for_the_devices) {
    static const char *const accepted[] = {"", "", "AcceptDoubts=/dev/*"};

    scene.answers_device_checks = true;
    configure(accepted[_i]);
    clear_the_sandbox();
    start("app");
    decide();
    ck_assert_int_eq(scene.outcome.patch.released != NULL, _i == 2);
    for (unsigned n = 0; wanted(STEP_CHECK_DEVICES); n++) {
        ck_assert_uint_lt(n, _i == 0 ? 1 : 8);
        complete(STEP_CHECK_DEVICES, _i == 0 ? STEP_REFUSED : STEP_FAILED);
    }
    elapse(1);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i != 2);
}

static unsigned crash_and_wait_for_removal(void) {
    elapse(SECONDS(1));
    finish("app", 1);

    unsigned seconds = wait_for(STEP_REMOVE);
    remove_record(wanted(STEP_REMOVE)->id);
    start("app");
    decide();
    return seconds;
}

START_TEST(the_next_tenant_backs_off_as_on_a_fresh_pod) {
    static const unsigned delays[] = {3, 22, 32, 52};

    configure("KeepLogLines=0");
    clear_the_sandbox();
    come_back();
    FOREACH(delay, delays + 0, ELEMENTSOF(delays))
        ck_assert_uint_eq(crash_and_wait_for_removal(), *delay);

    /* The kubelet has forgotten by then. */
    elapse(10 * USEC_PER_MINUTE);
    finish("app", 1);
    elapse(5 * USEC_PER_MINUTE);
    ck_assert_ptr_null(wanted(STEP_REMOVE));
}

START_TEST(a_crash_before_the_answer_waits_for_no_inherited_backoff) {
    clear_the_sandbox();
    start("app");
    container_named("app")->ready = false;
    container_named("app")->shows_own_text = true;
    ck_assert_uint_eq(crash_and_wait_for_removal(), 3);
    ck_assert_pstr_eq(scene.outcome.patch.released, "1");
}

/* Returns the seconds from the crash to the wipe. */
static unsigned crash_and_recycle(void) {
    elapse(SECONDS(5));
    finish("app", 1);

    unsigned seconds = wait_for(STEP_WIPE);
    wipe_and_clear();
    start("app");
    decide();
    accept_patch();
    ck_assert_str_eq(scene.pod->recycled.reason, "Cleaned");
    return seconds;
}

START_TEST(recycles_for_failures_slow_down_and_count_but_releases_do_not) {
    add_rule(_i == 0 ? "Action=Recycle" : "Action=Release");
    configure("FailureLimit=6/1h");
    scene.limiter.shared = NULL;
    for (unsigned n = 0; n < 4; n++)
        crash_and_recycle();
    ck_assert_uint_eq(crash_and_recycle(), _i == 0 ? 75 : 3);

    finish("app", 1);
    ck_assert_uint_le(wait_for(_i == 0 ? STEP_EVICT : STEP_WIPE), 3);
}

START_TEST(releases_by_exit_slow_down_only_in_a_long_row_of_brief_tenancies) {
    add_rule("Action=Release");
    for (unsigned n = 0; n < 100; n++)
        ck_assert_uint_eq(crash_and_recycle(), n <= 33 ? 3 : MIN(n - 30, 60U));
    elapse(SECONDS(10));
    ck_assert_uint_eq(crash_and_recycle(), 3);
}

START_TEST(a_releasing_exit_does_not_reach_the_failure_limit) {
    add_rule("ExitCodes=0 Action=Release");
    configure("FailureLimit=2/1h");
    scene.limiter.shared = NULL;
    for (int32_t code = 2; code-- > 0;) {
        look();
        finish("app", code);
        start("app");
    }
    wait_for(STEP_WIPE);
}

START_TEST(the_last_tenants_deletion_does_not_come_between_two_wipes) {
    configure("Recovery=Delete DeleteDelaySec=20s");
    scene.limiter.shared = NULL;
    look();
    finish("app", 1);
    elapse(SECONDS(15));
    begin_recycle();
    start("app");
    complete(STEP_WIPE, STEP_DONE);
    finish("app", 137);
    string_set(&scene.runtime.sandbox_id, NULL);
    elapse(SECONDS(10));
    ck_assert_ptr_null(wanted(STEP_EVICT));
}

static const struct {
    const char *rule, *policy;
    Block block;
} guarded[] = {
    {"Action=Recycle", "KeepLocalData=yes", BLOCK_LOCAL_DATA},
    {"Action=Recycle", "KeepLocalData=yes KeepVolumes=work", BLOCK_NONE},
    {"Action=Recycle", "KeepAnnotations=keep", BLOCK_KEEP_ANNOTATION},
    {"Action=Release", "KeepLocalData=yes KeepAnnotations=keep", BLOCK_NONE},
};

START_TEST(the_guards_stop_a_recycle_for_a_failure) {
    *APPEND(scene.pod->volumes, scene.pod->n_volumes) =
        (Volume){.name = xstrdup("work"), .kind = VOLUME_EMPTY_DIR, .is_local_data = true};
    labels_set(&scene.pod->foreign_annotations, "keep", "");
    add_rule(guarded[_i].rule);
    configure(guarded[_i].policy);
    look();
    finish("app", 1);
    decide();
    ck_assert_int_eq(scene.outcome.restart.block, guarded[_i].block);
    ck_assert_int_eq(scene.outcome.patch.recycled.status == TRUTH_FALSE, guarded[_i].block == BLOCK_NONE);
}

START_TEST(a_recycle_for_a_failure_saves_the_log_and_a_release_removes_it) {
    static const StepKind next[] = {STEP_SAVE_LOG, STEP_WIPE, STEP_EVICT};

    add_rule(_i == 0 ? "Action=Recycle" : "Action=Release");
    if (_i == 2)
        strv_push(&scene.pod->doubts, "serviceAccountToken");
    scene.limiter.shared = NULL;
    scene.runtime.instances[0].log_path = xstrdup("/log");
    look();
    finish("app", 1);
    look();
    ck_assert_int_eq(scene.outcome.forget_logs, _i > 0);
    wait_for(next[_i]);
    ck_assert_uint_eq(scene.history.saved_logs.n_logs, _i == 0);
}

START_TEST(the_logs_of_a_pooled_pod_go_if_its_end_was_not_seen) {
    _cleanup_(outcome_done) Outcome outcome = {0};

    configure(_i == 1 ? "" : "AllowAnnotations=release");
    scene.pod->terminating = _i == 2;
    decide();
    restart_agent();
    policy_pod_gone(&scene.pod->ref, &scene.history, &scene.limiter, (Rate){0}, scene.facts.now, &outcome);
    ck_assert_int_eq(outcome.forget_logs, _i == 0);
}

static void peer_edits(EditKind kind, usec_t failed_stamp) {
    const Group *group = &server.group.group;

    server_edit_group(&(Edit){kind, .group = {.seat = {.id = 7, .has_run = true, .generation = group->generation},
                                              .name = "peer",
                                              .incident_stamp = group->incident.opened_stamp,
                                              .deletes = true,
                                              .culprit.stamp = failed_stamp}});
}

/* The peer's deletion of the group has waited for its delay. */
START_TEST(a_member_sits_out_an_incident_from_before_its_tenant) {
    configure("GroupBy=group Recovery=DeleteGroup ReplaceLimit=off");
    serve_for(SECONDS(1));
    peer_edits(EDIT_SIT, 0);
    serve_for(USEC_PER_MINUTE);
    usec_t failed = server_now();
    *APPEND(server.group.group.restarts, server.group.group.n_restarts) = failed;

    serve_for(SECONDS(5));
    begin_recycle();
    serve_for(SECONDS(1));
    ck_assert_uint_eq(server.group.group.n_restarts, 0);
    wipe_and_clear();
    come_back();
    serve_for(SECONDS(20));
    ck_assert_uint_eq(server.group.group.n_seats, 2);

    peer_edits(EDIT_OPEN, _i == 0 ? failed : server_now());
    serve_for(SECONDS(5));
    if (_i == 1) {
        peer_edits(EDIT_VOTE, 0);
        ck_assert_ptr_nonnull(wanted(STEP_EVICT));
        return;
    }
    peer_edits(EDIT_SIT, 0);
    serve_for(USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.outcome.n_steps + scene.said[EVENT_RESTARTED], 0);
    ck_assert(server.group.group.generation == 1 && server.group.group.n_seats == 2);
}

int main(void) {
    TCase *tests = server_case();

    tcase_add_loop_test(tests, a_wipe_that_finds_the_pod_changed_is_tried_again_but_not_for_ever, 0, 2);
    tcase_add_loop_test(tests, a_pod_between_two_sandboxes_is_waited_for, 0, 2);
    tcase_add_loop_test(tests, a_run_that_has_started_unseen_brings_another_wipe, 0, 2);
    tcase_add_loop_test(tests, a_record_stays_until_the_status_has_lost_the_tenants_text, 0, 2);
    tcase_add_loop_test(tests, the_answer_waits_for_the_devices, 0, 3);
    tcase_add_test(tests, the_next_tenant_backs_off_as_on_a_fresh_pod);
    tcase_add_test(tests, a_crash_before_the_answer_waits_for_no_inherited_backoff);
    tcase_add_loop_test(tests, recycles_for_failures_slow_down_and_count_but_releases_do_not, 0, 2);
    tcase_add_loop_test(tests, the_guards_stop_a_recycle_for_a_failure, 0, ELEMENTSOF(guarded));
    tcase_add_loop_test(tests, a_recycle_for_a_failure_saves_the_log_and_a_release_removes_it, 0, 3);
    tcase_add_test(tests, releases_by_exit_slow_down_only_in_a_long_row_of_brief_tenancies);
    tcase_add_test(tests, a_releasing_exit_does_not_reach_the_failure_limit);
    tcase_add_test(tests, the_last_tenants_deletion_does_not_come_between_two_wipes);
    tcase_add_loop_test(tests, the_logs_of_a_pooled_pod_go_if_its_end_was_not_seen, 0, 3);
    tcase_add_loop_test(tests, a_member_sits_out_an_incident_from_before_its_tenant, 0, 2);
    return scratch_run("tenancy", tests);
}
