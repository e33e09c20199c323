/* The format of the state files. Installed agents have written files like those in test/fixtures/, so those are
 * never changed to suit the code. */
#include "agent/base/file.h"
#include "agent/store/ledger.h"
#include "test/unit/support/scratch.h"

#define FIXTURE SOURCE_DIR "/test/fixtures/state-v1"
#define EVICTED_UID "0b7c1e52-6d0a-4c3b-9f1e-2a5d8c7e4f01"
#define RECYCLED_UID "5e9d3a14-8b2f-4e67-a0c3-7d1f6b9e2c02"
#define EVICTED_FILE FIXTURE "/pods/" EVICTED_UID
#define AT(seconds) (USEC_PER_DAY + (seconds)*USEC_PER_SEC)

static Error error;

static cJSON *read_json(const char *path) {
    cJSON *json = NULL;

    ck_assert_msg(record_read(path, &json, &error) == 0, "%s", error.message);
    return json;
}

static int decode_text(const char *text, size_t size) {
    _cleanup_free_ char *copy = xstrndup(text, size);
    _cleanup_json_ cJSON *json = NULL;

    return record_decode(copy, strlen(copy), &json, &error);
}

/* A later version may add members, but not lose or change one. */
// NOLINTNEXTLINE(misc-no-recursion)
static void assert_contains(const cJSON *original, const cJSON *again) {
    int index = 0;

    /* These belonged to a rule that is gone. */
    if (streq(original->string, "memory_bar_permille") || streq(original->string, "memory_over_id"))
        return;
    if (!original->child) {
        _cleanup_free_ char *before = json_print(original), *after = again ? json_print(again) : xstrdup("missing");
        ck_assert_msg(streq(before, after), "%s was %s and is %s", string_or(original->string, "an item"), before,
                      after);
    }
    JSON_FOREACH(item, original)
        assert_contains(item, item->string ? cJSON_GetObjectItemCaseSensitive(again, item->string)
                                           : cJSON_GetArrayItem(again, index++));
}

/* Takes the second. */
static void assert_written_back_whole(const cJSON *original, cJSON *encoded) {
    ledger_stamp(encoded, ledger_stamp_boot_id(original), ledger_stamp_usec(original));

    _cleanup_free_ char *text = record_encode(encoded);
    _cleanup_json_ cJSON *again = NULL;
    cJSON_Delete(encoded);
    ck_assert_int_eq(record_decode(text, strlen(text), &again, &error), 0);
    assert_contains(original, again);
}

static void open_pod(const char *path, History *history) {
    _cleanup_json_ cJSON *json = read_json(path);
    _cleanup_(pod_ref_done) PodRef ref = {0};

    ck_assert_int_eq(ledger_decode_pod(json, &ref, history, &error), 0);
    assert_written_back_whole(json, ledger_encode_pod(&ref, history));

    _cleanup_free_ char *file = ledger_pod_file(&ref);
    ck_assert_str_eq(file, strstr(path, "/" LEDGER_PODS_DIR "/") + 1);
}

START_TEST(version_1_node_opens_whole) {
    _cleanup_json_ cJSON *json = read_json(FIXTURE "/" LEDGER_NODE_FILE);
    _cleanup_(limiter_done) DeleteLimiter limiter = {0};
    Epoch epoch = {0};

    ck_assert_int_eq(ledger_decode_node(json, &epoch, &limiter, &error), 0);
    ck_assert_int_eq(epoch.offset_usec, -5000000);
    ck_assert_uint_eq(epoch.born_usec, AT(0));
    ck_assert_uint_eq(limiter.n_charges, 1);
    ck_assert_str_eq(limiter.charges[0].pod_uid, EVICTED_UID);
    ck_assert_uint_eq(limiter.charges[0].at_usec, AT(600));
    ck_assert_uint_eq(limiter.charges[0].streak, 2);
    assert_written_back_whole(json, ledger_encode_node(&epoch, &limiter));
    free(epoch.boot_id);
}

START_TEST(version_1_pod_with_an_eviction_opens_whole) {
    _cleanup_(history_done) History history = {0};

    open_pod(EVICTED_FILE, &history);
    ck_assert_int_eq(history.eviction.cause, CAUSE_FAILURE_LIMIT);
    ck_assert_uint_eq(history.eviction.recorded_usec, AT(600));
    ck_assert_int_eq(history.eviction.state, EVICTION_OPEN);
    ck_assert_int_eq(history.reported.deletion.block, BLOCK_PDB);
    ck_assert_str_eq(labels_get(&history.admission.labels, "pool"), "blue");
    ck_assert_int_eq(history_container(&history, "app")->run.exit_code, 137);
    ck_assert_str_eq(history_container(&history, "proxy")->pending.id, history_container(&history, "proxy")->run.id);

    ck_assert_uint_eq(exits_count_failures(&history.exits), 3);
    ck_assert_uint_eq(history.exits.items[2].usec, AT(590));
    ck_assert_int_eq(history_trouble(&history).cause, CAUSE_OOM);
    ck_assert_uint_eq(history_trouble(&history).usec, AT(590));
    ck_assert_uint_eq(history.exits.older.failing_since_usec, AT(500));
    ck_assert_uint_eq(
        exits_limit_since(&history.exits, &(Policy){.failure_limit = {3, 5 * USEC_PER_MINUTE}}, CERTAINTY_CONFIRMED),
        AT(591));
}

START_TEST(version_1_pod_with_a_recycle_opens_whole) {
    _cleanup_(history_done) History history = {0};

    open_pod(FIXTURE "/pods/" RECYCLED_UID, &history);
    ck_assert_int_eq(history.restart.state, RESTART_IDLE);
    ck_assert_int_eq(history.recycle.state, RECYCLE_STOPPING_SANDBOX);
    ck_assert_str_eq(history.recycle.token, "tenant-2");
    ck_assert_str_eq(history.recycle.origin, "/etc/podmend/podmend.conf:4");
    ck_assert_uint_eq(history.recycle.began_usec, AT(598));
    ck_assert_ptr_nonnull(startswith(history.recycle.sandbox_id, "043a7187"));
    ck_assert(strv_contains(&history.recycle.runs, history_container(&history, "app")->run.id));
    ck_assert_int_eq(history_container(&history, "app")->run.exit_code, EXIT_CODE_UNKNOWN);
}

START_TEST(every_cut_and_every_changed_byte_is_damage) {
    _cleanup_free_ char *text = NULL;
    size_t size = 0;

    ck_assert_int_ge(file_read(EVICTED_FILE, RECORD_MAX, &text, &size, &error), 0);
    ck_assert_int_eq(decode_text(text, size), 0);
    for (size_t i = 0; i < size; i++) {
        ck_assert_int_eq(decode_text(text, i), -EBADMSG);
        text[i] ^= 1;
        ck_assert_int_eq(decode_text(text, size), -EBADMSG);
        text[i] ^= 1;
    }
}

START_TEST(newer_format_is_not_damage) {
    static const char *const texts[] = {"podmend-state 5", "podmend-state 10 another header\n\x01\x02"};

    ck_assert_int_eq(decode_text(texts[_i], strlen(texts[_i])), -EPROTONOSUPPORT);
    ck_assert_ptr_nonnull(strstr(error.message, "newer format"));
}

static const char *const malformed[][2] = {
    {"uid", "\"../node\""},         {"ooms", "\"three\""},
    {"eviction_cause", "\"Whim\""}, {"admitted", "1"},
    {"containers", "[{}]"},         {"restart_targets", "[{\"name\":\"app\"}]"},
    {"admitted_labels", "[]"},      {"exits", "[{\"stop\":\"Whim\"}]"},
};

START_TEST(malformed_field_is_damage) {
    _cleanup_json_ cJSON *json = read_json(EVICTED_FILE);
    _cleanup_(history_done) History history = {0};
    _cleanup_(pod_ref_done) PodRef ref = {0};

    ck_assert(cJSON_ReplaceItemInObjectCaseSensitive(json, malformed[_i][0], cJSON_Parse(malformed[_i][1])));
    ck_assert_int_eq(ledger_decode_pod(json, &ref, &history, &error), -EBADMSG);
}

START_TEST(missing_file_is_not_damage) {
    _cleanup_json_ cJSON *json = NULL;

    ck_assert_int_eq(record_read(FIXTURE "/pods/none", &json, &error), -ENOENT);
}

static void open_named(const char *fixture, const char *name, History *history) {
    _cleanup_free_ char *directory = xasprintf(SOURCE_DIR "/test/fixtures/%s/" LEDGER_PODS_DIR, fixture);
    _cleanup_(strv_done) Strv files = {0};

    history_done(history);
    ck_assert_int_ge(directory_list(directory, &files, &error), 0);
    FOREACH(file, files.items, files.n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, *file);
        _cleanup_json_ cJSON *json = read_json(path);

        if (startswith(json_string(json, "name"), name)) {
            open_pod(path, history);
            return;
        }
    }
    ck_abort_msg("%s has no pod %s", fixture, name);
}

/* Real daemons wrote these two. */
static const char *const busy_nodes[] = {"state-v1-in-flight", "state-v2"};

START_TEST(busy_node_keeps_its_counts_and_its_actions) {
    _cleanup_free_ char *path = xasprintf(SOURCE_DIR "/test/fixtures/%s/" LEDGER_NODE_FILE, busy_nodes[_i]);
    _cleanup_json_ cJSON *node = read_json(path);
    _cleanup_(history_done) History history = {0};
    _cleanup_(limiter_done) DeleteLimiter limiter = {0};
    Epoch epoch = {0};

    ck_assert_int_eq(ledger_decode_node(node, &epoch, &limiter, &error), 0);
    assert_written_back_whole(node, ledger_encode_node(&epoch, &limiter));
    free(epoch.boot_id);
    ck_assert_uint_eq(limiter.n_charges, 1);

    open_named(busy_nodes[_i], "counted", &history);
    ck_assert_uint_eq(exits_count_failures(&history.exits), 2);
    ck_assert_int_eq(history_trouble(&history).cause, CAUSE_FAILURE);
    ck_assert(history.exits.older.failing_since_usec != 0 ||
              exit_is_trouble(exits_last_failure(&history.exits), CERTAINTY_CONFIRMED));

    open_named(busy_nodes[_i], "stopping", &history);
    ck_assert_int_eq(history.restart.state, RESTART_STOPPING);
    ck_assert_int_eq(history.restart.targets[0].state, TARGET_SIGNALLED);

    open_named(busy_nodes[_i], "recycled", &history);
    ck_assert_int_ge(history.recycle.state, RECYCLE_STOPPING_SANDBOX);
    ck_assert_uint_eq(history.recycle.runs.n, 2);
}

START_TEST(version_1_keeps_a_drift_and_does_not_repeat_a_hook) {
    _cleanup_(history_done) History history = {0};

    open_named(busy_nodes[0], "drifted", &history);
    ck_assert_uint_ne(history.admission.drift_since_usec, 0);
    ck_assert_str_eq(labels_get(&history.admission.labels, "pool"), "old");

    open_named(busy_nodes[0], "in-hook", &history);
    ck_assert_int_eq(history.restart.targets[0].state, TARGET_HOOKED);
}

START_TEST(version_2_keeps_what_explains_an_exit) {
    _cleanup_(history_done) History history = {0};

    open_named(busy_nodes[1], "edited", &history);
    ck_assert_int_eq(history.exits.items[0].stop, STOP_IMAGE_CHANGED);
    ck_assert_int_eq(history.exits.items[0].reported, VERDICT_STOPPED);
}

START_TEST(version_3_keeps_what_rules_and_guards_know) {
    _cleanup_json_ cJSON *node = read_json(SOURCE_DIR "/test/fixtures/state-v3/" LEDGER_NODE_FILE);
    _cleanup_(history_done) History history = {0};
    _cleanup_(limiter_done) DeleteLimiter limiter = {0};
    Epoch epoch = {0};

    ck_assert_int_eq(ledger_decode_node(node, &epoch, &limiter, &error), 0);
    assert_written_back_whole(node, ledger_encode_node(&epoch, &limiter));
    free(epoch.boot_id);
    ck_assert_uint_eq(limiter.replacements.items[0].count, 1);
    ck_assert(limiter.is_upgraded);

    open_named("state-v3", "replaced", &history);
    ck_assert_int_eq(history.reported.deletion.block, BLOCK_GAVE_UP);
    open_named("state-v3", "ignored", &history);
    ck_assert_int_eq(exit_verdict(&history.exits.items[0]), VERDICT_IGNORED);
    open_named("state-v3", "big", &history);
    ck_assert_int_eq(history.reported.restart.block, BLOCK_NOT_LEAKING);
    open_named("state-v3", "recycled", &history);
    ck_assert_int_eq(recycle_cause(&history.recycle), CAUSE_FAILURE);
}

START_TEST(version_3_keeps_what_a_member_knows_of_its_group) {
    _cleanup_(history_done) History history = {0};

    open_named("state-v3", "member", &history);
    ck_assert_int_eq(history.exits.items[0].notification, NOTIFICATION_DONE);
    ck_assert_int_eq(history.containers[0].oom.notification, NOTIFICATION_AWAITED);
    ck_assert_uint_eq(history.member.incident_stamp, 20000 * USEC_PER_DAY + AT(60));
    ck_assert_uint_eq(history.member.heard_usec, AT(60));

    open_named("state-v3", "stray", &history);
    ck_assert(history.member.is_stray);
}

START_TEST(version_4_keeps_what_has_come_of_replacing_and_restarting) {
    _cleanup_json_ cJSON *node = read_json(SOURCE_DIR "/test/fixtures/state-v4/" LEDGER_NODE_FILE);
    _cleanup_(history_done) History history = {0};
    _cleanup_(limiter_done) DeleteLimiter limiter = {0};
    Epoch epoch = {0};

    ck_assert_int_eq(ledger_decode_node(node, &epoch, &limiter, &error), 0);
    assert_written_back_whole(node, ledger_encode_node(&epoch, &limiter));
    free(epoch.boot_id);
    ck_assert_uint_eq(limiter.replacements.items[0].lasted_usec, 15 * USEC_PER_SEC);
    ck_assert_str_eq(limiter.replacements.items[0].workload, "stuck");

    open_named("state-v4", "stuck", &history);
    ck_assert(history.deletion.is_reported_stuck);
    ck_assert_int_eq(history.reported.deletion.block, BLOCK_CANNOT_START);
    open_named("state-v4", "leaky", &history);
    ck_assert(history.is_on_trial && history.turn.is_shared && history.restart.was_unhealthy);
    ck_assert_uint_eq(history.containers[0].memory.n_restarts, 2);
}

/* Real daemons wrote these two. */
START_TEST(version_4_keeps_diagnoses_and_generations) {
    _cleanup_(history_done) History history = {0};

    open_named("state-v4", "replaced", &history);
    ck_assert_int_eq(history.exits.items[0].diagnosis.kind, DIAGNOSIS_MEMORY_TOO_SMALL);
    ck_assert_ptr_nonnull(strstr(history.containers[0].oom.diagnosis.text, "more than 64 MiB"));
    open_named("state-v4", "job", &history);
    ck_assert(history.member.has_generation && history.member.has_reported);
    ck_assert_uint_eq(history.member.generation, 4);
}

START_TEST(migration_changes_nothing_of_version_1_but_the_failures) {
    _cleanup_json_ cJSON *migrated = read_json(EVICTED_FILE);
    _cleanup_free_ char *text = NULL;

    ck_assert_int_ge(file_read(EVICTED_FILE, RECORD_MAX, &text, NULL, &error), 0);
    _cleanup_json_ cJSON *original = cJSON_Parse(strchr(text, '\n'));
    cJSON_DeleteItemFromObject(original, "failures");
    cJSON_DeleteItemFromObject(original, "recent_failures_usec");
    ck_assert_int_gt(cJSON_GetArraySize(original), 40);
    assert_contains(original, migrated);
}

int main(void) {
    TCase *tests = tcase_create("ledger");

    tcase_add_test(tests, version_1_node_opens_whole);
    tcase_add_test(tests, version_1_pod_with_an_eviction_opens_whole);
    tcase_add_test(tests, version_1_pod_with_a_recycle_opens_whole);
    tcase_add_test(tests, every_cut_and_every_changed_byte_is_damage);
    tcase_add_loop_test(tests, newer_format_is_not_damage, 0, 2);
    tcase_add_loop_test(tests, malformed_field_is_damage, 0, ELEMENTSOF(malformed));
    tcase_add_test(tests, missing_file_is_not_damage);
    tcase_add_loop_test(tests, busy_node_keeps_its_counts_and_its_actions, 0, 2);
    tcase_add_test(tests, version_1_keeps_a_drift_and_does_not_repeat_a_hook);
    tcase_add_test(tests, version_2_keeps_what_explains_an_exit);
    tcase_add_test(tests, version_3_keeps_what_rules_and_guards_know);
    tcase_add_test(tests, version_3_keeps_what_a_member_knows_of_its_group);
    tcase_add_test(tests, version_4_keeps_what_has_come_of_replacing_and_restarting);
    tcase_add_test(tests, version_4_keeps_diagnoses_and_generations);
    tcase_add_test(tests, migration_changes_nothing_of_version_1_but_the_failures);
    return scratch_run("ledger", tests);
}
