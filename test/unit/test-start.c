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

int main(void) {
    TCase *tests = scene_case();

    tcase_add_loop_test(tests, a_slow_write_is_followed_by_a_new_reading, 0, ELEMENTSOF(actions));
    tcase_add_loop_test(tests, what_that_reading_shows_still_stops_the_action, 0, ELEMENTSOF(actions));
    tcase_add_loop_test(tests, a_first_step_that_was_too_late_needs_a_new_reading, 0, ELEMENTSOF(actions));
    tcase_add_test(tests, a_restart_that_has_begun_needs_no_further_reading);
    tcase_add_loop_test(tests, a_crash_while_the_record_is_written_is_still_a_failure, 0, ELEMENTSOF(actions));
    return scratch_run("start", tests);
}
