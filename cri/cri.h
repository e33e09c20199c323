/* Calls to the container runtime, over a transport that the caller provides.
 *
 * A call occupies a slot, which is NULL again when its handler runs. The handler always runs later, never from within
 * the function that starts the call, and what it is given is valid only until it returns. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct CriCall CriCall;

typedef struct CriTransport {
    /* Sends a framed request, which it copies, and reports through cri_call_receive() and cri_call_finish(). The result
     * is for close(), which is called only for a call that has not been finished. */
    void *(*open)(void *context, const char *method, const uint8_t *request, size_t size, uint64_t timeout_usec,
                  CriCall *call);
    void (*close)(void *stream);
    bool (*is_sent)(const void *stream);
    void *context;
} CriTransport;

void cri_call_receive(CriCall *call, const uint8_t *data, size_t size);
/* grpc_status is -1 where none came, and CRI_UNSENT where the request never left the process, or the runtime
 * refused it before it looked at it. */
#define CRI_UNSENT (-2)
void cri_call_finish(CriCall *call, int grpc_status, const char *message);

typedef struct CriPod {
    const char *namespace, *name, *uid;
} CriPod;

typedef enum CriState {
    CRI_CREATED,
    CRI_RUNNING,
    CRI_EXITED,
    CRI_UNKNOWN,
} CriState;

typedef struct CriContainer {
    CriPod pod;
    const char *id, *sandbox_id, *name;
    uint32_t attempt;
    uint64_t created_usec;
    CriState state;
} CriContainer;

typedef struct CriSandbox {
    CriPod pod;
    const char *id;
    uint32_t attempt;
    bool ready;
} CriSandbox;

typedef struct CriStatus {
    CriState state;
    uint64_t started_usec, finished_usec;
    int32_t exit_code;
    const char *reason, *message, *log_path;
} CriStatus;

typedef enum CriEventKind {
    CRI_EVENT_CHANGED,
    CRI_EVENT_EXITING, /* the process has ended; CRI does not show it yet */
    CRI_EVENT_EXITED,  /* CRI is about to show it */
} CriEventKind;

/* Only the members for its call are set. Lists leave out what the kubelet did not make. */
typedef struct CriReply {
    int error; /* 0; -ENOENT, -EOPNOTSUPP or -EREMOTEIO from the runtime; -EIO without an answer */
    const char *message;
    bool unsent;

    const char *runtime_name, *runtime_version;
    const CriContainer *containers;
    const CriSandbox *sandboxes;
    const CriPod *pods;
    size_t n;
    CriStatus status;
    const char *event_id; /* with this set, the call goes on */
    CriEventKind event_kind;
} CriReply;

typedef struct CriRequest {
    const CriTransport *transport;
    CriCall **slot;
    uint64_t timeout_usec; /* 0 for none */
    void (*handler)(void *userdata, const CriReply *reply);
    void *userdata;
} CriRequest;

void cri_version(CriRequest request);
/* Each filter may be NULL. */
void cri_list_containers(CriRequest request, const char *pod_uid, const char *id);
void cri_list_sandboxes(CriRequest request, const char *pod_uid);
void cri_container_status(CriRequest request, const char *id);
void cri_stop_container(CriRequest request, const char *id, uint64_t grace_sec);
void cri_remove_container(CriRequest request, const char *id);
void cri_stop_sandbox(CriRequest request, const char *id);
/* The command's exit code is in status.exit_code. */
void cri_exec(CriRequest request, const char *id, char **command, size_t n_command, uint64_t timeout_sec);
/* Without credentials. */
void cri_pull_image(CriRequest request, const char *image);
/* containerd's own event stream. CRI's GetContainerEvents is not used: some versions share its events out among the
 * subscribers, which would take them from the kubelet. The handler must not cancel the call. */
void cri_subscribe(CriRequest request);
/* On the kubelet's pod-resources socket. The pods have no UID. */
void cri_list_kubelet_pods(CriRequest request);

bool cri_call_is_sent(const CriCall *call);
void cri_cancel(CriCall **slot);
