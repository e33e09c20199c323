#include "agent/base/fields.h"

static const char *field_word(const Field *field, size_t index) {
    return *(const char *const *)(const void *)((const char *)field->words + index * field->word_stride);
}

static bool decode_word(const Field *field, const char *text, unsigned *ret) {
    for (unsigned index = 0; text && index < field->n_words; index++)
        if (streq(field_word(field, index), text)) {
            *ret = index;
            return true;
        }
    return false;
}

static void encode_field(cJSON *json, const Field *field, const void *value) {
    if (field->type == FIELD_BOOL && *(const bool *)value)
        cJSON_AddTrueToObject(json, field->name);
    else if (field->type == FIELD_NUMBER && *(const int64_t *)value != 0)
        json_add_int(json, field->name, *(const int64_t *)value);
    else if (field->type == FIELD_STRING && *(char *const *)value)
        json_add_string(json, field->name, *(char *const *)value);
    else if (field->type == FIELD_WORD && *(const unsigned *)value != 0)
        json_add_string(json, field->name, field_word(field, *(const unsigned *)value));
    else if (field->type == FIELD_STRV && ((const Strv *)value)->n > 0)
        json_add_strv(json, field->name, value);
    else if (field->type == FIELD_LABELS && ((const Labels *)value)->n > 0)
        json_add_labels(json, field->name, value);
}

cJSON *fields_encode(cJSON *json, const Field *fields, const void *object) {
    for (const Field *field = fields; field->name; field++)
        encode_field(json, field, (const char *)object + field->offset);
    return json;
}

/* Returns whether the value has the field's type. */
static bool decode_field(const cJSON *item, const Field *field, void *value) {
    const char *text = json_string(item, "");

    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)value = cJSON_IsTrue(item);
        return cJSON_IsBool(item);
    case FIELD_NUMBER:
        *(int64_t *)value = json_int(item, "", 0);
        return cJSON_IsNumber(item);
    case FIELD_STRING:
        string_set(value, text);
        return text;
    case FIELD_WORD:
        return decode_word(field, text, value);
    case FIELD_STRV:
        *(Strv *)value = json_strv(item);
        return cJSON_IsArray(item);
    default:
        *(Labels *)value = json_labels(item);
        return cJSON_IsObject(item);
    }
}

int fields_decode(const cJSON *json, const Field *fields, void *object, Error *error) {
    for (const Field *field = fields; field->name; field++) {
        const cJSON *item = json_get(json, field->name);

        if (item && !decode_field(item, field, (char *)object + field->offset))
            return error_set(error, -EBADMSG, "the field %s is malformed", field->name);
    }
    return 0;
}
