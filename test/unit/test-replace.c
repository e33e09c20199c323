/* Whether replacing has helped, where the next pod goes, and what that says about the node. */
#include "policy/shared/failing-node.h"
#include "test/unit/support/scratch.h"
#include "test/unit/support/server.h"

static void note_earlier_deletions(unsigned n, usec_t lasted_usec) {
    while (n-- > 0)
        replacements_add(&scene.limiter.replacements, &scene.pod->ref, lasted_usec, scene.facts.now);
}

static uint64_t n_replaced(void) {
    return replacements_count(&scene.limiter.replacements, &scene.pod->ref, scene.facts.now);
}

static void add_place(SharedRecord *record, const char *node, usec_t proof_usec) {
    Place place = {.pod_uid = xasprintf("earlier-%zu", record->n_places),
                   .stamp = server_now() - USEC_PER_HOUR / 6,
                   .revision = string_hash(""),
                   .proof_usec = proof_usec,
                   .node = string_hash(node)};

    record->keep_usec = USEC_PER_DAY;
    *APPEND(record->places, record->n_places) = place;
}

static void crash(void) {
    decide();
    finish("app", 1);
    decide();
}

static const struct {
    usec_t lasted_usec, proof_usec;
} proofs[] = {{SECONDS(1), SECONDS(10)}, {SECONDS(15), SECONDS(30)}, {USEC_PER_DAY, 10 * USEC_PER_MINUTE}};

START_TEST(a_replacement_has_helped_after_twice_the_time_that_the_last_pod_had) {
    note_earlier_deletions(2, proofs[_i].lasted_usec);
    elapse(proofs[_i].proof_usec - 1);
    restart_agent();
    ck_assert_uint_eq(n_replaced(), 2);
    elapse(1);
    ck_assert_uint_eq(n_replaced(), 0);
}

START_TEST(a_release_that_crashes_after_a_while_is_given_up_on_by_default) {
    configure("Recovery=Delete");
    note_earlier_deletions(3, SECONDS(15));
    elapse(SECONDS(15));
    answer(COPY_READING, (SharedReply){SHARED_ABSENT, .message = "forbidden"});
    crash();
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_GAVE_UP);
}

START_TEST(the_count_is_the_clusters_wherever_the_shared_state_is_set_up) {
    SharedRecord record = {0};

    configure("Recovery=Delete");
    note_earlier_deletions(_i == 0 ? 0 : 3, SECONDS(15));
    for (int n = 0; n < 3 - _i; n++)
        add_place(&record, "other", SECONDS(30));
    crash();
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "1", .record = record});
    ck_assert_int_eq(scene.outcome.deletion.block, _i == 0 ? BLOCK_GAVE_UP : BLOCK_NONE);
    if (_i == 1)
        ck_assert_uint_eq(answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "2"})->record.n_places, 3);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i == 1);
}

START_TEST(without_the_shared_state_a_node_deletes_alone_but_not_while_it_is_down) {
    configure("Recovery=Delete");
    crash();
    answer(COPY_READING, (SharedReply){_i == 0 ? SHARED_ABSENT : SHARED_FAILED, .message = "no"});
    ck_assert_int_eq(scene.outcome.deletion.block, _i == 0 ? BLOCK_NONE : BLOCK_SHARED_STATE);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i == 0);
}

START_TEST(each_deletion_in_the_record_waits_for_its_own_proof) {
    SharedRecord record = {0};

    configure("Recovery=Delete");
    add_place(&record, "other", SECONDS(4));
    add_place(&record, "other", SECONDS(30));
    elapse(SECONDS(10));
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "1", .record = record});
    SharedCopy *copy = answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "2"});
    ck_assert(copy->record.places[0].revision == 0 && copy->record.places[1].revision != 0);
    ck_assert_uint_eq(copy->record.places[0].well_on, string_hash("node"));

    elapse(SECONDS(19));
    ck_assert_ptr_null(next_request());
    elapse(SECONDS(1));
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "2", .record = shared_record_copy(&copy->record)});
    answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "3"});
    ck_assert_uint_eq(copy->record.places[1].revision, 0);
}

START_TEST(a_policy_that_deletes_nothing_makes_no_request) {
    elapse(USEC_PER_HOUR);
    ck_assert(scene.history.health.healthy);
    ck_assert_ptr_null(next_request());
}

static void crash_as_replacement(unsigned n_earlier) {
    scene.limiter.shared = NULL;
    configure("Recovery=Delete ReplaceElsewhere=yes");
    note_earlier_deletions(n_earlier, SECONDS(15));
    crash();
}

START_TEST(the_node_is_cordoned_just_before_a_second_pod_is_deleted) {
    crash_as_replacement(1);
    complete(STEP_PROBE_EVICTION, STEP_REFUSED);
    ck_assert_ptr_null(wanted(STEP_CORDON));
    elapse(SECONDS(2));
    complete(STEP_PROBE_EVICTION, STEP_DONE);
    ck_assert_ptr_null(wanted(STEP_EVICT));
    complete(STEP_CORDON, STEP_REFUSED);
    complete(STEP_CORDON, _i == 0 ? STEP_DONE : STEP_FAILED);
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_uint_eq(scene.said[EVENT_ACTION_FAILED], _i == 1);
    complete(STEP_EVICT, STEP_DONE);
    ck_assert_int_eq(strstr(scene.last_said[EVENT_DELETED], "cordoned") != NULL, _i == 0);
}

START_TEST(no_cordon_where_it_cannot_help) {
    scene.facts.node.cordoned = _i == 1;
    if (_i == 2)
        string_set(&scene.pod->ref.owner_kind, "DaemonSet");
    if (_i == 3)
        scene.pod->created_usec -= USEC_PER_MINUTE;
    crash_as_replacement(_i == 0 ? 0 : 1);
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

static PodRef workload_numbered(unsigned n) {
    return (PodRef){
        .namespace = xstrdup("shop"), .owner_uid = xasprintf("uid-%u", n), .deployment = xasprintf("w%u", n)};
}

static size_t n_failing_here(void) {
    FailingNode review = failing_node_review(&scene.limiter, "node", scene.facts.now);
    size_t n = review.workloads.n;

    strv_done(&review.workloads);
    return n;
}

static void delete_here_and_read(unsigned n_workloads, const char *well_on, bool others_delete_too) {
    for (unsigned n = 0; n < n_workloads; n++) {
        _cleanup_(pod_ref_done) PodRef ref = workload_numbered(n);

        replacements_add(&scene.limiter.replacements, &ref, SECONDS(15), scene.facts.now);
    }
    ck_assert_uint_eq(n_failing_here(), 0);
    for (SharedCopy *copy = NULL; (copy = next_request());) {
        SharedReply reply = {SHARED_DONE, server_now(), .version = "1"};

        if (others_delete_too)
            add_place(&reply.record, "third", 0);
        add_place(&reply.record, "node", 0);
        reply.record.places[reply.record.n_places - 1].well_on = string_hash(well_on);
        shared_finish(&server.copies, copy, &reply, scene.facts.now);
    }
}

START_TEST(three_workloads_that_are_well_elsewhere_blame_the_node_until_one_is_well_here) {
    _cleanup_(pod_ref_done) PodRef later = workload_numbered(0);

    delete_here_and_read(3, "other", false);
    ck_assert_uint_eq(n_failing_here(), 3);
    restart_agent();
    scene.facts.now += 14 * USEC_PER_MINUTE;
    ck_assert_uint_eq(n_failing_here(), 3);

    string_set(&later.owner_uid, "a-later-revision");
    if (_i == 0)
        failing_node_note_health(&scene.limiter, &later);
    else
        scene.facts.now += USEC_PER_MINUTE;
    ck_assert_uint_eq(n_failing_here(), 0);
}

START_TEST(nothing_else_blames_the_node) {
    delete_here_and_read(_i == 0 ? 2 : 3, _i == 1 ? NULL : _i == 2 ? "node" : "other", _i == 3);
    ck_assert_uint_eq(n_failing_here(), 0);
}

static void hang_at_start(void) {
    scene.limiter.shared = NULL;
    container_named("app")->ready = false;
}

static const struct {
    const char *words;
    usec_t sibling_usec, deadline_usec;
} deadlines[] = {
    {"StartDeadlineFactor=5", SECONDS(2), SECONDS(30)},
    {"StartDeadlineFactor=5", SECONDS(90), SECONDS(450)},
    {"StartDeadlineFactor=5 StartDeadlineSec=5min", SECONDS(2), SECONDS(300)},
    {"StartDeadlineFactor=5 StartDeadlineSec=off", SECONDS(2), 0},
    {"StartDeadlineFactor=5", 0, 0},
};

START_TEST(a_start_deadline_can_follow_from_the_siblings) {
    hang_at_start();
    configure(deadlines[_i].words);
    scene.facts.neighbours.sibling_start_usec = deadlines[_i].sibling_usec;
    elapse(deadlines[_i].deadline_usec != 0 ? deadlines[_i].deadline_usec - 1 : USEC_PER_DAY);
    ck_assert_ptr_null(wanted(STEP_EVICT));
    elapse(1);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, deadlines[_i].deadline_usec != 0);
    ck_assert_int_eq(strstr(scene.last_said[EVENT_START_DEADLINE_EXCEEDED], "startup probe") != NULL, _i < 2);
}

START_TEST(that_deadline_allows_for_the_probes_and_for_a_lost_bet) {
    hang_at_start();
    configure("StartDeadlineFactor=5");
    decide();
    ck_assert_uint_ne(scene.outcome.wake_usec, 0);

    scene.facts.neighbours = (Neighbours){.sibling_start_usec = SECONDS(2), .n_replaced = 1};
    scene.pod->start_budget_usec = SECONDS(300);
    elapse(SECONDS(419));
    ck_assert_ptr_null(wanted(STEP_EVICT));
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

static void answer_standstill(StepResult result, const char *message) {
    ck_assert_ptr_null(wanted(STEP_EVICT));
    ck_assert_ptr_nonnull(wanted(STEP_CHECK_STANDSTILL));
    policy_step_finished(&scene.facts, &scene.history, &scene.limiter, wanted(STEP_CHECK_STANDSTILL), result, message,
                         &(Outcome){0});
    decide();
}

static const struct {
    const char *words;
    bool crashes, is_guess;
} first_starts[] = {
    {"KeepProgress=yes FailureLimit=1/1min", true, true},
    {"KeepProgress=yes StartDeadlineFactor=5", false, true},
    {"KeepProgress=yes FailureLimit=1/1min Recovery=Delete", true, false},
    {"KeepProgress=yes StartDeadlineFactor=5 StartDeadlineSec=30", false, false},
    {"FailureLimit=1/1min", true, false},
};

START_TEST(a_guess_that_a_first_start_is_stuck_waits_until_it_stands_still) {
    hang_at_start();
    configure(first_starts[_i].words);
    scene.facts.neighbours.sibling_start_usec = SECONDS(2);
    if (first_starts[_i].crashes) {
        finish("app", 1);
        decide();
    } else
        elapse(SECONDS(30));

    if (first_starts[_i].is_guess) {
        answer_standstill(STEP_REFUSED, "it is still writing to volume data");
        ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_PROGRESSING);
        ck_assert_ptr_nonnull(strstr(scene.last_said[EVENT_ACTION_BLOCKED], "volume data"));
        elapse(SECONDS(2));
        answer_standstill(STEP_FAILED, "it took too long");
        elapse(SECONDS(4));
        answer_standstill(STEP_DONE, NULL);
        ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
    }
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

static void answer_quota(StepResult result) {
    scene.history.start_check.passed_usec = scene.facts.now;
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_CHECK_QUOTA));
    policy_step_finished(&scene.facts, &scene.history, &scene.limiter, wanted(STEP_CHECK_QUOTA), result, "no room",
                         &(Outcome){0});
    decide();
}

START_TEST(a_full_quota_keeps_a_pod_for_ten_minutes_and_an_exceeded_one_for_good) {
    StepResult result = _i == 0 ? STEP_DEFERRED : STEP_REFUSED;

    configure("Recovery=Delete ReplaceLimit=off");
    decide();
    elapse(SETTLE_USEC);
    scene.answers_start_checks = true;
    scene.history.quota.passed_usec = 0;
    finish("app", 1);
    answer_quota(result);
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_CANNOT_START);

    elapse(10 * USEC_PER_MINUTE);
    answer_quota(result);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, _i == 0);
}

START_TEST(a_pod_that_has_been_healthy_has_no_progress_to_keep) {
    scene.limiter.shared = NULL;
    configure("KeepProgress=yes FailureLimit=1/1min");
    decide();
    elapse(SETTLE_USEC);
    finish("app", 1);
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(a_guessed_deadline_ends_only_a_pod_that_has_failed) {
    hang_at_start();
    configure("StartDeadlineFrom=example.com/deadline StartDeadlineSec=10min");
    elapse(USEC_PER_HOUR);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
    ck_assert_uint_eq(scene.said[EVENT_START_DEADLINE_EXCEEDED], 0);

    if (_i == 0)
        finish("app", 1);
    else
        labels_set(&scene.pod->foreign_annotations, "example.com/deadline", "15m");
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

int main(void) {
    TCase *tests = server_case();

    tcase_add_loop_test(tests, a_replacement_has_helped_after_twice_the_time_that_the_last_pod_had, 0,
                        ELEMENTSOF(proofs));
    tcase_add_test(tests, a_release_that_crashes_after_a_while_is_given_up_on_by_default);
    tcase_add_loop_test(tests, the_count_is_the_clusters_wherever_the_shared_state_is_set_up, 0, 2);
    tcase_add_loop_test(tests, without_the_shared_state_a_node_deletes_alone_but_not_while_it_is_down, 0, 2);
    tcase_add_test(tests, each_deletion_in_the_record_waits_for_its_own_proof);
    tcase_add_test(tests, a_policy_that_deletes_nothing_makes_no_request);
    tcase_add_loop_test(tests, the_node_is_cordoned_just_before_a_second_pod_is_deleted, 0, 2);
    tcase_add_loop_test(tests, no_cordon_where_it_cannot_help, 0, 4);
    tcase_add_loop_test(tests, three_workloads_that_are_well_elsewhere_blame_the_node_until_one_is_well_here, 0, 2);
    tcase_add_loop_test(tests, nothing_else_blames_the_node, 0, 4);
    tcase_add_loop_test(tests, a_start_deadline_can_follow_from_the_siblings, 0, ELEMENTSOF(deadlines));
    tcase_add_test(tests, that_deadline_allows_for_the_probes_and_for_a_lost_bet);
    tcase_add_loop_test(tests, a_guessed_deadline_ends_only_a_pod_that_has_failed, 0, 2);
    tcase_add_loop_test(tests, a_guess_that_a_first_start_is_stuck_waits_until_it_stands_still, 0,
                        ELEMENTSOF(first_starts));
    tcase_add_test(tests, a_pod_that_has_been_healthy_has_no_progress_to_keep);
    tcase_add_loop_test(tests, a_full_quota_keeps_a_pod_for_ten_minutes_and_an_exceeded_one_for_good, 0, 2);
    return scratch_run("replace", tests);
}
