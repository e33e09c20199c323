#include "agent/cli/doctor/doctor.h"

#include "agent/config/discover.h"
#include "agent/config/review.h"
#include "agent/kube/api.h"
#include "agent/kube/credentials.h"
#include "agent/kube/decode.h"
#include "agent/kube/node.h"
#include "agent/kube/shared-codec.h"

#define PODS_SAMPLED "4"
#define NODE_REMEDY "Set NodeName= to the name in `kubectl get nodes`, and use this node's own kubeconfig."
#define SHARED_REMEDY "Run `kubectl apply -f " SHARED_STATE_MANIFEST "` once for the cluster."

typedef enum Scope {
    SCOPE_ANY,
    SCOPE_NODE,      /* this node, by name */
    SCOPE_NODE_PODS, /* by field selector */
    SCOPE_ONE_POD,   /* the Node authorizer answers only for a pod that exists */
    SCOPE_SHARED,    /* in the namespace of the shared records */
} Scope;

typedef struct Right {
    const char *verb, *resource, *subresource, *purpose;
    Scope scope;
} Right;

static const Right rights[] = {
    {"list", "pods", "", "to know the node's pods", SCOPE_NODE_PODS},
    {"watch", "pods", "", "to know the node's pods", SCOPE_NODE_PODS},
    {"get", "pods", "", "to look again before acting", SCOPE_ONE_POD},
    {"patch", "pods", "status", "to write conditions and answers", SCOPE_ANY},
    {"create", "pods", "eviction", "to delete pods", SCOPE_ANY},
    {"get", "nodes", "", "to look again before acting", SCOPE_NODE},
    {"list", "nodes", "", "to see labels and the pause", SCOPE_NODE},
    {"watch", "nodes", "", "to see labels and the pause", SCOPE_NODE},
    {"create", "events", "", "to report", SCOPE_ANY},
    {"patch", "events", "", "to count repeated events", SCOPE_ANY},
};

static void set_flag(void *flag) {
    *(bool *)flag = true;
}

static bool check_credentials(Doctor *doctor) {
    const char *path = discover_kubeconfig(doctor->config);
    bool ready = false;
    Credentials *credentials = credentials_new(set_flag, &ready);
    Error error = {"the exec plugin did not end"};

    int r = credentials_refresh(credentials, path, &error);
    if (r == -EINPROGRESS && loop_run_until(&ready, USEC_PER_MINUTE))
        r = credentials_refresh(credentials, path, &error);

    _cleanup_free_ char *flaw = r < 0 ? NULL : credentials_diagnose(credentials);
    if (r < 0)
        doctor_note(doctor, "credentials", FINDING_FAILED,
                    "Set Kubeconfig= to the file that the kubelet has as --kubeconfig, or fix that file.", "%s",
                    error.message);
    else if (flaw)
        doctor_note(doctor, "credentials", FINDING_FAILED,
                    "Check the clock, then the kubelet's certificate rotation (kubectl get csr). podmend takes up new "
                    "credentials by itself.",
                    "%s", flaw);
    else
        doctor_note(doctor, "credentials", FINDING_OK, NULL, "%s", path);
    credentials_free(credentials);
    return r >= 0 && !flaw;
}

/* The server's name for us, or NULL: SelfSubjectReview came with Kubernetes 1.28. */
static char *ask_user_name(Api *api) {
    _cleanup_json_ cJSON *review = cJSON_CreateObject(), *reply = NULL;
    ApiRequest request = {.method = "POST", .path = API_WHO_AM_I, .body = review};
    Error error;

    api_call(api, &request, &reply, &error);
    return xstrdup(json_string(reply, "status.userInfo.username"));
}

static bool check_server(Doctor *doctor, Api *api, char **ret_user) {
    _cleanup_json_ cJSON *version = NULL;
    Error error;
    long status = api_call(api, &(ApiRequest){.path = "/version"}, &version, &error);

    if (!version) {
        doctor_note(doctor, "api-server", FINDING_FAILED,
                    status == 401 ? "The server does not accept these credentials. Use the kubelet's own kubeconfig."
                                  : "Check server, certificate-authority and tls-server-name in the kubeconfig, and "
                                    "HTTPS_PROXY and NO_PROXY.",
                    "%s", status / 100 == 2 ? "it does not answer as an API server does" : error.message);
        return false;
    }
    *ret_user = ask_user_name(api);
    doctor_note(doctor, "api-server", FINDING_OK, NULL, "Kubernetes %s%s%s",
                string_or(json_string(version, "gitVersion"), "?"), *ret_user ? ", as " : "", string_or(*ret_user, ""));
    return true;
}

static bool check_node(Doctor *doctor, Api *api, const char *user) {
    const char *name = api_node_name(api), *own = startswith(user, API_NODE_USER_PREFIX);
    Error error;

    if (own && !streq(own, name)) {
        _cleanup_free_ char *remedy = xasprintf("Set NodeName=%s in [Agent].", own);

        doctor_note(doctor, "node", FINDING_FAILED, remedy,
                    "podmend takes the node to be %s, but the credentials are %s's", name, own);
        return false;
    }

    _cleanup_json_ cJSON *json = NULL;
    _cleanup_(node_freep) Node *node = NULL;
    long status = api_call(api, &(ApiRequest){.path = "/api/v1/nodes/{node}"}, &json, &error);
    if (status == 403)
        return true; /* the rights will name it */
    if (status != 200 || node_decode(json, &node, &error) < 0) {
        doctor_note(doctor, "node", FINDING_FAILED, NODE_REMEDY, "%s", error.message);
        return false;
    }

    NodeHost host = node_host(node);
    if (host == NODE_HOST_OTHER)
        doctor_note(doctor, "node", FINDING_FAILED, NODE_REMEDY, "the kubelet of %s runs on another machine", name);
    else if (host == NODE_HOST_EARLIER_BOOT)
        doctor_note(doctor, "node", FINDING_WARNING, "Start the kubelet. If it runs, check NodeName=.",
                    "no kubelet has reported on %s since this machine booted", name);
    else
        doctor_note(doctor, "node", FINDING_OK, NULL, "%s", name);
    doctor->node_runtime = host == NODE_HOST_THIS ? TAKE_PTR(node->runtime_name) : NULL;
    return host != NODE_HOST_OTHER;
}

static void note_running_containers(Doctor *doctor, const cJSON *pods) {
    JSON_FOREACH(item, json_get(pods, "items")) {
        _cleanup_(pod_freep) Pod *pod = NULL;

        if (pod_decode(item, &pod, &(Error){0}) < 0 || pod->terminating)
            continue;
        FOREACH(container, pod->containers, pod->n_containers)
            if (container->running && container->id)
                strv_push(&doctor->running_ids, container->id);
    }
}

static cJSON *make_review(const Right *right, const char *node, const cJSON *pod) {
    cJSON *review = cJSON_CreateObject();
    cJSON *attributes = json_object_at(json_object_at(review, "spec"), "resourceAttributes");

    json_add_string(attributes, "verb", right->verb);
    json_add_string(attributes, "resource", right->resource);
    json_add_string(attributes, "subresource", right->subresource);
    if (right->scope == SCOPE_NODE)
        json_add_string(attributes, "name", node);
    if (right->scope == SCOPE_SHARED)
        json_add_string(attributes, "namespace", SHARED_NAMESPACE);
    if (right->scope == SCOPE_ONE_POD) {
        json_add_string(attributes, "namespace", json_string(pod, "metadata.namespace"));
        json_add_string(attributes, "name", json_string(pod, "metadata.name"));
    }
    if (right->scope == SCOPE_NODE_PODS) {
        _cleanup_free_ char *selector = xasprintf("spec.nodeName=%s", node);
        json_add_string(json_object_at(attributes, "fieldSelector"), "rawSelector", selector);
    }
    return review;
}

/* 1 if it is granted, 0 if not, or an error where the server would not say. */
static int ask_right(Api *api, const Right *right, const cJSON *pod, Error *error) {
    _cleanup_json_ cJSON *review = make_review(right, api_node_name(api), pod), *reply = NULL;
    ApiRequest request = {
        .method = "POST",
        .path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        .body = review,
    };

    if (api_call(api, &request, &reply, error) / 100 != 2)
        return -EIO;
    return json_true(reply, "status.allowed");
}

static void check_rights(Doctor *doctor, Api *api) {
    ApiRequest list = {.path = "/api/v1/pods?limit=" PODS_SAMPLED "&fieldSelector=spec.nodeName%3D{node}"};
    _cleanup_json_ cJSON *pods = NULL;
    size_t n_granted = 0, n_asked = 0;
    Error error;

    api_call(api, &list, &pods, &error);
    if (doctor->node_runtime)
        note_running_containers(doctor, pods);

    const cJSON *pod = json_first(json_get(pods, "items"));
    FOREACH(right, rights, ELEMENTSOF(rights)) {
        if (right->scope == SCOPE_ONE_POD && !pod)
            continue;

        int r = ask_right(api, right, pod, &error);
        if (r < 0) {
            doctor_note(doctor, "rights", FINDING_WARNING, "Allow selfsubjectaccessreviews, as system:basic-user does.",
                        "the server does not tell them: %s", error.message);
            return;
        }
        n_asked++;
        n_granted += (size_t)r;
        if (r == 0)
            doctor_note(doctor, "rights", FINDING_FAILED,
                        "Use the kubelet's kubeconfig, with Node in the API server's authorization modes; or grant "
                        "this with RBAC.",
                        "may not %s %s%s%s, which it needs %s", right->verb, right->resource,
                        *right->subresource ? "/" : "", right->subresource, right->purpose);
    }
    if (n_granted == n_asked)
        doctor_note(doctor, "rights", FINDING_OK, NULL, "all %zu are granted", n_asked);
}

/* The dry run meets the namespace, its quota and admission, which no right tells of. */
static void check_shared_state(Doctor *doctor, Api *api) {
    static const char *const verbs[] = {"get", "list", "watch", "create", "update", "delete"};
    _cleanup_json_ cJSON *record = shared_record_encode("doctor", NULL, &(SharedRecord){0}, false);
    _cleanup_free_ char *denied = NULL;
    Error error;

    FOREACH(verb, verbs + 0, ELEMENTSOF(verbs))
        if (ask_right(api, &(Right){*verb, "configmaps", "", "", SCOPE_SHARED}, NULL, &error) == 0)
            string_extend(&denied, ", ", "%s", *verb);

    ApiRequest dry_runs = {.method = "POST", .path = SHARED_PATH "?dryRun=All", .body = record};
    if (denied)
        doctor_note(doctor, "shared-state", FINDING_FAILED, SHARED_REMEDY,
                    "may not %s ConfigMaps in the namespace " SHARED_NAMESPACE, denied);
    else if (api_call(api, &dry_runs, NULL, &error) / 100 != 2)
        doctor_note(doctor, "shared-state", FINDING_FAILED, SHARED_REMEDY " If its quota is used up, raise that.",
                    "no record can be made: %s", error.message);
    else
        doctor_note(doctor, "shared-state", FINDING_OK, NULL, "records can be kept in the namespace " SHARED_NAMESPACE);
}

void doctor_check_api(Doctor *doctor) {
    if (!check_credentials(doctor))
        return;

    _cleanup_(api_freep) Api *api = api_new(doctor->config);
    _cleanup_free_ char *user = NULL;
    if (!check_server(doctor, api, &user) || !check_node(doctor, api, user))
        return;
    check_rights(doctor, api);
    if (config_needs_shared_state(doctor->config))
        check_shared_state(doctor, api);
}
