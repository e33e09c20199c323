#include "agent/kube/peers.h"

#include "agent/base/loop.h"
#include "agent/kube/decode.h"

struct PeersCheck {
    Api *api;
    PeersCheck **slot;
    PeersDone done;
    void *userdata;
    ApiCall *call;
    Timer begin;

    PodRef pod;
    char *service;
    int64_t ordinal;
    int64_t n_ready; /* the pods below this number are known to be Ready */
    Labels listed;   /* the names of the pods that the Endpoints call ready */
};

static void check_free(PeersCheck *check) {
    api_cancel(&check->call);
    timer_done(&check->begin);
    pod_ref_done(&check->pod);
    free(check->service);
    labels_done(&check->listed);
    free(check);
}

void peers_cancel(PeersCheck **slot) {
    if (*slot)
        check_free(TAKE_PTR(*slot));
}

static void finish(PeersCheck *check, const char *obstacle) {
    *check->slot = NULL;
    check->done(check->userdata, obstacle);
    check_free(check);
}

static void get(PeersCheck *check, const char *resource, const char *name, void (*done)(void *, const ApiReply *)) {
    _cleanup_free_ char *path = xasprintf("/api/v1/namespaces/%s/%s/%s", check->pod.namespace, resource, name);

    api_start(check->api, &check->call, &(ApiRequest){.path = path, .done = done, .userdata = check});
}

static char *next_peer(const PeersCheck *check) {
    const char *name = check->pod.name;

    return xasprintf("%.*s-%" PRIi64, (int)(strrchr(name, '-') - name), name, check->n_ready);
}

static void on_peer(void *userdata, const ApiReply *reply);

static void check_next_peer(PeersCheck *check) {
    for (; check->n_ready < check->ordinal; check->n_ready++) {
        _cleanup_free_ char *name = next_peer(check);

        if (!labels_get(&check->listed, name)) {
            get(check, "pods", name, on_peer);
            return;
        }
    }
    finish(check, NULL);
}

static bool pod_is_ready(const cJSON *json) {
    JSON_FOREACH(condition, json_get(json, "status.conditions"))
        if (streq(json_string(condition, "type"), "Ready"))
            return streq(json_string(condition, "status"), "True") && !json_get(json, "metadata.deletionTimestamp");
    return false;
}

static void on_peer(void *userdata, const ApiReply *reply) {
    PeersCheck *check = userdata;

    if (reply->ok && pod_is_ready(reply->body)) {
        check->n_ready++;
        check_next_peer(check);
        return;
    }

    _cleanup_free_ char *name = next_peer(check);
    _cleanup_free_ char *obstacle = xasprintf("%s is not %sReady", name, reply->ok ? "" : "known to be ");
    finish(check, obstacle);
}

static void on_endpoints(void *userdata, const ApiReply *reply) {
    PeersCheck *check = userdata;

    JSON_FOREACH(subset, json_get(reply->ok ? reply->body : NULL, "subsets"))
        JSON_FOREACH(address, json_get(subset, "addresses")) {
            const char *name = json_string(address, "targetRef.name");

            /* A pod on this node can be read itself, and the Endpoints trail it. */
            if (name && !streq(json_string(address, "nodeName"), api_node_name(check->api)))
                labels_set(&check->listed, name, "");
        }
    check_next_peer(check);
}

/* With publishNotReadyAddresses, the Endpoints call every pod ready. */
static void on_service(void *userdata, const ApiReply *reply) {
    PeersCheck *check = userdata;

    if (reply->ok && json_get(reply->body, "spec.selector") && !json_true(reply->body, "spec.publishNotReadyAddresses"))
        get(check, "endpoints", check->service, on_endpoints);
    else
        check_next_peer(check);
}

static void on_begin(void *userdata) {
    PeersCheck *check = userdata;

    if (check->ordinal < 0)
        finish(check, "its name has no number");
    else if (dns_label_is_valid(check->service))
        get(check, "services", check->service, on_service);
    else
        check_next_peer(check);
}

void peers_check(Api *api, PeersCheck **slot, const Pod *pod, PeersDone done, void *userdata) {
    PeersCheck *check = *slot = NEW(PeersCheck);

    *check = (PeersCheck){
        .api = api,
        .slot = slot,
        .done = done,
        .userdata = userdata,
        .service = xstrdup(pod->subdomain),
        .ordinal = pod_ordinal(pod),
    };
    pod_ref_copy(&check->pod, &pod->ref);
    timer_init(&check->begin, on_begin, check);
    timer_set(&check->begin, 0);
}
