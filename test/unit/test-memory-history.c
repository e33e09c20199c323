/* Which shape a history of memory has, and that a doubtful one has none. */
#include "policy/model/memory-history.h"
#include "test/unit/support/scratch.h"

/* The memory moves in a straight line to so many MiB. */
typedef struct Leg {
    unsigned seconds, mib;
} Leg;

static MemoryHistory follow(const Leg *legs, size_t n, unsigned every, unsigned noise_mib) {
    MemoryHistory history = {0};
    unsigned start = 0, now = 0, turn = 0;

    for (size_t i = 1; i < n && legs[i].mib != 0; start += legs[i++].seconds)
        for (; now < start + legs[i].seconds; now += every) {
            double share = (double)(now - start) / legs[i].seconds;
            double mib = legs[i - 1].mib + share * ((double)legs[i].mib - legs[i - 1].mib);

            memory_history_add(&history, USEC_PER_DAY + now * USEC_PER_SEC,
                               (uint64_t)(mib * MIB) + MIB * noise_mib * (turn++ * 3 % 5) / 4);
        }
    memory_history_add(&history, USEC_PER_DAY + start * USEC_PER_SEC, 100 * MIB);
    return history;
}

#define WEEK (7 * 24 * 3600)

/* Each ends in a kill at 100 MiB. */
static const struct {
    Leg legs[6];
    unsigned every, noise_mib;
    double mib_per_minute; /* 0 for no growth */
    bool is_spike;
} shapes[] = {
    {{{0, 10}, {30, 100}}, 1, 0, 180, false},
    {{{0, 10}, {60, 90}}, 1, 10, 80, false},
    {{{0, 10}, {WEEK, 100}}, 60, 0, 90.0 / WEEK * 60, false},
    {{{0, 10}, {WEEK, 10}, {600, 100}}, 10, 0, 9, false},
    {{{0, 80}, {3600, 100}}, 60, 2, 0.33, false},
    /* A start, a flat line and a spike. */
    {{{0, 5}, {60, 40}, {120, 40}}, 5, 3, 0, true},
    {{{0, 40}, {WEEK, 40}}, 60, 5, 0, true},
    {{{0, 40}, {60, 40}, {3, 100}}, 1, 0, 0, true},
    /* It is not the growth that reaches the limit. */
    {{{0, 10}, {120, 50}}, 2, 0, 0, true},
    /* Too fast for a leak and too slow for a spike; always at the limit; a saw. */
    {{{0, 40}, {60, 40}, {9, 100}}, 1, 0, 0, false},
    {{{0, 97}, {600, 97}}, 10, 2, 0, false},
    {{{0, 30}, {30, 95}, {1, 30}, {30, 95}, {1, 30}, {30, 100}}, 1, 0, 0, false},
    /* Too little was seen. */
    {{{0, 10}, {5, 10}}, 1, 0, 0, false},
    {{{0, 10}, {100, 10}}, 60, 0, 0, false},
};

START_TEST(shape_is_found) {
    MemoryHistory history =
        follow(shapes[_i].legs, ELEMENTSOF(shapes[_i].legs), shapes[_i].every, shapes[_i].noise_mib);
    MemoryRise growth = memory_history_find_growth(&history);
    double wanted = shapes[_i].mib_per_minute;

    ck_assert_double_eq_tol((double)growth.per_minute / MIB, wanted, wanted / 5 + 1e-9);
    if (wanted == 0)
        ck_assert_int_eq(memory_history_find_spike(&history).span_usec != 0, shapes[_i].is_spike);
}

START_TEST(chart_is_even_in_time) {
    MemoryHistory history = {0};

    memory_history_add(&history, USEC_PER_DAY, MIB);
    ck_assert_ptr_null(memory_history_format(&history));
    memory_history_add(&history, USEC_PER_DAY + 38 * USEC_PER_SEC, MIB);
    memory_history_add(&history, USEC_PER_DAY + 39 * USEC_PER_SEC, 2 * MIB);

    _cleanup_free_ char *text = memory_history_format(&history);
    ck_assert_uint_eq(strlen(text), MEMORY_CHART_POINTS * strlen("1048576 ") - 1);
    ck_assert(endswith(text, " 1048576 2097152"));
}

int main(void) {
    TCase *tests = tcase_create("memory-history");

    tcase_add_loop_test(tests, shape_is_found, 0, ELEMENTSOF(shapes));
    tcase_add_test(tests, chart_is_even_in_time);
    return scratch_run("memory-history", tests);
}
