#include "agent/kube/decode-spec.h"

#include "agent/kube/decode-doubts.h"
#include "agent/kube/decode-resources.h"
#include "basic/text.h"
#include "policy/model/names.h"

#define CONTAINERS_MAX 256
#define VOLUMES_MAX 1024
#define GRACE_DEFAULT_SEC 30
#define SECONDS_MAX ((int64_t)365 * 24 * 3600)

static usec_t decode_seconds(const cJSON *json, const char *path, int64_t fallback) {
    int64_t seconds = json_int(json, path, fallback);

    return (usec_t)MIN(MAX(seconds, 0), SECONDS_MAX) * USEC_PER_SEC;
}

static void decode_requirements(const cJSON *array, Selector *selector) {
    static const char *const operators[] = {
        [OPERATOR_IN] = "In",         [OPERATOR_NOT_IN] = "NotIn",
        [OPERATOR_EXISTS] = "Exists", [OPERATOR_DOES_NOT_EXIST] = "DoesNotExist",
        [OPERATOR_GT] = "Gt",         [OPERATOR_LT] = "Lt",
    };

    JSON_FOREACH(item, array) {
        int op = string_index(operators, ELEMENTSOF(operators), json_string(item, "operator"));

        selector_add(selector, string_or(json_string(item, "key"), ""), op < 0 ? OPERATOR_INVALID : (Operator)op)
            ->values = json_strv(json_get(item, "values"));
    }
}

static Toleration *decode_tolerations(const cJSON *spec, const char *effect, size_t *n) {
    Toleration *tolerations = NULL;

    JSON_FOREACH(item, json_get(spec, "tolerations")) {
        const char *op = string_or(json_string(item, "operator"), "Equal");
        bool any_value = streq(op, "Exists");

        if (streq(string_or(json_string(item, "effect"), effect), effect) && (any_value || streq(op, "Equal")))
            *APPEND(tolerations, *n) = (Toleration){
                xstrdup(string_or(json_string(item, "key"), NULL)),
                xstrdup(any_value ? NULL : string_or(json_string(item, "value"), "")),
            };
    }
    return tolerations;
}

static void decode_placement(const cJSON *spec, Pod *pod) {
    const cJSON *required = json_get(spec, "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution");
    Affinity *affinity = &pod->affinity;

    JSON_FOREACH(item, json_get(spec, "nodeSelector"))
        if (item->string && cJSON_IsString(item))
            strv_push(&selector_add(&affinity->node_selector, item->string, OPERATOR_IN)->values, item->valuestring);

    affinity->required = required;
    JSON_FOREACH(item, json_get(required, "nodeSelectorTerms")) {
        Term *term = APPEND(affinity->terms, affinity->n_terms);

        decode_requirements(json_get(item, "matchExpressions"), &term->labels);
        decode_requirements(json_get(item, "matchFields"), &term->fields);
    }

    pod->tolerations = decode_tolerations(spec, "NoExecute", &pod->n_tolerations);
    pod->no_schedule_tolerations = decode_tolerations(spec, "NoSchedule", &pod->n_no_schedule_tolerations);
}

static uint16_t decode_port(const cJSON *container, const cJSON *port) {
    const char *name = json_string(port, "");
    int64_t number = json_int(port, "", 0);

    if (name && !text_to_int64(name, &number))
        JSON_FOREACH(item, json_get(container, "ports"))
            if (streq(json_string(item, "name"), name))
                number = json_int(item, "containerPort", 0);
    return number > 0 && number <= UINT16_MAX ? (uint16_t)number : 0;
}

static void decode_hook(const cJSON *container, Hook *hook) {
    const cJSON *pre_stop = json_get(container, "lifecycle.preStop"), *get = json_get(pre_stop, "httpGet");

    if (json_get(pre_stop, "exec")) {
        hook->kind = HOOK_EXEC;
        hook->command = json_strv(json_get(pre_stop, "exec.command"));
    } else if (json_get(pre_stop, "sleep")) {
        hook->kind = HOOK_SLEEP;
        hook->sleep_usec = decode_seconds(pre_stop, "sleep.seconds", 0);
    } else if (get) {
        hook->kind = HOOK_HTTP;
        hook->https = streq(json_string(get, "scheme"), "HTTPS");
        hook->host = xstrdup(json_string(get, "host"));
        hook->path = xstrdup(json_string(get, "path"));
        hook->port = decode_port(container, json_get(get, "port"));
        JSON_FOREACH(header, json_get(get, "httpHeaders"))
            labels_set(&hook->headers, string_or(json_string(header, "name"), ""), json_string(header, "value"));
    }
}

static RestartPolicy decode_restart_policy(const cJSON *json, RestartPolicy fallback) {
    static const char *const names[] = {
        [RESTART_ALWAYS] = "Always", [RESTART_ON_FAILURE] = "OnFailure", [RESTART_NEVER] = "Never"};
    const char *name = json_string(json, "restartPolicy");
    int policy = string_index(names, ELEMENTSOF(names), name);

    /* A policy from a later Kubernetes is read as the one that lets podmend do least. */
    return !name ? fallback : policy < 0 ? RESTART_NEVER : (RestartPolicy)policy;
}

static void decode_exit_rules(const cJSON *json, Container *container) {
    JSON_FOREACH(item, json_get(json, "restartPolicyRules")) {
        ExitRule *rule = APPEND(container->rules, container->n_rules);

        rule->restarts_all = streq(json_string(item, "action"), "RestartAllContainers");
        rule->negated = streq(json_string(item, "exitCodes.operator"), "NotIn");
        JSON_FOREACH(code, json_get(item, "exitCodes.values"))
            *APPEND(rule->codes, rule->n_codes) = (int32_t)json_int(code, "", 0);
    }
}

/* A container with no limit of its own has the pod's. */
static const char *effective_limit(const cJSON *spec, const cJSON *container, const char *resource) {
    return string_or(json_string(json_get(container, "resources.limits"), resource),
                     string_or(json_string(json_get(spec, "resources.limits"), resource), ""));
}

static uint64_t decode_size_hash(const cJSON *spec, const cJSON *json) {
    _cleanup_free_ char *sizes = NULL;

    JSON_FOREACH(item, json_get(json, "resizePolicy")) {
        const char *resource = json_string(item, "resourceName");

        if (resource && streq(json_string(item, "restartPolicy"), "RestartContainer"))
            string_extend(&sizes, " ", "%s=%s/%s", resource,
                          string_or(json_string(json_get(json, "resources.requests"), resource), ""),
                          effective_limit(spec, json, resource));
    }
    return string_hash(sizes);
}

static usec_t decode_start_budget(const cJSON *json) {
    const cJSON *probe = json_get(json, "startupProbe");
    usec_t tries = probe ? (usec_t)MIN(MAX(json_int(probe, "failureThreshold", 3), 0), UINT16_MAX) : 0;
    usec_t startup =
        decode_seconds(probe, "initialDelaySeconds", 0) + tries * decode_seconds(probe, "periodSeconds", 10);
    usec_t liveness = decode_seconds(json, "livenessProbe.initialDelaySeconds", 0);
    usec_t readiness = decode_seconds(json, "readinessProbe.initialDelaySeconds", 0);

    return MAX(startup, MAX(liveness, readiness));
}

static PullPolicy decode_pull_policy(const cJSON *json) {
    const char *name = json_string(json, "imagePullPolicy");

    if (streq(name, "Never"))
        return PULL_NEVER;
    return streq(name, "Always") ? PULL_ALWAYS : PULL_IF_NOT_PRESENT;
}

static bool any_names_generation(const cJSON *items, const char *path) {
    JSON_FOREACH(item, items)
        if (streq(json_string(item, path), "metadata.annotations['" ANNOTATION_GENERATION "']"))
            return true;
    return false;
}

static bool volume_shows_generation(const cJSON *source) {
    return any_names_generation(json_get(source, "downwardAPI.items"), "fieldRef.fieldPath");
}

static int decode_containers(const cJSON *spec, bool init, Pod *pod, Error *error) {
    RestartPolicy inherited = decode_restart_policy(spec, RESTART_ALWAYS);

    if (init && inherited == RESTART_ALWAYS)
        inherited = RESTART_ON_FAILURE;

    JSON_FOREACH(json, json_get(spec, init ? "initContainers" : "containers")) {
        if (pod->n_containers == CONTAINERS_MAX)
            return error_set(error, -E2BIG, "it has more than %d containers", CONTAINERS_MAX);
        if (!dns_label_is_valid(json_string(json, "name")))
            return error_set(error, -EBADMSG, "a container lacks a valid name");

        Container *container = APPEND(pod->containers, pod->n_containers);
        container->name = xstrdup(json_string(json, "name"));
        container->restart_policy = decode_restart_policy(json, inherited);
        container->kind = !init                                         ? CONTAINER_MAIN
                          : container->restart_policy == RESTART_ALWAYS ? CONTAINER_SIDECAR
                                                                        : CONTAINER_INIT;
        container->image_hash = string_hash(json_string(json, "image"));
        container->size_hash = decode_size_hash(spec, json);
        container->pull_policy = decode_pull_policy(json);
        container->has_post_start = json_get(json, "lifecycle.postStart");
        container->has_startup_probe = json_get(json, "startupProbe");
        container->has_liveness_probe = json_get(json, "livenessProbe");
        container->has_readiness_probe = json_get(json, "readinessProbe");
        container->has_pods_memory_limit =
            json_get(spec, "resources.limits.memory") && !json_get(json, "resources.limits.memory");
        pod->start_budget_usec = usec_add(pod->start_budget_usec, decode_start_budget(json));
        pod->reads_generation |= any_names_generation(json_get(json, "env"), "valueFrom.fieldRef.fieldPath");
        decode_exit_rules(json, container);
        decode_hook(json, &container->pre_stop);
    }
    return 0;
}

static bool may_hold_socket(const cJSON *host_path) {
    return host_path && !startswith(json_string(host_path, "type"), "File");
}

/* access is "rw", "ro", or NULL for a volume that nothing mounts, which the kubelet does not even set up. */
static VolumeKind volume_kind(const cJSON *json, const char *access) {
    static const char *const read_only[] = {"secret", "configMap", "projected", "downwardAPI", "image"};

    if (!streq(access, "rw"))
        return access && may_hold_socket(json_get(json, "hostPath")) ? VOLUME_HOST_READ_ONLY : VOLUME_READ_ONLY;
    if (json_get(json, "emptyDir"))
        return isempty(json_string(json, "emptyDir.medium")) ? VOLUME_EMPTY_DIR : VOLUME_EMPTY_DIR_MOUNT;
    JSON_FOREACH(source, json)
        if (string_index(read_only, ELEMENTSOF(read_only), source->string) >= 0 || json_true(source, "readOnly"))
            return VOLUME_READ_ONLY;
    return VOLUME_WRITABLE;
}

static void collect_mounts(const cJSON *containers, Labels *mounts) {
    JSON_FOREACH(container, containers) {
        JSON_FOREACH(mount, json_get(container, "volumeMounts")) {
            const char *name = string_or(json_string(mount, "name"), "");

            if (!json_true(mount, "readOnly") || !labels_get(mounts, name))
                labels_set(mounts, name, json_true(mount, "readOnly") ? "ro" : "rw");
        }
        JSON_FOREACH(device, json_get(container, "volumeDevices"))
            labels_set(mounts, string_or(json_string(device, "name"), ""), "rw");
    }
}

static int decode_volumes(const cJSON *spec, Pod *pod, Error *error) {
    _cleanup_(labels_done) Labels mounts = {0};

    collect_mounts(json_get(spec, "initContainers"), &mounts);
    collect_mounts(json_get(spec, "containers"), &mounts);

    JSON_FOREACH(json, json_get(spec, "volumes")) {
        const char *name = json_string(json, "name");

        if (pod->n_volumes == VOLUMES_MAX) {
            pod->final_doubt = "too many volumes to check";
            break;
        }
        if (!dns_label_is_valid(name))
            return error_set(error, -EBADMSG, "a volume lacks a valid name");

        pod->reads_generation |= volume_shows_generation(json);
        JSON_FOREACH(source, json_get(json, "projected.sources"))
            pod->reads_generation |= volume_shows_generation(source);

        if (labels_get(&mounts, name))
            volume_decode_doubts(json, pod);

        VolumeKind kind = volume_kind(json, labels_get(&mounts, name));
        *APPEND(pod->volumes, pod->n_volumes) = (Volume){
            .name = xstrdup(name),
            .kind = kind,
            .is_local_data = kind == VOLUME_EMPTY_DIR || json_get(json, "ephemeral") ||
                             (kind == VOLUME_WRITABLE && json_get(json, "hostPath")),
            .has_mode = json_get(json, "emptyDir.mode"),
            .mode = (uint32_t)json_int(json, "emptyDir.mode", 0),
        };
    }
    return 0;
}

int pod_decode_spec(const cJSON *spec, Pod *pod, Error *error) {
    int r = decode_containers(spec, true, pod, error);
    if (r >= 0)
        r = decode_containers(spec, false, pod, error);
    if (r >= 0)
        r = decode_volumes(spec, pod, error);
    if (r < 0)
        return r;

    decode_placement(spec, pod);
    pod->requests = pod_decode_resources(spec, "resources.requests");
    pod->grace_usec = decode_seconds(spec, "terminationGracePeriodSeconds", GRACE_DEFAULT_SEC);
    pod->pid_namespace = json_true(spec, "hostPID")                 ? PID_NAMESPACE_NODE
                         : json_true(spec, "shareProcessNamespace") ? PID_NAMESPACE_POD
                                                                    : PID_NAMESPACE_CONTAINER;
    pod->subdomain = xstrdup(json_string(spec, "subdomain"));
    pod->fs_group = json_int(spec, "securityContext.fsGroup", -1);
    pod_decode_doubts(spec, pod);
    return 0;
}
