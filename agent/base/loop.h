/* The one event loop, its timers, and the clocks. */
#pragma once

#include <systemd/sd-event.h>

#include "basic/base.h"

typedef void (*Callback)(void *userdata);

/* Made on first use. */
sd_event *loop_get(void);
void loop_free(void);
/* For commands: runs the loop until *done is set or the span has passed, and returns *done. */
bool loop_run_until(const bool *done, usec_t timeout_usec);

/* Fires once. It must not move in memory between timer_init() and timer_done(). */
typedef struct Timer {
    sd_event_source *source;
    sd_event_source *at_once; /* in place of source, while it is set to 0 */
    Callback callback;
    void *userdata;
} Timer;

void timer_init(Timer *timer, Callback callback, void *userdata);
void timer_done(Timer *timer);
void timer_set(Timer *timer, usec_t after_usec);
/* As timer_set(), but never later than it is already set to. */
void timer_advance(Timer *timer, usec_t after_usec);
void timer_stop(Timer *timer);
bool timer_is_set(const Timer *timer);

/* For periodic work: the span, shortened to end on a tick that all such work shares, so that one wake-up serves it all.
 * Ticks are 10 s apart, and the span must be at least that. */
usec_t tick_within(usec_t span_usec);

static inline usec_t timespec_to_usec(struct timespec time) {
    return (usec_t)time.tv_sec * USEC_PER_SEC + (usec_t)time.tv_nsec / NSEC_PER_USEC;
}

usec_t clock_monotonic(void);
usec_t clock_wall(void);
/* The ledger's timeline: the monotonic clock plus an offset that carries it across reboots. */
usec_t clock_now(void);
void clock_set_offset(int64_t offset_usec);
usec_t clock_from_monotonic(usec_t monotonic_usec);
/* Where a wall-clock time falls on the timeline, going by its age. The future counts as now. */
usec_t clock_from_wall(usec_t wall_usec);
/* When the node booted, by the wall clock. */
usec_t clock_boot_wall(void);
const char *clock_boot_id(void);

/* Between half of the span and all of it, so that nodes do not move in step. */
usec_t jitter(usec_t span_usec);
