/* Private to the executor: one step, from when it is first listed until it is no longer. */
#pragma once

#include <sys/queue.h>

#include "agent/act/executor.h"
#include "agent/base/child.h"
#include "agent/base/http.h"
#include "agent/base/loop.h"
#include "agent/kube/peers.h"

typedef enum OperationState {
    OPERATION_WAITING, /* for the time of its next try, or for a newer view */
    OPERATION_RUNNING,
    OPERATION_FINISHED, /* it has had its result, and has not been listed since */
} OperationState;

typedef struct Operation {
    Executor *executor;
    Step step;
    OperationState state;
    LIST_ENTRY(Operation) link;

    uint64_t n_tries;
    usec_t began_usec, retry_usec;
    usec_t view_after_usec; /* it is not run again on a view of the runtime that is older than this */
    Timer send_by_timer;

    /* At most one is in use. */
    ApiCall *api;
    PeersCheck *peers;
    CriCall *cri;
    Http *http;
    Child *child;

    /* Of the present try. */
    char *frozen_uid;     /* the pod that the child may have frozen */
    char *failure;        /* of a part that does not end it */
    unsigned n_redirects; /* that its hook has followed */
} Operation;

struct Executor {
    Api *api;
    const CriTransport *runtime;
    ExecutorHandlers handlers;
    LIST_HEAD(, Operation) operations;
};

Subject operation_subject(const Operation *operation);
void operation_finish(Operation *operation, StepResult result, const char *message);

/* api-steps.c */
void step_check_order(Operation *operation);
void step_probe_eviction(Operation *operation);
void step_evict(Operation *operation);
/* runtime-steps.c */
void step_exec_hook(Operation *operation, const Hook *hook);
void step_stop(Operation *operation);
void step_remove(Operation *operation);
void step_stop_sandbox(Operation *operation);
/* hook-steps.c */
void step_hook(Operation *operation);
/* log-steps.c */
void step_save_log(Operation *operation);
/* wipe-steps.c */
void step_wipe(Operation *operation);
void step_thaw(Operation *operation);
