/* Whatever a runtime sends, a call ends exactly once and its strings can be read. The first byte chooses the call, and
 * the second the size of the pieces in which the rest arrives. */
#include "cri/cri.h"
#include "test/fuzz/fuzz.h"

typedef struct Tally {
    unsigned n_ends;
    uint64_t hash;
} Tally;

static void *open_stream(void *context, _unused_ const char *method, _unused_ const uint8_t *request,
                         _unused_ size_t size, _unused_ uint64_t timeout_usec, _unused_ CriCall *call) {
    return context;
}

static void close_stream(_unused_ void *stream) {
}

static uint64_t read_pod(const CriPod *pod) {
    ENSURE(pod->namespace && pod->name);
    return string_hash(pod->namespace) ^ string_hash(pod->name) ^ string_hash(pod->uid);
}

static void on_reply(void *userdata, const CriReply *reply) {
    const char *texts[] = {reply->message,       reply->runtime_name,    reply->runtime_version,
                           reply->status.reason, reply->status.log_path, reply->event_id};
    Tally *tally = userdata;

    tally->n_ends += !reply->event_id;
    FOREACH(text, texts, ELEMENTSOF(texts))
        tally->hash ^= string_hash(*text);
    FOREACH(container, reply->containers, reply->n) {
        ENSURE(container->id && container->sandbox_id && container->name && container->state <= CRI_UNKNOWN);
        tally->hash ^= read_pod(&container->pod) ^ string_hash(container->id) ^ string_hash(container->name);
    }
    FOREACH(sandbox, reply->sandboxes, reply->n)
        tally->hash ^= read_pod(&sandbox->pod) ^ string_hash(sandbox->id);
    FOREACH(pod, reply->pods, reply->n)
        tally->hash ^= read_pod(pod);
}

static void start_call(uint8_t choice, CriRequest request) {
    switch (choice % 7) {
    case 0:
        cri_version(request);
        break;
    case 1:
        cri_list_containers(request, NULL, NULL);
        break;
    case 2:
        cri_list_sandboxes(request, NULL);
        break;
    case 3:
        cri_container_status(request, "id");
        break;
    case 4:
        cri_exec(request, "id", NULL, 0, 1);
        break;
    case 5:
        cri_subscribe(request);
        break;
    default:
        cri_list_kubelet_pods(request);
    }
}

static uint64_t play(uint8_t choice, const uint8_t *data, size_t size, size_t piece) {
    CriTransport transport = {.open = open_stream, .close = close_stream};
    CriCall *call = NULL;
    Tally tally = {0};

    start_call(choice, (CriRequest){.transport = &transport, .slot = &call, .handler = on_reply, .userdata = &tally});
    for (size_t done = 0; call && done < size; done += piece)
        cri_call_receive(call, data + done, MIN(piece, size - done));
    if (call)
        cri_call_finish(call, 0, NULL);
    ENSURE(!call && tally.n_ends == 1);
    return tally.hash;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size >= 2)
        ENSURE(play(data[0], data + 2, size - 2, (size_t)data[1] + 1) == play(data[0], data + 2, size - 2, size));
    return 0;
}
