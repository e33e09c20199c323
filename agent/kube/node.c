/* The annotation reads {"since":SECONDS,"cordon":true,"labels":{"KEY":{"original":"a","held":null}}}, where null stands
 * for a label that is not there. */
#include "agent/kube/node.h"

#include <sys/utsname.h>
#include <systemd/sd-id128.h>

#include "agent/base/loop.h"
#include "agent/kube/decode-resources.h"
#include "agent/kube/decode.h"

void node_free(Node *node) {
    if (!node)
        return;
    free(node->name);
    free(node->uid);
    free(node->status_annotation);
    free(node->runtime_name);
    free(node->boot_id);
    free(node->machine_id);
    labels_done(&node->labels);
    labels_done(&node->taints);
    labels_done(&node->no_schedule_taints);
    resources_done(&node->allocatable);
    free(node->pods_fail_here_message);
    labels_done(&node->shown_labels);
    labels_done(&node->agent_labels);
    free(node);
}

/* A field can have the held value and still be someone else's: they changed it and changed it back, or applied it. */
static bool owned_by_another(const cJSON *json, const char *parent, const char *key) {
    _cleanup_free_ char *field = xasprintf("f:%s", key);

    JSON_FOREACH(entry, json_get(json, "metadata.managedFields"))
        if (!streq(json_string(entry, "manager"), HOLD_FIELD_MANAGER) &&
            cJSON_GetObjectItemCaseSensitive(json_get(entry, parent), field))
            return true;
    return false;
}

/* One label that the API server refuses would fail every attempt to release the others. */
static bool change_is_well_formed(const cJSON *change) {
    const cJSON *original = cJSON_GetObjectItemCaseSensitive(change, "original");

    return change->string && label_key_is_valid(change->string) &&
           (cJSON_IsNull(original) || (cJSON_IsString(original) && label_value_is_valid(original->valuestring)));
}

static void undo_hold(Node *node, const cJSON *json, const char *annotation) {
    _cleanup_free_ char *text = xstrdup(annotation);
    _cleanup_json_ cJSON *hold = json_parse(text, strlen(text));
    int64_t since = json_int(hold, "since", 0);

    node->held = true;
    node->held_since_wall_usec = since > 0 && since <= UINT32_MAX ? (usec_t)since * USEC_PER_SEC : 0;
    if (json_true(hold, "cordon") && !owned_by_another(json, "fieldsV1.f:spec", "unschedulable"))
        node->cordoned = false;

    JSON_FOREACH(change, json_get(hold, "labels"))
        if (change_is_well_formed(change) &&
            streq(labels_get(&node->shown_labels, change->string), json_string(change, "held")) &&
            !owned_by_another(json, "fieldsV1.f:metadata.f:labels", change->string))
            labels_set(&node->labels, change->string, json_string(change, "original"));
}

/* k3s and RKE2 publish their arguments, those from their configuration files included, as a JSON array. */
static void decode_agent_labels(Node *node, const char *annotation) {
    _cleanup_free_ char *text = xstrdup(string_or(annotation, ""));
    _cleanup_json_ cJSON *arguments = json_parse(text, strlen(text));

    JSON_FOREACH(argument, arguments) {
        if (!streq(json_string(argument, ""), "--node-label"))
            continue;

        _cleanup_free_ char *pair = xstrdup(string_or(json_string(argument->next, ""), ""));
        char *value = pair;
        const char *key = strsep(&value, "=");
        if (label_key_is_valid(key))
            labels_set(&node->agent_labels, key, string_or(value, ""));
    }
}

/* As Go names it. */
static const char *architecture(const struct utsname *system) {
    if (streq(system->machine, "x86_64"))
        return "amd64";
    return streq(system->machine, "aarch64") ? "arm64" : system->machine;
}

Node *node_new_unregistered(const char *name, const Labels *node_labels) {
    Node *node = NEW(Node);
    struct utsname system = {0};

    (void)uname(&system);
    node->name = xstrdup(name);
    node->uid = xstrdup("");
    labels_set(&node->labels, "kubernetes.io/hostname", name);
    labels_set(&node->labels, "kubernetes.io/os", "linux");
    labels_set(&node->labels, "beta.kubernetes.io/os", "linux");
    labels_set(&node->labels, "kubernetes.io/arch", architecture(&system));
    labels_set(&node->labels, "beta.kubernetes.io/arch", architecture(&system));
    labels_update(&node->labels, node_labels);
    return node;
}

static void decode_node_info(Node *node, const cJSON *info) {
    const char *runtime = json_string(info, "containerRuntimeVersion");

    /* NAME://VERSION, with no name while the kubelet has not reached its runtime. */
    if (!isempty(runtime) && *runtime != ':')
        node->runtime_name = xstrndup(runtime, MIN(strcspn(runtime, ":"), RUNTIME_NAME_MAX));
    string_set(&node->boot_id, string_or(json_string(info, "bootID"), NULL));
    string_set(&node->machine_id, string_or(json_string(info, "machineID"), NULL));
}

static bool is_other_id(const char *text, int (*get_ours)(sd_id128_t *ret)) {
    sd_id128_t theirs, ours;

    return text && sd_id128_from_string(text, &theirs) >= 0 && get_ours(&ours) >= 0 && !sd_id128_equal(theirs, ours);
}

NodeHost node_host(const Node *node) {
    if (!is_other_id(node->boot_id, sd_id128_get_boot))
        return NODE_HOST_THIS;
    return is_other_id(node->machine_id, sd_id128_get_machine) ? NODE_HOST_OTHER : NODE_HOST_EARLIER_BOOT;
}

static void decode_taint(Node *node, const cJSON *taint) {
    /* These drain a node without a cordon. */
    static const char *const drains[] = {"karpenter.sh/disrupted", "karpenter.sh/disruption",
                                         "ToBeDeletedByClusterAutoscaler"};
    const char *key = json_string(taint, "key"), *effect = json_string(taint, "effect");
    const char *value = string_or(json_string(taint, "value"), "");

    if (key && streq(effect, "NoExecute"))
        labels_set(&node->taints, key, value);
    else if (key && streq(effect, "NoSchedule"))
        labels_set(&node->no_schedule_taints, key, value);
    node->draining |= string_index(drains, ELEMENTSOF(drains), key) >= 0;
}

static void decode_condition(Node *node, const cJSON *condition) {
    const char *type = json_string(condition, "type"), *status = json_string(condition, "status");

    if (streq(type, "Ready"))
        node->kubelet_silent = streq(status, "Unknown");
    else if (streq(type, CONDITION_PODS_FAIL_HERE)) {
        node->pods_fail_here = streq(status, "True");
        string_set(&node->pods_fail_here_message, json_string(condition, "message"));
    }
}

int node_decode(const cJSON *json, Node **ret, Error *error) {
    const char *name = json_string(json, "metadata.name");

    if (!name || !object_name_is_valid(name))
        return error_set(error, -EBADMSG, "the Node has no valid metadata.name");

    _cleanup_(labels_done) Labels annotations = json_labels(json_get(json, "metadata.annotations"));
    Node *node = NEW(Node);

    node->name = xstrdup(name);
    node->uid = xstrdup(string_or(json_string(json, "metadata.uid"), ""));
    node->version = object_version(json);
    node->shown_labels = json_labels(json_get(json, "metadata.labels"));
    node->labels = labels_copy(&node->shown_labels);
    node->cordoned = node->shown_cordoned = json_true(json, "spec.unschedulable");
    node->paused = labels_get(&annotations, ANNOTATION_PAUSED);
    string_set(&node->status_annotation, labels_get(&annotations, ANNOTATION_STATUS));
    decode_agent_labels(node, labels_get(&annotations, "k3s.io/node-args"));
    decode_agent_labels(node, labels_get(&annotations, "rke2.io/node-args"));
    decode_node_info(node, json_get(json, "status.nodeInfo"));

    node->allocatable = resources_decode(json_get(json, "status.allocatable"));
    JSON_FOREACH(taint, json_get(json, "spec.taints"))
        decode_taint(node, taint);
    JSON_FOREACH(condition, json_get(json, "status.conditions"))
        decode_condition(node, condition);
    if (labels_get(&annotations, ANNOTATION_HOLD))
        undo_hold(node, json, labels_get(&annotations, ANNOTATION_HOLD));

    *ret = node;
    return 0;
}

static cJSON *patch_new(const Node *node, const Labels *labels, bool cordoned, const char *annotation) {
    _cleanup_(strv_done) Strv keys = labels_differences(&node->shown_labels, labels);
    _cleanup_free_ char *version = xasprintf("%" PRIu64, node->version);
    cJSON *patch = cJSON_CreateObject(), *metadata = json_object_at(patch, "metadata");

    json_add_string(metadata, "resourceVersion", version);
    json_add_string(json_object_at(metadata, "annotations"), ANNOTATION_HOLD, annotation);
    FOREACH(key, keys.items, keys.n)
        json_add_string(json_object_at(metadata, "labels"), *key, labels_get(labels, *key));
    if (cordoned != node->shown_cordoned)
        cJSON_AddBoolToObject(json_object_at(patch, "spec"), "unschedulable", cordoned);
    return patch;
}

cJSON *node_patch_hold(const Node *node, const Labels *held, bool cordon, usec_t now_wall_usec) {
    _cleanup_(strv_done) Strv keys = labels_differences(&node->labels, held);
    _cleanup_json_ cJSON *hold = cJSON_CreateObject();
    usec_t since_usec = node->held_since_wall_usec > 0 ? node->held_since_wall_usec : now_wall_usec;

    json_add_int(hold, "since", (int64_t)(since_usec / USEC_PER_SEC));
    cJSON_AddBoolToObject(hold, "cordon", cordon && !node->cordoned);
    FOREACH(key, keys.items, keys.n) {
        cJSON *change = cJSON_AddObjectToObject(json_object_at(hold, "labels"), *key);

        json_add_string(change, "original", labels_get(&node->labels, *key));
        json_add_string(change, "held", labels_get(held, *key));
    }

    _cleanup_free_ char *annotation = json_print(hold);
    return patch_new(node, held, cordon || node->cordoned, annotation);
}

cJSON *node_patch_release(const Node *node) {
    return patch_new(node, &node->labels, node->cordoned, NULL);
}

cJSON *node_patch_status(const char *status) {
    cJSON *patch = cJSON_CreateObject();

    json_add_string(json_object_at(json_object_at(patch, "metadata"), "annotations"), ANNOTATION_STATUS, status);
    return patch;
}

cJSON *node_patch_pods_fail_here(const char *message, bool is_change) {
    cJSON *patch = cJSON_CreateObject();
    cJSON *condition = json_append_object(cJSON_AddArrayToObject(json_object_at(patch, "status"), "conditions"));

    json_add_string(condition, "type", CONDITION_PODS_FAIL_HERE);
    json_add_string(condition, "status", message ? "True" : "False");
    json_add_string(condition, "reason", message ? "ReplacementsHealthyElsewhere" : "NoEvidence");
    json_add_string(condition, "message", string_or(message, "Nothing shows that pods fail on this node alone."));
    json_add_time(condition, "lastHeartbeatTime", clock_wall());
    if (is_change)
        json_add_time(condition, "lastTransitionTime", clock_wall());
    return patch;
}

bool node_patch_was_refused(long status) {
    return status / 100 == 4 && status != 401 && status != 404 && status != 409 && status != 429;
}
