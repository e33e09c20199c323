/* Each write of a Node goes to everything that watches Nodes, and the nodes of a cluster often have the same news at
 * the same moment. So the status holds no time or counter, and every wait here is there to save or spread writes. */
#include "agent/daemon/publish.h"

#include "agent/base/journal.h"
#include "agent/base/pace.h"
#include "agent/daemon/sources.h"

#define DEBOUNCE_USEC (2 * USEC_PER_SEC)
#define SPREAD_USEC (10 * USEC_PER_SEC)
/* Longer than a watch waits between two tries, so that an outage of the API server ends without a write. */
#define RECOVERY_USEC (45 * USEC_PER_SEC)
/* As often as an idle kubelet writes the Node's status. */
#define PACE_USEC (5 * USEC_PER_MINUTE)
#define PACE_BURST 5
#define RETRY_FIRST_USEC (10 * USEC_PER_SEC)
#define RETRY_MAX_USEC (10 * USEC_PER_MINUTE)
#define WITHDRAW_USEC (2 * USEC_PER_SEC)
#define SOURCE_NAME "status"

struct Publisher {
    Manager *manager;
    Timer timer;
    ApiCall *call;
    char *sent;      /* by the last request; NULL for a removal */
    usec_t due_usec; /* 0 while no write is planned */
    usec_t pace_usec, retry_usec;
    uint64_t n_failures; /* in a row */
};

static const char *state_name(const Manager *manager) {
    if (manager->is_leaving)
        return "stopped";
    if (manager->config->only_reports)
        return "report-only";
    if (!manager->paused)
        return "active";
    return manager->paused_fully ? "paused" : "paused-automatic";
}

static char *status_format(const Manager *manager) {
    const Source *sources = manager->sources;
    _cleanup_json_ cJSON *json = cJSON_CreateObject();
    _cleanup_(strv_done) Strv down = {0};

    for (size_t i = 0; i < N_SOURCES; i++)
        if (!sources[i].up)
            strv_push(&down, source_names[i]);

    json_add_string(json, "version", PODMEND_VERSION);
    json_add_string(json, "configHash", manager->config_hash);
    json_add_string(json, "state", state_name(manager));
    if (policy_sections_have_dry_run(manager->config->sections, manager->config->n_sections))
        cJSON_AddTrueToObject(json, "dryRun");
    cJSON_AddBoolToObject(json, "reloadOk", !manager->config->refusal);
    json_add_strv(json, "sourcesDown", &down);
    if (sources[SOURCE_PODS].synced && sources[SOURCE_RUNTIME].synced)
        json_add_int(json, "podsAtRisk", (int64_t)manager->n_at_risk);
    else
        cJSON_AddNullToObject(json, "podsAtRisk");
    return json_print(json);
}

/* How long until each source that is down has had its time to come back. */
static usec_t time_to_recover(const Manager *manager) {
    usec_t connected_usec = manager->sources[SOURCE_NODE].since_usec, wait = 0;

    FOREACH(source, manager->sources, N_SOURCES)
        if (!source->up)
            wait = MAX(wait, usec_sub(MAX(source->since_usec, connected_usec) + RECOVERY_USEC, clock_now()));
    return wait;
}

static void note_success(Publisher *publisher) {
    if (publisher->n_failures > 0)
        journal_event(EVENT_RESTORED, SOURCE_NAME, "The Node's annotation " ANNOTATION_STATUS " is up to date again.");
    publisher->n_failures = 0;
}

static void note_failure(Publisher *publisher, const char *message, usec_t retry_after_usec) {
    usec_t wait = jitter(usec_doubled(RETRY_FIRST_USEC, publisher->n_failures, RETRY_MAX_USEC));

    if (publisher->n_failures == 0)
        journal_event(EVENT_DEGRADED, SOURCE_NAME, "The Node's annotation " ANNOTATION_STATUS " is out of date: %s",
                      message);
    publisher->n_failures++;
    publisher->retry_usec = clock_monotonic() + MIN(retry_after_usec, RETRY_MAX_USEC) + wait;
}

static void on_patched(void *userdata, const ApiReply *reply) {
    Publisher *publisher = userdata;
    _cleanup_(labels_done) Labels annotations = json_labels(json_get(reply->body, "metadata.annotations"));
    Error error;

    publisher->due_usec = 0;
    timer_set(&publisher->timer, 0);
    if (!reply->ok)
        note_failure(publisher, reply->message, reply->retry_after_usec);
    else if (sources_take_node(publisher->manager, reply->body, false, &error) < 0)
        note_failure(publisher, error.message, 0);
    else if (!streq(labels_get(&annotations, ANNOTATION_STATUS), publisher->sent))
        note_failure(publisher, "the API server accepted the patch, but an admission webhook or policy undid it", 0);
    else
        note_success(publisher);
}

static ApiRequest patch_request(const cJSON *patch) {
    return (ApiRequest){.method = "PATCH", .path = STATUS_PATCH_PATH, .body = patch, .content_type = API_MERGE_PATCH};
}

static void send_patch(Publisher *publisher, const char *status) {
    _cleanup_json_ cJSON *patch = node_patch_status(status);
    ApiRequest request = patch_request(patch);

    string_set(&publisher->sent, status);
    request.done = on_patched;
    request.userdata = publisher;
    api_start(publisher->manager->api, &publisher->call, &request);
}

static void write_when_due(Publisher *publisher, const char *status) {
    usec_t now = clock_monotonic();

    if (publisher->due_usec == 0)
        publisher->due_usec = now + DEBOUNCE_USEC + jitter(2 * SPREAD_USEC) - SPREAD_USEC;

    usec_t wait = usec_sub(MAX(publisher->due_usec, publisher->retry_usec), now);
    /* A retry has had its turn, and is slowed by its own back-off. */
    if (wait == 0 && publisher->n_failures == 0)
        wait = pace_take(&publisher->pace_usec, PACE_USEC, PACE_BURST, now);
    if (wait > 0)
        timer_set(&publisher->timer, wait);
    else
        send_patch(publisher, status);
}

static void on_timer(void *userdata) {
    Publisher *publisher = userdata;
    const Manager *manager = publisher->manager;

    if (publisher->call || manager->is_leaving)
        return;
    /* With a wrong NodeName=, the annotation is that of another machine's daemon. */
    if (!manager->sources[SOURCE_NODE].up || node_host(manager->node) == NODE_HOST_OTHER) {
        publisher->due_usec = 0;
        return;
    }

    _cleanup_free_ char *status = manager->config->publish_status ? status_format(manager) : NULL;
    usec_t recovery_usec = status ? time_to_recover(manager) : 0;
    if (streq(status, manager->node->status_annotation)) {
        publisher->due_usec = 0;
        note_success(publisher);
    } else if (recovery_usec > 0) {
        publisher->due_usec = 0;
        timer_set(&publisher->timer, recovery_usec);
    } else
        write_when_due(publisher, status);
}

void publisher_withdraw(Publisher *publisher) {
    const Manager *manager = publisher->manager;

    if (!manager->node || (!manager->node->status_annotation && !publisher->call) ||
        node_host(manager->node) == NODE_HOST_OTHER)
        return;

    _cleanup_free_ char *status = manager->config->publish_status ? status_format(manager) : NULL;
    _cleanup_json_ cJSON *patch = node_patch_status(status);
    ApiRequest request = patch_request(patch);
    Error error;

    api_cancel(&publisher->call);
    request.timeout_usec = WITHDRAW_USEC;
    if (api_call(manager->api, &request, NULL, &error) / 100 != 2)
        note_failure(publisher, error.message, 0);
}

void publisher_touch(Publisher *publisher) {
    timer_advance(&publisher->timer, 0);
}

Publisher *publisher_new(Manager *manager) {
    Publisher *publisher = NEW(Publisher);

    publisher->manager = manager;
    timer_init(&publisher->timer, on_timer, publisher);
    return publisher;
}

void publisher_free(Publisher *publisher) {
    if (!publisher)
        return;
    api_cancel(&publisher->call);
    timer_done(&publisher->timer);
    free(publisher->sent);
    free(publisher);
}
