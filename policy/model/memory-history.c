#include "policy/model/memory-history.h"

#define TICK_USEC (100 * USEC_PER_MSEC)
#define TICKS_PER_SEC 10

/* Growth is judged by the means of four equal parts of its span, which even out a garbage collector's sawtooth. */
#define N_PARTS 4
#define GROWTH_TICKS_MIN (15 * TICKS_PER_SEC)
/* From one part to the next: of the last value, and of the gain over all parts. */
#define STEP_OF_LAST_MIN 0.025
#define STEP_OF_GAIN_MIN 0.15
#define STEP_OF_GAIN_MAX 0.55

#define SPIKE_OF_LAST_MIN 0.15
/* From the first sample that shows it, and from the last that does not. Samples are up to a minute apart. */
#define SPIKE_SEEN_TICKS_MAX (5 * TICKS_PER_SEC)
#define SPIKE_TICKS_MAX (75 * TICKS_PER_SEC)
#define FLAT_TICKS_MIN (8 * TICKS_PER_SEC)
/* A line counts as flat if it stays within this share of the spike that follows. */
#define FLAT_OF_SPIKE_MAX 0.33

static const MemoryPoint *last_point(const MemoryHistory *history) {
    return &history->points[history->n - 1];
}

/* The point whose loss leaves the smallest gap for its age. */
static MemoryPoint *least_needed(MemoryHistory *history) {
    MemoryPoint *found = NULL;
    double least = 0;

    FOREACH(point, history->points + 1, history->n - 2) {
        double loss = (double)(point[1].ticks - point[-1].ticks) / (last_point(history)->ticks - point->ticks);

        if (!found || loss < least) {
            found = point;
            least = loss;
        }
    }
    return found;
}

void memory_history_add(MemoryHistory *history, usec_t usec, uint64_t bytes) {
    if (history->n == 0)
        history->first_usec = usec;
    if (history->n == MEMORY_HISTORY_MAX)
        REMOVE(history->points, history->n, least_needed(history));

    uint64_t ticks = usec_sub(usec, history->first_usec) / TICK_USEC;
    if (history->n > 0)
        ticks = MAX(ticks, last_point(history)->ticks + UINT64_C(1));
    history->points[history->n++] = (MemoryPoint){(uint32_t)ticks, (uint32_t)MIN(bytes / KIB, UINT32_MAX)};
}

usec_t memory_history_span(const MemoryHistory *history) {
    return history->n > 0 ? last_point(history)->ticks * TICK_USEC : 0;
}

/* On the line from the point before this one. */
static double value_before(const MemoryPoint *point, double ticks) {
    return point->kib -
           ((double)point->kib - point[-1].kib) * (point->ticks - ticks) / (point->ticks - point[-1].ticks);
}

static double mean_between(const MemoryHistory *history, double from, double to) {
    double area = 0;

    FOREACH(point, history->points + 1, history->n - 1) {
        double begin = MAX(from, point[-1].ticks), end = MIN(to, point->ticks);

        if (begin < end)
            area += (end - begin) * value_before(point, (begin + end) / 2);
    }
    return area / (to - from);
}

static bool has_sample_between(const MemoryHistory *history, double from, double to) {
    FOREACH(point, history->points + 0, history->n - 1)
        if (point->ticks >= from && point->ticks < to)
            return true;
    return false;
}

/* The smallest step from one part to the next, or 0 if the memory has not grown steadily from this point on. */
static double rate_steadiness(const MemoryHistory *history, const MemoryPoint *start, double *ret_gain) {
    const MemoryPoint *last = last_point(history);
    double part = (double)(last->ticks - start->ticks) / N_PARTS, means[N_PARTS], least = last->kib, most = 0;

    for (size_t i = 0; i < N_PARTS; i++) {
        double from = start->ticks + part * (double)i;

        if (!has_sample_between(history, from, from + part))
            return 0;
        means[i] = mean_between(history, from, from + part);
        if (i > 0) {
            least = MIN(least, means[i] - means[i - 1]);
            most = MAX(most, means[i] - means[i - 1]);
        }
    }
    /* One tooth of a saw is no leak. */
    FOREACH(earlier, history->points + 0, start - history->points)
        if (earlier->kib > means[N_PARTS - 2])
            return 0;

    double gain = *ret_gain = means[N_PARTS - 1] - means[0];
    /* The growth has to be what has reached the limit, and not a spike on top of it. */
    bool arrives = last->kib - means[N_PARTS - 1] <= MAX(gain / 2, last->kib * SPIKE_OF_LAST_MIN);
    bool is_even = least >= gain * STEP_OF_GAIN_MIN && most <= gain * STEP_OF_GAIN_MAX;

    return arrives && is_even && least >= last->kib * STEP_OF_LAST_MIN ? least : 0;
}

MemoryRise memory_history_find_growth(const MemoryHistory *history) {
    MemoryRise rise = {0};
    double best = 0, gain = 0;

    FOREACH(start, history->points + 0, history->n) {
        uint32_t ticks = last_point(history)->ticks - start->ticks;
        double steadiness = ticks >= GROWTH_TICKS_MIN ? rate_steadiness(history, start, &gain) : 0;

        if (steadiness <= best)
            continue;
        best = steadiness;
        rise = (MemoryRise){
            .from = start->kib * KIB,
            .span_usec = ticks * TICK_USEC,
            .per_minute = (uint64_t)(gain * KIB * N_PARTS / (N_PARTS - 1) / ticks * TICKS_PER_SEC * 60),
        };
    }
    return rise;
}

/* The rise, if the line is flat up to this point, and for at least twice as long as what follows. */
static MemoryRise spike_after(const MemoryHistory *history, const MemoryPoint *end) {
    const MemoryPoint *last = last_point(history), *start = end;
    uint32_t low = end->kib, high = end->kib, ticks = last->ticks - end->ticks;

    for (; start != history->points; start--) {
        uint32_t lower = MIN(low, start[-1].kib), higher = MAX(high, start[-1].kib);

        if (higher - lower > ((double)last->kib - higher) * FLAT_OF_SPIKE_MAX)
            break;
        low = lower;
        high = higher;
    }
    if (ticks > SPIKE_TICKS_MAX || end->ticks - start->ticks < MAX(FLAT_TICKS_MIN, 2 * ticks) ||
        (double)last->kib - high < last->kib * SPIKE_OF_LAST_MIN)
        return (MemoryRise){0};
    return (MemoryRise){end->kib * KIB, ticks * TICK_USEC, .flat_usec = (end->ticks - start->ticks) * TICK_USEC};
}

MemoryRise memory_history_find_spike(const MemoryHistory *history) {
    for (size_t i = history->n; i-- > 1;) {
        if (last_point(history)->ticks - history->points[i].ticks > SPIKE_SEEN_TICKS_MAX)
            break;

        MemoryRise rise = spike_after(history, &history->points[i - 1]);
        if (rise.span_usec != 0)
            return rise;
    }
    return (MemoryRise){0};
}

char *memory_history_format(const MemoryHistory *history) {
    const MemoryPoint *next = history->points + 1;
    char *text = NULL;

    for (unsigned i = 0; history->n > 1 && i < MEMORY_CHART_POINTS; i++) {
        double ticks = (double)last_point(history)->ticks * i / (MEMORY_CHART_POINTS - 1);

        while (next->ticks < ticks)
            next++;
        string_extend(&text, " ", "%" PRIu64, (uint64_t)value_before(next, ticks) * KIB);
    }
    return text;
}
