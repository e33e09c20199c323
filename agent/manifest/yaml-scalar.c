#include "agent/manifest/yaml-scalar.h"

#include "basic/text.h"

#define NUMBER_MAX 64

static bool parse_integer(const char *text, double *ret) {
    const char *digits = text + (*text == '-' || *text == '+');
    int base = strncasecmp(digits, "0b", 2) == 0 ? 2 : strncasecmp(digits, "0o", 2) == 0 ? 8 : 0;
    char *end = NULL;

    /* strtoull() knows the other prefixes, 0x and 0. */
    digits += base == 0 ? 0 : 2;
    errno = 0;
    *ret = (double)strtoull(digits, &end, base) * (*text == '-' ? -1 : 1);
    return strspn(digits, DIGITS) > 0 && !*end && errno == 0;
}

static bool parse_float(const char *text, double *ret) {
    char *end = NULL;

    errno = 0;
    *ret = strtod(text, &end);
    return text_is_made_of(text, DIGITS "+-.eE", NUMBER_MAX) && !*end && errno == 0;
}

/* Underscores may group the digits. */
static bool parse_number(const char *text, double *ret) {
    char bare[NUMBER_MAX + 1] = "", *out = bare;

    if (!strchr(DIGITS "+-.", *text) || strlen(text) > NUMBER_MAX)
        return false;
    for (const char *c = text; *c; c++)
        if (*c != '_' || *text == '.')
            *out++ = *c;
    return parse_integer(bare, ret) || parse_float(bare, ret);
}

cJSON *yaml_plain_scalar(const char *text) {
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    static const char *const trues[] = {"true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"};
    static const char *const falses[] = {"false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"};
    double number = 0;

    if (string_index(nulls, ELEMENTSOF(nulls), text) >= 0)
        return cJSON_CreateNull();
    if (string_index(trues, ELEMENTSOF(trues), text) >= 0)
        return cJSON_CreateTrue();
    if (string_index(falses, ELEMENTSOF(falses), text) >= 0)
        return cJSON_CreateFalse();
    return parse_number(text, &number) ? cJSON_CreateNumber(number) : cJSON_CreateString(text);
}

char *yaml_key_text(const cJSON *scalar) {
    if (cJSON_IsBool(scalar) || cJSON_IsNumber(scalar))
        return json_print(scalar);
    return xstrdup(cJSON_GetStringValue(scalar));
}
