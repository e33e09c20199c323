#include "agent/kube/watch.h"

#include "agent/base/journal.h"
#include "agent/base/loop.h"
#include "agent/base/pace.h"
#include "agent/kube/decode.h"
#include "agent/kube/splitter.h"

/* The server ends each watch after 100 to 140 s. Silence before that proves nothing: in a quiet cluster there are not
 * even bookmarks. A watch that has not ended shortly after its time is dead. */
#define WATCH_SHORTEST_USEC (60 * USEC_PER_SEC)
#define WATCH_SPREAD_USEC (80 * USEC_PER_SEC)
#define WATCH_MARGIN_USEC (10 * USEC_PER_SEC)
#define LIST_TIMEOUT_USEC (60 * USEC_PER_SEC)
#define RETRY_FIRST_USEC (500 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (30 * USEC_PER_SEC)
#define STEADY_USEC (10 * USEC_PER_SEC)

struct Watch {
    Api *api;
    const char *name, *path;
    WatchHandlers handlers;

    ApiCall *call;
    Splitter splitter;
    Timer timer;
    uint64_t version, n_retries;
    /* Watches that ended badly since the last list, or the last that ended well. */
    uint64_t n_breaks;
    bool is_current; /* nothing has been missed up to version */
    usec_t began_usec, complaint_pace_usec;
};

static void complain(Watch *watch, const char *why) {
    if (pace_take(&watch->complaint_pace_usec, 10 * USEC_PER_MINUTE, 3, clock_monotonic()) == 0)
        journal_event(EVENT_DEGRADED, watch->name,
                      "An object from the API server is left out, and is not acted on: %s.", why);
}

static void pass_on(Watch *watch, const cJSON *object, WatchChange change) {
    Error error;

    if (watch->handlers.object(watch->handlers.userdata, object, change, &error) < 0)
        complain(watch, error.message);
}

static void on_item(void *userdata, char *text, size_t size) {
    Watch *watch = userdata;
    _cleanup_json_ cJSON *json = text ? json_parse(text, size) : NULL;
    const cJSON *object = json_get(json, "object");
    const char *type = json_string(json, "type");

    if (!json)
        complain(watch, text ? "it is not valid JSON" : "it is larger than the limit of 8 MiB");
    else if (watch->splitter.item_depth > 0)
        pass_on(watch, json, WATCH_LISTED);
    else if (streq(type, "ERROR") || !object)
        watch->is_current = false; /* usually 410: the version has expired */
    else if (watch->is_current) {
        watch->version = MAX(watch->version, object_version(object));
        if (!streq(type, "BOOKMARK"))
            pass_on(watch, object, streq(type, "DELETED") ? WATCH_DELETED : WATCH_CHANGED);
    }
}

static void retry(Watch *watch, usec_t at_least_usec) {
    usec_t wait = jitter(usec_doubled(RETRY_FIRST_USEC, watch->n_retries++, RETRY_MAX_USEC));

    splitter_reset(&watch->splitter);
    timer_set(&watch->timer, MAX(wait, at_least_usec));
}

static void fail(Watch *watch, const char *message, usec_t retry_after_usec) {
    watch->is_current = false;
    retry(watch, retry_after_usec);
    watch->handlers.failed(watch->handlers.userdata, message);
}

static void on_data(void *userdata, const char *data, size_t size) {
    Watch *watch = userdata;

    splitter_feed(&watch->splitter, data, size);
    if (watch->splitter.item_depth == 0 && !watch->is_current)
        watch_doubt(watch);
}

static void on_watched(void *userdata, const ApiReply *reply) {
    Watch *watch = userdata;
    bool steady = clock_monotonic() - watch->began_usec >= STEADY_USEC;

    if (steady)
        watch->n_retries = 0;
    if (reply->status == 410)
        watch->is_current = false;

    /* One broken connection is no reason for every node to list again: the watch gets one try to go on where it was. */
    watch->n_breaks = reply->ok ? 0 : watch->n_breaks + 1;
    bool first_break = reply->status == 0 && watch->n_breaks == 1;

    if (!reply->ok && !first_break && reply->status != 410)
        fail(watch, reply->message, reply->retry_after_usec);
    else if (steady && watch->is_current && !first_break)
        timer_set(&watch->timer, 0);
    else
        retry(watch, 0);
}

static void on_listed(void *userdata, const ApiReply *reply) {
    Watch *watch = userdata;
    const Buffer *rest = &watch->splitter.rest;
    _cleanup_json_ cJSON *list = json_parse(rest->data, rest->size);

    /* A cluster that was restored from a backup has never heard of our version. */
    if (reply->status == 410 || reply->status == 504)
        watch->version = 0;

    if (!reply->ok)
        fail(watch, reply->message, reply->retry_after_usec);
    else if (object_version(list) == 0 || !isempty(json_string(list, "metadata.continue")))
        fail(watch, "the API server's list is malformed or incomplete", 0);
    else {
        watch->version = object_version(list);
        watch->is_current = true;
        watch->n_breaks = 0;
        timer_set(&watch->timer, 0);
        watch->handlers.listed(watch->handlers.userdata);
    }
}

/* Lists come from the server's cache, as the kubelet's do: a consistent one would cost a scan of all the cluster's pods
 * on older servers. The watch makes up for what it lacks, and actions read their pod anew. */
static void on_timer(void *userdata) {
    Watch *watch = userdata;
    usec_t span = WATCH_SHORTEST_USEC + jitter(WATCH_SPREAD_USEC);
    _cleanup_free_ char *path = xasprintf("%s&resourceVersion=%" PRIu64, watch->path, watch->version);

    if (watch->is_current)
        string_extend(&path, "&", "watch=1&allowWatchBookmarks=true&timeoutSeconds=%" PRIu64, span / USEC_PER_SEC);
    else if (watch->handlers.list_begins)
        watch->handlers.list_begins(watch->handlers.userdata);

    splitter_reset(&watch->splitter);
    watch->splitter.item_depth = watch->is_current ? 0 : 2;
    watch->began_usec = clock_monotonic();
    api_start(watch->api, &watch->call,
              &(ApiRequest){
                  .path = path,
                  .timeout_usec = watch->is_current ? span + WATCH_MARGIN_USEC : LIST_TIMEOUT_USEC,
                  .stream = on_data,
                  .done = watch->is_current ? on_watched : on_listed,
                  .userdata = watch,
              });
}

void watch_doubt(Watch *watch) {
    if (!watch->call || watch->splitter.item_depth > 0)
        return;
    if (clock_monotonic() - watch->began_usec >= STEADY_USEC)
        watch->n_retries = 0;
    api_cancel(&watch->call);
    watch->is_current = false;
    retry(watch, 0);
}

Watch *watch_new(Api *api, const char *name, const char *path, const WatchHandlers *handlers) {
    Watch *watch = NEW(Watch);

    *watch = (Watch){.api = api, .name = name, .path = path, .handlers = *handlers};
    watch->splitter = (Splitter){.max = API_OBJECT_MAX, .item = on_item, .userdata = watch};
    timer_init(&watch->timer, on_timer, watch);
    timer_set(&watch->timer, 0);
    return watch;
}

void watch_free(Watch *watch) {
    if (!watch)
        return;
    api_cancel(&watch->call);
    splitter_reset(&watch->splitter);
    timer_done(&watch->timer);
    free(watch);
}
