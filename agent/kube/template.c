#include "agent/kube/template.h"

#include "agent/kube/decode.h"
#include "basic/text.h"

/* For UIDs and hashes, which only a cluster can give. */
#define STAND_IN "simulated"
#define KIND_MAX 63

#define JOB_LABELS "batch.kubernetes.io/controller-uid controller-uid batch.kubernetes.io/job-name job-name"

#define LWS_KIND "LeaderWorkerSet"
#define LWS_GROUP "spec.leaderWorkerTemplate"
#define LWS_PREFIX "leaderworkerset.sigs.k8s.io/"
#define LWS_LABELS "controller-revision-hash " LWS_PREFIX "group-key " LWS_PREFIX "template-revision-hash"

typedef struct Workload {
    const char *kind, *template_path, *owner_kind;
    const char *added_labels; /* by its controller, with values that are not known beforehand */
    bool is_custom;
} Workload;

static const Workload workloads[] = {
    {"Pod", "", NULL, "", false},
    {"Deployment", "spec.template", "ReplicaSet", "pod-template-hash", false},
    {"ReplicaSet", "spec.template", "ReplicaSet", "", false},
    {"ReplicationController", "spec.template", "ReplicationController", "", false},
    {"StatefulSet", "spec.template", "StatefulSet", "controller-revision-hash", false},
    {"DaemonSet", "spec.template", "DaemonSet", "controller-revision-hash pod-template-generation", false},
    {"Job", "spec.template", "Job", JOB_LABELS, false},
    {"CronJob", "spec.jobTemplate.spec.template", "Job", JOB_LABELS, false},
    {"Rollout", "spec.template", "ReplicaSet", "rollouts-pod-template-hash", true},
    {LWS_KIND, LWS_GROUP ".workerTemplate", "StatefulSet", LWS_LABELS, true},
};

/* One pod to be made of a workload. */
typedef struct Replica {
    const char *template_path, *name, *owner_name;
    const char *index; /* in its StatefulSet */
} Replica;

void manifest_pods_done(ManifestPods *pods) {
    for (size_t i = 0; i < pods->n; i++)
        pod_free(pods->items[i]);
    *pods = (ManifestPods){0};
}

const char *manifest_object_name(const cJSON *object) {
    return string_or(json_string(object, "metadata.name"), json_string(object, "metadata.generateName"));
}

/* A custom resource may have the name of another kind, and then need not have its template. Only its group has a dot.
 */
static const Workload *find_workload(const char *kind, const cJSON *object) {
    bool is_custom = strchr(string_or(json_string(object, "apiVersion"), ""), '.');

    FOREACH(workload, workloads, ELEMENTSOF(workloads))
        if (streq(workload->kind, kind)) {
            bool has_template = json_get(json_get(object, workload->template_path), "spec.containers");

            return has_template || !(is_custom || workload->is_custom) ? workload : NULL;
        }
    return NULL;
}

/* A misspelt workload must not be passed over as another kind. */
static int check_kind(const char *kind, Error *error) {
    if (!text_is_made_of(kind, LETTERS DIGITS "-", KIND_MAX))
        return error_set(error, -EBADMSG, "expected a Kubernetes object, with a kind such as Pod, not \"%.80s\"",
                         string_or(kind, ""));
    FOREACH(workload, workloads, ELEMENTSOF(workloads))
        if (strcasecmp(workload->kind, kind) == 0 && !streq(workload->kind, kind))
            return error_set(error, -EBADMSG, "the kind %s is spelt %s", kind, workload->kind);
    return 0;
}

/* The API server refuses such a pod, and pod_decode() would pass over the value. */
static int check_strings(const cJSON *metadata, const char *key, Error *error) {
    const cJSON *map = json_get(metadata, key);

    if (map && !cJSON_IsObject(map))
        return error_set(error, -EBADMSG, "metadata.%s is not a mapping", key);
    JSON_FOREACH(item, map)
        if (!cJSON_IsString(item) && !cJSON_IsNull(item))
            return error_set(error, -EBADMSG, "the value of %.80s in its %s needs quotes", item->string, key);
    return 0;
}

static void copy_member(cJSON *to, const cJSON *from, const char *key) {
    if (json_get(from, key))
        cJSON_AddItemToObject(to, key, cJSON_Duplicate(json_get(from, key), true));
}

/* A null value is an empty one to the API server. */
static void copy_strings(cJSON *to, const cJSON *from, const char *key) {
    cJSON *map = json_object_at(to, key);

    JSON_FOREACH(item, json_get(from, key))
        json_add_string(map, item->string, string_or(item->valuestring, ""));
}

static void add_owner(cJSON *metadata, const char *kind, const char *name) {
    cJSON *owner = json_append_object(cJSON_AddArrayToObject(metadata, "ownerReferences"));

    json_add_string(owner, "kind", kind);
    json_add_string(owner, "name", name);
    json_add_string(owner, "uid", STAND_IN);
    cJSON_AddTrueToObject(owner, "controller");
}

static void add_controller_labels(const Workload *workload, const Replica *replica, Pod *pod) {
    _cleanup_(strv_done) Strv keys = {0};
    _cleanup_free_ char *pod_name = xasprintf("%s-%s", replica->owner_name, replica->index);

    strv_add_words(&keys, workload->added_labels);
    FOREACH(key, keys.items, keys.n)
        if (!labels_get(&pod->labels, *key))
            labels_set(&pod->labels, *key,
                       streq(workload->kind, "Job") && endswith(*key, "job-name") ? pod->ref.name : STAND_IN);
    if (streq(workload->owner_kind, "StatefulSet")) {
        labels_set(&pod->labels, "statefulset.kubernetes.io/pod-name", pod_name);
        labels_set(&pod->labels, "apps.kubernetes.io/pod-index", replica->index);
    }
}

/* The API server makes an emptyDir of a volume that names no source. */
static void default_volumes(cJSON *spec) {
    cJSON *volume = NULL;

    cJSON_ArrayForEach(volume, cJSON_GetObjectItemCaseSensitive(spec, "volumes")) {
        bool has_source = false;

        JSON_FOREACH(member, volume)
            has_source |= !streq(member->string, "name") && !cJSON_IsNull(member);
        if (!has_source && cJSON_IsObject(volume)) {
            cJSON_DeleteItemFromObjectCaseSensitive(volume, "emptyDir");
            cJSON_AddObjectToObject(volume, "emptyDir");
        }
    }
}

static cJSON *make_pod(const Workload *workload, const cJSON *object, const Replica *replica) {
    const cJSON *template = json_get(object, replica->template_path);
    cJSON *json = cJSON_CreateObject(), *metadata = json_object_at(json, "metadata");

    json_add_string(metadata, "namespace", string_or(json_string(object, "metadata.namespace"), "default"));
    json_add_string(metadata, "name", replica->name);
    json_add_string(metadata, "uid", STAND_IN);
    copy_strings(metadata, json_get(template, "metadata"), "labels");
    copy_strings(metadata, json_get(template, "metadata"), "annotations");
    if (workload->owner_kind)
        add_owner(metadata, workload->owner_kind, replica->owner_name);
    else
        copy_member(metadata, json_get(object, "metadata"), "ownerReferences");

    copy_member(json, template, "spec");
    cJSON *spec = json_object_at(json, "spec");
    cJSON_DeleteItemFromObjectCaseSensitive(spec, "nodeSelector");
    cJSON_DeleteItemFromObjectCaseSensitive(spec, "affinity");
    default_volumes(spec);
    return json;
}

static int add_replica(const Workload *workload, const cJSON *object, const Replica *replica, ManifestPods *pods,
                       Error *error) {
    const cJSON *template = json_get(object, replica->template_path), *metadata = json_get(template, "metadata");
    const cJSON *containers = json_get(template, "spec.containers");

    if (!cJSON_IsArray(containers) || !json_first(containers))
        return error_set(error, -EBADMSG, "it has no %s%sspec.containers", replica->template_path,
                         workload->owner_kind ? "." : "");
    if (check_strings(metadata, "labels", error) < 0 || check_strings(metadata, "annotations", error) < 0)
        return -EBADMSG;

    _cleanup_json_ cJSON *json = make_pod(workload, object, replica);
    int r = pod_decode(json, &pods->items[pods->n], error);
    if (r >= 0)
        add_controller_labels(workload, replica, pods->items[pods->n++]);
    return r;
}

/* Its first group. The leader is in a StatefulSet that has the set's name, and the workers in one that has the
 * leader's. */
static int add_leader_and_worker(const Workload *workload, const cJSON *object, ManifestPods *pods, Error *error) {
    const char *name = string_or(manifest_object_name(object), ""), *leader_path = LWS_GROUP ".leaderTemplate";
    _cleanup_free_ char *leader = xasprintf("%s-0", name), *worker = xasprintf("%s-0-1", name);
    const Replica replicas[MANIFEST_PODS_MAX] = {
        {json_get(object, leader_path) ? leader_path : workload->template_path, leader, name, "0"},
        {workload->template_path, worker, leader, "1"},
    };

    for (size_t i = 0; i < (json_int(object, LWS_GROUP ".size", 1) > 1 ? 2 : 1); i++) {
        int r = add_replica(workload, object, &replicas[i], pods, error);
        if (r < 0)
            return r;

        Labels *labels = &pods->items[i]->labels;
        labels_set(labels, LWS_PREFIX "name", name);
        labels_set(labels, LWS_PREFIX "group-index", "0");
        labels_set(labels, LWS_PREFIX "worker-index", replicas[i].index);
    }
    return 0;
}

int pods_from_manifest(const char *kind, const cJSON *object, ManifestPods *ret, Error *error) {
    const char *name = manifest_object_name(object);
    const Workload *workload = find_workload(kind, object);
    ManifestPods pods = {0};
    int r = 0;

    if (!workload) {
        *ret = pods;
        return check_kind(kind, error);
    }

    if (streq(kind, LWS_KIND))
        r = add_leader_and_worker(workload, object, &pods, error);
    else
        r = add_replica(workload, object, &(Replica){workload->template_path, name, name, "0"}, &pods, error);
    if (r < 0) {
        manifest_pods_done(&pods);
        return error_set(error, r, "%s %.80s: %s", kind, string_or(name, "without a name"), error->message);
    }
    *ret = pods;
    return 0;
}
