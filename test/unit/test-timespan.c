#include "agent/base/child.h"
#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "basic/text.h"
#include "basic/timespan.h"
#include "test/unit/support/scratch.h"

#define N_RANDOM_SPANS 300
#define EXIT_NO_ORACLE 127

typedef struct Answer {
    bool done;
    int status;
    usec_t span;
} Answer;

static int run_systemd_analyze(void *text) {
    execlp("env", "env", "LC_ALL=C", "systemd-analyze", "timespan", "--", (char *)text, NULL);
    return EXIT_NO_ORACLE;
}

/* The second line is "us: NUMBER". */
static void take_answer(void *userdata, int status, const char *output) {
    const char *line = strstr(output, "s: ");

    *(Answer *)userdata = (Answer){true, status, line ? strtoull(line + 3, NULL, 10) : 0};
}

static void compare_with_systemd(const char *text) {
    _cleanup_free_ char *copy = xstrdup(text);
    Answer answer = {0};
    ChildJob job = {run_systemd_analyze, copy, .output_max = KIB, .done = take_answer, .userdata = &answer};
    Child *child = NULL;
    usec_t span = 0, again = 0;

    ck_assert_int_eq(child_start(&child, &job), 0);
    ck_assert(loop_run_until(&answer.done, USEC_PER_MINUTE));
    ck_assert_msg(answer.status != EXIT_NO_ORACLE, "systemd-analyze is not installed");

    int r = timespan_parse(text, &span);
    ck_assert_msg((r == 0) == (answer.status == 0), "\"%s\": we give %d, and systemd %d", text, r, answer.status);
    if (r < 0)
        return;
    ck_assert_msg(span == answer.span, "\"%s\": we give %" PRIu64 ", and systemd %" PRIu64, text, span, answer.span);
    ck_assert_int_eq(timespan_parse(FORMAT_SPAN(span), &again), 0);
    ck_assert_uint_eq(again, span);
}

START_TEST(corners_agree_with_systemd) {
    /* clang-format off */
    static const char *const texts[] = {
        "", " ", "0", "5", "5m", "5M", "5 min", "5mins", "5Min", "1h30m", "1h 30", "1 2", "1.5h", ".5s", "5.", "5.s", ".",
        "1.2.3", "1.2 .3", "1s.5", "+5", "+.5", "+ 5", "-5", "-0", "1s-1s", "1s+1s", "1,5s", "1e3", "0x10", "010", "s",
        "\t5s ", "infinity", " infinity ", "infinity 1", "Infinity", "0.0000001s", "1.999999999y", "1ns", "1\xc2\xb5s",
        "1\xce\xbcs", "584541y", "584542y", "584541y 584541y", "9223372036854775807us", "9223372036854775808us",
        "99999999999999999999",
    };
    /* clang-format on */

    FOREACH(text, texts, ELEMENTSOF(texts))
        compare_with_systemd(*text);
}

#define PICK(words) (words)[(size_t)rand_r(&seed) % ELEMENTSOF(words)]

START_TEST(random_spans_agree_with_systemd) {
    static const char *const numbers[] = {"0",   "1",    "7",    "59",        "007", "1000000",
                                          "1.5", "0.25", ".125", "3.3333333", "+2"};
    static const char *const gaps[] = {"", "", "", " ", "\t "};
    static const char *const units[] = {
        "",       "us",      "usec",  "ms",     "msec", "s",     "sec",   "second", "seconds", "m", "min",
        "minute", "minutes", "h",     "hr",     "hour", "hours", "d",     "day",    "days",    "w", "week",
        "weeks",  "M",       "month", "months", "y",    "year",  "years", "S",      "secs",    "x",
    };
    unsigned seed = 1;

    for (int i = 0; i < N_RANDOM_SPANS; i++) {
        _cleanup_free_ char *text = NULL;

        for (int parts = 1 + i % 3; parts > 0; parts--) {
            string_extend(&text, PICK(gaps), "%s", numbers[(size_t)(i * parts) % ELEMENTSOF(numbers)]);
            string_extend(&text, "", "%s", PICK(gaps));
            string_extend(&text, "", "%s", PICK(units));
        }
        compare_with_systemd(text);
    }
}

START_TEST(spans_are_printed_in_their_largest_units) {
    ck_assert(streq(FORMAT_SPAN(0), "0"));
    ck_assert(streq(FORMAT_SPAN(90 * USEC_PER_SEC + 1000), "1min 30s 1ms"));
    ck_assert(streq(FORMAT_SPAN(USEC_INFINITY), "infinity"));
}

int main(void) {
    TCase *tests = tcase_create("timespan");

    tcase_add_test(tests, corners_agree_with_systemd);
    tcase_add_test(tests, random_spans_agree_with_systemd);
    tcase_add_test(tests, spans_are_printed_in_their_largest_units);
    return scratch_run("timespan", tests);
}
