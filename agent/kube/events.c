#include "agent/kube/events.h"

#include <sys/queue.h>

#include "agent/base/loop.h"
#include "agent/base/pace.h"
#include "agent/kube/decode.h"
#include "basic/text.h"

#define SERIES_MAX 256
#define MESSAGE_MAX 900
#define REPEAT_USEC (30 * USEC_PER_SEC) /* between two writes of one series */
#define FORGET_USEC (10 * USEC_PER_MINUTE)
#define PACE_USEC (500 * USEC_PER_MSEC)
#define PACE_BURST 100
#define RETRY_FIRST_USEC USEC_PER_SEC

/* All that has been said of one subject for one reason. It is one Event object. */
typedef struct Series {
    char *key, *namespace, *name, *message;
    char *object;     /* the parts that never change, as text, which is far smaller than a tree */
    char *quoted_uid; /* of the pod whose log the message quotes, from quote_offset on */
    size_t quote_offset;
    uint64_t count, sent_count;
    bool created;
    usec_t due_usec, seen_usec, seen_wall_usec;
    TAILQ_ENTRY(Series) link;
} Series;

struct Events {
    Api *api;
    TAILQ_HEAD(, Series) series; /* oldest first */
    size_t n_series;
    Series *last_added;
    Timer timer;
    usec_t pace_usec, retry_usec;
    uint64_t n_retries;

    ApiCall *call;
    Series *sending;
    uint64_t sending_count;
    bool idle;
};

static void series_free(Events *events, Series *series) {
    if (events->sending == series) {
        api_cancel(&events->call);
        events->sending = NULL;
    }
    TAILQ_REMOVE(&events->series, series, link);
    events->n_series--;
    free(series->key);
    free(series->namespace);
    free(series->name);
    free(series->message);
    free(series->object);
    free(series->quoted_uid);
    free(series);
}

static void on_sent(void *userdata, const ApiReply *reply) {
    Events *events = userdata;
    Series *series = TAKE_PTR(events->sending);
    usec_t now = clock_monotonic();

    timer_set(&events->timer, 0);
    if (reply->status == 0 || reply->status == 401 || reply->status == 429 || reply->status >= 500) {
        events->retry_usec = now + jitter(usec_doubled(RETRY_FIRST_USEC, events->n_retries++, REPEAT_USEC));
        return;
    }

    events->n_retries = 0;
    /* It has expired, or an earlier try did arrive. */
    if (reply->status == (series->created ? 404 : 409)) {
        series->created = !series->created;
        return;
    }
    series->created |= reply->ok;
    series->sent_count = events->sending_count;
    series->due_usec = now + REPEAT_USEC;
}

static void send_series(Events *events, Series *series) {
    _cleanup_json_ cJSON *body = series->created ? cJSON_CreateObject() : cJSON_Parse(series->object);
    _cleanup_free_ char *path = xasprintf("/api/v1/namespaces/%s/events", series->namespace);

    json_add_int(body, "count", (int64_t)MIN(series->count, INT32_MAX));
    json_add_string(body, "message", series->message);
    json_add_time(body, "lastTimestamp", series->seen_wall_usec);
    if (series->created)
        string_extend(&path, "/", "%s", series->name);
    else {
        json_add_string(json_object_at(body, "source"), "host", api_node_name(events->api));
        json_add_string(body, "reportingInstance", api_node_name(events->api));
    }

    events->sending = series;
    events->sending_count = series->count;
    api_start(events->api, &events->call,
              &(ApiRequest){
                  .method = series->created ? "PATCH" : "POST",
                  .path = path,
                  .body = body,
                  .content_type = series->created ? API_MERGE_PATCH : NULL,
                  .done = on_sent,
                  .userdata = events,
              });
}

static void on_timer(void *userdata) {
    Events *events = userdata;
    Series *next = NULL;
    usec_t now = clock_monotonic();

    if (events->call)
        return;
    for (Series *series = TAILQ_FIRST(&events->series), *after = NULL; series; series = after) {
        after = TAILQ_NEXT(series, link);
        if (now - series->seen_usec > FORGET_USEC)
            series_free(events, series);
        else if (series->count > series->sent_count && (!next || series->due_usec < next->due_usec))
            next = series;
    }

    events->idle = !next;
    if (!next)
        return;

    usec_t wait = usec_sub(MAX(next->due_usec, events->retry_usec), now);
    if (wait == 0)
        wait = pace_take(&events->pace_usec, PACE_USEC, PACE_BURST, now);
    if (wait > 0)
        timer_set(&events->timer, wait);
    else
        send_series(events, next);
}

static Series *series_new(Events *events, const EventSubject *subject, const char *reason, bool warning) {
    Series *series = NEW(Series);

    if (events->n_series == SERIES_MAX)
        series_free(events, TAILQ_FIRST(&events->series));
    TAILQ_INSERT_TAIL(&events->series, series, link);
    events->n_series++;

    /* An owner's name is the pod's own claim, and may be anything. */
    bool usable = object_name_is_valid(subject->name) && strlen(subject->name) < 200;
    series->name = xasprintf("%s.%" PRIx64 "%" PRIx64, usable ? subject->name : "podmend", clock_wall(), jitter(0xfff));
    series->namespace = xstrdup(string_or(subject->namespace, "default"));

    _cleanup_json_ cJSON *object = cJSON_CreateObject();
    cJSON *involved = json_object_at(object, "involvedObject");
    json_add_string(involved, "apiVersion", subject->api_version);
    json_add_string(involved, "kind", subject->kind);
    json_add_string(involved, "namespace", subject->namespace);
    json_add_string(involved, "name", subject->name);
    json_add_string(involved, "uid", subject->uid);
    json_add_string(json_object_at(object, "metadata"), "name", series->name);
    json_add_string(json_object_at(object, "source"), "component", "podmend");
    json_add_string(object, "reportingComponent", "podmend");
    json_add_string(object, "reason", reason);
    json_add_string(object, "type", warning ? "Warning" : "Normal");
    json_add_time(object, "firstTimestamp", clock_wall());
    series->object = json_print(object);
    return series;
}

void events_add(Events *events, const EventSubject *subject, const char *reason, const char *variant, bool warning,
                const char *message) {
    _cleanup_free_ char *key = xasprintf("%s/%s/%s/%s/%s", subject->kind, string_or(subject->uid, subject->name),
                                         string_or(subject->namespace, ""), reason, string_or(variant, ""));
    Series *series = NULL;

    TAILQ_FOREACH(series, &events->series, link)
        if (streq(series->key, key))
            break;
    if (!series) {
        series = series_new(events, subject, reason, warning);
        series->key = TAKE_PTR(key);
    }

    free(series->message);
    series->message = text_escape(message, MESSAGE_MAX);
    string_set(&series->quoted_uid, NULL);
    events->last_added = series;
    series->count++;
    series->seen_usec = clock_monotonic();
    series->seen_wall_usec = clock_wall();
    events->idle = false;
    timer_advance(&events->timer, 0);
}

void events_quote_log(Events *events, const char *pod_uid, const char *quote) {
    Series *series = events->last_added;
    char **message = &series->message;

    string_set(&series->quoted_uid, pod_uid);
    series->quote_offset = strlen(*message);
    string_extend(message, "", "%s", quote);
}

void events_forget_quotes(Events *events, const char *pod_uid) {
    Series *series = NULL;

    TAILQ_FOREACH(series, &events->series, link) {
        if (!streq(series->quoted_uid, pod_uid))
            continue;
        series->message[series->quote_offset] = '\0';
        string_set(&series->quoted_uid, NULL);
        /* The request may still be in the queue. */
        if (events->sending == series) {
            api_cancel(&events->call);
            events->sending = NULL;
            timer_set(&events->timer, 0);
        }
    }
}

Events *events_new(Api *api) {
    Events *events = NEW(Events);

    events->api = api;
    events->idle = true;
    TAILQ_INIT(&events->series);
    timer_init(&events->timer, on_timer, events);
    return events;
}

void events_free(Events *events) {
    if (!events)
        return;
    while (!TAILQ_EMPTY(&events->series))
        series_free(events, TAILQ_FIRST(&events->series));
    timer_done(&events->timer);
    free(events);
}

void events_flush(Events *events, usec_t timeout_usec) {
    (void)loop_run_until(&events->idle, timeout_usec);
}
