/* Asks for each thing that a start needs, one at a time: the objects, the images, and last the kubelet. Of an object
 * only the names of its keys are looked at, and nothing of it outlives the reply. */
#include "agent/act/operation.h"
#include "agent/config/discover.h"
#include "agent/kube/decode.h"
#include "agent/kube/needs.h"
#include "agent/runtime/transport.h"

#define PULL_TIMEOUT_USEC (30 * USEC_PER_SEC)
#define KUBELET_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define REASON_MAX ((size_t)160)

struct StartInquiry {
    Needs needs;
    size_t next;
    bool only_here;
    char *lost_pull_secret;
    bool has_pull_secret;
    Transport kubelet;
};

void start_inquiry_free(StartInquiry *inquiry) {
    if (!inquiry)
        return;
    needs_done(&inquiry->needs);
    free(inquiry->lost_pull_secret);
    transport_done(&inquiry->kubelet);
    free(inquiry);
}

static void refuse(Operation *operation, const char *format, ...) _printf_(2, 3);
static void refuse(Operation *operation, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *obstacle = xvasprintf(format, arguments);
    va_end(arguments);
    operation_finish(operation, STEP_REFUSED, obstacle);
}

static const Need *current_need(const Operation *operation) {
    return &operation->inquiry->needs.items[operation->inquiry->next - 1];
}

static void ask_next(Operation *operation);

/* An error is an answer too. */
static void on_kubelet_reply(void *userdata, const CriReply *reply) {
    Operation *operation = userdata;

    if (reply->error == -EIO)
        refuse(operation, "the kubelet does not answer at %s", operation->inquiry->kubelet.socket_path);
    else
        operation_finish(operation, operation->inquiry->only_here ? STEP_ONLY_HERE : STEP_DONE, NULL);
}

/* Its Node stays Ready for most of a minute after it has stopped. */
static void ask_kubelet(Operation *operation) {
    Transport *kubelet = &operation->inquiry->kubelet;
    _cleanup_free_ char *socket =
        xasprintf("%s/" KUBELET_PODS_SOCKET, discover_kubelet_root(operation_subject(operation).config));

    transport_init(kubelet, socket);
    cri_list_kubelet_pods(
        (CriRequest){&kubelet->cri, &operation->cri, KUBELET_TIMEOUT_USEC, on_kubelet_reply, operation});
}

/* podmend has no credentials, so a registry that asks for them is there. The runtime's cause ends its message. */
static void on_pulled(void *userdata, const CriReply *reply) {
    Operation *operation = userdata;
    const StartInquiry *inquiry = operation->inquiry;
    size_t length = strlen(reply->message);
    bool has_failed = reply->error < 0 && reply->error != -EOPNOTSUPP;

    if (has_failed && !pull_error_asks_for_credentials(reply->message))
        refuse(operation, "image %s cannot be pulled: %s%s", current_need(operation)->name,
               length > REASON_MAX ? "..." : "", reply->message + length - MIN(length, REASON_MAX));
    else if (has_failed && inquiry->lost_pull_secret && !inquiry->has_pull_secret)
        refuse(operation, "Secret %s is gone, and image %s needs credentials", inquiry->lost_pull_secret,
               current_need(operation)->name);
    else
        ask_next(operation);
}

static void note_object(StartInquiry *inquiry, NeedKind kind, const cJSON *object) {
    if (kind == NEED_CLAIM)
        (void)needs_add(&inquiry->needs, NEED_VOLUME, json_string(object, "spec.volumeName"));
    inquiry->only_here |= kind == NEED_VOLUME && volume_is_bound_to_node(object);
    inquiry->has_pull_secret |= kind == NEED_PULL_SECRET;
}

/* What a node may read depends on the version of Kubernetes, and a kind that the server lacks has no details. */
static void on_object(void *userdata, const ApiReply *reply) {
    Operation *operation = userdata;
    const Need *need = current_need(operation);
    bool is_gone = reply->status == 404 && json_string(reply->body, "details.name");
    _cleanup_free_ char *title = need_title(need), *flaw = reply->ok ? need_find_flaw(need, reply->body) : NULL;

    if (is_gone && need->kind != NEED_PULL_SECRET)
        refuse(operation, "%s is gone", title);
    else if (flaw)
        refuse(operation, "%s", flaw);
    else if (!reply->ok && reply->status != 403 && reply->status != 404)
        operation_finish(operation, STEP_FAILED, reply->message);
    else {
        if (is_gone)
            string_set(&operation->inquiry->lost_pull_secret, need->name);
        else
            note_object(operation->inquiry, need->kind, reply->body);
        ask_next(operation);
    }
}

static void ask_next(Operation *operation) {
    StartInquiry *inquiry = operation->inquiry;
    const Pod *pod = operation_subject(operation).pod;

    while (inquiry->next < inquiry->needs.n) {
        const Need *need = &inquiry->needs.items[inquiry->next++];

        if (need->kind != NEED_IMAGE) {
            _cleanup_free_ char *path = need_path(need, pod->ref.namespace);

            operation_get(operation, path, on_object);
            return;
        }
        if (!need->is_kept_here || !(inquiry->only_here || pod_is_bound_to_node(pod))) {
            cri_pull_image(
                (CriRequest){operation->executor->runtime, &operation->cri, PULL_TIMEOUT_USEC, on_pulled, operation},
                need->name);
            return;
        }
    }
    ask_kubelet(operation);
}

/* The pod is read again, so that no Pod has to keep all this for the rare case that it is needed. */
static void on_pod(void *userdata, const ApiReply *reply) {
    Operation *operation = userdata;

    if (!reply->ok) {
        operation_finish(operation, STEP_FAILED, reply->message);
        return;
    }
    operation->inquiry->needs = needs_decode(reply->body, operation->step.id);
    if (operation->inquiry->needs.is_cut_short)
        refuse(operation, "the pod needs more than %d objects and images, which is too many to check", NEEDS_MAX);
    else
        ask_next(operation);
}

void step_check_start(Operation *operation) {
    _cleanup_free_ char *path = pod_api_path(&operation_subject(operation).pod->ref, "");

    operation->inquiry = NEW(StartInquiry);
    operation_get(operation, path, on_pod);
}
