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

START_TEST(an_oom_kill_that_is_survived_is_told_once) {
    configure("GroupBy=group");
    add_rule("OOMScope=container Action=RestartGroup");
    elapse(USEC_PER_MINUTE);
    history_note_oom(&scene.history, "app", "app-0", 1, (Shortage){.scope = OOM_SCOPE_CONTAINER}, scene.facts.now);
    elapse(SECONDS(3));
    restart_agent();
    ck_assert_int_eq(scene.history.containers[0].oom.notification, NOTIFICATION_AWAITED);

    answer(COPY_READING, (SharedReply){.result = SHARED_DONE});
    ck_assert_ptr_null(wanted(STEP_STOP));
    answer(COPY_WRITING, (SharedReply){SHARED_DONE, .version = "1"});
    ck_assert_ptr_nonnull(wanted(STEP_STOP));

    restart_agent();
    decide();
    ck_assert_int_eq(scene.history.containers[0].oom.notification, NOTIFICATION_DONE);
    ck_assert_uint_eq(scene.said[EVENT_GROUP_INCIDENT], 1);
    ck_assert_ptr_null(next_request());
}

START_TEST(a_step_of_the_wall_clock_brings_no_second_restart) {
    usec_t now = server_now();

    configure("Recovery=RestartGroup GroupBy=group");
    decide();
    shared_read(shared_ensure(&server.copies, scene.policy.group, scene.facts.now));
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "1",
                                       .record.incident = {{now, now}, now, .quiet_stamp = now + INCIDENT_QUIET_USEC}});
    complete(STEP_STOP, STEP_DONE);
    finish("app", 143);
    start("app");
    scene.runtime.instances[0].exited_usec = scene.runtime.instances[1].created_usec =
        scene.facts.now - USEC_PER_MINUTE;
    elapse(USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 1);
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_NONE);
}

/* A peer's node has opened an incident for a failure of just now. */
static void hear_of_incident(usec_t earlier_stamp) {
    usec_t now = server_now();
    SharedRecord record = {
        .incident = {{now - USEC_PER_SEC / 2, now + USEC_PER_SEC / 2},
                     now - USEC_PER_SEC / 2,
                     .quiet_stamp = now + INCIDENT_QUIET_USEC},
    };

    if (earlier_stamp != 0)
        *APPEND(record.restarts, record.n_restarts) = earlier_stamp;
    *APPEND(record.restarts, record.n_restarts) = record.incident.due_stamp;
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "1", .record = record});
}

static void fail_and_run_for_half_a_minute(void) {
    configure("Recovery=RestartGroup GroupBy=group");
    finish("app", 1);
    start("app");
    scene.runtime.instances[1].started_usec = scene.facts.now;
    elapse(SECONDS(30));
}

START_TEST(a_failure_of_a_missed_incident_is_not_the_cause_of_the_next) {
    bool has_missed_one = _i == 1;
    usec_t failed = server_now();

    fail_and_run_for_half_a_minute();
    hear_of_incident(has_missed_one ? failed : 0);
    ck_assert_int_eq(wanted(STEP_STOP) != NULL, has_missed_one);
}

START_TEST(a_kill_that_a_peer_has_told_of_first_opens_no_second_incident) {
    fail_and_run_for_half_a_minute();
    finish("app", 137);
    decide();
    hear_of_incident(0);
    ck_assert_int_eq(scene.history.exits.items[1].notification, NOTIFICATION_DONE);
    ck_assert_ptr_null(next_request());
}

/* Any node can write a record, so it may ask for more than this member's policy does. */
static const struct {
    const char *policy;
    Cause deletion;
} condemned[] = {
    {"Recovery=DeleteGroup", CAUSE_GROUP},
    {"Recovery=RestartGroup FailureLimit=3/1h", CAUSE_GROUP},
    {"Recovery=RestartGroup", CAUSE_NONE},
};

START_TEST(a_member_obeys_only_its_own_policy) {
    usec_t now = server_now();
    Incident incident = {{now, now}, now, now + INCIDENT_QUIET_USEC, .deletes = true};

    configure("GroupBy=group");
    configure(condemned[_i].policy);
    decide();
    shared_read(shared_ensure(&server.copies, scene.policy.group, scene.facts.now));
    answer(COPY_READING,
           (SharedReply){SHARED_DONE, .version = "1", .record = {.incident = incident, .condemned_stamp = now}});
    ck_assert_int_eq(scene.outcome.deletion.cause, condemned[_i].deletion);
    ck_assert_int_eq(wanted(STEP_EVICT) != NULL, condemned[_i].deletion != CAUSE_NONE);
    ck_assert_int_eq(wanted(STEP_STOP) != NULL, condemned[_i].deletion == CAUSE_NONE);
}

static void hear_of_condemnation(void) {
    usec_t now = server_now();
    Incident incident = {{now, now}, now, now + INCIDENT_QUIET_USEC, .deletes = true};

    shared_read(shared_ensure(&server.copies, scene.policy.group, scene.facts.now));
    answer(COPY_READING,
           (SharedReply){SHARED_DONE, .version = "1", .record = {.incident = incident, .condemned_stamp = now}});
}

START_TEST(a_pod_that_joins_later_is_spared) {
    configure("GroupBy=group Recovery=RestartGroup FailureLimit=3/1h");
    scene.facts.node.paused = true;
    decide();
    hear_of_condemnation();
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_GROUP);

    elapse(SECONDS(5));
    scene.history.member = (Membership){0};
    decide();
    restart_agent();
    decide();
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
    ck_assert_int_eq(scene.outcome.restart.cause, CAUSE_NONE);
}

START_TEST(a_member_that_is_held_back_for_an_hour_is_reported) {
    configure("GroupBy=group Recovery=DeleteGroup ReplaceLimit=off");
    scene.facts.node.paused = true;
    decide();
    hear_of_condemnation();
    elapse(USEC_PER_MINUTE);
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_PAUSED);
    ck_assert_uint_ne(scene.outcome.wake_usec, 0);

    elapse(scene.outcome.wake_usec - scene.facts.now);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_CANCELLED], 1);
}

START_TEST(a_pod_without_the_label_is_reported_once_and_left_alone) {
    configure("Recovery=DeleteGroup GroupBy=group GroupBy=role FailureLimit=1/1h");
    finish("app", 1);
    decide();
    restart_agent();
    decide();
    ck_assert_uint_eq(scene.said[EVENT_INVALID_POLICY], 1);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
    ck_assert_ptr_null(next_request());
}

static char *group_named_by(const char *keys) {
    configure("Recovery=RestartGroup GroupBy=");
    configure(keys);
    look();
    return xstrdup(scene.policy.group);
}

/* Agents of different versions must find the same record. */
START_TEST(a_group_is_named_by_its_namespace_and_its_labels) {
    labels_set(&scene.pod->labels, "role", "decode");
    _cleanup_free_ char *name = group_named_by("GroupBy=role GroupBy=group");
    ck_assert_str_eq(name, "group.shop.ded3c4451561c");

    labels_set(&scene.pod->labels, "other", "x");
    _cleanup_free_ char *same = group_named_by("GroupBy=group GroupBy=role");
    ck_assert_str_eq(same, name);

    labels_set(&scene.pod->labels, "role", "prefill");
    _cleanup_free_ char *other = group_named_by("GroupBy=group GroupBy=role");
    ck_assert_str_ne(other, name);
}

int main(void) {
    TCase *tests = server_case();

    tcase_add_loop_test(tests, a_damaged_record_is_written_anew_and_blocks_for_one_span, 0, 2);
    tcase_add_test(tests, a_record_that_cannot_be_read_is_never_written);
    tcase_add_loop_test(tests, a_place_outlasts_a_refusal_while_an_earlier_try_may_land, 0, 2);
    tcase_add_test(tests, a_pod_that_a_budget_keeps_takes_no_place);
    tcase_add_test(tests, an_oom_kill_that_is_survived_is_told_once);
    tcase_add_test(tests, a_step_of_the_wall_clock_brings_no_second_restart);
    tcase_add_loop_test(tests, a_failure_of_a_missed_incident_is_not_the_cause_of_the_next, 0, 2);
    tcase_add_test(tests, a_kill_that_a_peer_has_told_of_first_opens_no_second_incident);
    tcase_add_loop_test(tests, a_member_obeys_only_its_own_policy, 0, ELEMENTSOF(condemned));
    tcase_add_test(tests, a_pod_that_joins_later_is_spared);
    tcase_add_test(tests, a_member_that_is_held_back_for_an_hour_is_reported);
    tcase_add_test(tests, a_pod_without_the_label_is_reported_once_and_left_alone);
    tcase_add_test(tests, a_group_is_named_by_its_namespace_and_its_labels);
    return scratch_run("sharing", tests);
}
