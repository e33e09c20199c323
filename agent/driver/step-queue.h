/* Sees through the steps that the policy lists for one pod: each once at a time, and again after a pause if it fails.
 *
 * A step that has not left the process is dropped when it is no longer listed, when its send-by time has come, and on
 * step_queue_recall(). One that has left is seen through, since its effect cannot be called back. */
#pragma once

#include <sys/queue.h>

#include "policy/reconcile.h"

typedef enum QueuedStepState {
    QUEUED_STEP_WAITING, /* for the time of its next try, or for a newer view */
    QUEUED_STEP_RUNNING,
    QUEUED_STEP_FINISHED, /* it has had its result, and has not been listed since */
} QueuedStepState;

typedef enum DropReason {
    DROP_UNLISTED,
    DROP_RECALLED,
    DROP_TOO_OLD,
    DROP_RELEASED,
    N_DROP_REASONS,
} DropReason;

typedef struct StepQueue StepQueue;
/* One try of a step. The program that carries the steps defines it. */
typedef struct Operation Operation;

/* One step, from when it is first listed until it is no longer. */
typedef struct QueuedStep {
    StepQueue *queue;
    Step step;
    QueuedStepState state;
    Operation *operation; /* set by the start handler, and cleared after the cancel handler */
    LIST_ENTRY(QueuedStep) link;

    uint64_t n_tries;
    usec_t began_usec, retry_usec;
    usec_t view_after_usec; /* it is not run again on a view of the runtime that is older than this */
} QueuedStep;

typedef struct StepHandlers {
    usec_t (*now)(void *userdata);
    /* The view of the runtime is no older than this. */
    usec_t (*view_usec)(void *userdata);
    /* A step has changed the runtime, and is not tried again before the view shows that. */
    void (*refresh_view)(void *userdata);
    /* Has step_queue_expire() called by then at the latest. */
    void (*expire_at)(void *userdata, usec_t when);

    /* Begins a try, which ends with step_queue_finish(). That may be called from within. */
    void (*start)(void *userdata, QueuedStep *queued);
    /* Whether the try can still be called back. */
    bool (*is_unsent)(const Operation *operation);
    /* Stops what is left of the try, and frees it. */
    void (*cancel)(Operation *operation);
    /* Comes before all else that follows from a result. It may be NULL. */
    void (*note_result)(void *userdata, const QueuedStep *queued, StepResult result, const char *message);
} StepHandlers;

struct StepQueue {
    const StepHandlers *handlers;
    void *userdata;
    /* Each step that was listed gets one result. This must not call the queue. */
    void (*finished)(void *userdata, const QueuedStep *queued, StepResult result, const char *message);
    void *finished_userdata;
    LIST_HEAD(, QueuedStep) steps;
};

/* The messages of STEP_DROPPED. */
extern const char *const drop_messages[N_DROP_REASONS];

bool step_only_reads(StepKind kind);

/* Takes the whole list of what is wanted now. Returns when to be given it again, or USEC_INFINITY. */
usec_t step_queue_sync(StepQueue *queue, const Step *steps, size_t n_steps);
/* Ends the try of a step that is running. */
void step_queue_finish(QueuedStep *queued, StepResult result, const char *message);
/* Ends the try of STEP_CONFIRM, if there is one. */
void step_queue_confirmed(StepQueue *queue, bool ok, const char *message);
/* Drops each step whose send-by time has come. */
void step_queue_expire(StepQueue *queue);
/* Drops each step with an effect that has not left the process. */
void step_queue_recall(StepQueue *queue);
/* Cuts short the saving of any log. */
void step_queue_stop_saving(StepQueue *queue);
/* Cancels all steps, with no results. */
void step_queue_clear(StepQueue *queue);
