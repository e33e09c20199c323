#include "agent/hold/holder.h"

#include "agent/base/file.h"
#include "agent/base/journal.h"
#include "agent/base/loop.h"
#include "agent/config/discover.h"
#include "agent/store/last-config.h"

#define EVENTS_FLUSH_USEC (800 * USEC_PER_MSEC)
#define PODS_NAMED_MAX 8
#define RETRY_USEC (500 * USEC_PER_MSEC)

Holder holder_make(Config *config, usec_t span_usec) {
    Api *api = api_new_for_holds(config);

    discover_kubelet(config);
    return (Holder){config, api, events_new(api), .deadline_usec = clock_monotonic() + span_usec};
}

Holder holder_make_for_release(usec_t span_usec) {
    _cleanup_(hold_intent_done) HoldIntent intent = hold_intent_read();
    Config *config = config_load_or_fall_back(NULL, STATE_DIR);

    /* The hold may have been made with files that the daemon has never loaded. */
    if (config->refusal && intent.node_name) {
        string_set(&config->node_name, intent.node_name);
        string_set(&config->kubeconfig, intent.kubeconfig);
        string_set(&config->kubelet_root, intent.kubelet_root);
        string_set(&config->hold_kubeconfig, intent.hold_kubeconfig);
    }
    /* The kubelet's identity may not be able to undo what another has done. */
    if (!config->hold_kubeconfig)
        config->hold_kubeconfig = TAKE_PTR(intent.hold_kubeconfig);
    return holder_make(config, span_usec);
}

void holder_done(Holder *holder) {
    events_flush(holder->events, EVENTS_FLUSH_USEC);
    survey_done(&holder->survey);
    events_free(holder->events);
    api_free(holder->api);
    config_free(holder->config);
}

void holder_add_event(Holder *holder, Event event, const char *reason, const char *message) {
    const Node *node = holder->survey.node;

    if (node)
        events_add(holder->events, &(EventSubject){"v1", "Node", NULL, node->name, node->uid}, event_names[event],
                   reason, event_is_warning(event), message);
}

void holder_report(Holder *holder, Event event, const char *reason, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *message = xvasprintf(format, arguments);
    va_end(arguments);

    journal_event(event, reason, "%s", message);
    holder_add_event(holder, event, reason, message);
}

int holder_patch_node(Holder *holder, const cJSON *patch, Error *error) {
    ApiRequest request = {
        .method = "PATCH",
        .path = HOLD_PATCH_PATH,
        .body = patch,
        .content_type = API_MERGE_PATCH,
        .timeout_usec = time_left(holder->deadline_usec),
    };
    long status = api_call(holder->api, &request, NULL, error);

    if (status / 100 == 2)
        return 0;
    if (status == 409)
        return -ESTALE;
    return node_patch_was_refused(status) ? -EPERM : -EAGAIN;
}

bool holder_retry(const Holder *holder, int result) {
    /* An attempt with no time to succeed would only replace the real error with a time-out. */
    if (time_left(holder->deadline_usec) < 2 * RETRY_USEC)
        return false;
    if (result == -EAGAIN || result == -ENODATA || result == -EACCES)
        return usleep(RETRY_USEC) == 0;
    return result == -ESTALE;
}

char *name_some_pods(const Strv *titles) {
    char *text = strv_join(&(Strv){titles->items, MIN(titles->n, PODS_NAMED_MAX)}, ", ");

    if (titles->n > PODS_NAMED_MAX)
        string_extend(&text, " ", "and %zu more", titles->n - PODS_NAMED_MAX);
    return text;
}
