/* The end of a run's log, which is hostile text in a directory that a container may be able to write to. */
#pragma once

#include "basic/strv.h"
#include "policy/model/pod.h"

#define LOG_READ_MAX MIB
#define LOG_LINE_MAX (2 * KIB)

/* May block. Gives the last lines, oldest first, escaped as by text_escape(). A run without a log has none. */
int log_read_tail(const PodRef *pod, const Instance *instance, size_t max_lines, Strv *ret, Error *error);
/* Adds the lines in a piece of a log in CRI's format, "TIME STREAM TAG TEXT". */
void log_parse(const char *text, size_t size, Strv *lines);
/* Drops the oldest lines until so many are left, of at most so many bytes with a newline each. */
void log_trim(Strv *lines, size_t max_lines, size_t max_bytes);
