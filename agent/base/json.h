/* Conveniences over cJSON. Getters take NULL, and a path of keys joined by dots ("" for the value itself). A value of
 * the wrong type reads as missing. */
#pragma once

#include <cjson/cJSON.h>

#include "basic/labels.h"
#include "basic/strv.h"

DEFINE_CLEANUP(cJSON *, cJSON_Delete)
#define _cleanup_json_ _cleanup_(cJSON_Deletep)

#define JSON_FOREACH(item, parent) for (const cJSON *item = json_first(parent); item; item = item->next)

/* NULL unless the text is one JSON value. \u0000, which would cut a string short, is turned into U+FFFD in place. */
cJSON *json_parse(char *text, size_t size);
/* Compact; the caller frees it. */
char *json_print(const cJSON *json);
/* Notices change without printing; it is no defence against someone who wants a collision. */
uint64_t json_hash(const cJSON *json);

const cJSON *json_first(const cJSON *parent);
const cJSON *json_get(const cJSON *json, const char *path);
const char *json_string(const cJSON *json, const char *path);
bool json_true(const cJSON *json, const char *path);
int64_t json_int(const cJSON *json, const char *path, int64_t fallback);
/* The members that are strings. */
Labels json_labels(const cJSON *object);
Strv json_strv(const cJSON *array);

/* The object under a key, made if it is missing. */
cJSON *json_object_at(cJSON *object, const char *key);
cJSON *json_append_object(cJSON *array);
/* NULL adds null. */
void json_add_string(cJSON *object, const char *key, const char *text);
void json_add_int(cJSON *object, const char *key, int64_t value);
void json_add_labels(cJSON *object, const char *key, const Labels *labels);
void json_add_strv(cJSON *object, const char *key, const Strv *list);
