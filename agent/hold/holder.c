#include "agent/hold/holder.h"

#include "agent/base/journal.h"
#include "agent/base/loop.h"

#define EVENTS_FLUSH_USEC (800 * USEC_PER_MSEC)
#define RETRY_USEC (500 * USEC_PER_MSEC)

Holder holder_make(Config *config, usec_t span_usec) {
    Api *api = api_new(config);

    return (Holder){config, api, events_new(api), .deadline_usec = clock_monotonic() + span_usec};
}

Holder holder_make_for_release(usec_t span_usec) {
    Config *config = NULL;
    Error error;

    if (config_load(NULL, &config, &error) < 0) {
        _cleanup_(hold_intent_done) HoldIntent intent = hold_intent_read();

        config = NEW(Config);
        config->node_name = TAKE_PTR(intent.node_name);
        config->kubeconfig = TAKE_PTR(intent.kubeconfig);
        config->kubelet_root = TAKE_PTR(intent.kubelet_root);
    }
    return holder_make(config, span_usec);
}

void holder_done(Holder *holder) {
    events_flush(holder->events, EVENTS_FLUSH_USEC);
    survey_done(&holder->survey);
    events_free(holder->events);
    api_free(holder->api);
    config_free(holder->config);
}

void holder_report(Holder *holder, Event event, const char *reason, const char *format, ...) {
    const Node *node = holder->survey.node;
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *message = xvasprintf(format, arguments);
    va_end(arguments);

    journal_event(event, reason, "%s", message);
    if (node)
        events_add(holder->events, &(EventSubject){"v1", "Node", NULL, node->name, node->uid}, event_names[event],
                   reason, event_is_warning(event), message);
}

int holder_patch_node(Holder *holder, const cJSON *patch, Error *error) {
    ApiRequest request = {
        .method = "PATCH",
        .path = "/api/v1/nodes/{node}?fieldManager=" HOLD_FIELD_MANAGER,
        .body = patch,
        .content_type = API_MERGE_PATCH,
        .timeout_usec = time_left(holder->deadline_usec),
    };
    long status = api_call(holder->api, &request, NULL, error);

    if (status / 100 == 2)
        return 0;
    if (status == 409)
        return -ESTALE;
    return status / 100 == 4 && status != 401 && status != 429 ? -EPERM : -EAGAIN;
}

bool holder_retry(const Holder *holder, int result) {
    /* An attempt with no time to succeed would only replace the real error with a time-out. */
    if (time_left(holder->deadline_usec) < 2 * RETRY_USEC)
        return false;
    if (result == -EAGAIN || result == -ENODATA)
        return usleep(RETRY_USEC) == 0;
    return result == -ESTALE;
}

char *describe_changes(const Labels *from, const Labels *to) {
    _cleanup_(strv_done) Strv keys = labels_differences(from, to);
    char *text = NULL;

    FOREACH(key, keys.items, keys.n)
        if (labels_get(to, *key))
            string_extend(&text, ", ", "%s=%s", *key, labels_get(to, *key));
        else
            string_extend(&text, ", ", "no %s", *key);
    return text ? text : xstrdup("nothing");
}
