#include "agent/store/rescue.h"
#include "test/unit/support/scratch.h"

#define NEWER "podmend-state 999 x\n{}\n"

static Error error;

static void write_rescue(void) {
    _cleanup_(labels_done) Labels files = {0};

    labels_set(&files, "node", "budget");
    labels_set(&files, "paused", "");
    labels_set(&files, "pods/a", "history");
    ck_assert_int_eq(rescue_write("rescue", &files, &error), 0);
}

static void assert_text(const char *path, const char *expected) {
    _cleanup_free_ char *text = NULL;

    ck_assert_msg(file_read(path, KIB, &text, NULL, &error) == 0, "%s", error.message);
    ck_assert_str_eq(text, expected);
}

START_TEST(files_are_moved_back_once) {
    scratch_write("rescue.partial/pods/left-by-a-crash", "old");
    write_rescue();
    ck_assert_int_eq(rescue_restore("rescue", "state", &error), 0);
    assert_text("state/node", "budget");
    assert_text("state/paused", "");
    assert_text("state/pods/a", "history");
    ck_assert(!scratch_exists("state/pods/left-by-a-crash"));
    ck_assert(!scratch_exists("rescue") && !scratch_exists("rescue.partial"));

    ck_assert_int_eq(rescue_restore("rescue", "fresh", &error), 0);
    ck_assert(!scratch_exists("fresh"));
}

START_TEST(a_newer_format_is_not_overwritten) {
    const char *path = _i == 0 ? "state/node" : "state/pods/other";

    write_rescue();
    scratch_write(path, NEWER);
    ck_assert_int_eq(rescue_restore("rescue", "state", &error), -EPROTONOSUPPORT);
    assert_text(path, NEWER);
    ck_assert(!scratch_exists("state/pods/a"));
}

START_TEST(a_failed_move_keeps_the_rescue_whole) {
    write_rescue();
    scratch_write("state/pods", "not a folder");
    ck_assert_int_eq(rescue_restore("rescue", "state", &error), -ENOTDIR);
    assert_text("rescue/node", "budget");
    assert_text("rescue/pods/a", "history");
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_test(tests, files_are_moved_back_once);
    tcase_add_loop_test(tests, a_newer_format_is_not_overwritten, 0, 2);
    tcase_add_test(tests, a_failed_move_keeps_the_rescue_whole);
    return scratch_run("rescue", tests);
}
