#include "agent/kube/needs.h"

#include "policy/model/names.h"

#define IMAGE_NAME_MAX KIB

static const struct {
    const char *title, *group, *resource;
    bool is_global;
} kinds[N_NEED_KINDS] = {
    [NEED_CONFIG_MAP] = {"ConfigMap", "api/v1", "configmaps", false},
    [NEED_SECRET] = {"Secret", "api/v1", "secrets", false},
    [NEED_SERVICE_ACCOUNT] = {"ServiceAccount", "api/v1", "serviceaccounts", false},
    [NEED_RUNTIME_CLASS] = {"RuntimeClass", "apis/node.k8s.io/v1", "runtimeclasses", true},
    [NEED_RESOURCE_CLAIM] = {"ResourceClaim", "apis/resource.k8s.io/v1", "resourceclaims", false},
    [NEED_CLAIM] = {"PersistentVolumeClaim", "api/v1", "persistentvolumeclaims", false},
    [NEED_VOLUME] = {"PersistentVolume", "api/v1", "persistentvolumes", true},
    [NEED_PULL_SECRET] = {"Secret", "api/v1", "secrets", false},
    [NEED_IMAGE] = {"image", NULL, NULL, true},
};

void needs_done(Needs *needs) {
    FOREACH(need, needs->items, needs->n) {
        free(need->name);
        strv_done(&need->keys);
    }
    free(needs->items);
    *needs = (Needs){0};
}

Need *needs_add(Needs *needs, NeedKind kind, const char *name) {
    if (kind == NEED_IMAGE ? isempty(name) || strlen(name) > IMAGE_NAME_MAX : !object_name_is_valid(name))
        return NULL;
    FOREACH(need, needs->items, needs->n)
        if (need->kind == kind && streq(need->name, name))
            return need;
    if (needs->n == NEEDS_MAX) {
        needs->is_cut_short = true;
        return NULL;
    }

    Need *place = APPEND(needs->items, needs->n);
    for (; place != needs->items && place[-1].kind > kind; place--)
        *place = place[-1];
    *place = (Need){.kind = kind, .name = xstrdup(name)};
    return place;
}

static void add_key(Need *need, const char *key) {
    if (need && key && !strv_contains(&need->keys, key))
        strv_push(&need->keys, key);
}

/* A volume's source or a variable's, which may be NULL. */
static void add_reference(Needs *needs, NeedKind kind, const cJSON *source, const char *name_field) {
    if (json_true(source, "optional"))
        return;

    Need *need = needs_add(needs, kind, json_string(source, name_field));
    add_key(need, json_string(source, "key"));
    JSON_FOREACH(item, json_get(source, "items"))
        add_key(need, json_string(item, "key"));
}

static void add_environment(Needs *needs, const cJSON *container) {
    JSON_FOREACH(item, json_get(container, "envFrom")) {
        add_reference(needs, NEED_CONFIG_MAP, json_get(item, "configMapRef"), "name");
        add_reference(needs, NEED_SECRET, json_get(item, "secretRef"), "name");
    }
    JSON_FOREACH(item, json_get(container, "env")) {
        add_reference(needs, NEED_CONFIG_MAP, json_get(item, "valueFrom.configMapKeyRef"), "name");
        add_reference(needs, NEED_SECRET, json_get(item, "valueFrom.secretKeyRef"), "name");
    }
}

static void add_volume(Needs *needs, const cJSON *volume) {
    add_reference(needs, NEED_CONFIG_MAP, json_get(volume, "configMap"), "name");
    add_reference(needs, NEED_SECRET, json_get(volume, "secret"), "secretName");
    add_reference(needs, NEED_SECRET, json_get(volume, "csi.nodePublishSecretRef"), "name");
    add_reference(needs, NEED_CLAIM, json_get(volume, "persistentVolumeClaim"), "claimName");
    JSON_FOREACH(source, json_get(volume, "projected.sources")) {
        add_reference(needs, NEED_CONFIG_MAP, json_get(source, "configMap"), "name");
        add_reference(needs, NEED_SECRET, json_get(source, "secret"), "name");
    }
}

/* The kubelet does not set up a volume that nothing mounts. */
static bool is_mounted(const cJSON *spec, const char *volume) {
    static const char *const lists[] = {"initContainers", "containers"}, *const uses[] = {"volumeMounts",
                                                                                          "volumeDevices"};

    FOREACH(list, lists + 0, ELEMENTSOF(lists))
        JSON_FOREACH(container, json_get(spec, *list))
            FOREACH(use, uses + 0, ELEMENTSOF(uses))
                JSON_FOREACH(mount, json_get(container, *use))
                    if (streq(json_string(mount, "name"), volume))
                        return true;
    return false;
}

/* The status has the full name of the repository, such as docker.io/library/nginx for nginx. An image that was loaded
 * from a file has no such name. */
static bool was_pulled(const char *image, const char *image_id) {
    _cleanup_free_ char *wanted = xstrndup(image, strcspn(image, "@")),
                        *found = xstrndup(image_id, strcspn(image_id, "@"));
    char *colon = strrchr(wanted, ':');

    if (colon && !strchr(colon, '/'))
        *colon = '\0';
    return strchr(image_id, '@') && endswith(found, string_or(strrchr(wanted, '/'), wanted));
}

/* Only an image that this pod has had can be lost. One that is present is asked for by its digest, so that no tag
 * moves. */
static void add_image(Needs *needs, const cJSON *container, const cJSON *statuses, bool stays_here) {
    const char *image = json_string(container, "image"), *policy = json_string(container, "imagePullPolicy");
    const char *image_id = NULL;

    JSON_FOREACH(status, statuses)
        if (streq(json_string(status, "name"), json_string(container, "name")))
            image_id = json_string(status, "imageID");
    if (isempty(image) || isempty(image_id) || streq(policy, "Never"))
        return;

    bool always = streq(policy, "Always");
    Need *need = always || (!stays_here && was_pulled(image, image_id))
                     ? needs_add(needs, NEED_IMAGE, always ? image : image_id)
                     : NULL;
    if (need)
        need->is_kept_here = !always;
}

static void add_containers(Needs *needs, const cJSON *containers, const cJSON *statuses, const char *only) {
    JSON_FOREACH(container, containers)
        if (!only || streq(json_string(container, "name"), only)) {
            add_environment(needs, container);
            add_image(needs, container, statuses, only);
        }
}

static bool any_has_had_its_image(const cJSON *statuses) {
    JSON_FOREACH(status, statuses)
        if (!isempty(json_string(status, "imageID")))
            return true;
    return false;
}

Needs needs_decode(const cJSON *pod, const char *container) {
    const cJSON *spec = json_get(pod, "spec");
    Needs needs = {0};

    /* A pod of which nothing has ever run has nothing that a new one would lack. */
    if (!any_has_had_its_image(json_get(pod, "status.initContainerStatuses")) &&
        !any_has_had_its_image(json_get(pod, "status.containerStatuses")))
        return needs;

    add_containers(&needs, json_get(spec, "initContainers"), json_get(pod, "status.initContainerStatuses"), container);
    add_containers(&needs, json_get(spec, "containers"), json_get(pod, "status.containerStatuses"), container);
    if (needs.n > 0 && needs.items[needs.n - 1].kind == NEED_IMAGE)
        JSON_FOREACH(secret, json_get(spec, "imagePullSecrets"))
            (void)needs_add(&needs, NEED_PULL_SECRET, json_string(secret, "name"));
    if (container)
        return needs;

    JSON_FOREACH(volume, json_get(spec, "volumes"))
        if (json_get(volume, "persistentVolumeClaim") || is_mounted(spec, json_string(volume, "name")))
            add_volume(&needs, volume);
    JSON_FOREACH(claim, json_get(spec, "resourceClaims"))
        (void)needs_add(&needs, NEED_RESOURCE_CLAIM, json_string(claim, "resourceClaimName"));
    (void)needs_add(&needs, NEED_SERVICE_ACCOUNT, json_string(spec, "serviceAccountName"));
    (void)needs_add(&needs, NEED_RUNTIME_CLASS, json_string(spec, "runtimeClassName"));
    return needs;
}

char *need_path(const Need *need, const char *namespace) {
    const char *group = kinds[need->kind].group, *resource = kinds[need->kind].resource;

    if (kinds[need->kind].is_global)
        return xasprintf("/%s/%s/%s", group, resource, need->name);
    return xasprintf("/%s/namespaces/%s/%s/%s", group, namespace, resource, need->name);
}

char *need_title(const Need *need) {
    return xasprintf("%s %s", kinds[need->kind].title, need->name);
}

/* A claim that is being deleted is kept only for this pod, so its data would go with it. */
char *need_find_flaw(const Need *need, const cJSON *object) {
    _cleanup_free_ char *title = need_title(need);

    if ((need->kind == NEED_CLAIM || need->kind == NEED_RESOURCE_CLAIM) &&
        json_get(object, "metadata.deletionTimestamp"))
        return xasprintf("%s is being deleted", title);
    FOREACH(key, need->keys.items, need->keys.n)
        if (!cJSON_GetObjectItemCaseSensitive(json_get(object, "data"), *key) &&
            !cJSON_GetObjectItemCaseSensitive(json_get(object, "binaryData"), *key))
            return xasprintf("%s has no key %.253s", title, *key);
    return NULL;
}

/* Drivers of local volumes each have their own label for a node. */
bool volume_is_bound_to_node(const cJSON *volume) {
    const cJSON *term = json_first(json_get(volume, "spec.nodeAffinity.required.nodeSelectorTerms"));

    if (!term || term->next)
        return false;
    JSON_FOREACH(requirement, json_get(term, "matchExpressions")) {
        const char *key = string_or(json_string(requirement, "key"), "");

        if (endswith(key, "/hostname") || endswith(key, "/node") || endswith(key, "/nodename"))
            return true;
    }
    return json_get(term, "matchFields") || json_get(volume, "spec.local");
}

/* The message quotes the image, whose name may hold any of these words, but no space. */
bool pull_error_asks_for_credentials(const char *message) {
    static const char *const phrases[] = {
        "401 unauthorized", "403 forbidden", "authorization failed", "access denied", "authentication required",
        " unauthorized: ",  " denied: ",     "no basic auth"};

    FOREACH(phrase, phrases + 0, ELEMENTSOF(phrases))
        if (strcasestr(message, *phrase))
            return true;
    return false;
}
