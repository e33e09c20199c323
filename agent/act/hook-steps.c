/* preStop hooks. An HTTP hook goes only to the pod's own address. */
#include <arpa/inet.h>

#include "agent/act/operation.h"
#include "agent/base/crash.h"
#include "basic/text.h"

#define HOOK_BODY_MAX (64 * KIB)
#define HOOK_REQUESTS_MAX 10 /* as for the kubelet */

/* NULL once the container's record is gone. */
static const Hook *find_hook(const Operation *operation) {
    Subject subject = operation_subject(operation);
    const Instance *instance = runtime_view_find(subject.view, operation->step.id);
    const Container *container = instance ? pod_container(subject.pod, instance->name) : NULL;

    return container ? &container->pre_stop : NULL;
}

/* The hook's path may hold a query. All that could end it or start another part of the URL is encoded. */
static char *hook_url(const Hook *hook, const char *ip) {
    const char *path = string_or(hook->path, "/");
    bool bracket = strchr(ip, ':');
    char *url = xasprintf("%s://%s%s%s:%u%s", hook->https ? "https" : "http", bracket ? "[" : "", ip,
                          bracket ? "]" : "", hook->port, *path == '/' ? "" : "/");

    for (size_t i = 0; path[i] && i < 2 * KIB; i++)
        if (strchr(LETTERS DIGITS "-._~/?=&%:@!$'()*+,;", path[i]))
            string_extend(&url, "", "%c", path[i]);
        else
            string_extend(&url, "", "%%%02X", (unsigned)(uint8_t)path[i]);
    return url;
}

static const char *hook_flaw(const Pod *pod, const Hook *hook) {
    struct in6_addr address;

    if (!pod->ip || (inet_pton(AF_INET, pod->ip, &address) != 1 && inet_pton(AF_INET6, pod->ip, &address) != 1))
        return "the pod has no IP address";
    if (!isempty(hook->host) && !streq(hook->host, pod->ip))
        return "it names a host, and only the pod's own address is called";
    return hook->port == 0 ? "its port is not known" : NULL;
}

static char *url_host(const char *url) {
    _cleanup_(curl_url_cleanupp) CURLU *parsed = curl_url();

    return parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK ? url_part(parsed, CURLUPART_HOST) : NULL;
}

static bool leads_to_pod(const Pod *pod, const Hook *hook, const char *url) {
    if (hook_flaw(pod, hook))
        return false;

    _cleanup_free_ char *first = hook_url(hook, pod->ip), *own = url_host(first), *host = url_host(url);
    return host && streq(host, own);
}

static void send_request(Operation *operation, const Hook *hook, const char *url);

/* As for the kubelet, any answer will do, and a redirect is followed if it stays on the same host. */
static void on_answer(void *userdata, const HttpReply *reply) {
    Operation *operation = userdata;
    const Hook *hook = find_hook(operation);

    if (reply->status == 0)
        operation_finish(operation, STEP_FAILED, reply->failure);
    else if (!reply->location || !hook || !leads_to_pod(operation_subject(operation).pod, hook, reply->location))
        operation_finish(operation, STEP_DONE, NULL);
    else if (++operation->n_redirects == HOOK_REQUESTS_MAX)
        operation_finish(operation, STEP_FAILED, "it redirects too often");
    else
        send_request(operation, hook, reply->location);
}

static void send_request(Operation *operation, const Hook *hook, const char *url) {
    usec_t left = usec_sub(operation->queued->began_usec + operation->step.timeout_usec, clock_now());
    HttpRequest get = {
        .curl = http_prepare(),
        .timeout_usec = MAX(left, USEC_PER_MSEC),
        .body_max = HOOK_BODY_MAX,
        .done = on_answer,
        .userdata = operation,
    };

    (void)curl_easy_setopt(get.curl, CURLOPT_URL, url);
    (void)curl_easy_setopt(get.curl, CURLOPT_PROXY, "");
    (void)curl_easy_setopt(get.curl, CURLOPT_FORBID_REUSE, 1L);
    /* A pod has no certificate for its address; the kubelet does not check either. Nothing secret is sent. */
    (void)curl_easy_setopt(get.curl, CURLOPT_SSL_VERIFYPEER, 0L);
    (void)curl_easy_setopt(get.curl, CURLOPT_SSL_VERIFYHOST, 0L);
    FOREACH(header, hook->headers.items, hook->headers.n)
        if (text_is_made_of(header->key, LETTERS DIGITS "-_", 256) && !strpbrk(header->value, "\r\n"))
            http_add_header(&get.headers, "%s: %s", header->key, header->value);
    http_start(&operation->http, &get);
}

static void start_http_hook(Operation *operation, const Hook *hook) {
    const Pod *pod = operation_subject(operation).pod;
    const char *flaw = hook_flaw(pod, hook);

    if (flaw) {
        operation_finish(operation, STEP_FAILED, flaw);
        return;
    }

    _cleanup_free_ char *url = hook_url(hook, pod->ip);
    send_request(operation, hook, url);
}

void step_hook(Operation *operation) {
    const Hook *hook = find_hook(operation);

    if (!hook)
        operation_finish(operation, STEP_FAILED, "the container is gone");
    else if (hook->kind == HOOK_HTTP)
        start_http_hook(operation, hook);
    else
        step_exec_hook(operation, hook);
    crash_point_soon("during-hook");
}
