#include "agent/base/json.h"

#include <stdio.h>

#include "basic/text.h"

/* A double holds whole numbers exactly up to here. */
#define JSON_INT_MAX 9007199254740992.0

static void replace_nul_escapes(char *text, size_t size) {
    const char *end = text + size;

    for (char *escape = text; (escape = memchr(escape, '\\', (size_t)(end - escape))) && end - escape >= 6; escape += 2)
        if (memcmp(escape + 1, "u0000", 5) == 0)
            memcpy(escape + 1, (const char[]){'u', 'f', 'f', 'f', 'd'}, 5);
}

cJSON *json_parse(char *text, size_t size) {
    const char *end = NULL;

    if (size == 0 || memchr(text, 0, size))
        return NULL;
    replace_nul_escapes(text, size);

    _cleanup_json_ cJSON *json = cJSON_ParseWithLengthOpts(text, size, &end, false);
    for (; json && end < text + size; end++)
        if (!strchr(WHITESPACE, *end))
            return NULL;
    return TAKE_PTR(json);
}

char *json_print(const cJSON *json) {
    char *text = cJSON_PrintUnformatted(json);

    if (!text)
        abort();
    return text;
}

static uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
    FOREACH(byte, (const uint8_t *)data, size)
        hash = (hash ^ *byte) * UINT64_C(0x100000001b3); /* FNV-1a */
    return hash;
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return text ? hash_bytes(hash, text, strlen(text) + 1) : hash;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than cJSON itself goes */
static uint64_t hash_item(uint64_t hash, const cJSON *item) {
    hash = hash_bytes(hash, &(uint8_t){(uint8_t)item->type}, 1);
    hash = hash_text(hash_text(hash, item->string), item->valuestring);
    if (cJSON_IsNumber(item))
        hash = hash_bytes(hash, &item->valuedouble, sizeof item->valuedouble);
    JSON_FOREACH(child, item)
        hash = hash_item(hash, child);
    return hash_text(hash, ""); /* where the children end */
}

uint64_t json_hash(const cJSON *json) {
    return hash_item(UINT64_C(0xcbf29ce484222325), json);
}

const cJSON *json_first(const cJSON *parent) {
    return parent ? parent->child : NULL;
}

static const cJSON *member(const cJSON *object, const char *key, size_t length) {
    JSON_FOREACH(item, object)
        if (item->string && strncmp(item->string, key, length) == 0 && !item->string[length])
            return item;
    return NULL;
}

const cJSON *json_get(const cJSON *json, const char *path) {
    while (json && *path) {
        size_t length = strcspn(path, ".");

        json = member(json, path, length);
        path += length + (path[length] == '.');
    }
    return cJSON_IsNull(json) ? NULL : json;
}

const char *json_string(const cJSON *json, const char *path) {
    return cJSON_GetStringValue(json_get(json, path));
}

bool json_true(const cJSON *json, const char *path) {
    return cJSON_IsTrue(json_get(json, path));
}

int64_t json_int(const cJSON *json, const char *path, int64_t fallback) {
    json = json_get(json, path);
    if (!json || !cJSON_IsNumber(json) || !(json->valuedouble >= -JSON_INT_MAX && json->valuedouble <= JSON_INT_MAX))
        return fallback;
    return (int64_t)json->valuedouble;
}

Labels json_labels(const cJSON *object) {
    Labels labels = {0};

    JSON_FOREACH(item, object)
        if (item->string && cJSON_IsString(item))
            labels_set(&labels, item->string, item->valuestring);
    return labels;
}

Strv json_strv(const cJSON *array) {
    Strv list = {0};

    JSON_FOREACH(item, array)
        if (cJSON_IsString(item))
            strv_push(&list, item->valuestring);
    return list;
}

cJSON *json_object_at(cJSON *object, const char *key) {
    cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);

    return item ? item : cJSON_AddObjectToObject(object, key);
}

cJSON *json_append_object(cJSON *array) {
    cJSON *item = cJSON_CreateObject();

    cJSON_AddItemToArray(array, item);
    return item;
}

void json_add_string(cJSON *object, const char *key, const char *text) {
    cJSON_AddItemToObject(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

/* cJSON would print a large number rounded, or with an exponent. */
void json_add_int(cJSON *object, const char *key, int64_t value) {
    char text[24];

    if (value > -1000000000 && value < 1000000000) {
        cJSON_AddNumberToObject(object, key, (double)value);
        return;
    }
    (void)snprintf(text, sizeof text, "%" PRIi64, value);
    cJSON_AddRawToObject(object, key, text);
}

void json_add_labels(cJSON *object, const char *key, const Labels *labels) {
    cJSON *map = cJSON_AddObjectToObject(object, key);

    FOREACH(label, labels->items, labels->n)
        json_add_string(map, label->key, label->value);
}

void json_add_strv(cJSON *object, const char *key, const Strv *list) {
    cJSON *array = cJSON_AddArrayToObject(object, key);

    FOREACH(item, list->items, list->n)
        cJSON_AddItemToArray(array, cJSON_CreateString(*item));
}
