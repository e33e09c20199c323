/* Reading the end of a hostile log, and the bounds of what is kept. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/log-tail.h"
#include "agent/store/record.h"
#include "agent/store/saved-logs.h"
#include "basic/size.h"
#include "test/unit/support/scratch.h"

#define APP "/mnt/pods/shop_web_uid/app"
#define LOG APP "/0.log"
#define SAVED "/mnt/saved"
#define OUT "2026-01-01T00:00:00Z stdout "
#define ERR "2026-01-01T00:00:00Z stderr "

static PodRef pod = {
    .namespace = (char *)"shop", .name = (char *)"web", .uid = (char *)"uid", .runtime_uid = (char *)"uid"};
static Error error;

static int read_tail(size_t max_lines, Strv *lines) {
    _cleanup_(log_tail_done) LogTail log = {0};

    int r = log_read_tail(&pod, &(Instance){.name = (char *)"app", .log_path = (char *)LOG}, &log, &error);
    *lines = log_excerpt(&log, (LogShare){2, SIZE_MAX}, (LogShare){max_lines, SIZE_MAX});
    return r;
}

static void assert_tail(size_t max_lines, const char *expected) {
    _cleanup_(strv_done) Strv lines = {0};

    ck_assert_msg(read_tail(max_lines, &lines) == 0, "%s", error.message);
    _cleanup_free_ char *all = strv_join(&lines, "|");
    ck_assert_str_eq(string_or(all, ""), expected);
}

static const char *const tails[][2] = {
    {"", ""},
    {OUT "F 1\n" OUT "F 2\n" ERR "F 3\n" OUT "F 4\n", "2|3|4"},
    {OUT "P a\n" ERR "F b\n" OUT "F c\r\n" OUT "P unfinished", "b|ac|unfinished"},
    {OUT "F \033[2J\a\xff\n" OUT "F \n", "\\x1b[2J\\x07\\xff|"},
    {"no header\n", "no header"},
};

START_TEST(lines_are_joined_and_escaped) {
    scratch_write(LOG, tails[_i][0]);
    assert_tail(3, tails[_i][1]);
}

#define LATER "2026-01-01T00:00:07.25Z stderr F "

static const struct {
    const char *start;
    unsigned n_more;
    const char *kept;
} dumps[] = {
    {OUT "F served\n" OUT "F panic: oh\n" OUT "F a\n", 5, "3|4"},
    {OUT "F served\n" LATER "served\n" LATER "panic: oh\n" LATER "a\n", 5, "panic: oh|a|[3 lines left out]|3|4"},
    {OUT "F served\n" LATER "panic: oh\n", 3, "panic: oh|0|1|2"},
    {OUT "F served\n" LATER "out of cheese\n", 600, "out of cheese|0|[597 lines left out]|598|599"},
    {OUT "F served\n" LATER "out of cheese\n", 50, "48|49"},
};

START_TEST(head_of_a_dump_is_kept) {
    _cleanup_free_ char *text = xstrdup(dumps[_i].start);

    for (unsigned line = 0; line < dumps[_i].n_more; line++)
        string_extend(&text, "", LATER "%u\n", line);
    scratch_write(LOG, text);
    assert_tail(2, dumps[_i].kept);
}

START_TEST(tail_reaches_into_the_rotated_file) {
    scratch_write(LOG ".20260101-000000.gz", OUT "F packed\n");
    scratch_write(LOG ".20260101-000100", OUT "F 1\n" OUT "P 2\n");
    scratch_write(LOG, OUT "F 3\n");
    assert_tail(9, "1|23");
}

START_TEST(huge_line_is_cut) {
    _cleanup_(strv_done) Strv lines = {0};

    scratch_write(LOG, "");
    ck_assert_int_eq(truncate(LOG, 100 * MIB), 0);
    ck_assert_int_eq(read_tail(9, &lines), 0);
    ck_assert_uint_eq(lines.n, 1);
    ck_assert_ptr_nonnull(startswith(lines.items[0], "\\x00\\x00"));
    ck_assert_uint_le(strlen(lines.items[0]), LOG_LINE_MAX + 8);
}

START_TEST(nothing_but_a_plain_file_is_read) {
    Strv lines = {0};

    scratch_write("/mnt/secret/0.log", "secret\n");
    scratch_mkdir(_i == 3 ? "/mnt/pods/shop_web_uid" : APP);
    if (_i == 0)
        ck_assert_int_eq(symlink("/mnt/secret/0.log", LOG), 0);
    else if (_i == 1)
        ck_assert_int_eq(link("/mnt/secret/0.log", LOG), 0);
    else if (_i == 2)
        ck_assert_int_eq(mkfifo(LOG, 0600), 0);
    else
        ck_assert_int_eq(symlink("/mnt/secret", APP), 0);
    ck_assert_int_lt(read_tail(9, &lines), 0);
    ck_assert_str_eq(error.message, "cannot read " LOG ": it is behind a link, or is no plain file");
}

static int save(const char *uid, unsigned run, uint64_t max_use) {
    _cleanup_free_ char *id = xasprintf("%u", run), *line = xasprintf("%6000s", "");

    pod.uid = (char *)uid;
    return saved_logs_add(SAVED, (LogBounds){max_use, USEC_PER_DAY}, &pod, &(Instance){.name = (char *)"app", .id = id},
                          &(SavedText){"exited", &(Strv){0}, &(Strv){.items = &line, .n = 1}}, &error);
}

static size_t count_saved(void) {
    _cleanup_(strv_done) Strv paths = {0};

    ck_assert_int_eq(saved_logs_find(SAVED, "shop", "web", &paths, &error), 0);
    return paths.n;
}

START_TEST(one_pod_does_not_push_out_the_others) {
    ck_assert_int_eq(save("first", 0, MIB), 0);
    for (unsigned run = 0; run < 200; run++)
        ck_assert_int_eq(save("second", run, MIB), 0);
    ck_assert_uint_eq(count_saved(), 1 + SAVED_LOGS_PER_POD);
    saved_logs_forget(SAVED, &pod);
    ck_assert_uint_eq(count_saved(), 1);
}

START_TEST(size_and_age_are_bounded) {
    _cleanup_(strv_done) Strv paths = {0};

    for (unsigned run = 0; run < 9; run++)
        ck_assert_int_eq(save("uid", run, 32 * KIB), 0);
    ck_assert_int_eq(saved_logs_find(SAVED, "shop", "web", &paths, &error), 0);
    ck_assert_uint_eq(paths.n, 3);

    ck_assert_int_eq(utimensat(AT_FDCWD, paths.items[0], (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    ck_assert_uint_eq(saved_logs_prune(SAVED, (LogBounds){MIB, USEC_PER_DAY}), 2);
    ck_assert_uint_eq(saved_logs_prune(SAVED, (LogBounds){0, USEC_PER_DAY}), 0);
    ck_assert_uint_eq(count_saved(), 0);
}

/* Installed agents have written such files, under such names. */
START_TEST(log_of_format_2_is_found_and_read) {
    _cleanup_(strv_done) Strv paths = {0};
    _cleanup_json_ cJSON *log = NULL;

    ck_assert_int_eq(saved_logs_find(SOURCE_DIR "/test/fixtures/state-v2/logs", "shop", "web", &paths, &error), 0);
    ck_assert_uint_eq(paths.n, 1);
    ck_assert_int_eq(record_read(paths.items[0], &log, &error), 0);
    ck_assert_str_eq(json_string(log, "container"), "app");
    ck_assert_str_eq(json_string(json_first(json_get(log, "lines")), ""), "last words");
}

START_TEST(the_last_free_space_is_left_to_the_state) {
    ck_assert_int_eq(mount(NULL, "/mnt", NULL, MS_REMOUNT, "size=16m"), 0);
    ck_assert_int_eq(save("uid", 0, MIB), -ENOSPC);
    ck_assert_uint_eq(count_saved(), 0);
}

static const struct {
    const char *text;
    int64_t bytes; /* -1 if it is refused */
} sizes[] = {
    {"0", 0},  {"4096", 4 * KIB}, {"64M", 64 * MIB}, {"64Mi", 64 * MIB}, {"64 MiB", 64 * MIB}, {"", -1},
    {"M", -1}, {"-1M", -1},       {"1.5G", -1},      {"64m", -1},        {"64MB", -1},         {"99999999999T", -1},
};

START_TEST(sizes_are_read_or_refused) {
    uint64_t bytes = 0, again = 0;

    ck_assert_int_eq(size_parse(sizes[_i].text, &bytes) ? (int64_t)bytes : -1, sizes[_i].bytes);
    ck_assert(size_parse(size_format_exact(bytes).text, &again) && again == bytes);
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_loop_test(tests, lines_are_joined_and_escaped, 0, ELEMENTSOF(tails));
    tcase_add_loop_test(tests, head_of_a_dump_is_kept, 0, ELEMENTSOF(dumps));
    tcase_add_test(tests, tail_reaches_into_the_rotated_file);
    tcase_add_test(tests, huge_line_is_cut);
    tcase_add_loop_test(tests, nothing_but_a_plain_file_is_read, 0, 4);
    tcase_add_test(tests, one_pod_does_not_push_out_the_others);
    tcase_add_test(tests, size_and_age_are_bounded);
    tcase_add_test(tests, log_of_format_2_is_found_and_read);
    tcase_add_test(tests, the_last_free_space_is_left_to_the_state);
    tcase_add_loop_test(tests, sizes_are_read_or_refused, 0, ELEMENTSOF(sizes));
    return scratch_run("saved-logs", tests);
}
