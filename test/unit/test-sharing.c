/* One node and its shared records, for what the simulation of the fleet does not produce. */
#include "test/unit/support/scratch.h"
#include "test/unit/support/server.h"

static void fail_under_a_limit(void) {
    configure("Recovery=Delete OwnerDeleteLimit=2/1h");
    finish("app", 1);
    decide();
}

START_TEST(a_damaged_record_is_written_anew_and_blocks_for_one_span) {
    SharedReply unreadable = {SHARED_DAMAGED, .version = "7"};
    SharedReply from_the_future = {SHARED_DONE, .version = "7", .record.lost_stamp = server_now() + USEC_PER_DAY};

    fail_under_a_limit();
    SharedCopy *copy = answer(COPY_READING, _i == 0 ? unreadable : from_the_future);
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_OWNER_DELETE_LIMIT);
    ck_assert_str_eq(copy->version, "7");

    answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "8"});
    _cleanup_(shared_record_done) SharedRecord repaired = shared_record_copy(&copy->record);
    ck_assert(shared_record_is_plausible(&repaired, server_now()));
    ck_assert_ptr_null(next_request());

    elapse(USEC_PER_HOUR + USEC_PER_MINUTE);
    decide();
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "8", .record = shared_record_copy(&repaired)});
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_OWNER_DELETE_LIMIT);

    elapse(USEC_PER_MINUTE);
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "8", .record = shared_record_copy(&repaired)});
    ck_assert_ptr_null(wanted(STEP_EVICT));
    answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "9"});
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(a_record_that_cannot_be_read_is_never_written) {
    fail_under_a_limit();
    for (unsigned n = 0; n < 3; n++) {
        answer(COPY_READING, (SharedReply){SHARED_DENIED, .message = "it has the newer format 2"});
        ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_SHARED_STATE);
        if (n == 0)
            ck_assert_ptr_nonnull(strstr(notice_of(EVENT_ACTION_BLOCKED)->message, "newer format 2"));
        ck_assert_ptr_null(next_request());
        elapse(USEC_PER_MINUTE);
    }
}

START_TEST(a_place_outlasts_a_refusal_while_an_earlier_try_may_land) {
    fail_under_a_limit();
    answer(COPY_READING, (SharedReply){.result = SHARED_DONE});
    SharedCopy *copy = answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "1"});
    complete(STEP_EVICT, _i == 0 ? STEP_DENIED : STEP_FAILED);
    if (_i == 0) {
        answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "2"});
        ck_assert_uint_eq(copy->record.n_places, 0);
        return;
    }

    elapse(SECONDS(2));
    complete(STEP_EVICT, STEP_REFUSED);
    ck_assert_ptr_null(next_request());
    ck_assert_uint_eq(copy->record.n_places, 1);
}

START_TEST(a_pod_that_a_budget_keeps_takes_no_place) {
    server.probe = STEP_REFUSED;
    fail_under_a_limit();
    answer(COPY_READING, (SharedReply){.result = SHARED_DONE});
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_PDB);

    elapse(SECONDS(2));
    ck_assert_ptr_null(next_request());
    complete(STEP_PROBE_EVICTION, STEP_DONE);
    answer(COPY_READING, (SharedReply){.result = SHARED_DONE});
    answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "1"});
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

int main(void) {
    TCase *tests = server_case();

    tcase_add_loop_test(tests, a_damaged_record_is_written_anew_and_blocks_for_one_span, 0, 2);
    tcase_add_test(tests, a_record_that_cannot_be_read_is_never_written);
    tcase_add_loop_test(tests, a_place_outlasts_a_refusal_while_an_earlier_try_may_land, 0, 2);
    tcase_add_test(tests, a_pod_that_a_budget_keeps_takes_no_place);
    return scratch_run("sharing", tests);
}
