#include "agent/runtime/probe.h"

#include "agent/base/loop.h"
#include "agent/runtime/transport.h"

typedef struct Probe {
    CriCall *call;
    bool done;
    int result;
    Strv answers;
    Error *error;
} Probe;

static void on_reply(void *userdata, const CriReply *reply) {
    Probe *probe = userdata;
    Strv *answers = &probe->answers;

    probe->done = true;
    probe->result = reply->error < 0 ? error_set(probe->error, reply->error, "%s", reply->message) : 0;
    if (reply->runtime_name)
        *APPEND(answers->items, answers->n) = xasprintf("%s %s", reply->runtime_name, reply->runtime_version);
    FOREACH(sandbox, reply->sandboxes, reply->n)
        if (sandbox->ready)
            strv_push(answers, sandbox->pod.uid);
    FOREACH(container, reply->containers, reply->n)
        strv_push(answers, container->id);
    FOREACH(pod, reply->pods, reply->n)
        *APPEND(answers->items, answers->n) = xasprintf("%s/%s", pod->namespace, pod->name);
}

static void list_all_sandboxes(CriRequest request) {
    cri_list_sandboxes(request, NULL);
}

static void list_all_containers(CriRequest request) {
    cri_list_containers(request, NULL, NULL);
}

static int ask(const char *socket, void (*call)(CriRequest), usec_t timeout_usec, Strv *ret, Error *error) {
    _cleanup_(transport_done) Transport transport = {0};
    Probe probe = {.error = error};

    transport_init(&transport, socket);
    call((CriRequest){&transport.cri, &probe.call, MAX(timeout_usec, USEC_PER_MSEC), on_reply, &probe});
    if (!loop_run_until(&probe.done, USEC_INFINITY))
        probe.result = error_set(error, -EIO, "the event loop has failed");
    cri_cancel(&probe.call);
    if (probe.result >= 0)
        *ret = probe.answers;
    return probe.result;
}

int probe_runtime_version(const char *socket, usec_t timeout_usec, char **ret, Error *error) {
    _cleanup_(strv_done) Strv answers = {0};

    int r = ask(socket, cri_version, timeout_usec, &answers, error);
    if (r >= 0)
        *ret = strv_join(&answers, "");
    return r;
}

int probe_live_pods(const char *socket, usec_t timeout_usec, Strv *ret, Error *error) {
    return ask(socket, list_all_sandboxes, timeout_usec, ret, error);
}

int probe_container_ids(const char *socket, usec_t timeout_usec, Strv *ret, Error *error) {
    return ask(socket, list_all_containers, timeout_usec, ret, error);
}

int probe_kubelet_pods(const char *kubelet_root, usec_t timeout_usec, Strv *ret, Error *error) {
    _cleanup_free_ char *socket = xasprintf("%s/" KUBELET_PODS_SOCKET, kubelet_root);

    return ask(socket, cri_list_kubelet_pods, timeout_usec, ret, error);
}
