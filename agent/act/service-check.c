/* Finds out whether a pod is all that its Services have. A node may read Endpoints, but not EndpointSlices. */
#include "agent/act/operation.h"
#include "policy/model/names.h"

#define SERVICES_MAX 16

static void get(Operation *operation, const char *what, const char *name, void (*done)(void *, const ApiReply *)) {
    _cleanup_free_ char *path =
        xasprintf("/api/v1/namespaces/%s/%s%s", operation_subject(operation).pod->ref.namespace, what, name);

    operation_get(operation, path, done);
}

static void ask_next(Operation *operation);

static void on_endpoints(void *userdata, const ApiReply *reply) {
    Operation *operation = userdata;

    JSON_FOREACH(subset, json_get(reply->ok ? reply->body : NULL, "subsets"))
        JSON_FOREACH(address, json_get(subset, "addresses")) {
            if (!streq(json_string(address, "targetRef.uid"), operation_subject(operation).pod->ref.uid)) {
                operation_finish(operation, STEP_DONE, NULL);
                return;
            }
            operation->is_last_endpoint = true;
        }
    ask_next(operation);
}

static void ask_next(Operation *operation) {
    Strv *services = &operation->services;

    if (services->n == 0) {
        operation_finish(operation, operation->is_last_endpoint ? STEP_REFUSED : STEP_DONE, "it is the last endpoint");
        return;
    }

    _cleanup_free_ char *name = services->items[--services->n];
    get(operation, "endpoints/", name, on_endpoints);
}

/* With publishNotReadyAddresses, readiness changes nothing. */
static bool follows_readiness_of(const cJSON *service, const Pod *pod) {
    const cJSON *selector = json_get(service, "spec.selector");

    JSON_FOREACH(item, selector)
        if (!item->string || !streq(labels_get(&pod->labels, item->string), json_string(item, "")))
            return false;
    return json_first(selector) && !json_true(service, "spec.publishNotReadyAddresses");
}

static void on_services(void *userdata, const ApiReply *reply) {
    Operation *operation = userdata;

    if (!reply->ok) {
        operation_finish(operation, STEP_FAILED, reply->message);
        return;
    }
    JSON_FOREACH(service, json_get(reply->body, "items")) {
        const char *name = json_string(service, "metadata.name");

        if (operation->services.n < SERVICES_MAX && dns_label_is_valid(name) &&
            follows_readiness_of(service, operation_subject(operation).pod))
            strv_push(&operation->services, name);
    }
    ask_next(operation);
}

void step_check_services(Operation *operation) {
    get(operation, "services?resourceVersion=0", "", on_services);
}
