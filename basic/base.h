/* What every file needs: time, allocation, cleanup, growing arrays and error text.
 *
 * Allocation failure aborts. The agent is built to be killed at any instruction, so a restart is the one recovery path
 * that is always tested. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* A span, or a point on the ledger's monotonic timeline, where 0 means "never". */
typedef uint64_t usec_t;

#define USEC_INFINITY ((usec_t)UINT64_MAX)
#define NSEC_PER_USEC UINT64_C(1000)
#define USEC_PER_MSEC ((usec_t)1000)
#define USEC_PER_SEC (1000 * USEC_PER_MSEC)
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)
#define USEC_PER_DAY (24 * USEC_PER_HOUR)

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define _cleanup_(f) __attribute__((cleanup(f)))
#define _printf_(format_index, first) __attribute__((format(printf, format_index, first)))
#define _unused_ __attribute__((unused))

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define TAKE_PTR(pointer)                       \
    __extension__({                             \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

#define DEFINE_CLEANUP(type, destructor)           \
    static inline void destructor##p(type *slot) { \
        if (*slot)                                 \
            (void)destructor(*slot);               \
    }

static inline void freep(void *slot) {
    free(*(void **)slot);
}
#define _cleanup_free_ _cleanup_(freep)

/* Arrays are a pointer and a count. APPEND gives the address of a new, zeroed last element; REMOVE keeps the order. */
#define FOREACH(item, array, n) \
    for (__typeof__((array)[0]) *item = (array), *item##_end = item ? item + (n) : NULL; item != item##_end; item++)
#define APPEND(array, n) ((array) = array_grow((array), (n), sizeof(*(array))), &(array)[(n)++])
#define REMOVE(array, n, item) array_remove((array), &(n), sizeof(*(array)), (size_t)((item) - (array)))
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

void *array_grow(void *array, size_t n, size_t size) __attribute__((returns_nonnull));
void array_remove(void *array, size_t *n, size_t size, size_t index);

void *xcalloc(size_t n, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* NULL for NULL */
char *xstrndup(const char *text, size_t max) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) _printf_(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) _printf_(1, 0) __attribute__((returns_nonnull));

/* Frees *slot and stores a copy of text, which may be NULL. */
void string_set(char **slot, const char *text);
/* Appends to *slot, with the separator first unless *slot is still NULL. */
void string_extend(char **slot, const char *separator, const char *format, ...) _printf_(3, 4);

/* Both take NULL, which equals only itself. */
static inline bool streq(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool isempty(const char *text) {
    return !text || !*text;
}

static inline const char *string_or(const char *text, const char *fallback) {
    return isempty(text) ? fallback : text;
}

/* The rest of text after the prefix, or NULL. */
const char *startswith(const char *text, const char *prefix);
bool endswith(const char *text, const char *suffix);
/* The index of text in names, which may have holes, or -1. */
int string_index(const char *const *names, size_t n, const char *text);
/* Notices change; it is no defence against someone who wants a collision. Fits a JSON number. */
uint64_t string_hash(const char *text);

static inline usec_t usec_add(usec_t a, usec_t b) {
    return a > USEC_INFINITY - b ? USEC_INFINITY : a + b;
}

static inline usec_t usec_sub(usec_t a, usec_t b) {
    return a > b ? a - b : 0;
}

/* first, doubled so many times, up to max. */
usec_t usec_doubled(usec_t first, uint64_t times, usec_t max);

/* Why a call failed, in words for the operator. Functions that take one still return a negative errno. */
typedef struct Error {
    char message[512];
} Error;

void error_format(Error *error, const char *format, ...) _printf_(2, 3);
/* Sets the message and gives r. The arguments may include the old message. */
#define error_set(error, r, ...) (error_format((error), __VA_ARGS__), (r))
