/* The saved ends of logs: a file per run, in the envelope of record.h. All of this may block. */
#pragma once

#include "agent/base/file.h"
#include "agent/base/json.h"
#include "policy/model/pod.h"

#define SAVED_LOGS_DIR STATE_DIR "/logs"
#define SAVED_LOG_MAX (256 * KIB) /* of text; also at most a quarter of max_use */
#define SAVED_LOGS_PER_POD 10
/* Left free for the state files, without which no action starts. */
#define SAVED_LOGS_KEEP_FREE (16 * MIB)

typedef struct LogBounds {
    uint64_t max_use;
    usec_t max_age_usec;
} LogBounds;

typedef struct SavedText {
    const char *summary; /* how the run ended */
    const Strv *termination_message, *lines;
} SavedText;

/* Older logs give way. */
int saved_logs_add(const char *directory, LogBounds bounds, const PodRef *pod, const Instance *instance,
                   const SavedText *saved, Error *error);
/* Removes what is beyond the bounds. Returns the number that are left. */
size_t saved_logs_prune(const char *directory, LogBounds bounds);
/* Removes those of this pod, but not of others that had its name. */
void saved_logs_forget(const char *directory, const PodRef *pod);
/* The paths of the logs of all pods that had this name, oldest first. Each file holds uid, container, attempt,
 * saved_usec (by the wall clock), summary, lines and, where there was one, termination_message. */
int saved_logs_find(const char *directory, const char *namespace, const char *name, Strv *ret, Error *error);
