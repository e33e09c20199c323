/* The end of a run's log, which is hostile text in a directory that a container may be able to write to. */
#pragma once

#include "basic/strv.h"
#include "policy/model/pod.h"

#define LOG_READ_MAX MIB
#define LOG_LINE_MAX (2 * KIB)

#define LOG_NO_DUMP SIZE_MAX

typedef struct LogTail {
    Strv lines;  /* oldest first, and escaped as by text_escape() */
    size_t dump; /* the first line of the crash dump that it ends with, or LOG_NO_DUMP */
} LogTail;

/* At most so many lines, of at most so many bytes with a newline each. */
typedef struct LogShare {
    size_t n_lines, size;
} LogShare;

static inline void log_tail_done(LogTail *log) {
    strv_done(&log->lines);
}

/* May block. A run without a log has no lines. */
int log_read_tail(const PodRef *pod, const Instance *instance, LogTail *ret, Error *error);
/* Adds the lines in a piece of a log in CRI's format, "TIME STREAM TAG TEXT". Returns the first of the last burst. */
size_t log_parse(const char *text, size_t size, Strv *lines);
size_t log_find_dump(const Strv *lines, size_t burst);
/* The last lines, after the first of the dump where they do not reach back to those. The caller frees the result. */
Strv log_excerpt(const LogTail *log, LogShare head, LogShare end);
