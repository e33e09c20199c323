#include "agent/manifest/container-logs.h"

#include <stdio.h>

#define START "==== START "
#define START_OF_LOG START "logs for container "

size_t log_filter_resume(LogFilter *filter, char *piece) {
    memcpy(piece, filter->held, filter->n_held);
    return filter->n_held;
}

bool log_filter_is_in_log(const LogFilter *filter) {
    return filter->end_mark[0];
}

static bool is_start_mark(const char *line, size_t length) {
    return length > strlen(START_OF_LOG) && length < LOG_MARK_MAX &&
           memcmp(line, START_OF_LOG, strlen(START_OF_LOG)) == 0;
}

/* Whether a line, without its line break, belongs to a log. A log that lacks its last line break has the end mark on
 * the same line. */
static bool take_line(LogFilter *filter, const char *line, size_t length) {
    if (log_filter_is_in_log(filter)) {
        size_t n = strlen(filter->end_mark);

        if (length >= n && memcmp(line + length - n, filter->end_mark, n) == 0)
            filter->end_mark[0] = 0;
        return true;
    }
    if (filter->is_within_line || !is_start_mark(line, length))
        return false;
    (void)snprintf(filter->end_mark, sizeof filter->end_mark, "==== END %.*s", (int)(length - strlen(START)),
                   line + strlen(START));
    return true;
}

/* Of a line that goes on in the next piece, as much is held back as could be a mark. Gives how much to pass on. */
static size_t hold_back(LogFilter *filter, const char *rest, size_t length) {
    filter->n_held = MIN(length, sizeof filter->held);
    memcpy(filter->held, rest + length - filter->n_held, filter->n_held);
    filter->is_within_line |= length > filter->n_held;
    return log_filter_is_in_log(filter) ? 0 : length - filter->n_held;
}

size_t log_filter_apply(LogFilter *filter, char *piece, size_t size, bool is_last) {
    char *out = piece;

    filter->n_held = 0;
    for (const char *line = piece, *end = piece + size; line < end;) {
        const char *line_break = memchr(line, '\n', (size_t)(end - line));
        size_t length = (size_t)((line_break ? line_break : end) - line), n_kept = 0;

        if (line_break || is_last) {
            n_kept = take_line(filter, line, length) ? 0 : length;
            filter->is_within_line = false;
        } else
            n_kept = hold_back(filter, line, length);

        memmove(out, line, n_kept);
        out += n_kept;
        if (!line_break)
            break;
        *out++ = '\n';
        line = line_break + 1;
    }
    return (size_t)(out - piece);
}
