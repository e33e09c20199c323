/* A configuration key: its name, its type and where its value goes. Tables of these drive parsing, annotations,
 * check-config and explain. */
#pragma once

#include "basic/strv.h"

#define SETTING_VALUE_MAX (4 * KIB)
#define SETTING_LIST_MAX 256

/* Of a pattern for the names of namespaces or containers. */
#define GLOB_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-*?[]!^"
#define CHOICES(...)                   \
    .choices = (const char *const[]) { \
        __VA_ARGS__, NULL              \
    }

/* So many times within a span. An infinite span means that there is no limit. */
typedef struct Rate {
    uint64_t count;
    usec_t span_usec;
} Rate;

typedef struct Setting Setting;

typedef struct SettingType {
    int (*parse)(const Setting *setting, const char *text, void *value, Error *error);
    char *(*format)(const Setting *setting, const void *value);
    void (*clear)(void *value); /* only for types that an empty text clears rather than resets */
} SettingType;

struct Setting {
    const char *key;
    const char *annotation; /* NULL where pods cannot set it */
    const char *mildest;    /* of a key that pods can set: the value that asks for least; NULL if there is none */
    const SettingType *type;
    size_t offset;
    const char *fallback;              /* the default, as it would be written */
    bool replaces_default;             /* a list that permits: its first assignment does not add to the default */
    const char *const *choices;        /* setting_choice and setting_flags: ends with NULL */
    const char *characters, *expected; /* setting_list and setting_word: what a word is made of, and is called */
    uint64_t min, max;                 /* spans: microseconds; rates and counts: the count */
    usec_t span_max_usec;              /* rates; 0 for any */
};

extern const SettingType setting_boolean; /* bool */
extern const SettingType setting_choice;  /* an enum whose values index choices */
extern const SettingType setting_flags;   /* uint32_t, a bit for each of choices */
extern const SettingType setting_span;    /* usec_t, finite */
extern const SettingType setting_timeout; /* usec_t; "off", "infinity" and, without a minimum, 0 give USEC_INFINITY */
extern const SettingType setting_rate;    /* Rate */
extern const SettingType setting_count;   /* uint64_t */
extern const SettingType setting_limit;   /* uint64_t from 1; "off" gives 0 */
extern const SettingType setting_percent; /* likewise, written with % */
extern const SettingType setting_size;    /* uint64_t, bytes */
extern const SettingType setting_list;    /* Strv */
extern const SettingType setting_word;    /* char *, NULL when unset */
extern const SettingType setting_path;    /* char *, absolute, NULL when unset */

/* object is the struct that the table's offsets refer to. A bad value leaves it as it was. */
int setting_assign(const Setting *setting, const char *text, void *object, Error *error);
/* The caller frees the result. */
char *setting_format(const Setting *setting, const void *object);

void settings_init(const Setting *table, size_t n, void *object);
void settings_done(const Setting *table, size_t n, void *object);

/* 1, 0 or -EINVAL. */
int boolean_parse(const char *text);
