/* Carries out the steps that the policy lists for one pod: each once at a time, and again after a pause if it fails.
 *
 * A step that has not left the process is dropped when it is no longer listed, when its send-by time has come, and on
 * executor_recall(). One that has left is seen through, since its effect cannot be called back. */
#pragma once

#include "agent/kube/api.h"
#include "cri/cri.h"
#include "policy/reconcile.h"

typedef struct Executor Executor;

/* The pod as it is known now. All of it is borrowed, until the loop runs again. */
typedef struct Subject {
    const Pod *pod;
    const Policy *policy;
    const RuntimeView *view;
    usec_t view_usec; /* the view is no older than this */
    const Config *config;
    const History *history;
} Subject;

typedef struct ExecutorHandlers {
    Subject (*subject)(void *userdata);
    /* Reads the pod, the Node and the containers anew, and then calls executor_confirmed(), but not from within. */
    void (*confirm)(void *userdata);
    /* A step has changed the runtime, and is not tried again before the view shows that. */
    void (*refresh_view)(void *userdata);
    /* Each step that was listed gets one result. This must not call the executor. */
    void (*finished)(void *userdata, const Step *step, StepResult result, const char *message);
    void *userdata;
} ExecutorHandlers;

/* The adapters are borrowed. */
Executor *executor_new(Api *api, const CriTransport *runtime, const ExecutorHandlers *handlers);
/* Cancels all steps, with no results. */
void executor_free(Executor *executor);

/* Takes the whole list of what is wanted now. Returns when to be given it again, or USEC_INFINITY. */
usec_t executor_sync(Executor *executor, const Step *steps, size_t n_steps);
/* Drops each step with an effect that has not left the process. */
void executor_recall(Executor *executor);
/* Cuts short the saving of any log. */
void executor_stop_saving(Executor *executor);
void executor_confirmed(Executor *executor, bool ok, const char *message);
