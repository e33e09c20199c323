/* Deletions: what bars them, their steps, and the node's budget. */
#include "test/unit/support/scene.h"
#include "test/unit/support/scratch.h"

static void crash_under_recovery_delete(void) {
    configure("Recovery=Delete");
    start("app");
    finish("app", 1);
}

static void charge(const char *uid, const char *owner, usec_t at) {
    _cleanup_(pod_ref_done) PodRef ref = {.uid = xstrdup(uid), .owner_uid = xstrdup(owner)};

    limiter_charge(&scene.limiter, scene.facts.node.delete_limit, &ref, at);
}

START_TEST(eviction_waits_for_evidence_and_for_the_disk) {
    crash_under_recovery_delete();
    look();
    ck_assert(wanted(STEP_CONFIRM) && !wanted(STEP_EVICT));
    scene.facts.confirmed_usec = scene.facts.now;
    look();
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert_uint_eq(scene.limiter.n_charges, 1);

    decide();
    complete(STEP_EVICT, STEP_DONE);
    ck_assert_uint_eq(scene.said[EVENT_DELETED], 1);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
}

static const Block bars[] = {BLOCK_OWNER_KIND,     BLOCK_PROTECTED_NAMESPACE, BLOCK_PAUSED,
                             BLOCK_STALE_EVIDENCE, BLOCK_STATE_UNWRITABLE,    BLOCK_DRY_RUN};

START_TEST(bar_is_reported_once_and_costs_nothing) {
    Block bar = bars[_i];

    crash_under_recovery_delete();
    string_set(&scene.pod->ref.owner_kind, bar == BLOCK_OWNER_KIND ? NULL : "ReplicaSet");
    strv_push(&scene.protected_namespaces, bar == BLOCK_PROTECTED_NAMESPACE ? "sh*" : "kube-system");
    scene.facts.node.paused = bar == BLOCK_PAUSED;
    scene.facts.node.blind = bar == BLOCK_STALE_EVIDENCE;
    scene.facts.node.state_writable = bar != BLOCK_STATE_UNWRITABLE;
    configure(bar == BLOCK_DRY_RUN ? "DryRun=yes" : "");
    decide();
    restart_agent();
    decide();

    ck_assert_int_eq(scene.outcome.deletion.block, bar);
    ck_assert_uint_eq(scene.said[bar == BLOCK_DRY_RUN ? EVENT_DELETED : EVENT_ACTION_BLOCKED], 1);
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert_uint_eq(scene.limiter.n_charges, 0);
}

START_TEST(mirror_and_finished_pods_are_kept) {
    crash_under_recovery_delete();
    if (_i == 0)
        scene.pod->mirror = true;
    else
        container_named("app")->restart_policy = RESTART_NEVER;
    decide();
    ck_assert_ptr_null(wanted(STEP_EVICT));
}

START_TEST(delay_is_dropped_on_recovery) {
    configure("DeleteDelaySec=30s");
    crash_under_recovery_delete();
    look();
    if (_i == 1)
        start("app");
    /* The agent is away, so it sees the recovery late. */
    scene.facts.now += USEC_PER_MINUTE;
    decide();
    ck_assert_int_eq(wanted(STEP_EVICT) == NULL, _i);
    elapse(SETTLE_USEC);
    ck_assert_int_eq(scene.outcome.deletion.cause == CAUSE_NONE, _i);
}

START_TEST(refusal_is_refunded_and_retried) {
    crash_under_recovery_delete();
    decide();
    complete(STEP_EVICT, STEP_REFUSED);
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_PDB);
    ck_assert_uint_eq(scene.limiter.n_charges, 0);
    elapse(SECONDS(2));
    complete(STEP_EVICT, STEP_REFUSED);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
}

START_TEST(denial_is_reported_and_costs_nothing) {
    crash_under_recovery_delete();
    decide();
    complete(STEP_EVICT, STEP_DENIED);
    ck_assert_uint_eq(scene.limiter.n_charges, 0);
    elapse(SECONDS(2));
    complete(STEP_EVICT, STEP_DENIED);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_FAILED], 1);
}

START_TEST(pod_that_outlives_its_deletion_is_judged_again) {
    crash_under_recovery_delete();
    decide();
    complete(STEP_EVICT, STEP_DONE);
    elapse(4 * USEC_PER_MINUTE);
    ck_assert_ptr_null(wanted(STEP_EVICT));
    elapse(USEC_PER_MINUTE);
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(eviction_whose_reply_was_lost_stays_charged) {
    crash_under_recovery_delete();
    decide();
    complete(STEP_EVICT, STEP_FAILED);
    scene.facts.confirmed_usec = scene.facts.now += SECONDS(10);
    look();
    scene.pod->terminating = true;
    look();
    ck_assert_uint_eq(scene.limiter.n_charges, 1);
    ck_assert_uint_eq(scene.said[EVENT_DELETED], 1);
}

START_TEST(slow_eviction_is_charged_when_the_watch_shows_it) {
    crash_under_recovery_delete();
    decide();
    scene.facts.now += SECONDS(3);
    scene.pod->terminating = true;
    look();
    ck_assert_uint_eq(scene.limiter.n_charges, 1);
    ck_assert_uint_eq(scene.limiter.charges[0].at_usec, scene.facts.now);
}

START_TEST(eviction_that_was_never_sent_is_not_claimed) {
    crash_under_recovery_delete();
    scene.facts.confirmed_usec = scene.facts.now;
    look();
    scene.facts.node.paused = true;
    decide();
    scene.pod->terminating = true;
    look();
    ck_assert_uint_eq(scene.limiter.n_charges, 0);
    ck_assert_uint_eq(scene.said[EVENT_DELETED], 0);
}

START_TEST(eviction_is_charged_again_if_a_crash_lost_the_charge) {
    crash_under_recovery_delete();
    decide();
    limiter_done(&scene.limiter);
    restart_agent();
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_uint_eq(scene.limiter.n_charges, 1);
}

START_TEST(owner_spacing_doubles_and_resets) {
    static const unsigned gaps[] = {10, 20, 40, 80, 160, 300, 300};
    usec_t now = scene.facts.now;

    FOREACH(gap, gaps + 0, ELEMENTSOF(gaps)) {
        _cleanup_free_ char *uid = xasprintf("pod-%td", gap - gaps);

        charge(uid, "owner", now);
        restart_agent();
        now += SECONDS(*gap);
        ck_assert_uint_eq(limiter_owner_wait(&scene.limiter, &scene.pod->ref, now).usec, now);
    }
    now += SECONDS(300);
    charge("after-ten-quiet-minutes", "owner", now);
    ck_assert_uint_eq(limiter_owner_wait(&scene.limiter, &scene.pod->ref, now).usec, now + SECONDS(10));
}

START_TEST(limit_holds_across_owners_restarts_and_steps_of_the_wall_clock) {
    scene.facts.node.delete_limit.count = 2;
    charge("a", "owner-a", scene.facts.now - SECONDS(20));
    charge("b", "owner-b", scene.facts.now);
    restart_agent();
    scene.wall += 10 * USEC_PER_MINUTE;
    scene.pod->created_usec -= 10 * USEC_PER_MINUTE;
    crash_under_recovery_delete();
    elapse(SECONDS(40) - 1);
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_DELETE_LIMIT);
    elapse(1);
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(next_deletion_is_spaced_from_an_eviction_that_a_slow_disk_held_up) {
    PodRef sibling = {.uid = (char *)"sibling", .owner_uid = scene.pod->ref.owner_uid};

    crash_under_recovery_delete();
    scene.facts.confirmed_usec = scene.facts.now;
    look();
    ck_assert_int_eq(scene.history.eviction.state, EVICTION_RECORDING);
    scene.facts.now += SECONDS(50);
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_uint_gt(limiter_owner_wait(&scene.limiter, &sibling, scene.facts.now).usec, scene.facts.now);
}

START_TEST(longest_waiter_goes_first) {
    _cleanup_(pod_ref_done) PodRef earlier = {.uid = xstrdup("waiting")};

    scene.facts.node.delete_limit.count = 1;
    limiter_join_queue(&scene.limiter, &earlier, scene.facts.now - 1);
    crash_under_recovery_delete();
    decide();
    ck_assert_ptr_null(wanted(STEP_EVICT));
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_NONE);
    usec_t now = scene.facts.now;
    ck_assert_uint_eq(limiter_node_wait(&scene.limiter, scene.facts.node.delete_limit, &earlier, now - 1, now).usec, 0);

    limiter_leave_queue(&scene.limiter, &earlier);
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

/* Another pod's eviction is under way. It has the same owner, or takes the last place of the node's limit. */
static Block crash_behind(PodRef *other, bool same_owner) {
    *other = (PodRef){.uid = xstrdup("other"), .owner_uid = xstrdup(same_owner ? "owner" : "stranger")};
    scene.facts.node.delete_limit.count = same_owner ? 5 : 1;
    if (same_owner) /* so that the spacing is 20 s */
        charge("earlier", "owner", scene.facts.now - SECONDS(30));
    limiter_reserve(&scene.limiter, scene.facts.node.delete_limit, other, scene.facts.now);
    crash_under_recovery_delete();
    elapse(SECONDS(3));
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 0);
    return same_owner ? BLOCK_OWNER_BACKOFF : BLOCK_DELETE_LIMIT;
}

START_TEST(refused_eviction_of_another_pod_is_no_obstacle) {
    _cleanup_(pod_ref_done) PodRef other = {0};

    crash_behind(&other, _i);
    limiter_refund(&scene.limiter, &other);
    ck_assert_uint_eq(scene.outcome.wake_usec, scene.facts.now + SECONDS(1));
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 0);
}

START_TEST(accepted_eviction_of_another_pod_is_an_obstacle) {
    _cleanup_(pod_ref_done) PodRef other = {0};
    Block block = crash_behind(&other, _i);

    limiter_charge(&scene.limiter, scene.facts.node.delete_limit, &other, scene.facts.now);
    elapse(SECONDS(1));
    ck_assert_int_eq(scene.outcome.deletion.block, block);

    limiter_reserve(&scene.limiter, scene.facts.node.delete_limit, &other, scene.facts.now);
    decide();
    ck_assert_int_eq(scene.outcome.deletion.block, block);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
}

START_TEST(unanswered_eviction_of_another_pod_becomes_an_obstacle) {
    _cleanup_(pod_ref_done) PodRef other = {0};
    Block block = crash_behind(&other, _i);

    elapse(SECONDS(7));
    ck_assert_int_eq(scene.outcome.deletion.block, block);
}

START_TEST(refusal_is_not_reported_again_after_another_pods_try) {
    _cleanup_(pod_ref_done) PodRef other = {.uid = xstrdup("other"), .owner_uid = xstrdup("owner")};

    crash_under_recovery_delete();
    decide();
    ck_assert(scene.limiter.charges[0].unanswered);
    complete(STEP_EVICT, STEP_REFUSED);
    limiter_reserve(&scene.limiter, scene.facts.node.delete_limit, &other, scene.facts.now);
    elapse(SECONDS(2));
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_PDB);
    limiter_refund(&scene.limiter, &other);
    elapse(SECONDS(1));
    complete(STEP_EVICT, STEP_REFUSED);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
}

START_TEST(lost_budget_counts_as_used_up) {
    scene.limiter.lost_usec = scene.facts.now;
    crash_under_recovery_delete();
    elapse(SECONDS(59));
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_DELETE_LIMIT);
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(evidence_is_good_for_five_seconds) {
    crash_under_recovery_delete();
    scene.facts.confirmed_usec = scene.facts.now;
    look();
    scene.facts.recorded_revision = scene.history.revision;
    scene.facts.now += SECONDS(5) - (usec_t)_i;
    look();
    if (_i == 0)
        ck_assert(wanted(STEP_CONFIRM) && !wanted(STEP_EVICT));
    else
        ck_assert_uint_eq(wanted(STEP_EVICT)->send_by_usec, scene.facts.now + 1);
}

START_TEST(queued_eviction_is_unlisted_by_a_brake_and_refunded_if_it_was_dropped) {
    bool dropped = _i == 0;

    crash_under_recovery_delete();
    decide();
    scene.facts.node.paused = true;
    look();
    ck_assert_ptr_null(wanted(STEP_EVICT));
    ck_assert_uint_eq(scene.limiter.n_charges, 1);

    policy_step_finished(&scene.facts, &scene.history, &scene.limiter, &(Step){.kind = STEP_EVICT},
                         dropped ? STEP_DROPPED : STEP_FAILED, "", &scene.outcome);
    scene.pod->terminating = true;
    look();
    ck_assert_uint_eq(scene.limiter.n_charges, !dropped);
    ck_assert_uint_eq(scene.said[EVENT_DELETED], !dropped);
}

START_TEST(eviction_that_a_webhook_denies_stays_charged) {
    crash_under_recovery_delete();
    decide();
    complete(STEP_EVICT, STEP_DEFERRED);
    ck_assert(scene.limiter.n_charges == 1 && !scene.limiter.charges[0].unanswered);
    scene.pod->terminating = true;
    look();
    ck_assert_uint_eq(scene.said[EVENT_DELETED], 1);
}

static void crash_in_statefulset(const char *name) {
    string_set(&scene.pod->ref.owner_kind, "StatefulSet");
    string_set(&scene.pod->ref.name, name);
    crash_under_recovery_delete();
    decide();
}

START_TEST(statefulset_pod_waits_for_evidence_that_it_comes_back) {
    crash_in_statefulset("db-2");
    for (unsigned wait = 2; wait <= 8; wait *= 2) {
        complete(STEP_CHECK_ORDER, STEP_REFUSED);
        ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_ORDERED_START);
        ck_assert_uint_eq(scene.outcome.n_steps + scene.limiter.n_charges + scene.limiter.n_waiters, 0);
        elapse(SECONDS(wait));
    }
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
    complete(STEP_CHECK_ORDER, STEP_DONE);
    elapse(SECONDS(9));
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
    elapse(SECONDS(1));
    complete(STEP_CHECK_ORDER, STEP_DONE);
    complete(STEP_EVICT, STEP_REFUSED);
    scene.facts.now += SECONDS(5);
    decide();
    ck_assert(wanted(STEP_CHECK_ORDER) && !wanted(STEP_EVICT));
}

START_TEST(first_pod_and_ignore_blocks_need_no_such_evidence) {
    configure(_i == 0 ? "" : "IgnoreBlocks=OrderedStart");
    crash_in_statefulset(_i == 0 ? "db-0" : "db-10");
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(late_answer_on_the_order_is_no_evidence_and_is_reported) {
    crash_in_statefulset("db-1");
    scene.facts.now += SECONDS(5);
    complete(STEP_CHECK_ORDER, STEP_DONE);
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_ORDERED_START);
    ck_assert_uint_eq(scene.outcome.n_steps + scene.limiter.n_waiters, 0);
}

int main(void) {
    TCase *tests = scene_case();

    tcase_add_test(tests, eviction_waits_for_evidence_and_for_the_disk);
    tcase_add_loop_test(tests, bar_is_reported_once_and_costs_nothing, 0, ELEMENTSOF(bars));
    tcase_add_loop_test(tests, mirror_and_finished_pods_are_kept, 0, 2);
    tcase_add_loop_test(tests, delay_is_dropped_on_recovery, 0, 2);
    tcase_add_test(tests, refusal_is_refunded_and_retried);
    tcase_add_test(tests, denial_is_reported_and_costs_nothing);
    tcase_add_test(tests, pod_that_outlives_its_deletion_is_judged_again);
    tcase_add_test(tests, eviction_whose_reply_was_lost_stays_charged);
    tcase_add_test(tests, slow_eviction_is_charged_when_the_watch_shows_it);
    tcase_add_test(tests, eviction_that_was_never_sent_is_not_claimed);
    tcase_add_test(tests, eviction_is_charged_again_if_a_crash_lost_the_charge);
    tcase_add_test(tests, owner_spacing_doubles_and_resets);
    tcase_add_test(tests, limit_holds_across_owners_restarts_and_steps_of_the_wall_clock);
    tcase_add_test(tests, next_deletion_is_spaced_from_an_eviction_that_a_slow_disk_held_up);
    tcase_add_test(tests, longest_waiter_goes_first);
    tcase_add_loop_test(tests, refused_eviction_of_another_pod_is_no_obstacle, 0, 2);
    tcase_add_loop_test(tests, accepted_eviction_of_another_pod_is_an_obstacle, 0, 2);
    tcase_add_loop_test(tests, unanswered_eviction_of_another_pod_becomes_an_obstacle, 0, 2);
    tcase_add_test(tests, refusal_is_not_reported_again_after_another_pods_try);
    tcase_add_test(tests, lost_budget_counts_as_used_up);
    tcase_add_loop_test(tests, evidence_is_good_for_five_seconds, 0, 2);
    tcase_add_loop_test(tests, queued_eviction_is_unlisted_by_a_brake_and_refunded_if_it_was_dropped, 0, 2);
    tcase_add_test(tests, eviction_that_a_webhook_denies_stays_charged);
    tcase_add_test(tests, statefulset_pod_waits_for_evidence_that_it_comes_back);
    tcase_add_loop_test(tests, first_pod_and_ignore_blocks_need_no_such_evidence, 0, 2);
    tcase_add_test(tests, late_answer_on_the_order_is_no_evidence_and_is_reported);
    return scratch_run("delete", tests);
}
