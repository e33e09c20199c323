#include "agent/runtime/log-tail.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "agent/base/file.h"
#include "agent/runtime/logs.h"
#include "basic/text.h"

#define HEADER_FIELDS 3
/* In "2026-12-31T21:50:24.123456789Z". */
#define TIME_OF_DAY_OFFSET 11
#define TIME_TEXT_MAX 40
/* Lines that follow each other within this many seconds are one burst, as those of a crash dump are. */
#define BURST_GAP_SEC 0.5
/* A burst that begins with none of the known words is taken for a dump from this length on. */
#define PLAIN_DUMP_LINES_MIN 100

/* A line that the runtime has split, so far. */
typedef struct PartialLine {
    char text[LOG_LINE_MAX + 2];
    size_t length;
} PartialLine;

static void partial_add(PartialLine *line, const char *text, const char *end) {
    for (; text < end && line->length <= LOG_LINE_MAX; text++)
        if (*text)
            line->text[line->length++] = *text;
        else
            for (const char *escape = "\\x00"; *escape && line->length <= LOG_LINE_MAX; escape++)
                line->text[line->length++] = *escape;
}

static void partial_finish(PartialLine *line, Strv *lines) {
    if (line->length > 0 && line->text[line->length - 1] == '\r')
        line->length--;
    line->text[line->length] = '\0';
    line->length = 0;
    *APPEND(lines->items, lines->n) = text_escape(line->text, LOG_LINE_MAX);
}

/* What is not in the format counts as a whole line. */
static void parse_record(const char *record, const char *end, PartialLine partials[static 2], Strv *lines) {
    const char *fields[HEADER_FIELDS + 1] = {record};
    size_t n = 0;

    for (const char *space = NULL; n < HEADER_FIELDS && (space = memchr(fields[n], ' ', (size_t)(end - fields[n])));)
        fields[++n] = space + 1;

    bool has_header =
        n == HEADER_FIELDS && fields[2] - fields[1] == sizeof "stdout" && memcmp(fields[1], "std", 3) == 0;
    PartialLine *line = &partials[has_header && fields[1][3] == 'e'];

    partial_add(line, has_header ? fields[HEADER_FIELDS] : record, end);
    if (!has_header || *fields[2] != 'P')
        partial_finish(line, lines);
}

/* The second of its day, or -1. */
static double record_time(const char *record, size_t length) {
    char text[TIME_TEXT_MAX] = "", *rest = text + TIME_OF_DAY_OFFSET - 1;
    double seconds = 0;

    memcpy(text, record, MIN(length, sizeof text - 1));
    for (const char *separator = "T::"; *separator; separator++) {
        if (*rest != *separator)
            return -1;
        seconds = seconds * 60 + strtod(rest + 1, &rest);
    }
    return seconds;
}

size_t log_parse(const char *text, size_t size, Strv *lines) {
    PartialLine partials[2] = {0}; /* of stdout and stderr */
    size_t burst = lines->n;
    double last = -1;

    for (size_t at = 0; at < size;) {
        const char *newline = memchr(text + at, '\n', size - at);
        size_t length = newline ? (size_t)(newline - text) - at : size - at;
        double time = record_time(text + at, length);

        if (time - last > BURST_GAP_SEC)
            burst = lines->n;
        last = time;
        parse_record(text + at, text + at + length, partials, lines);
        at += length + 1;
    }
    FOREACH(line, partials, ELEMENTSOF(partials))
        if (line->length > 0)
            partial_finish(line, lines);
    return burst;
}

size_t log_find_dump(const Strv *lines, size_t burst) {
    /* Of Go, the JVM, Python, Rust, C++ and the sanitizers. */
    static const char *const openings[] = {
        "panic: *",
        "fatal error: *",
        "SIG[A-Z]*: *",
        "Exception in thread *",
        "# A fatal error has been detected*",
        "Traceback (most recent call last)*",
        "Fatal Python error: *",
        "thread * panicked at *",
        "terminate called *",
        "==*==ERROR: *",
    };

    for (size_t i = lines->n; i-- > burst;)
        FOREACH(opening, openings + 0, ELEMENTSOF(openings))
            if (fnmatch(*opening, lines->items[i], 0) == 0)
                return i;
    return lines->n - burst >= PLAIN_DUMP_LINES_MIN ? burst : LOG_NO_DUMP;
}

Strv log_excerpt(const LogTail *log, LogShare head, LogShare end) {
    const Strv *all = &log->lines;
    size_t first = all->n, next = log->dump;
    Strv lines = {0};

    for (size_t size = 0; first > 0 && all->n - first < end.n_lines; first--)
        if ((size += strlen(all->items[first - 1]) + 1) > end.size)
            break;
    for (size_t size = 0; next < first && lines.n < head.n_lines; next++) {
        if ((size += strlen(all->items[next]) + 1) > head.size)
            break;
        strv_push(&lines, all->items[next]);
    }
    if (lines.n > 0 && next < first)
        *APPEND(lines.items, lines.n) = xasprintf("[%zu lines left out]", first - next);
    for (; first < all->n; first++)
        strv_push(&lines, all->items[first]);
    return lines;
}

/* Reads whole records backwards from buffer + *start, and moves *start to the first. Returns 1 if that was all. */
static int read_end(int directory, const char *name, char *buffer, size_t *start) {
    _cleanup_close_ int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode) || st.st_nlink > 1)
        return -EMLINK;

    size_t size = MIN((size_t)st.st_size, *start);
    char *piece = buffer + *start - size;
    ssize_t n = pread(fd, piece, size, st.st_size - (off_t)size);
    if (n < 0)
        return -errno;

    bool is_whole = size == (size_t)st.st_size;
    const char *newline = is_whole ? NULL : memchr(piece, '\n', size);
    *start = (size_t)((newline ? newline + 1 : piece) - buffer);
    return is_whole;
}

/* The kubelet rotates N.log to N.log.DATE, and compresses all but the newest of those. */
static char *find_rotated(int directory, const char *name) {
    _cleanup_free_ char *prefix = xasprintf("%s.", name);
    _cleanup_(strv_done) Strv names = {0};
    const char *newest = NULL;

    (void)directory_list_at(directory, ".", &names, &(Error){0});
    FOREACH(each, names.items, names.n)
        if (text_is_made_of(startswith(*each, prefix), DIGITS "-", 32))
            newest = *each;
    return xstrdup(newest);
}

static int read_tail(const char *directory, const char *name, LogTail *log) {
    _cleanup_close_ int fd = logs_open_directory(directory);
    _cleanup_free_ char *buffer = xcalloc(LOG_READ_MAX, 1);
    size_t start = LOG_READ_MAX;

    int r = fd < 0 ? fd : read_end(fd, name, buffer, &start);
    if (r < 0 && r != -ENOENT)
        return r;

    _cleanup_free_ char *rotated = fd >= 0 && r != 0 ? find_rotated(fd, name) : NULL;
    if (rotated)
        r = read_end(fd, rotated, buffer, &start);

    log->dump = log_find_dump(&log->lines, log_parse(buffer + start, LOG_READ_MAX - start, &log->lines));
    /* The burst began before what was read. */
    if (log->dump == 0 && r == 0)
        log->dump = LOG_NO_DUMP;
    return 0;
}

int log_read_tail(const PodRef *pod, const Instance *instance, LogTail *ret, Error *error) {
    _cleanup_free_ char *directory = logs_directory(pod, instance);
    LogTail log = {0};

    if (!directory)
        return error_set(error, -EINVAL, "%s is not where the kubelet keeps this container's log", instance->log_path);

    int r = read_tail(directory, strrchr(instance->log_path, '/') + 1, &log);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %s", instance->log_path,
                         r == -ELOOP || r == -ENOTDIR || r == -EMLINK ? "it is behind a link, or is no plain file"
                                                                      : strerror(-r));
    *ret = log;
    return 0;
}
