/* An eviction, a restart and a recycle start one way: on disk, on a fresh reading, and with a send-by time. */
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static const struct {
    const char *policy, *annotation;
    HookKind hook;
    StepKind first;
} actions[] = {
    {"OnRelease=Delete", ANNOTATION_RELEASE, HOOK_NONE, STEP_EVICT},
    {"OnRelease=Restart", ANNOTATION_RELEASE, HOOK_NONE, STEP_WIPE},
    {"", ANNOTATION_RESTART, HOOK_NONE, STEP_STOP},
    {"", ANNOTATION_RESTART, HOOK_EXEC, STEP_HOOK},
};

static void read_anew(void) {
    ck_assert_ptr_nonnull(wanted(STEP_CONFIRM));
    scene.facts.confirmed_usec = scene.facts.now;
    look();
}

static void record_slowly(int which) {
    configure("AllowAnnotations=yes");
    configure(actions[which].policy);
    container_named("app")->pre_stop.kind = actions[which].hook;
    start("app");
    decide();
    annotate(actions[which].annotation, "token");
    scene.pod->recycled.status = TRUTH_FALSE;
    look();
    read_anew();
    ck_assert_uint_ne(scene.history.revision, scene.facts.recorded_revision);

    scene.facts.now += SECONDS(50);
    scene.facts.recorded_revision = scene.history.revision;
    look();
    ck_assert_ptr_null(wanted(actions[which].first));
}

START_TEST(a_slow_write_is_followed_by_a_new_reading) {
    record_slowly(_i);
    read_anew();
    ck_assert_ptr_nonnull(wanted(actions[_i].first));
    ck_assert_uint_eq(wanted(actions[_i].first)->send_by_usec, scene.facts.now + SECONDS(5));
}

START_TEST(what_that_reading_shows_still_stops_the_action) {
    record_slowly(_i);
    labels_set(&scene.pod->annotations, actions[_i].annotation, NULL);
    read_anew();
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert(!history_is_restarting(&scene.history) && scene.history.eviction.state == EVICTION_IDLE);
}

START_TEST(a_first_step_that_was_too_late_needs_a_new_reading) {
    StepKind first = actions[_i].first;
    _cleanup_(outcome_done) Outcome result = {0};

    record_slowly(_i);
    read_anew();
    scene.facts.now += SECONDS(5);
    policy_step_finished(&scene.facts, &scene.history, &scene.limiter, wanted(first), STEP_DROPPED, "late", &result);
    scene.facts.now += SECONDS(20);
    look();
    ck_assert_ptr_null(wanted(first));

    decide();
    ck_assert_uint_eq(wanted(first)->send_by_usec, scene.facts.now + SECONDS(5));
    if (first == STEP_STOP)
        ck_assert_uint_eq(wanted(first)->timeout_usec, scene.pod->grace_usec);
}

START_TEST(a_restart_that_has_begun_needs_no_further_reading) {
    record_slowly(3);
    read_anew();
    scene.facts.now += SECONDS(20);
    complete(STEP_HOOK, STEP_DONE);
    ck_assert_uint_eq(wanted(STEP_STOP)->send_by_usec, 0);
    ck_assert_uint_eq(scene.facts.confirmed_usec, scene.facts.now - SECONDS(20));
}

START_TEST(a_crash_while_the_record_is_written_is_still_a_failure) {
    record_slowly(_i);
    finish("app", 1);
    look();
    ck_assert_uint_eq(n_failures(), 1);
}

/* The test plays the disk and the readings. Returns whether the step was listed within the span. */
static bool run_with_slow_disk(usec_t write_usec, usec_t span, StepKind kind) {
    usec_t end = scene.facts.now + span, done = 0;
    uint64_t writing = 0;

    for (; scene.facts.now < end; scene.facts.now += SECONDS(1)) {
        if (done != 0 && scene.facts.now >= done) {
            scene.facts.recorded_revision = writing;
            done = 0;
        }
        for (unsigned n = 0; n < 3; n++) {
            look();
            if (wanted(kind))
                return true;
            if (wanted(STEP_CONFIRM))
                scene.facts.confirmed_usec = scene.facts.now;
            if (scene.outcome.patch.recycled.status != TRUTH_ABSENT) {
                scene.pod->recycled.status = scene.outcome.patch.recycled.status;
                string_set(&scene.pod->recycled.reason, scene.outcome.patch.recycled.reason);
            }
        }
        if (done == 0 && scene.facts.recorded_revision != scene.history.revision) {
            writing = scene.history.revision;
            done = scene.facts.now + write_usec;
        }
    }
    return false;
}

/* A deletion is blocked, a restart or recycle is being recorded, and a reload brings DryRun=yes. */
static void record_then_dry_run(bool recycles) {
    start("app");
    configure("OnDrift=Delete AllowAnnotations=yes OnRelease=Restart");
    container_named("app")->pre_stop.kind = HOOK_EXEC;
    elapse(USEC_PER_MINUTE);
    scene.pod->affinity.required = true;
    decide();
    complete(STEP_EVICT, STEP_REFUSED);
    annotate(recycles ? ANNOTATION_RELEASE : ANNOTATION_RESTART, "token");
    scene.pod->recycled.status = TRUTH_FALSE;
    look();
    ck_assert(history_is_restarting(&scene.history));
    configure("DryRun=yes");
    elapse(USEC_PER_HOUR);
}

START_TEST(a_dry_run_withdraws_an_outranked_record) {
    record_then_dry_run(_i == 1);
    ck_assert_msg(!history_is_restarting(&scene.history), "the record is still there after an hour");
}

START_TEST(a_recycle_that_never_began_does_not_condemn_the_pod) {
    record_then_dry_run(true);
    restart_agent();
    decide();
    if (wanted(STEP_THAW))
        complete(STEP_THAW, STEP_DONE);
    ck_assert_msg(!scene.history.doubt.token, "doubt: %s", scene.history.doubt.why);
}

START_TEST(a_stuck_cause_does_not_use_up_anothers_patience) {
    start("app");
    configure("UnreadyDeadlineSec=30s AllowAnnotations=yes OnRelease=Restart");
    elapse(USEC_PER_MINUTE);
    finish_unshown("app", 143); /* the status never catches up */
    elapse(SECONDS(60));
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_STALE_EVIDENCE);
    annotate(ANNOTATION_RELEASE, "token");

    uint64_t revision = scene.history.revision;
    bool wiped = run_with_slow_disk(SECONDS(6), SECONDS(600), STEP_WIPE);
    ck_assert_msg(wiped, "no wipe in 10 min; %d records, %u reports", (int)(scene.history.revision - revision),
                  scene.said[EVENT_ACTION_BLOCKED]);
}

START_TEST(a_slow_write_does_not_come_out_of_a_recycles_time) {
    start("app");
    configure("StartDeadlineSec=30s AllowAnnotations=yes OnRelease=Restart");
    elapse(USEC_PER_MINUTE);
    annotate(ANNOTATION_RELEASE, "token");
    ck_assert(run_with_slow_disk(SECONDS(35), SECONDS(600), STEP_WIPE));
    finish("app", 137);
    complete(STEP_WIPE, STEP_DONE);
    ck_assert_msg(!scene.history.doubt.token, "doubt: %s", scene.history.doubt.why);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_loop_test(tests, a_slow_write_is_followed_by_a_new_reading, 0, ELEMENTSOF(actions));
    tcase_add_loop_test(tests, what_that_reading_shows_still_stops_the_action, 0, ELEMENTSOF(actions));
    tcase_add_loop_test(tests, a_first_step_that_was_too_late_needs_a_new_reading, 0, ELEMENTSOF(actions));
    tcase_add_test(tests, a_restart_that_has_begun_needs_no_further_reading);
    tcase_add_loop_test(tests, a_crash_while_the_record_is_written_is_still_a_failure, 0, ELEMENTSOF(actions));
    tcase_add_loop_test(tests, a_dry_run_withdraws_an_outranked_record, 0, 2);
    tcase_add_test(tests, a_recycle_that_never_began_does_not_condemn_the_pod);
    tcase_add_test(tests, a_stuck_cause_does_not_use_up_anothers_patience);
    tcase_add_test(tests, a_slow_write_does_not_come_out_of_a_recycles_time);
    return scratch_run("start", tests);
}
