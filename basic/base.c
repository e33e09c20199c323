#include "basic/base.h"

#include <stdio.h>

static void *must(void *memory) {
    if (!memory)
        abort();
    return memory;
}

void *xcalloc(size_t n, size_t size) {
    return must(calloc(MAX(n, 1), size));
}

void *xrealloc(void *memory, size_t size) {
    return must(realloc(memory, MAX(size, 1)));
}

/* The capacity is implied: the next power of two. */
void *array_grow(void *array, size_t n, size_t size) {
    if ((n & (n - 1)) == 0)
        array = must(reallocarray(array, MAX(2 * n, 1), size));
    memset((char *)array + n * size, 0, size);
    return array;
}

void array_remove(void *array, size_t *n, size_t size, size_t index) {
    char *item = (char *)array + index * size;

    --*n;
    memmove(item, item + size, (*n - index) * size);
}

char *xstrdup(const char *text) {
    return text ? must(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t max) {
    return must(strndup(text, max));
}

char *xvasprintf(const char *format, va_list arguments) {
    char *text = NULL;

    if (vasprintf(&text, format, arguments) < 0)
        abort();
    return text;
}

char *xasprintf(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void string_set(char **slot, const char *text) {
    char *copy = xstrdup(text);

    free(*slot);
    *slot = copy;
}

void string_extend(char **slot, const char *separator, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *more = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *old = *slot;
    *slot = old ? xasprintf("%s%s%s", old, separator, more) : TAKE_PTR(more);
}

const char *startswith(const char *text, const char *prefix) {
    size_t length = strlen(prefix);

    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool endswith(const char *text, const char *suffix) {
    size_t text_length = strlen(text), length = strlen(suffix);

    return text_length >= length && streq(text + text_length - length, suffix);
}

int string_index(const char *const *names, size_t n, const char *text) {
    for (size_t i = 0; i < n; i++)
        if (names[i] && streq(names[i], text))
            return (int)i;
    return -1;
}

uint64_t string_hash(const char *text) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */

    if (!text)
        return 0;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return (hash ^ hash >> 52) & ((UINT64_C(1) << 52) - 1);
}

usec_t usec_doubled(usec_t first, uint64_t times, usec_t max) {
    for (; times > 0 && first < max; times--)
        first = usec_add(first, first);
    return MIN(first, max);
}

void error_format(Error *error, const char *format, ...) {
    Error fresh;
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}
