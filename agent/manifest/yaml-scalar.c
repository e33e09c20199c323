#include "agent/manifest/yaml-scalar.h"

#include "basic/text.h"

#define NUMBER_MAX 64

static bool parse_number(const char *text, double *ret) {
    char *end = NULL;

    if (!text_is_made_of(text, DIGITS "+-.xoabcdefABCDEF", NUMBER_MAX) || !strchr(DIGITS "+-.", *text))
        return false;

    const char *octal = startswith(text, "0o");
    *ret = (double)(isempty(octal) ? strtoll(text, &end, 0) : strtoll(octal, &end, 8));
    if (!*end)
        return true;

    errno = 0;
    *ret = strtod(text, &end);
    return !*end && errno == 0 && !strchr(text, 'x');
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
