/* Carries out one pod's steps on the real node. When each is tried, and when it is dropped, is up to the step queue,
 * whose handlers these functions are. */
#pragma once

#include "agent/driver/step-queue.h"
#include "agent/kube/api.h"
#include "agent/kube/node.h"
#include "cri/cri.h"

/* The pod as it is known now. All of it is borrowed, until the loop runs again. */
typedef struct Subject {
    const Pod *pod;
    const Policy *policy;
    const RuntimeView *view;
    const Config *config;
    const History *history;
    const Node *node;
} Subject;

/* All of it is borrowed, and it must outlive its operations. */
typedef struct Executor {
    Api *api;
    const CriTransport *runtime;
    Subject (*subject)(void *userdata);
    /* Reads the pod, the Node and the containers anew, and then calls step_queue_confirmed(), but not from within. */
    void (*confirm)(void *userdata);
    /* Sees to it that a cordon is undone after this span, whatever becomes of the daemon. -EBUSY while another holds.
     */
    int (*arrange_uncordon)(void *userdata, usec_t span_usec, Error *error);
    void *userdata;
} Executor;

void executor_start(const Executor *executor, QueuedStep *queued);
bool operation_is_unsent(const Operation *operation);
void operation_free(Operation *operation);
