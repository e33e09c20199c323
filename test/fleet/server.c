/* The API server: ConfigMaps with versions, pods, and evictions. */
#include "agent/kube/shared-codec.h"
#include "basic/text.h"
#include "test/fleet/fleet.h"

static Stored **history, **current;
static size_t n_history, n_current;

static Stored **find_slot(const char *name) {
    FOREACH(slot, current, n_current)
        if (streq((*slot)->name, name))
            return slot;
    return NULL;
}

const Stored *server_find(const char *name) {
    Stored **slot = find_slot(name);

    return slot && (*slot)->object ? *slot : NULL;
}

/* Takes the object. */
static const Stored *store(const char *name, cJSON *object) {
    Stored *stored = *APPEND(history, n_history) = NEW(Stored), **slot = find_slot(name);
    const Stored *old = slot ? *slot : NULL;
    Error error;

    *stored = (Stored){xstrdup(name), xasprintf("%zu", n_history), .object = object};
    stored->is_damaged = object && shared_record_decode(object, &stored->record, &error) < 0;
    require(!stored->is_damaged || !json_get(object, "metadata"), name, "a node writes no damaged record");
    if (!slot)
        slot = APPEND(current, n_current);
    *slot = stored;
    trace("server", "%s is %s", name, object ? json_string(object, "data.record") : "deleted");
    watches_tell_record(stored, old);
    return stored;
}

bool server_denies_records(void) {
    return world.denied_from_usec <= world.now && world.now < world.denied_until_usec;
}

static unsigned handle_record(Request *request) {
    const Stored *old = request->stored = server_find(request->name);

    if (server_denies_records()) {
        note_episode(request->node->name, EPISODE_DENIED);
        return 403;
    }
    if (!old && request->verb != VERB_CREATE_RECORD)
        return 404;
    if (request->verb == VERB_GET_RECORD)
        return 200;
    if (old && !streq(old->version, json_string(request->body, "metadata.resourceVersion"))) {
        note_episode(request->node->name, EPISODE_CONFLICT);
        world.traffic.conflicts++;
        return 409;
    }
    trace(request->node->name, "has written");
    if (old && !json_get(old->object, "metadata"))
        world.repaired_usec = world.now;
    request->stored = store(request->name, TAKE_PTR(request->body));
    check_record_write(request, old);
    return 200;
}

void server_commit_pod(SimPod *pod) {
    *APPEND(pod->versions, pod->n_versions) = pod->api;
    watches_tell_pod(pod);
}

void server_delete_pod(SimPod *pod) {
    pod->api.is_terminating = true;
    server_commit_pod(pod);
    kubelet_wake(pod, network_delay(pod->node));
    if (pod->workload->replaces_at_once)
        pod_replace(pod);
}

static unsigned evict(SimPod *pod) {
    if (pod->api.is_terminating)
        return 200;
    if (world.now < pod->workload->refuses_until_usec) {
        note_episode(pod->uid, EPISODE_REFUSED_EVICTION);
        return 429;
    }
    trace(pod->uid, "is evicted");
    check_eviction(pod);
    server_delete_pod(pod);
    return 200;
}

/* A budget may have room for a dry run, and none for the eviction that follows. */
static unsigned dry_run(const SimPod *pod) {
    bool has_room = world.now >= pod->workload->refuses_until_usec;

    return has_room || (!pod->workload->is_never_evicted && one_in(2)) ? 200 : 429;
}

static void patch_status(SimPod *pod, const StatusPatch *patch) {
    if (patch->healthy.status != TRUTH_ABSENT) {
        pod->api.healthy = patch->healthy.status;
        pod->api.healthy_reason = patch->healthy.reason;
    }
    if (patch->generation != 0 || patch->remove_generation)
        pod->api.generation = patch->generation;
    if (patch->sync != 0 || patch->remove_sync) {
        pod->api.has_sync = !patch->remove_sync;
        kubelet_wake(pod, network_delay(pod->node));
    }
    server_commit_pod(pod);
}

static unsigned handle_pod(Request *request) {
    SimPod *pod = request->pod;

    if (pod->api.is_gone)
        return 404;
    if (request->verb == VERB_EVICT)
        return evict(pod);
    if (request->verb == VERB_DRY_RUN)
        return dry_run(pod);
    if (request->verb == VERB_PATCH_STATUS)
        patch_status(pod, &request->patch);
    request->pod_version = pod->n_versions;
    return 200;
}

void server_handle(Request *request) {
    world.traffic.requests[request->verb]++;
    request->date_usec = world.now - world.now % USEC_PER_SEC;
    if (request->verb == VERB_GET_NODE)
        request->status = 200;
    else
        request->status = request->name ? handle_record(request) : handle_pod(request);
}

void server_damage_a_limit(void) {
    const Stored *victim = n_current > 0 ? current[below(n_current)] : NULL;

    if (!victim || !victim->object || startswith(victim->name, "group."))
        return;

    cJSON *object = cJSON_CreateObject();
    json_add_string(json_object_at(object, "data"), "record", "{\"format\":1,\"pla");
    note_episode(victim->name, EPISODE_DAMAGE);
    FOREACH(workload, world.workloads, world.n_workloads)
        if (startswith(startswith(startswith(victim->name, "owner."), (*workload)->name), ".") ||
            streq(victim->name, SHARED_CLUSTER_RECORD))
            (*workload)->damaged_usec = world.now;
    (void)store(victim->name, object);
}

/* What agent/kube/shared-sweep.c does, at the first moment that it could. */
void server_sweep(void) {
    FOREACH(slot, current, n_current) {
        const cJSON *labels = json_get((*slot)->object, "metadata.labels");
        const char *label = json_string(cJSON_GetObjectItemCaseSensitive(labels, LABEL_EXPIRES), "");
        int64_t expires = 0;

        if (!label || !text_to_int64(label, &expires) || expires >= (int64_t)(world.now / USEC_PER_SEC))
            continue;
        note_episode((*slot)->name, EPISODE_SWEEP);
        (void)store((*slot)->name, NULL);
    }
}

void server_done(void) {
    FOREACH(stored, history, n_history) {
        free((*stored)->name);
        free((*stored)->version);
        cJSON_Delete((*stored)->object);
        shared_record_done(&(*stored)->record);
        free(*stored);
    }
    free(TAKE_PTR(history));
    free(TAKE_PTR(current));
    n_history = n_current = 0;
}
