/* Keeps a current view of the runtime's containers. CRI's list and status calls are the truth, and containerd's events
 * only say which pod to read again. Without them, or with PODMEND_RUNTIME_WATCH=poll, all is listed each second. */
#pragma once

#include "agent/runtime/table.h"

typedef struct Runtime Runtime;

typedef struct RuntimeHandlers {
    /* Its view has changed, or was read again on request. */
    void (*changed)(void *userdata, RuntimePod *pod);
    void (*exiting)(void *userdata, const char *id);
    /* The answer to runtime_look_up(), where the runtime has no such container. */
    void (*unknown)(void *userdata, const char *id);
    void (*state)(void *userdata, bool up, const char *detail);
    void *userdata;
} RuntimeHandlers;

/* locate() gives the socket's path, and is asked again at each attempt to connect. */
Runtime *runtime_new(const char *(*locate)(void *userdata), const RuntimeHandlers *handlers);
void runtime_free(Runtime *runtime);

const CriTransport *runtime_transport(const Runtime *runtime);
/* The names must be valid. The pod stays until its owner is set to NULL and runtime_refresh() finds it empty. */
RuntimePod *runtime_acquire(Runtime *runtime, const CriPod *name, void *owner);
RuntimePod *runtime_find(const Runtime *runtime, const char *id);
void runtime_refresh(Runtime *runtime, RuntimePod *pod);
void runtime_look_up(Runtime *runtime, const char *id);
