/* Structs as flat JSON objects, by a table that ends with {0}. A field that is zero is left out, and one that is
 * missing is zero. */
#pragma once

#include "agent/base/json.h"

typedef enum FieldType {
    FIELD_BOOL,
    FIELD_NUMBER, /* uint64_t or int64_t */
    FIELD_STRING,
    FIELD_WORD, /* an enum, by its name */
    FIELD_LABELS,
    FIELD_STRV,
} FieldType;

typedef struct Field {
    const char *name;
    FieldType type;
    size_t offset;
    const char *const *words;
    size_t n_words, word_stride; /* the bytes from one name to the next */
} Field;

/* clang-format off */
#define TYPE_OF(value) _Generic((value), bool: FIELD_BOOL, uint64_t: FIELD_NUMBER, int64_t: FIELD_NUMBER, \
                                char *: FIELD_STRING, Labels: FIELD_LABELS, Strv: FIELD_STRV)
#define FIELD(name, owner, member) {name, TYPE_OF(((owner *)NULL)->member), offsetof(owner, member), NULL, 0, 0}
#define WORD(name, words, owner, member) {name, FIELD_WORD, offsetof(owner, member), words, ELEMENTSOF(words), \
                                          sizeof(*(words))}
/* The same for an enum whose names are in the rows of a table. */
#define ROW(key, rows, owner, member) {key, FIELD_WORD, offsetof(owner, member), &(rows)[0].name, ELEMENTSOF(rows), \
                                       sizeof(*(rows))}
/* clang-format on */

/* Adds to json, and returns it. */
cJSON *fields_encode(cJSON *json, const Field *fields, const void *object);
/* On failure the object may own some strings. */
int fields_decode(const cJSON *json, const Field *fields, void *object, Error *error);
