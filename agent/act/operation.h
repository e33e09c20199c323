/* Carries out the steps that the policy lists for a pod: each once at a time, and again after a pause if it fails. */
#pragma once

#include "agent/base/child.h"
#include "agent/base/http.h"
#include "agent/daemon/manager.h"
#include "cri/cri.h"

struct Operation {
    Entry *entry;
    Step step;
    LIST_ENTRY(Operation) link;

    bool wanted, running;
    uint64_t n_tries;
    usec_t began_usec, retry_usec;
    usec_t view_after_usec; /* it is not run again on a view of the runtime that is older than this */

    /* At most one is in use. */
    ApiCall *api;
    CriCall *cri;
    Http *http;
    Child *child;
};

void operations_sync(Entry *entry, const Outcome *outcome);
void operations_cancel(Entry *entry);

/* For the files that implement the steps. */
void operation_finish(Operation *operation, StepResult result, const char *message);

void step_confirm(Operation *operation);
void step_evict(Operation *operation);
void step_hook(Operation *operation);
void step_stop(Operation *operation);
void step_remove(Operation *operation);
void step_stop_sandbox(Operation *operation);
void step_wipe(Operation *operation);
void step_thaw(Operation *operation);
