#include "cri/cri.h"

#include <cri.pb-c.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cri/grpc.h"

#define RUNTIME "/runtime.v1.RuntimeService/"
#define EXEC_REPLY_MAX ((size_t)64 * 1024)
#define LABEL_POD_UID "io.kubernetes.pod.uid"
/* protobuf-c's structs are not const, but packing only reads them. */
#define BORROW(text) ((char *)((text) ? (text) : ""))

typedef struct Method {
    const char *path;
    const ProtobufCMessageDescriptor *reply_type;
    /* Fills the reply from the message, and may leave an allocation in *memory. NULL where there is nothing to read. */
    void (*decode)(const void *message, CriReply *reply, void **memory);
} Method;

struct CriCall {
    CriRequest request;
    const Method *method;
    void *stream;
    GrpcReader reader;
    ProtobufCMessage *message;
};

static void *must(void *memory) {
    if (!memory)
        abort();
    return memory;
}

static uint64_t nsec_to_usec(int64_t nsec) {
    return nsec > 0 ? (uint64_t)nsec / 1000 : 0;
}

static CriState decode_state(int32_t state) {
    return state >= CRI_CREATED && state <= CRI_EXITED ? (CriState)state : CRI_UNKNOWN;
}

static const char *label(const Pb__Container *container, const char *key) {
    for (size_t i = 0; i < container->n_labels; i++)
        if (strcmp(container->labels[i]->key, key) == 0)
            return container->labels[i]->value;
    return NULL;
}

static void decode_version(const void *message, CriReply *reply, void **memory) {
    const Pb__Version *version = message;

    (void)memory;
    reply->runtime_name = version->runtime_name;
    reply->runtime_version = version->runtime_version;
}

static void decode_containers(const void *message, CriReply *reply, void **memory) {
    const Pb__Containers *list = message;
    CriContainer *containers = *memory = must(calloc(list->n_items + 1, sizeof *containers));

    reply->containers = containers;
    for (size_t i = 0; i < list->n_items; i++) {
        const Pb__Container *item = list->items[i];
        CriPod pod = {label(item, "io.kubernetes.pod.namespace"), label(item, "io.kubernetes.pod.name"),
                      label(item, LABEL_POD_UID)};

        if (item->metadata && pod.namespace && pod.name && pod.uid)
            containers[reply->n++] = (CriContainer){pod,
                                                    item->id,
                                                    item->pod_sandbox_id,
                                                    item->metadata->name,
                                                    item->metadata->attempt,
                                                    nsec_to_usec(item->created_at),
                                                    decode_state(item->state)};
    }
}

static void decode_sandboxes(const void *message, CriReply *reply, void **memory) {
    const Pb__Sandboxes *list = message;
    CriSandbox *sandboxes = *memory = must(calloc(list->n_items + 1, sizeof *sandboxes));

    reply->sandboxes = sandboxes;
    for (size_t i = 0; i < list->n_items; i++) {
        const Pb__Sandbox *item = list->items[i];
        const Pb__SandboxMetadata *m = item->metadata;

        if (m)
            sandboxes[reply->n++] =
                (CriSandbox){{m->pod_namespace, m->name, m->uid}, item->id, m->attempt, item->state == 0};
    }
}

static void decode_status(const void *message, CriReply *reply, void **memory) {
    const Pb__Status *s = ((const Pb__StatusReply *)message)->status;

    (void)memory;
    reply->status = s ? (CriStatus){decode_state(s->state),
                                    nsec_to_usec(s->started_at),
                                    nsec_to_usec(s->finished_at),
                                    s->exit_code,
                                    s->reason,
                                    s->message,
                                    s->log_path}
                      : (CriStatus){.state = CRI_UNKNOWN};
}

static void decode_exec(const void *message, CriReply *reply, void **memory) {
    (void)memory;
    reply->status.exit_code = ((const Pb__ExecReply *)message)->exit_code;
}

static void decode_kubelet_pods(const void *message, CriReply *reply, void **memory) {
    const Pb__KubeletPods *list = message;
    CriPod *pods = *memory = must(calloc(list->n_items + 1, sizeof *pods));

    reply->pods = pods;
    for (; reply->n < list->n_items; reply->n++)
        pods[reply->n] = (CriPod){list->items[reply->n]->pod_namespace, list->items[reply->n]->name, NULL};
}

static void deliver_event(const CriCall *call, const Pb__Envelope *envelope) {
    bool exiting = strcmp(envelope->topic, "/tasks/exit") == 0;
    ProtobufCBinaryData event = envelope->event ? envelope->event->value : (ProtobufCBinaryData){0};
    ProtobufCMessage *message = protobuf_c_message_unpack(exiting ? &pb__task_exit__descriptor : &pb__id__descriptor,
                                                          NULL, event.len, event.data);
    CriReply reply = {.event_kind =
                          strcmp(envelope->topic, "/tasks/delete") == 0 ? CRI_EVENT_EXITED : CRI_EVENT_CHANGED};

    if (!message)
        return;
    if (exiting) {
        const Pb__TaskExit *task = (const Pb__TaskExit *)message;

        /* Exec probes exit here too, under an ID of their own. */
        if (strcmp(task->container_id, task->process_id) == 0)
            reply = (CriReply){.event_id = task->container_id, .event_kind = CRI_EVENT_EXITING};
    } else
        reply.event_id = ((const Pb__Id *)message)->id;

    if (reply.event_id)
        call->request.handler(call->request.userdata, &reply);
    protobuf_c_message_free_unpacked(message, NULL);
}

static void call_drop_message(CriCall *call) {
    if (call->message)
        protobuf_c_message_free_unpacked(call->message, NULL);
    call->message = NULL;
}

static void call_free(CriCall *call) {
    call_drop_message(call);
    grpc_reader_done(&call->reader);
    free(call);
}

void cri_call_finish(CriCall *call, int grpc_status, const char *message) {
    CriReply reply = {.message = "", .unsent = grpc_status == CRI_UNSENT};
    void *memory = NULL;
    char text[1024];

    if (grpc_status != GRPC_OK || !call->message) {
        (void)snprintf(text, sizeof text, "%s: %.950s", strrchr(call->method->path, '/') + 1,
                       message && *message ? message : "the call ended without a result");
        reply.message = text;
        reply.error = grpc_status == GRPC_NOT_FOUND       ? -ENOENT
                      : grpc_status == GRPC_UNIMPLEMENTED ? -EOPNOTSUPP
                      : grpc_status > 0                   ? -EREMOTEIO
                                                          : -EIO;
    } else if (call->method->decode)
        call->method->decode(call->message, &reply, &memory);

    *call->request.slot = NULL;
    call->request.handler(call->request.userdata, &reply);
    free(memory);
    call_free(call);
}

void cri_call_receive(CriCall *call, const uint8_t *data, size_t size) {
    int r = 0;

    while ((r = grpc_reader_next(&call->reader, &data, &size)) > 0) {
        call_drop_message(call);
        call->message =
            protobuf_c_message_unpack(call->method->reply_type, NULL, call->reader.size, call->reader.message);
        if (!call->message)
            break;
        if (call->method->reply_type == &pb__envelope__descriptor) {
            deliver_event(call, (const Pb__Envelope *)call->message);
            call_drop_message(call);
        }
    }
    /* Every container of a pod can answer at once with all that its hook has printed. */
    if (r == 0 && call->method->reply_type == &pb__exec_reply__descriptor && call->reader.size > EXEC_REPLY_MAX) {
        call->request.transport->close(call->stream);
        cri_call_finish(call, -1, "the command has ended, but its output of over 64 KiB hides the exit code");
    } else if (r != 0) {
        call->request.transport->close(call->stream);
        cri_call_finish(call, -1, r == -EFBIG ? "the reply is larger than 16 MiB" : "the reply is malformed");
    }
}

bool cri_call_is_sent(const CriCall *call) {
    return call->request.transport->is_sent(call->stream);
}

void cri_cancel(CriCall **slot) {
    CriCall *call = *slot;

    if (!call)
        return;
    *slot = NULL;
    call->request.transport->close(call->stream);
    call_free(call);
}

static void start(CriRequest request, const Method *method, const ProtobufCMessage *message) {
    CriCall *call = must(calloc(1, sizeof *call));
    size_t size = 0;
    uint8_t *frame = must(grpc_frame(message, &size));

    *call = (CriCall){.request = request, .method = method};
    *request.slot = call;
    call->stream =
        request.transport->open(request.transport->context, method->path, frame, size, request.timeout_usec, call);
    free(frame);
}

static void start_with_id(CriRequest request, const Method *method, const char *id) {
    Pb__Id message = PB__ID__INIT;

    message.id = BORROW(id);
    start(request, method, &message.base);
}

void cri_version(CriRequest request) {
    static const Method method = {RUNTIME "Version", &pb__version__descriptor, decode_version};

    start_with_id(request, &method, NULL);
}

static Pb__Pair uid_selector(const char *pod_uid) {
    Pb__Pair pair = PB__PAIR__INIT;

    pair.key = (char *)LABEL_POD_UID;
    pair.value = BORROW(pod_uid);
    return pair;
}

void cri_list_containers(CriRequest request, const char *pod_uid, const char *id) {
    static const Method method = {RUNTIME "ListContainers", &pb__containers__descriptor, decode_containers};
    Pb__Pair pair = uid_selector(pod_uid), *selector = &pair;
    Pb__ContainerFilter filter = PB__CONTAINER_FILTER__INIT;
    Pb__ListContainers message = PB__LIST_CONTAINERS__INIT;

    filter.id = BORROW(id);
    filter.label_selector = &selector;
    filter.n_label_selector = pod_uid != NULL;
    message.filter = &filter;
    start(request, &method, &message.base);
}

void cri_list_sandboxes(CriRequest request, const char *pod_uid) {
    static const Method method = {RUNTIME "ListPodSandbox", &pb__sandboxes__descriptor, decode_sandboxes};
    Pb__Pair pair = uid_selector(pod_uid), *selector = &pair;
    Pb__SandboxFilter filter = PB__SANDBOX_FILTER__INIT;
    Pb__ListSandboxes message = PB__LIST_SANDBOXES__INIT;

    filter.label_selector = &selector;
    filter.n_label_selector = pod_uid != NULL;
    message.filter = &filter;
    start(request, &method, &message.base);
}

void cri_container_status(CriRequest request, const char *id) {
    static const Method method = {RUNTIME "ContainerStatus", &pb__status_reply__descriptor, decode_status};

    start_with_id(request, &method, id);
}

void cri_stop_container(CriRequest request, const char *id, uint64_t grace_sec) {
    static const Method method = {RUNTIME "StopContainer", &pb__empty__descriptor, NULL};
    Pb__Stop message = PB__STOP__INIT;

    message.id = BORROW(id);
    message.timeout = (int64_t)grace_sec;
    start(request, &method, &message.base);
}

void cri_remove_container(CriRequest request, const char *id) {
    static const Method method = {RUNTIME "RemoveContainer", &pb__empty__descriptor, NULL};

    start_with_id(request, &method, id);
}

void cri_stop_sandbox(CriRequest request, const char *id) {
    static const Method method = {RUNTIME "StopPodSandbox", &pb__empty__descriptor, NULL};

    start_with_id(request, &method, id);
}

void cri_exec(CriRequest request, const char *id, char **command, size_t n_command, uint64_t timeout_sec) {
    static const Method method = {RUNTIME "ExecSync", &pb__exec_reply__descriptor, decode_exec};
    Pb__Exec message = PB__EXEC__INIT;

    message.id = BORROW(id);
    message.command = command;
    message.n_command = n_command;
    message.timeout = (int64_t)timeout_sec;
    start(request, &method, &message.base);
}

void cri_pull_image(CriRequest request, const char *image) {
    static const Method method = {"/runtime.v1.ImageService/PullImage", &pb__empty__descriptor, NULL};
    Pb__ImageName name = PB__IMAGE_NAME__INIT;
    Pb__Pull message = PB__PULL__INIT;

    name.image = BORROW(image);
    message.image = &name;
    start(request, &method, &message.base);
}

void cri_subscribe(CriRequest request) {
    static const Method method = {"/containerd.services.events.v1.Events/Subscribe", &pb__envelope__descriptor, NULL};
    const char *filters[] = {
        "namespace==\"k8s.io\",topic==\"/tasks/start\"",
        "namespace==\"k8s.io\",topic==\"/tasks/exit\"",
        "namespace==\"k8s.io\",topic==\"/tasks/delete\"",
    };
    Pb__Subscribe message = PB__SUBSCRIBE__INIT;

    message.filters = (char **)filters;
    message.n_filters = sizeof filters / sizeof *filters;
    start(request, &method, &message.base);
}

void cri_list_kubelet_pods(CriRequest request) {
    static const Method method = {"/v1.PodResourcesLister/List", &pb__kubelet_pods__descriptor, decode_kubelet_pods};

    start_with_id(request, &method, NULL);
}
