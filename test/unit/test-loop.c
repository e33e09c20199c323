/* Timers on the real loop. */
#include <sys/eventfd.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "test/unit/support/scratch.h"

static Timer timer;
static unsigned n_fired;
static bool repeats;

static void on_timer(_unused_ void *userdata) {
    ck_assert(!timer_is_set(&timer));
    n_fired++;
    if (repeats)
        timer_set(&timer, 0);
}

static int on_input(_unused_ sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *n_inputs) {
    ++*(unsigned *)n_inputs;
    return 0;
}

static void run_what_is_due(void) {
    while (sd_event_run(loop_get(), 0) > 0)
        continue;
}

static void setup(void) {
    timer_init(&timer, on_timer, NULL);
}

static void teardown(void) {
    timer_done(&timer);
    loop_free();
}

START_TEST(timer_that_is_due_at_once_fires_once_from_the_loop) {
    timer_set(&timer, USEC_PER_HOUR);
    timer_advance(&timer, 0);
    timer_advance(&timer, 0);
    timer_advance(&timer, USEC_PER_HOUR);
    ck_assert(timer_is_set(&timer) && n_fired == 0);
    run_what_is_due();
    ck_assert(!timer_is_set(&timer) && n_fired == 1);
}

START_TEST(timer_that_is_due_at_once_can_be_put_off_stopped_and_freed) {
    timer_set(&timer, 0);
    if (_i == 0)
        timer_set(&timer, USEC_PER_HOUR);
    else if (_i == 1)
        timer_stop(&timer);
    else
        timer_done(&timer);
    run_what_is_due();
    ck_assert(timer_is_set(&timer) == (_i == 0) && n_fired == 0);
}

START_TEST(busy_timer_and_steady_input_take_turns) {
    _cleanup_close_ int fd = eventfd(1, EFD_CLOEXEC);
    sd_event_source *source = NULL;
    unsigned n_inputs = 0;

    ck_assert_int_ge(sd_event_add_io(loop_get(), &source, fd, EPOLLIN, on_input, &n_inputs), 0);
    repeats = true;
    timer_set(&timer, 0);
    for (unsigned i = 0; i < 90; i++)
        ck_assert_int_gt(sd_event_run(loop_get(), 0), 0);
    ck_assert_msg(n_fired >= 29 && n_inputs >= 29, "%u timers, %u inputs", n_fired, n_inputs);
    sd_event_source_disable_unref(source);
}

START_TEST(tick_is_the_last_within_the_span) {
    const usec_t tick = 10 * USEC_PER_SEC, span = 3 * tick;
    usec_t before = clock_monotonic(), wait = tick_within(span), after = clock_monotonic();

    ck_assert(wait > span - tick && wait <= span);
    ck_assert_uint_le((after + wait) % tick, after - before);
}

int main(void) {
    TCase *tests = tcase_create("timers");

    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, timer_that_is_due_at_once_fires_once_from_the_loop);
    tcase_add_loop_test(tests, timer_that_is_due_at_once_can_be_put_off_stopped_and_freed, 0, 3);
    tcase_add_test(tests, busy_timer_and_steady_input_take_turns);
    tcase_add_test(tests, tick_is_the_last_within_the_span);
    return scratch_run("loop", tests);
}
