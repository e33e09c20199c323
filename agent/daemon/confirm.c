#include "agent/daemon/confirm.h"

#include "agent/daemon/sources.h"
#include "agent/kube/decode.h"
#include "agent/kube/watch.h"
#include "agent/runtime/runtime.h"

#define MISSES_BEFORE_DOUBT 6

static void on_node_read(void *userdata, const ApiReply *reply) {
    Entry *entry = userdata;
    Error error;
    bool ok = reply->ok && sources_take_node(entry->manager, reply->body, false, &error) >= 0;

    step_queue_confirmed(&entry->driver.steps, ok, reply->message);
}

static void on_pod_read(void *userdata, const ApiReply *reply) {
    Entry *entry = userdata;

    if (reply->ok && entry_take_reply(entry, reply->body)) {
        entry->confirm.n_misses = 0;
        api_start(entry->manager->api, &entry->confirm.call,
                  &(ApiRequest){.path = "/api/v1/nodes/{node}", .done = on_node_read, .userdata = entry});
        return;
    }

    /* The pod has been gone for seconds, and the watch has not said so. A node may not read a pod that is not there. */
    bool missing = reply->ok || reply->status == 403 || reply->status == 404;
    if (missing && ++entry->confirm.n_misses == MISSES_BEFORE_DOUBT)
        watch_doubt(entry->manager->pod_watch);
    step_queue_confirmed(&entry->driver.steps, false, reply->message);
}

void confirm_start(Entry *entry) {
    _cleanup_free_ char *path = pod_api_path(&entry->driver.ref, "");

    runtime_refresh(entry->manager->runtime, entry->runtime);
    api_start(entry->manager->api, &entry->confirm.call,
              &(ApiRequest){.path = path, .done = on_pod_read, .userdata = entry});
}

void confirm_cancel(Entry *entry) {
    api_cancel(&entry->confirm.call);
    entry->confirm.n_misses = 0;
}
