#include "agent/base/loop.h"

#include <signal.h>
#include <sys/random.h>
#include <systemd/sd-id128.h>
#include <time.h>

#define TICK_USEC (10 * USEC_PER_SEC)

static sd_event *loop;
static int64_t timeline_offset_usec;

/* These calls fail only for want of memory or descriptors. */
static void must(int r) {
    if (r < 0)
        abort();
}

sd_event *loop_get(void) {
    if (!loop) {
        (void)signal(SIGPIPE, SIG_IGN);
        must(sd_event_new(&loop));
    }
    return loop;
}

void loop_free(void) {
    loop = sd_event_unref(loop);
}

bool loop_run_until(const bool *done, usec_t timeout_usec) {
    usec_t deadline = usec_add(clock_monotonic(), timeout_usec);

    for (usec_t left = timeout_usec; !*done && left > 0; left = usec_sub(deadline, clock_monotonic()))
        if (sd_event_run(loop_get(), MIN(left, USEC_PER_HOUR)) < 0)
            break;
    return *done;
}

static int on_timer(_unused_ sd_event_source *source, _unused_ uint64_t usec, void *userdata) {
    Timer *timer = userdata;

    timer->callback(timer->userdata);
    return 0;
}

static int on_at_once(_unused_ sd_event_source *source, void *userdata) {
    Timer *timer = userdata;

    timer->at_once = sd_event_source_disable_unref(timer->at_once);
    timer->callback(timer->userdata);
    return 0;
}

void timer_init(Timer *timer, Callback callback, void *userdata) {
    *timer = (Timer){.callback = callback, .userdata = userdata};
    /* An accuracy of 0 would mean 250 ms. */
    must(sd_event_add_time(loop_get(), &timer->source, CLOCK_MONOTONIC, USEC_INFINITY, 1, on_timer, timer));
    timer_stop(timer);
}

void timer_done(Timer *timer) {
    timer->at_once = sd_event_source_disable_unref(timer->at_once);
    timer->source = sd_event_source_disable_unref(timer->source);
}

/* A timer that is due at once would still go through the kernel's timer and an interrupt, and a deferred source does
 * not. It is made anew each time, since one that is used again keeps its old place in the queue, ahead of all input. */
void timer_set(Timer *timer, usec_t after_usec) {
    timer_stop(timer);
    if (after_usec > 0) {
        (void)sd_event_source_set_time(timer->source, usec_add(clock_monotonic(), after_usec));
        (void)sd_event_source_set_enabled(timer->source, SD_EVENT_ONESHOT);
    } else if (timer->source)
        must(sd_event_add_defer(loop_get(), &timer->at_once, on_at_once, timer));
}

void timer_advance(Timer *timer, usec_t after_usec) {
    usec_t due = 0;

    if (timer->at_once)
        return;
    if (!timer_is_set(timer) || sd_event_source_get_time(timer->source, &due) < 0 ||
        due > usec_add(clock_monotonic(), after_usec))
        timer_set(timer, after_usec);
}

void timer_stop(Timer *timer) {
    timer->at_once = sd_event_source_disable_unref(timer->at_once);
    (void)sd_event_source_set_enabled(timer->source, SD_EVENT_OFF);
}

bool timer_is_set(const Timer *timer) {
    return timer->at_once || sd_event_source_get_enabled(timer->source, NULL) > 0;
}

usec_t tick_within(usec_t span_usec) {
    return span_usec - (clock_monotonic() + span_usec) % TICK_USEC;
}

static usec_t clock_read(clockid_t clock) {
    struct timespec now;

    must(clock_gettime(clock, &now));
    return timespec_to_usec(now);
}

usec_t clock_monotonic(void) {
    return clock_read(CLOCK_MONOTONIC);
}

usec_t clock_wall(void) {
    return clock_read(CLOCK_REALTIME);
}

usec_t clock_from_monotonic(usec_t monotonic_usec) {
    return monotonic_usec + (usec_t)timeline_offset_usec;
}

usec_t clock_now(void) {
    return clock_from_monotonic(clock_monotonic());
}

void clock_set_offset(int64_t offset_usec) {
    timeline_offset_usec = offset_usec;
}

usec_t clock_from_wall(usec_t wall_usec) {
    return usec_sub(clock_now(), usec_sub(clock_wall(), wall_usec));
}

usec_t clock_boot_wall(void) {
    return usec_sub(clock_wall(), clock_read(CLOCK_BOOTTIME));
}

const char *clock_boot_id(void) {
    static char text[SD_ID128_STRING_MAX];
    sd_id128_t id;

    if (!*text && sd_id128_get_boot(&id) >= 0)
        (void)sd_id128_to_string(id, text);
    return text;
}

usec_t jitter(usec_t span_usec) {
    uint64_t chance = 0;

    if (getrandom(&chance, sizeof chance, GRND_NONBLOCK) < 0)
        chance = clock_monotonic();
    return span_usec - chance % (span_usec / 2 + 1);
}
