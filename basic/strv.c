#include "basic/strv.h"

#include <fnmatch.h>

#define SEPARATORS " \t\r\n,"

void strv_done(Strv *list) {
    FOREACH(item, list->items, list->n)
        free(*item);
    free(list->items);
    *list = (Strv){0};
}

void strv_push(Strv *list, const char *text) {
    *APPEND(list->items, list->n) = xstrdup(text);
}

bool strv_contains(const Strv *list, const char *text) {
    return string_index((const char *const *)list->items, list->n, text) >= 0;
}

void strv_add_words(Strv *list, const char *text) {
    while (*(text += strspn(text, SEPARATORS))) {
        size_t length = strcspn(text, SEPARATORS);
        size_t quoted = length > 2 && strchr("\"'", text[0]) && text[length - 1] == text[0];
        _cleanup_free_ char *word = xstrndup(text + quoted, length - 2 * quoted);

        if (!strv_contains(list, word))
            strv_push(list, word);
        text += length;
    }
}

char *strv_join(const Strv *list, const char *separator) {
    char *text = NULL;

    FOREACH(item, list->items, list->n)
        string_extend(&text, separator, "%s", *item);
    return text ? text : xstrdup("");
}

bool strv_glob(const Strv *globs, const char *text) {
    FOREACH(glob, globs->items, globs->n)
        if (fnmatch(*glob, text, 0) == 0)
            return true;
    return false;
}
