/* A new pod takes what the old one frees, so it is refused only by a quota that is newer or lower than when that was
 * made. Scopes are not matched: any quota that is exceeded in something that the pod uses counts. */
#include "agent/kube/quota.h"

#include "agent/kube/decode-resources.h"

/* A key is such as cpu, requests.cpu, limits.cpu, pods or count/pods. */
static const char *resource_of(const char *key) {
    const char *name = startswith(key, "requests.");

    if (!name)
        name = startswith(key, "limits.");
    return string_or(name, string_or(startswith(key, "count/"), key));
}

/* A quota on these two admits no container that leaves them open. A LimitRange may fill them in, but nodes cannot read
 * it. */
static bool leaves_open(const cJSON *spec, const char *key) {
    static const char *const lists[] = {"initContainers", "containers"};
    const char *name = resource_of(key);

    if (!streq(name, "cpu") && !streq(name, "memory"))
        return false;

    _cleanup_free_ char *path = xasprintf("resources.%s.%s", startswith(key, "limits.") ? "limits" : "requests", name);
    FOREACH(list, lists + 0, ELEMENTSOF(lists))
        JSON_FOREACH(container, json_get(spec, *list))
            if (!json_get(container, path) && !json_get(spec, path))
                return true;
    return false;
}

static char *find_obstacle(const cJSON *quota, const cJSON *spec, const Resources *requests) {
    const char *name = string_or(json_string(quota, "metadata.name"), "");
    bool has_scope = json_get(quota, "spec.scopes") || json_get(quota, "spec.scopeSelector");

    JSON_FOREACH(hard, json_get(quota, "spec.hard")) {
        const char *key = string_or(hard->string, ""), *limit = json_string(hard, "");
        const char *used = json_string(cJSON_GetObjectItemCaseSensitive(json_get(quota, "status.used"), key), "");

        if (limit && used && resources_get(requests, resource_of(key)) > 0 &&
            quantity_to_milli(used) > quantity_to_milli(limit))
            return xasprintf("ResourceQuota %.253s would refuse a new pod, with %.32s of %.32s %.317s in use", name,
                             used, limit, key);
        if (!has_scope && leaves_open(spec, key))
            return xasprintf("ResourceQuota %.253s would refuse a new pod that sets no %s", name, key);
    }
    return NULL;
}

char *quotas_find_obstacle(const cJSON *list, const cJSON *pod) {
    const cJSON *spec = json_get(pod, "spec");
    _cleanup_(resources_done) Resources requests = pod_decode_requests(spec);

    JSON_FOREACH(quota, json_get(list, "items")) {
        char *obstacle = find_obstacle(quota, spec, &requests);

        if (obstacle)
            return obstacle;
    }
    return NULL;
}
