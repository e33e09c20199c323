/* The steps that go to the runtime, and preStop hooks. */
#include <arpa/inet.h>

#include "agent/act/operation.h"
#include "agent/base/crash.h"
#include "agent/runtime/runtime.h"
#include "basic/text.h"

/* On top of the time that the call is meant to take. containerd never sends SIGKILL for a stop that is cancelled. */
#define CALL_MARGIN_USEC (30 * USEC_PER_SEC)
#define HOOK_BODY_MAX (64 * KIB)

static uint64_t whole_seconds(usec_t span) {
    return (span + USEC_PER_SEC - 1) / USEC_PER_SEC;
}

static void on_reply(void *userdata, const CriReply *reply) {
    if (reply->status.exit_code != 0) {
        _cleanup_free_ char *message = xasprintf("it exited with code %" PRIi32, reply->status.exit_code);
        operation_finish(userdata, STEP_FAILED, message);
    } else
        operation_finish(userdata, reply->error < 0 && reply->error != -ENOENT ? STEP_FAILED : STEP_DONE,
                         reply->message);
}

static CriRequest request(Operation *operation) {
    return (CriRequest){runtime_transport(operation->entry->manager->runtime), &operation->cri,
                        operation->step.timeout_usec + CALL_MARGIN_USEC, on_reply, operation};
}

void step_stop(Operation *operation) {
    cri_stop_container(request(operation), operation->step.id, whole_seconds(operation->step.timeout_usec));
    crash_point_soon("during-stop");
}

void step_remove(Operation *operation) {
    cri_remove_container(request(operation), operation->step.id);
}

void step_stop_sandbox(Operation *operation) {
    cri_stop_sandbox(request(operation), operation->step.id);
}

/* As for the kubelet, any answer will do. */
static void on_hook_answered(void *userdata, const HttpReply *reply) {
    operation_finish(userdata, reply->status > 0 ? STEP_DONE : STEP_FAILED, reply->failure);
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

static void start_http_hook(Operation *operation, const Pod *pod, const Hook *hook) {
    const char *flaw = hook_flaw(pod, hook);

    if (flaw) {
        operation_finish(operation, STEP_FAILED, flaw);
        return;
    }

    _cleanup_free_ char *url = hook_url(hook, pod->ip);
    HttpRequest get = {
        .curl = http_prepare(),
        .timeout_usec = operation->step.timeout_usec,
        .body_max = HOOK_BODY_MAX,
        .done = on_hook_answered,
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

void step_hook(Operation *operation) {
    const Entry *entry = operation->entry;
    const Target *target = restart_target(&entry->history.restart, operation->step.id);
    const Hook *hook = &pod_container(entry->pod, target->name)->pre_stop;

    if (hook->kind == HOOK_HTTP)
        start_http_hook(operation, entry->pod, hook);
    else
        cri_exec(request(operation), target->id, hook->command.items, hook->command.n,
                 whole_seconds(operation->step.timeout_usec));
    crash_point_soon("during-hook");
}
