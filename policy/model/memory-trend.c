/* Spikes and garbage come and go, while a leak lifts the floor under them. So growth is steady if the lowest sample has
 * risen from each period to the next. Leaks take seconds or weeks, so this is tried with periods of every length. */
#include "policy/model/memory-trend.h"

#define SHORTEST_PERIOD_USEC (150 * USEC_PER_MSEC)
/* Three rises with periods this long take about 20 s. */
#define SUSTAINED_PERIOD_USEC (8 * USEC_PER_SEC)
/* Longer than the time between two samples. */
#define RISING_USEC (2500 * USEC_PER_MSEC)
/* Growth that comes in steps does not fall evenly into the periods. */
#define UNEVENNESS_MAX 1.5

#define STEP_DIVISOR 400
#define FALL_PERCENT 3
#define PEAK_MARGIN_PERCENT 5
#define PEAK_KEPT_USEC USEC_PER_HOUR

uint64_t memory_trend_step(uint64_t limit) {
    return limit / STEP_DIVISOR;
}

static usec_t period_usec(size_t scale) {
    return SHORTEST_PERIOD_USEC << scale;
}

static void note_floors(MemoryTrend *trend, uint64_t own, usec_t now) {
    for (size_t scale = 0; scale < TREND_SCALES; scale++) {
        TrendPeriod *periods = trend->periods[scale];

        if (periods->began_usec != 0 && now < periods->began_usec + period_usec(scale)) {
            periods->floor = MIN(periods->floor, own);
            continue;
        }
        memmove(periods + 1, periods, (TREND_PERIODS - 1) * sizeof *periods);
        *periods = (TrendPeriod){now, own};
    }
}

static void note_fall(MemoryTrend *trend, const MemorySample *sample, usec_t now) {
    if (now >= trend->fell_usec + PEAK_KEPT_USEC)
        trend->peak = 0;
    trend->high = MAX(trend->high, sample->own);
    if (trend->high - sample->own <= sample->limit / 100 * FALL_PERCENT)
        return;
    trend->peak = MAX(trend->peak, trend->high);
    trend->high = sample->own;
    trend->fell_usec = now;
}

static bool note_move(MemoryTrend *trend, const MemorySample *sample, usec_t now) {
    uint64_t step = memory_trend_step(sample->limit);

    if (sample->own > trend->mark + step)
        trend->rose_usec = now;
    else if (sample->own + step >= trend->mark)
        return false;
    trend->mark = sample->own;
    return true;
}

/* In bytes per microsecond. */
static double pace_between(const TrendPeriod *older, const TrendPeriod *newer) {
    if (older->began_usec == 0 || newer->floor <= older->floor)
        return 0;
    return (double)(newer->floor - older->floor) / (double)(newer->began_usec - older->began_usec);
}

static double steady_pace(const TrendPeriod *periods) {
    double pace = pace_between(&periods[TREND_PERIODS - 1], periods);

    for (size_t i = 1; i < TREND_PERIODS; i++)
        pace = MIN(pace, UNEVENNESS_MAX * pace_between(&periods[i], &periods[i - 1]));
    return pace;
}

/* Between two collections garbage grows as steadily as a leak. Periods that have no fall among them cannot tell the
 * two apart, until the run is well past the level from which it came down before. */
static bool may_be_garbage(const MemoryTrend *trend, const TrendPeriod *periods, const MemorySample *sample) {
    uint64_t margin = MIN(sample->limit / 100 * PEAK_MARGIN_PERCENT, memory_sample_room(*sample));

    return trend->peak != 0 && trend->fell_usec < periods[TREND_PERIODS - 2].began_usec &&
           sample->own <= trend->peak + margin;
}

/* A forecast reaches no further ahead than the growth has been watched, so the wobble of a plateau predicts nothing.
 * The shortest periods that reach the limit give the pace, since they are the first to show that it has changed. */
static void forecast(const MemoryTrend *trend, MemorySample *sample, usec_t now) {
    double room = (double)memory_sample_room(*sample);

    for (size_t scale = 0; scale < TREND_SCALES && !sample->is_sustained; scale++) {
        const TrendPeriod *periods = trend->periods[scale];
        double pace = steady_pace(periods), watched_usec = (double)(now - periods[TREND_PERIODS - 1].began_usec);

        if (pace * watched_usec <= room || may_be_garbage(trend, periods, sample))
            continue;
        if (sample->full_in_usec == 0)
            sample->full_in_usec = (usec_t)(room / pace) + 1;
        sample->is_sustained = period_usec(scale) >= SUSTAINED_PERIOD_USEC;
    }
}

bool memory_trend_update(MemoryTrend *trend, MemorySample *sample, uint64_t percent, usec_t now) {
    bool is_over = memory_sample_is_over(*sample, percent), has_moved = note_move(trend, sample, now);

    note_floors(trend, sample->own, now);
    note_fall(trend, sample, now);

    sample->full_in_usec = 0;
    sample->is_sustained = false;
    sample->is_rising = is_over && now < trend->rose_usec + RISING_USEC;
    if (is_over)
        forecast(trend, sample, now);

    bool is_news = is_over != trend->was_over || sample->is_rising != trend->was_rising || (is_over && has_moved);
    trend->was_over = is_over;
    trend->was_rising = sample->is_rising;
    return is_news;
}
