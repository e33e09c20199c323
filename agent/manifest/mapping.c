#include "agent/manifest/mapping.h"

Mapping mapping_new(void) {
    return (Mapping){.object = cJSON_CreateObject()};
}

void mapping_done(Mapping *mapping) {
    map_done(&mapping->index);
    cJSON_Delete(mapping->object);
    *mapping = (Mapping){0};
}

const cJSON *mapping_get(const Mapping *mapping, const char *key) {
    return map_get(&mapping->index, key);
}

void mapping_set(Mapping *mapping, const char *key, cJSON *value) {
    cJSON *old = map_get(&mapping->index, key);

    if (!cJSON_AddItemToObject(mapping->object, key, value))
        abort();
    map_put(&mapping->index, value->string, value);
    if (old)
        cJSON_Delete(cJSON_DetachItemViaPointer(mapping->object, old));
    else
        mapping->n_keys++;
}

void mapping_take_members(Mapping *mapping, cJSON *object) {
    while (object->child) {
        cJSON *member = cJSON_DetachItemViaPointer(object, object->child);
        _cleanup_free_ char *key = xstrdup(member->string);

        mapping_set(mapping, key, member);
    }
}
