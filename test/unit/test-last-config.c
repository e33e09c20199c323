/* What is used in place of a configuration that has an error. */
#include <sys/mount.h>

#include "agent/base/file.h"
#include "agent/store/last-config.h"
#include "agent/store/record.h"
#include "test/unit/support/scratch.h"

#define MAIN "/mnt/etc/podmend/podmend.conf"
#define STATE "/mnt/state"
#define COPY STATE "/" LAST_CONFIG_FILE
#define GOOD "[Agent]\nNodeName=old\n[Policy]\nRecovery=Delete\n"
#define BAD "[Agent]\nHoldLabels=yes\nNodeNam=x\nNodeName=new\n[Policy]\nOnOOM=Delete\n[Rule]\nAction=Delete\n"

#define _cleanup_config_ _cleanup_(config_freep)

static Config *start_with(const char *text) {
    scratch_mkdir(STATE);
    scratch_write(MAIN, text);
    return config_load_or_fall_back("/mnt", STATE);
}

static int start_and_save(const char *text) {
    _cleanup_config_ Config *config = start_with(text);

    return last_config_save(config, STATE, &(Error){0});
}

static void assert_only_reports(void) {
    _cleanup_config_ Config *config = start_with(BAD);
    _cleanup_(policy_done) Policy policy = {0};

    policy_resolve(config->sections, config->n_sections, &(Pod){.ref.namespace = (char *)"shop"}, &policy);
    ck_assert(config->only_reports && !config->hold_labels && config->errors.n == 0);
    ck_assert(policy.dry_run && policy.recovery == RECOVERY_NONE && policy.on_oom == ON_OOM_REPORT);
    ck_assert_uint_eq(policy.n_rules, 0);
    ck_assert_uint_eq(config->evidence_max_age_usec, USEC_INFINITY);
    ck_assert_str_eq(config->node_name, "new");
    ck_assert_ptr_nonnull(strstr(config->refusal, MAIN ":3: unknown key NodeNam="));
}

static const char *const spellings[] = {
    GOOD,
    "\xef\xbb\xbf[Agent]\r\nNodeName=old\r\n[Policy]\r\nRecovery=Delete\r\n# caf\xe9 \\u0000 \"\x01\r\n",
};

START_TEST(the_last_one_stands_in_with_its_origins) {
    ck_assert_int_eq(start_and_save(spellings[_i]), 1);
    ck_assert_int_eq(last_config_sync(STATE), 0);
    ck_assert_int_eq(start_and_save(spellings[_i]), 0);
    ck_assert_int_ge(start_and_save(BAD), 0);

    _cleanup_config_ Config *config = start_with(BAD);
    ck_assert(config->refusal && !config->only_reports);
    ck_assert_str_eq(config->node_name, "old");
    ck_assert_uint_eq(config->n_sections, 1);
    ck_assert_str_eq(config->sections[0].assignments[0].origin, MAIN ":4");
}

START_TEST(without_one_it_only_reports_and_keeps_nothing) {
    ck_assert_int_eq(start_and_save(BAD), 0);
    ck_assert(!scratch_exists(COPY));
    assert_only_reports();
}

START_TEST(one_without_settings_does_not_hide_where_the_node_is) {
    ck_assert_int_eq(start_and_save(GOOD), 1);
    ck_assert_int_eq(start_and_save("#[Policy]\n"), 1);
    assert_only_reports();
}

static const char *const unusable[] = {
    "{}",
    "{\"files\":[{\"path\":\"a\"}]}",
    "{\"files\":[{\"path\":\"a\",\"text\":\"[Policy]\\nRecovery=Delete\\nKeyOfAnotherVersion=1\"}]}",
};

START_TEST(a_copy_is_used_whole_or_not_at_all) {
    _cleanup_json_ cJSON *json = cJSON_Parse(unusable[_i]);
    _cleanup_free_ char *text = record_encode(json);

    scratch_write(COPY, text);
    assert_only_reports();
}

START_TEST(a_damaged_copy_is_replaced_and_a_newer_one_is_not) {
    scratch_write(COPY, "podmend-state 3 0\n{}");
    assert_only_reports();
    ck_assert_int_eq(start_and_save(GOOD), 1);

    scratch_write(COPY, "podmend-state 999 0\n{}");
    ck_assert_int_eq(start_and_save(GOOD), -EPROTONOSUPPORT);
    ck_assert(scratch_exists(COPY));
    assert_only_reports();
}

START_TEST(an_outdated_copy_does_not_outlast_a_full_disk) {
    scratch_mkdir(STATE);
    ck_assert_int_eq(mount("tmpfs", STATE, "tmpfs", 0, "size=4k"), 0);
    ck_assert_int_eq(start_and_save(GOOD), 1);
    ck_assert_int_eq(start_and_save("[Policy]\nRecovery=None\n"), -ENOSPC);
    assert_only_reports();
}

START_TEST(nor_a_configuration_that_is_too_large_to_keep) {
    _cleanup_free_ char *comment = xasprintf("#%*s", (int)CONFIG_FILE_MAX - 2, "");

    ck_assert_int_eq(start_and_save(GOOD), 1);
    for (size_t i = 0; i <= RECORD_MAX / CONFIG_FILE_MAX; i++) {
        _cleanup_free_ char *path = xasprintf(MAIN ".d/%zu.conf", i);

        scratch_write(path, comment);
    }
    ck_assert_int_eq(start_and_save(GOOD), -EFBIG);
    assert_only_reports();
}

START_TEST(the_released_format_opens) {
    scratch_write(MAIN, BAD);

    _cleanup_config_ Config *config = config_load_or_fall_back("/mnt", SOURCE_DIR "/test/fixtures/config-v1");
    ck_assert(!config->only_reports && config->hold_labels);
    ck_assert_str_eq(config->sections[0].assignments[0].origin, "/etc/podmend/podmend.conf.d/50-shop.conf:3");
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_loop_test(tests, the_last_one_stands_in_with_its_origins, 0, ELEMENTSOF(spellings));
    tcase_add_test(tests, without_one_it_only_reports_and_keeps_nothing);
    tcase_add_test(tests, one_without_settings_does_not_hide_where_the_node_is);
    tcase_add_loop_test(tests, a_copy_is_used_whole_or_not_at_all, 0, ELEMENTSOF(unusable));
    tcase_add_test(tests, a_damaged_copy_is_replaced_and_a_newer_one_is_not);
    tcase_add_test(tests, an_outdated_copy_does_not_outlast_a_full_disk);
    tcase_add_test(tests, nor_a_configuration_that_is_too_large_to_keep);
    tcase_add_test(tests, the_released_format_opens);
    return scratch_run("last-config", tests);
}
