/* Pruning the logs of runs whose records podmend removes. */
#include <sys/mount.h>
#include <unistd.h>

#include "agent/base/file.h"
#include "agent/runtime/logs.h"
#include "test/unit/support/scratch.h"

#define APP "/mnt/pods/shop_web_uid/app"
#define LINKS "/mnt/containers"

static Error error;

static int prune(const char *log_path) {
    PodRef pod = {.namespace = (char *)"shop", .name = (char *)"web", .runtime_uid = (char *)"uid"};

    return logs_prune(&pod, &(Instance){.name = (char *)"app", .log_path = (char *)log_path}, LINKS, &error);
}

static void add_log(const char *directory, const char *name, const char *link_name) {
    _cleanup_free_ char *path = xasprintf("%s/%s", directory, name), *link = xasprintf(LINKS "/%s", link_name);

    scratch_write(path, "a line");
    scratch_mkdir(LINKS);
    ck_assert_int_eq(symlink(path, link), 0);
}

static void assert_holds(const char *directory, const char *expected) {
    _cleanup_(strv_done) Strv names = {0};

    ck_assert_int_ge(directory_list(directory, &names, &error), 0);
    _cleanup_free_ char *all = strv_join(&names, " ");
    ck_assert_str_eq(all, expected);
}

START_TEST(older_logs_go_with_their_rotated_parts_and_links) {
    add_log(APP, "8.log", "a");
    add_log(APP, "9.log", "b");
    add_log(APP, "10.log", "c");
    add_log(APP, "11.log", "d");
    add_log(APP "-two", "0.log", "e");
    scratch_write(APP "/9.log.20260101-000000.gz", "");
    scratch_write(APP "/9.logger", "");
    ck_assert_int_eq(unlink(APP "/11.log"), 0); /* it is being rotated */

    ck_assert_int_eq(prune(APP "/10.log"), 0);
    assert_holds(APP, "10.log 9.logger");
    assert_holds(LINKS, "c d e");
}

START_TEST(newest_log_stays_if_the_run_has_none) {
    add_log(APP, "1.log", "a");
    add_log(APP, "2.log", "b");
    ck_assert_int_eq(prune(APP "/3.log"), 0);
    assert_holds(APP, "2.log");
    assert_holds(LINKS, "b");
}

START_TEST(directory_that_was_replaced_by_a_link_is_not_followed) {
    add_log("/mnt/other", "0.log", "a");
    add_log("/mnt/other", "1.log", "b");
    scratch_mkdir("/mnt/pods/shop_web_uid");
    ck_assert_int_eq(symlink("/mnt/other", APP), 0);
    ck_assert_int_lt(prune(APP "/1.log"), 0);
    ck_assert_str_eq(error.message, "cannot open " APP ": it is behind a link");
    assert_holds("/mnt/other", "0.log 1.log");
}

START_TEST(other_directories_are_left_alone) {
    static const char *const directories[] = {"/mnt/pods/shop_web_other/app", "/mnt/pods/shop_web_uid/two", "/mnt/etc"};
    _cleanup_free_ char *path = xasprintf("%s/1.log", directories[_i]);

    add_log(directories[_i], "0.log", "a");
    add_log(directories[_i], "1.log", "b");
    ck_assert_int_eq(prune(path), 0);
    assert_holds(directories[_i], "0.log 1.log");
}

START_TEST(read_only_directory_is_named) {
    add_log(APP, "0.log", "a");
    add_log(APP, "1.log", "b");
    ck_assert_int_eq(mount(NULL, "/mnt", NULL, MS_REMOUNT | MS_RDONLY, NULL), 0);
    ck_assert_int_lt(prune(APP "/1.log"), 0);
    ck_assert_str_eq(error.message, "cannot remove " APP "/0.log: Read-only file system");
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_test(tests, older_logs_go_with_their_rotated_parts_and_links);
    tcase_add_test(tests, newest_log_stays_if_the_run_has_none);
    tcase_add_test(tests, directory_that_was_replaced_by_a_link_is_not_followed);
    tcase_add_loop_test(tests, other_directories_are_left_alone, 0, 3);
    tcase_add_test(tests, read_only_directory_is_named);
    return scratch_run("logs", tests);
}
