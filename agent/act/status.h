/* Writes conditions and answers to a pod's status, one patch at a time. */
#pragma once

#include "agent/kube/api.h"
#include "policy/reconcile.h"

typedef struct StatusWriter StatusWriter;

typedef struct StatusHandlers {
    /* A patch has ended. pod is the object from the reply, or NULL; refusal is set once, if all tries are refused. */
    void (*finished)(void *userdata, const cJSON *pod, const char *refusal);
    void *userdata;
} StatusHandlers;

/* Sends the patch unless one is under way, or has just failed. Returns when to be given it again, or USEC_INFINITY.
 * *slot holds a writer for as long as there is something to write. */
usec_t status_write(Api *api, StatusWriter **slot, const Pod *pod, const StatusPatch *patch,
                    const StatusHandlers *handlers);
void status_cancel(StatusWriter **slot);
