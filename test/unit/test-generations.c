/* One member and its group's record, for what the simulation of the fleet does not produce. */
#include "test/unit/support/scratch.h"
#include "test/unit/support/server.h"

#define PEER 7

static void peer_edits(EditKind kind, GroupEdit edit) {
    const Group *group = &server.group.group;

    edit.seat.id = PEER;
    edit.seat.has_run = true;
    edit.seat.generation = group->generation;
    edit.incident_stamp = group->incident.opened_stamp;
    edit.culprit.stamp = server_now();
    group_edit_set_name(&edit, "peer");
    server_edit_group(&(Edit){kind, .group = edit});
}

static void join_a_peer(const char *policy) {
    configure("GroupBy=group ReplaceLimit=off");
    configure(policy);
    serve_for(SECONDS(1));
    peer_edits(EDIT_SIT, (GroupEdit){.seat.owner = string_hash("owner")});
    serve_for(USEC_PER_MINUTE);
}

static void stop_as_asked(void) {
    finish("app", 143);
    complete(STEP_STOP, STEP_DONE);
    serve_for(SECONDS(1));
}

static GroupPhase phase(void) {
    return server.group.group.phase;
}

START_TEST(an_oom_kill_that_is_survived_is_told_once) {
    add_rule("OOMScope=container Action=RestartGroup");
    join_a_peer("");
    note_oom_kill("app", OOM_SCOPE_CONTAINER);
    elapse(SECONDS(3));
    restart_agent();
    serve_for(SECONDS(1));
    ck_assert_str_eq(server.group.group.incident.culprit.how, "had an OOM kill in container app");

    stop_as_asked();
    peer_edits(EDIT_SIT, (GroupEdit){0});
    start("app");
    restart_agent();
    serve_for(USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.said[EVENT_GROUP_INCIDENT], 1);
    ck_assert_uint_eq(server.group.group.generation, 1);
}

START_TEST(a_member_is_frozen_until_its_peer_is_down_or_a_brake_comes) {
    join_a_peer("Recovery=RestartGroup");
    finish("app", 1);
    serve_for(SECONDS(20));
    ck_assert(scene.outcome.freeze);
    ck_assert_uint_eq(scene.outcome.patch.generation, 1);

    if (_i == 0)
        peer_edits(EDIT_SIT, (GroupEdit){0});
    scene.facts.node.paused = _i == 1;
    scene.facts.node.blind = _i == 2;
    scene.pod->terminating = _i == 3;
    if (_i == 4)
        configure("Recovery=None");
    decide();
    ck_assert(!scene.outcome.freeze);
}

START_TEST(a_brake_recalls_an_opening_that_has_not_been_written) {
    join_a_peer("Recovery=RestartGroup");
    shared_edit(shared_find(&server.copies, scene.policy.group),
                &(Edit){EDIT_OPEN, scene.pod->ref.owner_uid, .group.seat.id = PEER,
                        .lapses_usec = scene.facts.now + SECONDS(5)});
    if (_i == 1)
        shared_recall(&server.copies);
    serve_for(SECONDS(1));
    ck_assert_uint_eq(server.group.group.generation, _i == 0);
}

START_TEST(a_node_that_cannot_read_the_record_lets_its_member_go) {
    join_a_peer("Recovery=RestartGroup");
    finish("app", 1);
    serve_for(SECONDS(1));
    elapse(SECONDS(50));
    ck_assert(scene.outcome.freeze);
    elapse(SECONDS(20));
    ck_assert(!scene.outcome.freeze);
    ck_assert_int_eq(scene.history.restart.state, RESTART_STARTING);
}

START_TEST(the_group_goes_on_without_a_silent_member_and_says_so) {
    join_a_peer("Recovery=RestartGroup FailureLimit=2/1h");
    finish("app", 1);
    serve_for(SECONDS(29));
    ck_assert_int_eq(phase(), GROUP_STOPPING);
    serve_for(SECONDS(4));
    ck_assert_int_eq(phase(), GROUP_RUNNING);
    ck_assert_uint_eq(server.group.group.n_restarts, 0);

    start("app");
    look();
    ck_assert_ptr_nonnull(strstr(notice_of(EVENT_RESTARTED)->message, "without pod peer"));
}

START_TEST(a_step_of_the_wall_clock_brings_no_second_restart) {
    join_a_peer("Recovery=RestartGroup");
    peer_edits(EDIT_OPEN, (GroupEdit){0});
    peer_edits(EDIT_SIT, (GroupEdit){0});
    stop_as_asked();
    start("app");
    scene.runtime.instances[0].exited_usec = scene.runtime.instances[1].created_usec =
        scene.facts.now - USEC_PER_MINUTE;
    serve_for(USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 1);
    ck_assert_uint_eq(server.group.group.generation, 1);
}

/* Any node can write a record, so it may ask for more than this member's policy does. */
static const struct {
    const char *policy, *refusal;
} polled[] = {
    {"Recovery=DeleteGroup", NULL},
    {"Recovery=RestartGroup FailureLimit=3/1h", NULL},
    {"Recovery=RestartGroup", "pod web has a policy that deletes no group"},
    {"Recovery=DeleteGroup DeleteOwners=StatefulSet", "pod web is blocked by OwnerKind"},
};

START_TEST(a_member_obeys_only_its_own_policy) {
    join_a_peer(polled[_i].policy);
    peer_edits(EDIT_OPEN, (GroupEdit){.deletes = true});
    serve_for(SECONDS(5));
    ck_assert_pstr_eq(server.group.group.incident.refusal, polled[_i].refusal);
    ck_assert_ptr_null(wanted(STEP_EVICT));
    ck_assert_int_eq(wanted(STEP_STOP) != NULL, polled[_i].refusal != NULL);
    if (polled[_i].refusal)
        return;
    peer_edits(EDIT_VOTE, (GroupEdit){0});
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(a_forged_vote_deletes_nothing) {
    join_a_peer("Recovery=DeleteGroup");
    group_seat(&server.group.group, string_hash("uid"))->agrees = true;
    server.group.group.condemned_stamp = server_now();
    server_edit_group(&(Edit){EDIT_SIT, .group = {.seat.id = PEER + 1, .name = "forger"}});
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
}

START_TEST(a_deletion_counts_once_on_a_node_unless_it_is_refused) {
    join_a_peer("Recovery=DeleteGroup");
    finish("app", 1);
    serve_for(SECONDS(5));
    ck_assert_uint_eq(scene.limiter.n_charges, 1);

    peer_edits(EDIT_VOTE, _i == 0 ? (GroupEdit){0} : (GroupEdit){.text = "is blocked by Paused"});
    if (_i == 0)
        complete(STEP_EVICT, STEP_DONE);
    ck_assert_uint_eq(scene.limiter.n_charges, _i == 0);
}

START_TEST(a_member_that_cannot_be_evicted_after_all_restarts_the_group) {
    join_a_peer("Recovery=DeleteGroup");
    peer_edits(EDIT_OPEN, (GroupEdit){.deletes = true});
    serve_for(SECONDS(5));
    peer_edits(EDIT_VOTE, (GroupEdit){0});
    for (unsigned n = 0; n < 25; n++) {
        if (wanted(STEP_EVICT))
            complete(STEP_EVICT, STEP_REFUSED);
        serve_for(SECONDS(1));
    }
    ck_assert_uint_eq(scene.said[EVENT_ACTION_CANCELLED], 1);
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

START_TEST(a_stateful_set_is_deleted_only_if_it_makes_its_pods_together) {
    string_set(&scene.pod->ref.owner_kind, "StatefulSet");
    string_set(&scene.pod->ref.name, "web-0");
    scene.pod->created_stamp = _i == 0 ? 0 : USEC_PER_SEC;
    join_a_peer(_i == 2 ? "Recovery=DeleteGroup IgnoreBlocks=OrderedStart" : "Recovery=DeleteGroup");
    finish("app", 1);
    serve_for(SECONDS(5));
    ck_assert_pstr_eq(server.group.group.incident.refusal, _i == 1 ? "pod web-0 is blocked by OrderedStart" : NULL);
}

START_TEST(a_deletion_with_a_delay_is_dropped_if_the_member_recovers) {
    join_a_peer("Recovery=DeleteGroup DeleteDelaySec=1min");
    finish("app", 1);
    serve_for(SECONDS(1));
    if (_i == 1)
        start("app");
    serve_for(SECONDS(65));
    ck_assert_int_eq(phase(), _i == 1 ? GROUP_RUNNING : GROUP_POLLING);
}

START_TEST(no_group_is_deleted_while_its_fleet_may_be_in_mid_upgrade) {
    scene.limiter.upgraded_usec = scene.facts.now;
    join_a_peer("Recovery=DeleteGroup");
    serve_for(_i == 0 ? USEC_PER_HOUR : USEC_PER_DAY);
    finish("app", 1);
    serve_for(SECONDS(1));
    ck_assert_int_eq(phase(), _i == 0 ? GROUP_STOPPING : GROUP_POLLING);
}

START_TEST(a_member_that_leaves_and_comes_back_owes_nothing) {
    join_a_peer("Recovery=DeleteGroup");
    scene.facts.node.paused = true;
    finish("app", 1);
    serve_for(SECONDS(1));
    labels_set(&scene.pod->labels, "group", NULL);
    serve_for(SECONDS(1));
    ck_assert_uint_eq(server.group.group.n_seats, 1);

    labels_set(&scene.pod->labels, "group", "a");
    scene.facts.node.paused = false;
    serve_for(USEC_PER_MINUTE);
    ck_assert_uint_eq(server.group.group.n_seats, 2);
    ck_assert_uint_eq(server.group.group.incident.opened_stamp, 0);
}

START_TEST(a_member_that_was_held_back_makes_its_group_whole_within_an_hour) {
    join_a_peer("Recovery=RestartGroup");
    scene.facts.node.paused = true;
    peer_edits(EDIT_OPEN, (GroupEdit){0});
    peer_edits(EDIT_SIT, (GroupEdit){0});
    serve_for(_i == 0 ? 59 * USEC_PER_MINUTE : 61 * USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_CANCELLED], _i == 1);

    scene.facts.node.paused = false;
    serve_for(SECONDS(1));
    ck_assert_uint_eq(server.group.group.generation, _i == 0 ? 2 : 1);
}

START_TEST(a_member_whose_node_has_rebooted_restarts_the_rest) {
    join_a_peer("Recovery=RestartGroup FailureLimit=1/1h");
    finish("app", 255);
    history_note_reboot(&scene.history, scene.facts.now);
    start("app");
    serve_for(SECONDS(1));
    ck_assert_int_eq(phase(), GROUP_STOPPING);
    ck_assert(!server.group.group.incident.counts);
}

START_TEST(a_member_that_gives_up_on_a_late_peer_opens_no_incident) {
    configure("GroupBy=group Recovery=RestartGroup");
    serve_for(SECONDS(1));
    server_edit_group(&(Edit){EDIT_SIT, .group = {.seat.id = PEER, .name = "peer"}});

    usec_t before = server_now();
    serve_for(USEC_PER_MINUTE);
    finish("app", 1);
    serve_for(5 * USEC_PER_MINUTE);
    ck_assert_uint_eq(server.group.group.generation, 0);

    /* In the second case only its node was late. */
    peer_edits(EDIT_SIT, (GroupEdit){.seat.ran_stamp = _i == 0 ? server_now() : before});
    serve_for(SECONDS(35));
    ck_assert_uint_eq(server.group.group.generation, _i == 1);
}

static void fail_and_come_back(void) {
    finish("app", 1);
    serve_for(2 * USEC_PER_MINUTE);
    start("app");
    serve_for(USEC_PER_MINUTE);
}

START_TEST(a_group_that_waits_for_a_replacement_is_not_deleted_but_a_smaller_one_is) {
    GroupEdit gone = {.seat.state = SEAT_VACANT};

    join_a_peer("Recovery=RestartGroup FailureLimit=2/1h");
    peer_edits(EDIT_SIT, gone);
    for (unsigned n = 0; n < 30; n++)
        fail_and_come_back();
    ck_assert_uint_eq(server.group.group.generation, 30);
    ck_assert_uint_eq(server.group.group.n_restarts, 0);

    serve_for(USEC_PER_HOUR);
    fail_and_come_back();
    finish("app", 1);
    serve_for(SECONDS(5));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(a_peer_that_was_lost_before_it_ran_is_forgotten) {
    configure("GroupBy=group Recovery=RestartGroup");
    serve_for(SECONDS(1));
    server_edit_group(&(Edit){EDIT_SIT, .group = {.seat.id = PEER, .name = "peer"}});
    finish("app", 1);
    serve_for(11 * USEC_PER_MINUTE);
    ck_assert_uint_eq(server.group.group.generation, 1);
    ck_assert_uint_eq(server.group.group.n_seats, 1);
}

START_TEST(a_member_that_is_still_starting_is_left_alone_and_keeps_its_seat) {
    remove_record("app-0");
    add_container("proxy", CONTAINER_SIDECAR, RESTART_ALWAYS);
    start("proxy");
    join_a_peer("Recovery=RestartGroup");
    serve_for(USEC_PER_HOUR);
    ck_assert_uint_ge(server.group.group.seats[0].heard_stamp + STARTING_RENEW_USEC + SECONDS(2), server_now());

    peer_edits(EDIT_OPEN, (GroupEdit){0});
    peer_edits(EDIT_SIT, (GroupEdit){0});
    ck_assert_int_eq(phase(), GROUP_RUNNING);
    ck_assert_int_eq(scene.history.restart.state, RESTART_IDLE);
}

START_TEST(a_first_run_that_is_seen_only_after_an_incident_is_restarted_if_it_began_within) {
    remove_record("app-0");
    scene.n_runs[0] = 0;
    join_a_peer("Recovery=RestartGroup");
    peer_edits(EDIT_OPEN, (GroupEdit){0});
    usec_t within = scene.facts.now;
    serve_for(SECONDS(2));
    peer_edits(EDIT_SIT, (GroupEdit){0});
    serve_for(SECONDS(2));

    start("app");
    scene.runtime.instances[0].started_usec = _i == 0 ? within : scene.facts.now;
    serve_for(SECONDS(20));
    ck_assert_uint_eq(server.group.group.generation, _i == 0 ? 2 : 1);
}

START_TEST(an_annotation_that_cannot_be_written_does_not_hold_the_group) {
    scene.pod->reads_generation = true;
    join_a_peer("Recovery=RestartGroup");
    finish("app", 1);
    serve_for(SECONDS(1));
    peer_edits(EDIT_SIT, (GroupEdit){0});
    serve_for(SECONDS(20));
    ck_assert_int_eq(phase(), GROUP_RUNNING);
    ck_assert_uint_eq(scene.history.member.behind_usec, 0);
}

START_TEST(a_requested_restart_takes_the_group_along) {
    string_set(&scene.pod->ref.owner_uid, NULL);
    join_a_peer("Recovery=RestartGroup AllowAnnotations=restart");
    annotate(ANNOTATION_RESTART, "1");
    serve_for(SECONDS(1));
    ck_assert_int_eq(scene.history.restart.cause, CAUSE_REQUEST);
    ck_assert_int_eq(phase(), GROUP_STOPPING);
    ck_assert(!server.group.group.incident.counts);
}

START_TEST(a_member_that_is_kept_down_misses_no_deadline) {
    join_a_peer("Recovery=RestartGroup UnreadyDeadlineSec=60s");
    peer_edits(EDIT_OPEN, (GroupEdit){0});
    stop_as_asked();

    GroupEdit slow = {.seat = {.id = PEER, .has_run = true}, .busy_usec = 2 * USEC_PER_MINUTE};
    server_edit_group(&(Edit){EDIT_SIT, .group = slow});
    serve_for(SECONDS(80));
    peer_edits(EDIT_SIT, (GroupEdit){0});
    start("app");
    serve_for(USEC_PER_MINUTE);
    ck_assert_uint_eq(scene.said[EVENT_UNREADY_DEADLINE_EXCEEDED], 0);
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 1);
}

START_TEST(a_group_that_forms_each_time_is_slowed_down_gently) {
    Group group = {.incident = {.opened_stamp = 1, .n_in_a_row = 10, .streak = 2}};

    ck_assert_uint_eq(group_spacing_ends(&group, true, USEC_INFINITY), 1 + SECONDS(10));
    ck_assert_uint_eq(group_spacing_ends(&group, false, USEC_INFINITY), 1 + SECONDS(40));
    ck_assert_uint_eq(group_spacing_ends(&group, false, SECONDS(5)), 1 + SECONDS(5));
    group.incident.streak = HURRIED_RESTARTS_MAX;
    ck_assert_uint_eq(group_spacing_ends(&group, false, SECONDS(5)), 1 + BACKOFF_MAX_USEC);
    group.incident.n_in_a_row = 1000;
    ck_assert_uint_eq(group_spacing_ends(&group, true, USEC_INFINITY), 1 + BACKOFF_MAX_USEC);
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

    tcase_add_test(tests, an_oom_kill_that_is_survived_is_told_once);
    tcase_add_loop_test(tests, a_member_is_frozen_until_its_peer_is_down_or_a_brake_comes, 0, 5);
    tcase_add_loop_test(tests, a_brake_recalls_an_opening_that_has_not_been_written, 0, 2);
    tcase_add_test(tests, a_node_that_cannot_read_the_record_lets_its_member_go);
    tcase_add_test(tests, the_group_goes_on_without_a_silent_member_and_says_so);
    tcase_add_test(tests, a_step_of_the_wall_clock_brings_no_second_restart);
    tcase_add_loop_test(tests, a_member_obeys_only_its_own_policy, 0, ELEMENTSOF(polled));
    tcase_add_test(tests, a_forged_vote_deletes_nothing);
    tcase_add_loop_test(tests, a_deletion_counts_once_on_a_node_unless_it_is_refused, 0, 2);
    tcase_add_test(tests, a_member_that_cannot_be_evicted_after_all_restarts_the_group);
    tcase_add_loop_test(tests, a_stateful_set_is_deleted_only_if_it_makes_its_pods_together, 0, 3);
    tcase_add_loop_test(tests, a_deletion_with_a_delay_is_dropped_if_the_member_recovers, 0, 2);
    tcase_add_loop_test(tests, no_group_is_deleted_while_its_fleet_may_be_in_mid_upgrade, 0, 2);
    tcase_add_test(tests, a_member_that_leaves_and_comes_back_owes_nothing);
    tcase_add_loop_test(tests, a_member_that_was_held_back_makes_its_group_whole_within_an_hour, 0, 2);
    tcase_add_test(tests, a_member_whose_node_has_rebooted_restarts_the_rest);
    tcase_add_loop_test(tests, a_member_that_gives_up_on_a_late_peer_opens_no_incident, 0, 2);
    tcase_add_test(tests, a_group_that_waits_for_a_replacement_is_not_deleted_but_a_smaller_one_is);
    tcase_add_test(tests, a_peer_that_was_lost_before_it_ran_is_forgotten);
    tcase_add_test(tests, a_member_that_is_still_starting_is_left_alone_and_keeps_its_seat);
    tcase_add_loop_test(tests, a_first_run_that_is_seen_only_after_an_incident_is_restarted_if_it_began_within, 0, 2);
    tcase_add_test(tests, an_annotation_that_cannot_be_written_does_not_hold_the_group);
    tcase_add_test(tests, a_requested_restart_takes_the_group_along);
    tcase_add_test(tests, a_member_that_is_kept_down_misses_no_deadline);
    tcase_add_test(tests, a_group_that_forms_each_time_is_slowed_down_gently);
    tcase_add_test(tests, a_pod_without_the_label_is_reported_once_and_left_alone);
    tcase_add_test(tests, a_group_is_named_by_its_namespace_and_its_labels);
    return scratch_run("generations", tests);
}
