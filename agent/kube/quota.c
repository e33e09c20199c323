/* Scopes are not matched. A quota that has one counts only where it is exceeded, in something that the pod uses. */
#include "agent/kube/quota.h"

#include "agent/kube/decode-resources.h"

/* A key is such as cpu, requests.cpu, limits.cpu, pods or count/pods. */
static const char *resource_of(const char *key) {
    const char *name = startswith(key, "requests.");

    if (!name)
        name = startswith(key, "limits.");
    return string_or(name, string_or(startswith(key, "count/"), key));
}

static const char *field_of(const char *key) {
    return startswith(key, "limits.") ? "resources.limits" : "resources.requests";
}

/* A quota on these two admits no container that leaves them open. A LimitRange may fill them in, but nodes cannot read
 * it. */
static bool leaves_open(const cJSON *spec, const char *key) {
    static const char *const lists[] = {"initContainers", "containers"};
    const char *name = resource_of(key);

    if (!streq(name, "cpu") && !streq(name, "memory"))
        return false;

    _cleanup_free_ char *path = xasprintf("%s.%s", field_of(key), name);
    FOREACH(list, lists + 0, ELEMENTSOF(lists))
        JSON_FOREACH(container, json_get(spec, *list))
            if (!json_get(container, path) && !json_get(spec, path))
                return true;
    return false;
}

static QuotaVerdict judge_limit(const cJSON *quota, const cJSON *hard, const cJSON *spec, char **ret_reason) {
    const char *key = string_or(hard->string, ""), *limit = json_string(hard, "");
    const char *used = json_string(cJSON_GetObjectItemCaseSensitive(json_get(quota, "status.used"), key), "");
    bool has_scope = json_get(quota, "spec.scopes") || json_get(quota, "spec.scopeSelector");
    _cleanup_(resources_done) Resources own = pod_decode_resources(spec, field_of(key));
    double share = resources_get(&own, resource_of(key));

    if (!has_scope && leaves_open(spec, key)) {
        *ret_reason = xasprintf("demands %s, which the pod does not set", key);
        return QUOTA_REFUSES;
    }
    if (!limit || !used || share <= 0)
        return QUOTA_HAS_ROOM;

    double room = quantity_to_milli(limit) - quantity_to_milli(used);
    if (room >= (has_scope ? 0 : share))
        return QUOTA_HAS_ROOM;
    *ret_reason = xasprintf("has no room for a new pod, with %.32s of %.32s %.317s in use", used, limit, key);
    return room < 0 ? QUOTA_REFUSES : QUOTA_FULL;
}

QuotaVerdict quotas_judge(const cJSON *list, const cJSON *pod, char **ret_obstacle) {
    QuotaVerdict worst = QUOTA_HAS_ROOM;

    *ret_obstacle = NULL;
    JSON_FOREACH(quota, json_get(list, "items"))
        JSON_FOREACH(hard, json_get(quota, "spec.hard")) {
            _cleanup_free_ char *reason = NULL;
            QuotaVerdict verdict = judge_limit(quota, hard, json_get(pod, "spec"), &reason);

            if (verdict <= worst)
                continue;
            worst = verdict;
            free(*ret_obstacle);
            *ret_obstacle =
                xasprintf("ResourceQuota %.253s %s", string_or(json_string(quota, "metadata.name"), ""), reason);
        }
    return worst;
}
