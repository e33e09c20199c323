/* Private to the executor: one try of a step. */
#pragma once

#include "agent/act/executor.h"
#include "agent/act/start-check.h"
#include "agent/base/child.h"
#include "agent/base/http.h"
#include "agent/base/loop.h"
#include "agent/kube/peers.h"

struct Operation {
    const Executor *executor;
    QueuedStep *queued;
    Step step; /* its ID is borrowed */

    /* At most one is in use. */
    ApiCall *api;
    PeersCheck *peers;
    CriCall *cri;
    Http *http;
    Child *child;

    StartInquiry *inquiry;
    cJSON *quotas;         /* their list, while the pod is read */
    Strv services;         /* that select the pod, and are still to be asked about */
    bool is_last_endpoint; /* of one that has been */
    char *frozen_uid;      /* the pod that the child may have frozen */
    char *failure;         /* of a part that does not end it */
    unsigned n_redirects;  /* that its hook has followed */
};

Subject operation_subject(const Operation *operation);
/* done() gets the operation. */
void operation_get(Operation *operation, const char *path, void (*done)(void *userdata, const ApiReply *reply));
/* This frees the operation. */
void operation_finish(Operation *operation, StepResult result, const char *message);

/* api-steps.c */
void step_check_order(Operation *operation);
void step_probe_eviction(Operation *operation);
void step_evict(Operation *operation);
void step_cordon(Operation *operation);
/* quota-check.c */
void step_check_quota(Operation *operation);
/* service-check.c */
void step_check_services(Operation *operation);
/* start-check.c */
void step_check_start(Operation *operation);
/* runtime-steps.c */
void step_exec_hook(Operation *operation, const Hook *hook);
void step_stop(Operation *operation);
void step_remove(Operation *operation);
void step_stop_sandbox(Operation *operation);
/* hook-steps.c */
void step_hook(Operation *operation);
/* log-steps.c */
void step_save_log(Operation *operation);
/* node-steps.c */
void step_wipe(Operation *operation);
void step_thaw(Operation *operation);
void step_check_devices(Operation *operation);
void step_check_standstill(Operation *operation);
