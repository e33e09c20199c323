/* Work that may block, done in a child process. */
#pragma once

#include "basic/base.h"

typedef struct Child Child;

typedef struct ChildJob {
    /* Runs in the child, whose exit status it returns. It may also exec. What it writes to descriptor 1 is collected;
     * 0 and 2 are /dev/null, and all others are closed. */
    int (*run)(void *argument);
    void *argument;
    int input_fd; /* becomes descriptor 0, unless it is 0 */
    size_t output_max;
    usec_t timeout_usec; /* 0 for none */
    bool finish_on_stop; /* SIGTERM is ignored, so that a short write is not cut off when the unit stops */
    /* status is the exit status, or -ETIMEDOUT, -EFBIG, or -EINTR for another signal. */
    void (*done)(void *userdata, int status, const char *output);
    void *userdata;
} ChildJob;

/* *slot holds the child while it runs, and is NULL again when done() is called. All that is started asynchronously
 * follows this pattern. On failure done() is not called. */
int child_start(Child **slot, const ChildJob *job);
/* Kills and reaps it, if there is one; done() is not called. */
void child_cancel(Child **slot);
