/* Takes out the containers' logs that `kubectl cluster-info dump` prints between its lists. They may hold any bytes. */
#pragma once

#include "basic/base.h"

/* Enough for the line that names a container, its pod and its namespace. */
#define LOG_MARK_MAX 512

/* It starts as zero. */
typedef struct LogFilter {
    bool is_within_line;         /* of the objects' text */
    char end_mark[LOG_MARK_MAX]; /* of the log that is being left out, or empty */
    char held[LOG_MARK_MAX];     /* the end of the last piece, which may be the start of a mark */
    size_t n_held;
} LogFilter;

/* Puts what the last call has held back at the start of the next piece, and gives its size. */
size_t log_filter_resume(LogFilter *filter, char *piece);
/* Filters a piece of the file in place, and gives its new size. Line breaks stay, so that lines keep their numbers. */
size_t log_filter_apply(LogFilter *filter, char *piece, size_t size, bool is_last);
bool log_filter_is_in_log(const LogFilter *filter);
