#include "agent/kube/shared-link.h"

#include <sys/queue.h>

#include "agent/base/journal.h"
#include "agent/base/loop.h"
#include "agent/base/pace.h"
#include "agent/kube/shared-codec.h"

typedef struct Request {
    SharedLink *link;
    SharedCopy *copy;
    ApiCall *call;
    LIST_ENTRY(Request) requests;
} Request;

struct SharedLink {
    Api *api;
    Shared *shared;
    SharedLinkHandlers handlers;
    Timer timer;
    LIST_HEAD(, Request) requests;
    usec_t complaint_pace_usec;
};

void shared_link_touch(SharedLink *link) {
    if (link->shared->n_copies > 0)
        timer_advance(&link->timer, 0);
}

static void request_free(Request *request) {
    api_cancel(&request->call);
    LIST_REMOVE(request, requests);
    free(request);
}

static void request_finish(Request *request, SharedReply *reply) {
    SharedLink *link = request->link;
    SharedCopy *copy = request->copy;

    request_free(request);
    shared_finish(link->shared, copy, reply, clock_now());
    if (copy->is_damaged && reply->stamp != 0 &&
        pace_take(&link->complaint_pace_usec, USEC_PER_MINUTE, 3, clock_monotonic()) == 0)
        journal_event(EVENT_DEGRADED, "shared",
                      "The shared record " SHARED_NAMESPACE "/%s is damaged (%s). It is started anew, and its limits "
                      "count as used up for one span and 70 s.",
                      copy->name, string_or(reply->message, "it has times that are yet to come"));
    link->handlers.finished(link->handlers.userdata, copy->name);
    shared_link_touch(link);
}

static SharedReply answer_of(const ApiReply *api) {
    const char *version = api->ok ? json_string(api->body, "metadata.resourceVersion") : NULL;

    if (api->date_usec == 0 || (api->ok && isempty(version)))
        return (SharedReply){SHARED_FAILED, .message = "the API server's answer has no Date header, or no version"};
    return (SharedReply){SHARED_DONE, api->date_usec, version, .message = NULL};
}

static SharedReply failure_of(const ApiReply *api) {
    return (SharedReply){!api->sent || api->status / 100 == 4 ? SHARED_DENIED : SHARED_FAILED, .message = api->message};
}

static void on_read(void *userdata, const ApiReply *api) {
    Request *request = userdata;
    SharedReply reply = api->ok || api->status == 404 ? answer_of(api) : failure_of(api);
    Error error;

    if (api->status == 403)
        reply.result = SHARED_ABSENT;

    int r = reply.version ? shared_record_decode(api->body, &reply.record, &error) : 0;
    if (r == -EPROTONOSUPPORT) {
        error_format(&error, "record " SHARED_NAMESPACE "/%s: %s", request->copy->name, error.message);
        reply = (SharedReply){SHARED_DENIED, .message = error.message};
    } else if (r < 0) {
        reply.result = SHARED_DAMAGED;
        reply.message = error.message;
    }
    request_finish(request, &reply);
}

static void on_written(void *userdata, const ApiReply *api) {
    Request *request = userdata;
    const SharedLinkHandlers *handlers = &request->link->handlers;
    bool creates = !request->copy->version;
    SharedReply reply = api->ok ? answer_of(api) : failure_of(api);

    if (api->status == 409 || (api->status == 404 && !creates))
        reply.result = SHARED_CONFLICT;
    else if (creates)
        handlers->created(handlers->userdata);
    request_finish(request, &reply);
}

/* Without a resourceVersion in the query, a read is answered from the store, never from a cache that trails it. */
static void request_start(SharedLink *link, SharedCopy *copy) {
    Request *request = NEW(Request);
    _cleanup_free_ char *path = xasprintf(SHARED_PATH "/%s", copy->name);
    ApiRequest call = {.path = path, .timeout_usec = PLACE_VALID_USEC, .done = on_read, .userdata = request};
    _cleanup_json_ cJSON *body = NULL;

    if (copy->state == COPY_WRITING) {
        call.body = body = shared_record_encode(copy->name, copy->version, &copy->draft, shared_draft_rings(copy));
        call.method = copy->version ? "PUT" : "POST";
        call.path = copy->version ? path : SHARED_PATH;
        call.done = on_written;
    }
    *request = (Request){.link = link, .copy = copy};
    LIST_INSERT_HEAD(&link->requests, request, requests);
    api_start(link->api, &request->call, &call);
}

static void on_timer(void *userdata) {
    SharedLink *link = userdata;
    usec_t now = clock_now(), wake = USEC_INFINITY;

    for (SharedCopy *copy = NULL; (copy = shared_next(link->shared, now, &wake));)
        request_start(link, copy);
    if (wake != USEC_INFINITY)
        timer_set(&link->timer, usec_sub(wake, now));
}

void shared_link_recall(SharedLink *link) {
    shared_recall(link->shared);
    for (Request *request = LIST_FIRST(&link->requests), *next = NULL; request; request = next) {
        next = LIST_NEXT(request, requests);
        if (request->copy->state == COPY_WRITING && !api_call_is_sent(request->call))
            request_finish(request, &(SharedReply){.result = SHARED_DROPPED});
    }
}

SharedLink *shared_link_new(Api *api, Shared *shared, const SharedLinkHandlers *handlers) {
    SharedLink *link = NEW(SharedLink);

    *link = (SharedLink){.api = api, .shared = shared, .handlers = *handlers};
    timer_init(&link->timer, on_timer, link);
    return link;
}

void shared_link_free(SharedLink *link) {
    for (Request *request = LIST_FIRST(&link->requests), *next = NULL; request; request = next) {
        next = LIST_NEXT(request, requests);
        request_free(request);
    }
    timer_done(&link->timer);
    free(link);
}
