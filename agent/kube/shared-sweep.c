#include "agent/kube/shared-sweep.h"

#include "agent/kube/shared-codec.h"
#include "basic/text.h"
#include "policy/model/names.h"

/* So many records of the largest size fit into one reply. */
#define PAGE_SIZE 20

void sweep_stop(Sweep *sweep) {
    api_cancel(&sweep->call);
    labels_done(&sweep->expired);
}

static void on_deleted(void *userdata, const ApiReply *reply);

/* The version keeps a record that has just been put to use again. */
static void delete_next(Sweep *sweep) {
    const Label *next = sweep->expired.items;
    _cleanup_free_ char *name = xstrdup(next->key), *path = xasprintf(SHARED_PATH "/%s", name);
    _cleanup_json_ cJSON *body = cJSON_CreateObject();

    json_add_string(json_object_at(body, "preconditions"), "resourceVersion", next->value);
    labels_set(&sweep->expired, name, NULL);
    api_start(sweep->api, &sweep->call,
              &(ApiRequest){.method = "DELETE", .path = path, .body = body, .done = on_deleted, .userdata = sweep});
}

static void on_deleted(void *userdata, const ApiReply *reply) {
    Sweep *sweep = userdata;

    if (!reply->ok)
        sweep_stop(sweep);
    else if (sweep->expired.n > 0)
        delete_next(sweep);
    else if (sweep->has_more)
        sweep_start(sweep);
}

static bool can_be_deleted(const cJSON *metadata, usec_t now_stamp) {
    const cJSON *label = cJSON_GetObjectItemCaseSensitive(json_get(metadata, "labels"), LABEL_EXPIRES);
    int64_t expires = 0;

    if (!object_name_is_valid(json_string(metadata, "name")) || json_get(metadata, "deletionTimestamp"))
        return false;
    return text_to_int64(string_or(json_string(label, ""), ""), &expires) &&
           expires < (int64_t)(now_stamp / USEC_PER_SEC);
}

static void on_listed(void *userdata, const ApiReply *reply) {
    Sweep *sweep = userdata;

    JSON_FOREACH(item, reply->ok ? json_get(reply->body, "items") : NULL) {
        const cJSON *metadata = json_get(item, "metadata");

        if (can_be_deleted(metadata, reply->date_usec))
            labels_set(&sweep->expired, json_string(metadata, "name"), json_string(metadata, "resourceVersion"));
    }
    sweep->has_more = sweep->expired.n >= PAGE_SIZE;
    if (sweep->expired.n > 0)
        delete_next(sweep);
}

/* The node's clock only narrows the list. The server's decides. */
void sweep_start(Sweep *sweep) {
    _cleanup_free_ char *path = xasprintf(SHARED_PATH "?limit=%d&labelSelector=" LABEL_EXPIRES "%%3C%" PRIu64,
                                          PAGE_SIZE, clock_wall() / USEC_PER_SEC);

    if (!sweep->call)
        api_start(sweep->api, &sweep->call, &(ApiRequest){.path = path, .done = on_listed, .userdata = sweep});
}
