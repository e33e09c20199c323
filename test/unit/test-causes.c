/* Where several causes meet, none hides another. */
#include "test/unit/support/scratch.h"
#include "test/unit/support/server.h"

static void drift(void) {
    scene.pod->affinity.required = true; /* with no terms, which no node matches */
    decide();
}

START_TEST(a_pod_that_was_given_up_on_is_still_deleted_for_drift) {
    scene.limiter.shared = NULL;
    configure("Recovery=Delete ReplaceLimit=1 OnDrift=Delete");
    replacements_add(&scene.limiter.replacements, &scene.pod->ref, 0, scene.facts.now);
    decide();
    finish("app", 1);
    elapse(SECONDS(1));
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_GAVE_UP);

    drift();
    complete(STEP_EVICT, STEP_DONE);
    ck_assert_int_eq(scene.said[EVENT_DELETED], 1);
    ck_assert_uint_eq(replacements_count(&scene.limiter.replacements, &scene.pod->ref, scene.facts.now), 1);
}

START_TEST(a_jobs_sidecar_has_its_back_off_cut_though_the_job_cannot_be_restarted) {
    configure("Recovery=RestartPod MaxRestartDelaySec=10s");
    container_named("app")->restart_policy = RESTART_NEVER;
    add_container("proxy", CONTAINER_SIDECAR, RESTART_ALWAYS);
    for (unsigned n = 0; n < 2; n++) {
        start("proxy");
        elapse(SECONDS(1));
        finish("proxy", 1);
        decide();
    }
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);

    elapse(SECONDS(10));
    ck_assert_ptr_nonnull(wanted(STEP_REMOVE));
    ck_assert_str_eq(wanted(STEP_REMOVE)->id, "proxy-0");
    ck_assert_ptr_null(wanted(STEP_STOP));
}

START_TEST(a_container_that_is_not_leaking_costs_another_no_restart) {
    configure("OnOOM=Restart RestartAtMemory=80%");
    add_container("cache", CONTAINER_MAIN, RESTART_ALWAYS);
    start("cache");
    scene.runtime.instances[1].started_usec = scene.facts.now;
    set_memory("cache", 85);
    elapse(SECONDS(5));
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_NOT_LEAKING);

    for (unsigned n = 0; n < 3; n++) {
        note_oom_kill("app", OOM_SCOPE_CONTAINER);
        for (unsigned seconds = 0; seconds < 60 && !wanted(STEP_STOP); seconds++)
            elapse(SECONDS(1));
        ck_assert_msg(wanted(STEP_STOP), "kill %u is not followed by a restart", n + 1);
        finish("app", 143);
        complete(STEP_STOP, STEP_DONE);
        start("app");
        elapse(SECONDS(1));
    }
    ck_assert_uint_eq(scene.said[EVENT_RESTARTED], 3);
}

START_TEST(a_member_without_shared_state_keeps_its_own_restarts) {
    configure("Recovery=RestartGroup GroupBy=group RestartAtMemory=80% MaxRestartDelaySec=5s");
    finish("app", 1);
    decide();
    answer(COPY_READING, (SharedReply){SHARED_DENIED, .message = "forbidden"});

    elapse(SECONDS(5));
    ck_assert_ptr_nonnull(wanted(STEP_REMOVE));
    remove_record("app-0");
    start("app");
    elapse(SECONDS(20));
    ck_assert_int_eq(scene.outcome.restart.block, BLOCK_SHARED_STATE);

    set_leaking("app", 90);
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
    ck_assert_int_eq(scene.history.restart.cause, CAUSE_MEMORY);
}

/* The group hears of it, and only then does anything leave for this pod. */
static const Incident *expect_incident(void) {
    ck_assert_ptr_null(wanted(STEP_EVICT));
    serve_for(SECONDS(6));
    ck_assert_str_eq(server.group.group.incident.culprit.name, "web");
    ck_assert_uint_eq(scene.said[EVENT_GROUP_INCIDENT], 1);
    return &server.group.group.incident;
}

START_TEST(a_member_that_dies_of_an_oom_kill_tells_its_group_before_it_is_deleted) {
    configure(_i == 0 ? "Recovery=RestartGroup" : "Recovery=DeleteGroup");
    configure("GroupBy=group OnOOM=Delete ReplaceLimit=off");
    serve_for(USEC_PER_MINUTE);
    note_oom_kill("app", OOM_SCOPE_CONTAINER);
    decide();
    ck_assert_ptr_null(wanted(STEP_EVICT));
    finish_unshown("app", 137);
    elapse(SECONDS(3));
    show_status();
    decide();

    ck_assert_int_eq(expect_incident()->asked_deletion, _i == 1);
    elapse(SECONDS(1));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(a_member_that_survives_an_oom_kill_or_cannot_tell_its_group_is_deleted_alone) {
    configure("Recovery=RestartGroup GroupBy=group OnOOM=Delete ReplaceLimit=off");
    elapse(USEC_PER_MINUTE);
    note_oom_kill("app", OOM_SCOPE_CONTAINER);
    if (_i == 1) {
        finish("app", 137);
        decide();
        answer(COPY_READING, (SharedReply){SHARED_DENIED, .message = "forbidden"});
    }
    elapse(SECONDS(2));
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

START_TEST(a_reload_to_delete_group_applies_to_a_failure_that_has_not_healed) {
    bool heals = _i == 1;

    configure("GroupBy=group ReplaceLimit=off");
    decide();
    finish("app", 1);
    decide();
    if (heals)
        start("app");
    elapse(USEC_PER_MINUTE);

    add_rule("Action=DeleteGroup");
    decide();
    if (heals)
        ck_assert_ptr_null(next_request());
    else
        ck_assert(expect_incident()->asked_deletion);
}

START_TEST(a_pod_in_no_group_is_left_alone_by_a_rule_for_groups) {
    configure("GroupBy=run FailureLimit=2/1h ReplaceLimit=off");
    add_rule("ExitCodes=1 Action=RestartGroup");
    for (unsigned n = 0; n < 3; n++) {
        finish("app", 1);
        elapse(SECONDS(1));
        start("app");
    }
    ck_assert_int_eq(scene.outcome.deletion.cause, CAUSE_NONE);

    /* What the rule does not cover counts as ever. */
    for (unsigned n = 0; n < 2; n++) {
        ck_assert_ptr_null(wanted(STEP_EVICT));
        finish("app", 2);
        elapse(SECONDS(1));
        start("app");
    }
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
}

/* The first covers no kill at all, and the second none that is survived. */
static const char *const idle_rules[] = {NULL, "Containers=other Action=Delete", "ExitCodes=137 Action=Kubelet"};

START_TEST(a_rule_that_covers_no_kill_does_not_reset_the_retries) {
    unsigned n_evictions = 0;

    configure("OnOOM=Delete ReplaceLimit=off");
    if (idle_rules[_i])
        add_rule(idle_rules[_i]);
    for (unsigned seconds = 0; seconds < 300; seconds++) {
        note_oom_kill("app", OOM_SCOPE_CONTAINER);
        decide();
        if (wanted(STEP_EVICT)) {
            n_evictions++;
            complete(STEP_EVICT, STEP_REFUSED);
        }
        scene.facts.now += SECONDS(1);
    }
    ck_assert_uint_eq(n_evictions, 13);
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
}

START_TEST(an_equal_shadow_is_silent_under_a_shared_replace_limit) {
    SharedRecord record = {.keep_usec = USEC_PER_DAY};

    configure("Recovery=Delete ReplaceLimit=1 OwnerDeleteLimit=5/1h");
    add_rule("Action=Delete")->is_shadow = true;
    *APPEND(record.places, record.n_places) =
        (Place){xstrdup("other"), server_now() - USEC_PER_HOUR, .revision = string_hash("")};
    decide();
    finish("app", 1);
    decide();
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "1", .record = record});
    elapse(USEC_PER_MINUTE);
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_GAVE_UP);
    ck_assert_uint_eq(scene.n_shadow_notices, 0);

    /* It is not merely mute. */
    scene.sections[scene.n_sections] = (PolicySection){.origin = xstrdup("more"), .is_shadow = true};
    section_assign(&scene.sections[scene.n_sections++], "ReplaceLimit=2");
    look();
    ck_assert(notice_of(EVENT_DELETED)->shadow);
}

START_TEST(a_dry_run_or_a_shadow_of_a_recycle_says_that_it_would_wipe) {
    configure(_i == 0 ? "DryRun=yes" : "Recovery=Kubelet");
    add_rule("Action=Recycle")->is_shadow = _i == 1;
    decide();
    finish("app", 1);
    look();
    ck_assert_ptr_nonnull(strstr(notice_of(EVENT_RESTARTED)->message, "would wipe and recycle the pod because"));
    ck_assert_uint_eq(scene.outcome.n_steps, 0);
}

START_TEST(recovery_none_overrides_a_rule_that_ignores) {
    configure("Recovery=None");
    add_rule("Action=Ignore");
    decide();
    finish("app", 1);
    look();
    ck_assert_str_eq(notice_of(EVENT_CONTAINER_FAILED)->origin, "Recovery=None");
    ck_assert_uint_eq(scene.said[EVENT_EXIT_IGNORED], 0);
    ck_assert_uint_eq(n_failures(), 1);
}

START_TEST(what_has_been_reported_decides_nothing) {
    configure("Recovery=RestartPod");
    add_container("peer", CONTAINER_MAIN, RESTART_ALWAYS);
    start("peer");
    scene.history.spacing = (RestartSpacing){.streak = 2, .last_usec = scene.facts.now};
    decide();
    finish("app", 1);
    decide();
    start("app");
    scene.history.reported.restart = (ReportedBlock){(Block)_i, CAUSE_FAILURE, scene.facts.now};
    elapse(SECONDS(40));
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

START_TEST(a_second_cause_keeps_the_place_in_the_queue) {
    configure("Recovery=Delete UnreadyDeadlineSec=60s");
    scene.facts.node.delete_limit = (Rate){1, USEC_PER_HOUR};
    elapse(USEC_PER_MINUTE);
    limiter_charge(&scene.limiter, scene.facts.node.delete_limit, &(PodRef){.uid = (char *)"other"}, scene.facts.now);
    finish("app", 1);
    decide();
    usec_t since = scene.limiter.waiters[0].since_usec;

    elapse(SECONDS(120));
    ck_assert_msg(scene.limiter.waiters[0].since_usec == since, "moved back by %d s",
                  (int)((scene.limiter.waiters[0].since_usec - since) / USEC_PER_SEC));
}

START_TEST(neither_a_restart_nor_a_late_kubelet_keeps_the_group_from_being_told) {
    configure("Recovery=RestartGroup GroupBy=group OnOOM=Delete AllowAnnotations=yes");
    add_container("cache", CONTAINER_MAIN, RESTART_ALWAYS);
    start("cache");
    elapse(USEC_PER_MINUTE);
    if (_i == 0) { /* another container is in its grace period */
        annotate(ANNOTATION_RESTART, "token");
        annotate("podmend.io/restart-containers", "cache");
        decide();
        ck_assert_ptr_nonnull(wanted(STEP_STOP));
    }
    note_oom_kill("app", OOM_SCOPE_CONTAINER);
    if (_i == 0)
        finish("app", 137);
    else /* the kubelet takes 7 s to show it */
        finish_unshown("app", 137);
    decide();
    if (_i == 1)
        answer(COPY_READING, (SharedReply){.result = SHARED_DONE});
    elapse(SECONDS(_i == 0 ? 3 : 7));
    ck_assert_msg(!wanted(STEP_EVICT) || next_request(), "evicted, and the group is not told");
}

START_TEST(a_place_taken_for_drift_is_not_used_for_a_cause_that_gave_up) {
    SharedRecord record = {.keep_usec = USEC_PER_DAY};

    configure("Recovery=Delete ReplaceLimit=1 OwnerDeleteLimit=5/1h OnDrift=Delete");
    *APPEND(record.places, record.n_places) =
        (Place){xstrdup("other"), server_now() - USEC_PER_HOUR, .revision = string_hash("")};
    decide();
    finish("app", 1);
    decide();
    answer(COPY_READING, (SharedReply){SHARED_DONE, .version = "1", .record = record});
    ck_assert_int_eq(scene.outcome.deletion.block, BLOCK_GAVE_UP);
    scene.facts.now += SECONDS(1);
    drift();
    if (wanted(STEP_PROBE_EVICTION))
        complete(STEP_PROBE_EVICTION, STEP_DONE);
    for (SharedCopy *copy; !wanted(STEP_EVICT) && (copy = next_request());) {
        SharedReply reply = {SHARED_DONE, .version = "2", .stamp = server_now()};

        if (copy->state == COPY_READING)
            *APPEND(reply.record.places, reply.record.n_places) =
                (Place){xstrdup("other"), server_now() - USEC_PER_HOUR, .revision = string_hash("")};
        reply.record.keep_usec = USEC_PER_DAY;
        shared_finish(&server.copies, copy, &reply, scene.facts.now);
        decide();
    }
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    ck_assert_int_eq(scene.history.eviction.cause, CAUSE_DRIFT);
}

START_TEST(a_lasting_block_is_reported_once) {
    configure("Recovery=RestartPod MaxRestartDelaySec=10s");
    container_named("app")->restart_policy = RESTART_NEVER;
    add_container("proxy", CONTAINER_SIDECAR, RESTART_ALWAYS);
    for (unsigned n = 0; n < 20; n++) {
        start("proxy");
        elapse(SECONDS(1));
        finish("proxy", 1);
        elapse(SECONDS(11));
        while (wanted(STEP_REMOVE)) {
            remove_record(wanted(STEP_REMOVE)->id);
            decide();
        }
    }
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
}

START_TEST(a_jobs_oom_kill_does_not_hide_its_sidecars) {
    configure("OnOOM=Restart");
    container_named("app")->restart_policy = RESTART_NEVER;
    add_container("proxy", CONTAINER_SIDECAR, RESTART_ALWAYS);
    start("proxy");
    elapse(USEC_PER_MINUTE);
    if (_i == 1)
        note_oom_kill("app", OOM_SCOPE_POD);
    note_oom_kill("proxy", OOM_SCOPE_POD);
    elapse(SECONDS(60));
    ck_assert_ptr_nonnull(wanted(STEP_STOP));
}

START_TEST(a_listed_eviction_is_not_inherited_past_a_limit) {
    configure("Recovery=Delete AllowAnnotations=yes");
    scene.facts.node.delete_limit = (Rate){1, USEC_PER_HOUR};
    elapse(USEC_PER_MINUTE);
    limiter_charge(&scene.limiter, scene.facts.node.delete_limit, &(PodRef){.uid = (char *)"other"}, scene.facts.now);
    finish("app", 1);
    decide();
    annotate(ANNOTATION_RELEASE, "token");
    decide();
    ck_assert_ptr_nonnull(wanted(STEP_EVICT));
    labels_set(&scene.pod->annotations, ANNOTATION_RELEASE, NULL);
    decide();
    ck_assert_ptr_null(wanted(STEP_EVICT));
}

START_TEST(a_cause_that_is_not_due_does_not_hide_a_block) {
    configure("AllowAnnotations=yes MaxRestartDelaySec=4min");
    container_named("app")->restart_policy = RESTART_NEVER;
    add_container("proxy", CONTAINER_SIDECAR, RESTART_ALWAYS);
    start("proxy");
    elapse(USEC_PER_MINUTE);
    finish("proxy", 1);
    decide();
    annotate(ANNOTATION_RESTART, "token");
    elapse(SECONDS(200));
    ck_assert_uint_eq(scene.said[EVENT_ACTION_BLOCKED], 1);
}

int main(void) {
    TCase *tests = server_case();

    tcase_add_test(tests, a_pod_that_was_given_up_on_is_still_deleted_for_drift);
    tcase_add_test(tests, a_jobs_sidecar_has_its_back_off_cut_though_the_job_cannot_be_restarted);
    tcase_add_test(tests, a_container_that_is_not_leaking_costs_another_no_restart);
    tcase_add_test(tests, a_member_without_shared_state_keeps_its_own_restarts);
    tcase_add_loop_test(tests, a_member_that_dies_of_an_oom_kill_tells_its_group_before_it_is_deleted, 0, 2);
    tcase_add_loop_test(tests, a_member_that_survives_an_oom_kill_or_cannot_tell_its_group_is_deleted_alone, 0, 2);
    tcase_add_loop_test(tests, a_reload_to_delete_group_applies_to_a_failure_that_has_not_healed, 0, 2);
    tcase_add_test(tests, a_pod_in_no_group_is_left_alone_by_a_rule_for_groups);
    tcase_add_loop_test(tests, a_rule_that_covers_no_kill_does_not_reset_the_retries, 0, ELEMENTSOF(idle_rules));
    tcase_add_test(tests, an_equal_shadow_is_silent_under_a_shared_replace_limit);
    tcase_add_loop_test(tests, a_dry_run_or_a_shadow_of_a_recycle_says_that_it_would_wipe, 0, 2);
    tcase_add_test(tests, recovery_none_overrides_a_rule_that_ignores);
    tcase_add_loop_test(tests, what_has_been_reported_decides_nothing, 0, N_BLOCKS);
    tcase_add_test(tests, a_second_cause_keeps_the_place_in_the_queue);
    tcase_add_loop_test(tests, neither_a_restart_nor_a_late_kubelet_keeps_the_group_from_being_told, 0, 2);
    tcase_add_test(tests, a_place_taken_for_drift_is_not_used_for_a_cause_that_gave_up);
    tcase_add_test(tests, a_lasting_block_is_reported_once);
    tcase_add_loop_test(tests, a_jobs_oom_kill_does_not_hide_its_sidecars, 0, 2);
    tcase_add_test(tests, a_listed_eviction_is_not_inherited_past_a_limit);
    tcase_add_test(tests, a_cause_that_is_not_due_does_not_hide_a_block);
    return scratch_run("causes", tests);
}
