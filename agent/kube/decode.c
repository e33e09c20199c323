#include "agent/kube/decode.h"

#include <time.h>

#include "agent/base/loop.h"
#include "agent/kube/decode-spec.h"
#include "basic/text.h"
#include "policy/config/policy.h"
#include "policy/model/vitals.h"

/* Of our own annotations. A value is cut just past the limit, so that the policy refuses it by name. */
#define ANNOTATIONS_MAX 64
#define ANNOTATION_KEEP (SETTING_VALUE_MAX + 1)

#define FOREIGN_ANNOTATIONS_MAX 256
#define TEMPLATE_HASH_MAX 253
#define FOREIGN_GATES_MAX 64
#define GATE_NAME_MAX 317
#define FINALIZERS_TEXT_MAX 512
#define END_REASON_MAX 64
#define END_MESSAGE_MAX 512
#define TERMINATION_MESSAGE_MAX (4 * KIB) /* the kubelet's own limit */
/* The kubelet dates its first conditions and startTime at about the same moment, in whole seconds. */
#define FIRST_STATUS_USEC USEC_PER_SEC

uint64_t object_version(const cJSON *json) {
    int64_t version = 0;

    return text_to_int64(json_string(json, "metadata.resourceVersion"), &version) ? (uint64_t)MAX(version, 0) : 0;
}

char *pod_api_path(const PodRef *pod, const char *subresource) {
    return xasprintf("/api/v1/namespaces/%s/pods/%s%s", pod->namespace, pod->name, subresource);
}

/* By the wall clock; 0 where there is none. */
static usec_t decode_time(const cJSON *json, const char *path) {
    const char *text = json_string(json, path);
    struct tm tm = {0};
    time_t seconds = text && strptime(text, "%Y-%m-%dT%H:%M:%S", &tm) ? timegm(&tm) : 0;

    return (usec_t)MAX(seconds, 0) * USEC_PER_SEC;
}

static const cJSON *item_at(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* Whoever created the pod still owns the annotation, and has changed nothing since. */
static bool came_with_pod(const cJSON *metadata, const char *field) {
    JSON_FOREACH(entry, json_get(metadata, "managedFields"))
        if (item_at(json_get(entry, "fieldsV1.f:metadata.f:annotations"), field))
            return json_get(entry, "fieldsV1.f:spec.f:containers") && json_string(entry, "time") &&
                   streq(json_string(entry, "time"), json_string(metadata, "creationTimestamp"));
    return false;
}

/* The scheduler's binding leaves no such entry. */
static bool came_with_node_name(const cJSON *metadata) {
    JSON_FOREACH(entry, json_get(metadata, "managedFields"))
        if (json_get(entry, "fieldsV1.f:spec.f:nodeName") && json_get(entry, "fieldsV1.f:spec.f:containers"))
            return true;
    return false;
}

static void decode_finalizers(const cJSON *metadata, Pod *pod) {
    JSON_FOREACH(item, json_get(metadata, "finalizers"))
        if (cJSON_IsString(item) && strlen(string_or(pod->finalizers, "")) < FINALIZERS_TEXT_MAX)
            string_extend(&pod->finalizers, ", ", "%.*s", GATE_NAME_MAX, item->valuestring);
}

/* The pod tells cluster-autoscaler which of its volumes may be lost. */
static void decode_expendable_volumes(const cJSON *annotations, Pod *pod) {
    const char *list =
        json_string(item_at(annotations, "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"), "");
    _cleanup_free_ char *text = xstrndup(string_or(list, ""), SETTING_VALUE_MAX);
    _cleanup_(strv_done) Strv names = {0};

    strv_add_words(&names, text);
    FOREACH(volume, pod->volumes, pod->n_volumes)
        volume->is_local_data &= !strv_contains(&names, volume->name);
}

static void decode_foreign_annotation(const cJSON *item, Pod *pod) {
    _cleanup_free_ char *value = xstrndup(item->valuestring, FOREIGN_VALUE_MAX + 1);

    if (pod->foreign_annotations.n < FOREIGN_ANNOTATIONS_MAX)
        labels_set(&pod->foreign_annotations, item->string, value);
    else
        pod->has_more_annotations = true;
}

static void decode_annotations(const cJSON *annotations, Pod *pod) {
    size_t n_unknown = 0;

    JSON_FOREACH(item, annotations) {
        if (!item->string || !cJSON_IsString(item))
            continue;
        if (!startswith(item->string, ANNOTATION_PREFIX)) {
            decode_foreign_annotation(item, pod);
            continue;
        }
        /* A crowd of made-up names must not push out a real one. */
        if (!policy_annotation_exists(item->string) && n_unknown++ >= ANNOTATIONS_MAX)
            continue;

        _cleanup_free_ char *value = xstrndup(item->valuestring, ANNOTATION_KEEP);
        labels_set(&pod->annotations, item->string, value);
    }
}

/* The API server does not limit these, and they go into the ledger. */
static void decode_owner_field(char **slot, const cJSON *owner, const char *key) {
    const char *text = json_string(owner, key);

    free(*slot);
    *slot = text ? xstrndup(text, 253) : NULL;
}

/* A node may read neither. A Deployment names its ReplicaSet after itself and the template's hash. */
static void decode_outer_owners(const Labels *labels, PodRef *ref) {
    _cleanup_free_ char *suffix = xasprintf("-%s", string_or(labels_get(labels, "pod-template-hash"), ""));
    const char *revision = labels_get(labels, "serving.knative.dev/revision");
    const char *revision_uid = labels_get(labels, "serving.knative.dev/revisionUID");
    const char *template_hash = labels_get(labels, "controller-revision-hash");

    /* A ReplicaSet has one template, so its UID says it all. */
    ref->template_hash = template_hash ? xstrndup(template_hash, TEMPLATE_HASH_MAX) : NULL;
    if (streq(ref->owner_kind, "ReplicaSet") && object_name_is_valid(ref->owner_name) &&
        endswith(ref->owner_name, suffix))
        ref->deployment = xstrndup(ref->owner_name, strlen(ref->owner_name) - strlen(suffix));
    if (object_name_is_valid(revision) && object_uid_is_valid(revision_uid)) {
        ref->revision = xstrdup(revision);
        ref->revision_uid = xstrdup(revision_uid);
    }
}

static void decode_metadata(const cJSON *metadata, Pod *pod) {
    const cJSON *annotations = json_get(metadata, "annotations");
    const char *hash = json_string(item_at(annotations, "kubernetes.io/config.hash"), "");
    PodRef *ref = &pod->ref;

    ref->namespace = xstrdup(json_string(metadata, "namespace"));
    ref->name = xstrdup(json_string(metadata, "name"));
    ref->uid = xstrdup(json_string(metadata, "uid"));
    pod->mirror = item_at(annotations, "kubernetes.io/config.mirror");
    ref->runtime_uid = xstrdup(pod->mirror && object_uid_is_valid(hash) ? hash : ref->uid);

    JSON_FOREACH(owner, json_get(metadata, "ownerReferences"))
        if (json_true(owner, "controller")) {
            decode_owner_field(&ref->owner_api_version, owner, "apiVersion");
            decode_owner_field(&ref->owner_kind, owner, "kind");
            decode_owner_field(&ref->owner_name, owner, "name");
            decode_owner_field(&ref->owner_uid, owner, "uid");
        }

    pod->created_stamp = decode_time(metadata, "creationTimestamp");
    pod->created_usec = clock_from_wall(pod->created_stamp);
    pod->generation = (uint64_t)MAX(json_int(metadata, "generation", 0), 0);
    pod->terminating = json_get(metadata, "deletionTimestamp");
    if (pod->terminating)
        decode_finalizers(metadata, pod);
    pod->has_generated_name = json_get(metadata, "generateName") && !streq(ref->owner_kind, "StatefulSet");
    pod->skips_scheduler = came_with_node_name(metadata);
    pod->labels = json_labels(json_get(metadata, "labels"));
    decode_outer_owners(&pod->labels, ref);
    decode_annotations(annotations, pod);
    pod->created_with_restart = came_with_pod(metadata, "f:" ANNOTATION_RESTART);
    pod->created_with_release = came_with_pod(metadata, "f:" ANNOTATION_RELEASE);
}

/* From "containerd://ID". */
static const char *container_id(const cJSON *json, const char *path) {
    const char *text = json_string(json, path), *separator = text ? strstr(text, "://") : NULL;

    return separator && separator[3] ? separator + 3 : NULL;
}

static bool has_own_text(const cJSON *terminated) {
    static const char *const not_its_own[] = {"ContainerStatusUnknown", "StartError", "RestartingAllContainers"};
    const char *message = json_string(terminated, "message");

    return !isempty(message) && !streq(message, MESSAGE_OF_RECYCLE) &&
           string_index(not_its_own, ELEMENTSOF(not_its_own), json_string(terminated, "reason")) < 0;
}

static char *text_without_quotes(const char *text) {
    char *rest = xstrdup(text), *out = rest;
    bool is_quoted = false;

    for (; *text; text++) {
        is_quoted ^= *text == '"';
        if (!is_quoted)
            *out++ = *text;
    }
    *out = '\0';
    return rest;
}

/* The same reasons also come with the troubles of a runtime or an API server that is overloaded or away, which are no
 * fault of the pod. */
static char *decode_create_error(const cJSON *waiting) {
    static const char *const not_its_fault[] = {
        "deadline exceeded", "context canceled", "reserve",     "timed out",     "timeout",
        "connection",        "Unavailable",      "unavailable", "error reading", "system load",
        "not yet been read", "host IP unknown",  "sandbox",
    };
    const char *reason = json_string(waiting, "reason"), *message = json_string(waiting, "message");

    if (isempty(message) || (!streq(reason, "CreateContainerError") && !streq(reason, "CreateContainerConfigError")))
        return NULL;
    /* A name in quotes can hold any of those words. */
    _cleanup_free_ char *words = text_without_quotes(message);
    FOREACH(sign, not_its_fault + 0, ELEMENTSOF(not_its_fault))
        if (strstr(words, *sign))
            return NULL;

    _cleanup_free_ char *start = xstrndup(message, QUOTE_MAX);
    return xstrdup(text_strip(start));
}

static void decode_container_statuses(const cJSON *statuses, Pod *pod) {
    JSON_FOREACH(status, statuses)
        FOREACH(container, pod->containers, pod->n_containers) {
            if (!streq(container->name, json_string(status, "name")))
                continue;

            const char *ended = container_id(status, "state.terminated.containerID");
            const cJSON *end = json_get(status, ended ? "state.terminated" : "lastState.terminated");
            free(container->termination_message);
            container->termination_message =
                has_own_text(end) ? xstrndup(json_string(end, "message"), TERMINATION_MESSAGE_MAX) : NULL;
            string_set(&container->id, container_id(status, "containerID"));
            string_set(&container->exited_id, ended ? ended : container_id(status, "lastState.terminated.containerID"));
            string_set(&container->waiting_reason, json_string(status, "state.waiting.reason"));
            free(container->create_error);
            container->create_error = decode_create_error(json_get(status, "state.waiting"));
            container->restart_count = (uint64_t)MAX(json_int(status, "restartCount", 0), 0);
            container->started = json_true(status, "started");
            container->running = json_get(status, "state.running");
            container->ready = json_true(status, "ready");
            container->shows_own_text = has_own_text(json_get(status, "lastState.terminated")) ||
                                        has_own_text(json_get(status, "state.terminated"));
        }
}

static Condition *our_condition(Pod *pod, const char *type) {
    return streq(type, CONDITION_HEALTHY) ? &pod->healthy : streq(type, CONDITION_RECYCLED) ? &pod->recycled : NULL;
}

/* From the status itself, or from a condition. */
static void decode_end_reason(const cJSON *json, Pod *pod) {
    const char *reason = json_string(json, "reason"), *message = json_string(json, "message");

    if (pod->end_reason || isempty(reason))
        return;
    pod->end_reason = xstrndup(reason, END_REASON_MAX);
    pod->end_message = isempty(message) ? NULL : xstrndup(message, END_MESSAGE_MAX);
}

static void decode_condition(const cJSON *json, usec_t start_wall_usec, Pod *pod) {
    const char *type = json_string(json, "type"), *reason = json_string(json, "reason");
    bool holds = streq(json_string(json, "status"), "True");
    Condition *ours = our_condition(pod, type);

    if (ours) {
        ours->status = holds ? TRUTH_TRUE : streq(reason, REASON_NOT_WATCHED) ? TRUTH_UNKNOWN : TRUTH_FALSE;
        string_set(&ours->reason, reason);
        ours->message_hash = string_hash(json_string(json, "message"));
    } else if (streq(type, "ContainersReady")) {
        usec_t changed = decode_time(json, "lastTransitionTime");

        pod->readiness = (Readiness){
            .ready = holds,
            .has_changed = start_wall_usec != 0 && changed > start_wall_usec + FIRST_STATUS_USEC,
            .stamp = changed / USEC_PER_SEC,
            .since_usec = clock_from_wall(changed),
            .age_usec = start_wall_usec != 0 ? usec_sub(changed, start_wall_usec) + USEC_PER_SEC : 0,
        };
    } else if (streq(type, "Ready")) {
        pod->ready.status = holds ? TRUTH_TRUE : TRUTH_FALSE;
        string_set(&pod->ready.reason, reason);
        pod->ending |= streq(reason, "PodFailed") || streq(reason, "PodCompleted");
    } else if (!holds)
        return;
    else if (streq(type, "DisruptionTarget") && streq(reason, "TerminationByKubelet")) {
        pod->ending = true;
        decode_end_reason(json, pod);
    } else if (streq(type, "AllContainersRestarting"))
        pod->all_restarting = true;
    else if (streq(type, "PodResizeInProgress"))
        pod->resize = RESIZE_IN_PROGRESS;
    else if (streq(type, "PodResizePending"))
        pod->resize = MAX(pod->resize, RESIZE_PENDING);
}

static void decode_status(const cJSON *status, Pod *pod) {
    static const char *const phases[] = {
        [PHASE_RUNNING] = "Running", [PHASE_SUCCEEDED] = "Succeeded", [PHASE_FAILED] = "Failed"};
    int phase = string_index(phases, ELEMENTSOF(phases), json_string(status, "phase"));

    pod->phase = phase < 0 ? PHASE_PENDING : (Phase)phase;
    pod->started = json_get(status, "startTime");
    pod->ip = xstrdup(json_string(status, "podIP"));
    decode_container_statuses(json_get(status, "initContainerStatuses"), pod);
    decode_container_statuses(json_get(status, "containerStatuses"), pod);

    /* A kubelet that rejects a running pod first empties its status, all but the phase. */
    pod->ending = pod->phase == PHASE_RUNNING && !json_first(json_get(status, "containerStatuses"));
    if (pod_phase_is_final(pod))
        decode_end_reason(status, pod);
    JSON_FOREACH(item, json_get(status, "conditions"))
        decode_condition(item, decode_time(status, "startTime"), pod);
}

static bool condition_holds(const cJSON *conditions, const char *type) {
    JSON_FOREACH(condition, conditions)
        if (streq(json_string(condition, "type"), type))
            return streq(json_string(condition, "status"), "True");
    return false;
}

static void decode_gates(const cJSON *json, Pod *pod) {
    size_t n_foreign = 0;

    JSON_FOREACH(gate, json_get(json, "spec.readinessGates")) {
        const char *type = json_string(gate, "conditionType");
        Condition *ours = our_condition(pod, type);

        if (ours)
            ours->is_gate = true;
        else if (type && !pod->unmet_gate && n_foreign++ < FOREIGN_GATES_MAX &&
                 !condition_holds(json_get(json, "status.conditions"), type))
            pod->unmet_gate = xstrndup(type, GATE_NAME_MAX);
    }
}

int pod_decode(const cJSON *json, Pod **ret, Error *error) {
    _cleanup_(pod_freep) Pod *pod = NEW(Pod);

    decode_metadata(json_get(json, "metadata"), pod);
    if (!object_name_is_valid(pod->ref.namespace) || !object_name_is_valid(pod->ref.name))
        return error_set(error, -EBADMSG, "a pod lacks a valid metadata.namespace and metadata.name");
    if (!object_uid_is_valid(pod->ref.uid))
        return error_set(error, -EBADMSG, "pod %s/%s lacks a valid metadata.uid", pod->ref.namespace, pod->ref.name);

    int r = pod_decode_spec(json_get(json, "spec"), pod, error);
    if (r < 0)
        return error_set(error, r, "pod %s/%s: %s", pod->ref.namespace, pod->ref.name, error->message);

    pod->version = object_version(json);
    decode_expendable_volumes(json_get(json, "metadata.annotations"), pod);
    decode_status(json_get(json, "status"), pod);
    decode_gates(json, pod);

    *ret = TAKE_PTR(pod);
    return 0;
}

void json_add_time(cJSON *object, const char *key, usec_t wall_usec) {
    time_t seconds = (time_t)(wall_usec / USEC_PER_SEC);
    char text[32] = "";
    struct tm tm;

    if (gmtime_r(&seconds, &tm))
        (void)strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &tm);
    json_add_string(object, key, text);
}
