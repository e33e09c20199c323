#include "agent/kube/decode-resources.h"

static void set_all(Resources *resources, const cJSON *list) {
    JSON_FOREACH(item, list)
        if (item->string)
            resources_set(resources, item->string, quantity_to_milli(json_string(item, "")));
}

Resources resources_decode(const cJSON *list) {
    Resources resources = {0};

    set_all(&resources, list);
    return resources;
}

static void add_all(Resources *sum, const cJSON *list) {
    _cleanup_(resources_done) Resources more = resources_decode(list);

    resources_add(sum, &more);
}

/* An init container runs beside the sidecars before it, and the main containers beside all of them. */
Resources pod_decode_resources(const cJSON *spec, const char *field) {
    _cleanup_(resources_done) Resources init_peak = {0};
    Resources sum = {0};

    JSON_FOREACH(container, json_get(spec, "initContainers")) {
        _cleanup_(resources_done) Resources own = resources_decode(json_get(container, field));

        if (streq(json_string(container, "restartPolicy"), "Always"))
            resources_add(&sum, &own);
        else {
            resources_add(&own, &sum);
            resources_raise(&init_peak, &own);
        }
    }
    JSON_FOREACH(container, json_get(spec, "containers"))
        add_all(&sum, json_get(container, field));
    resources_raise(&sum, &init_peak);
    set_all(&sum, json_get(spec, field));
    add_all(&sum, json_get(spec, "overhead"));
    resources_set(&sum, "pods", quantity_to_milli("1"));
    return sum;
}
