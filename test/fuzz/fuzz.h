/* What a fuzz target is. libFuzzer calls it with made-up input, and replay.c with the corpus. */
#pragma once

#include <stdio.h>

#include "basic/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* assert() that no build type turns off. */
#define ENSURE(condition)                                                                   \
    do {                                                                                    \
        if (!(condition)) {                                                                 \
            (void)fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                        \
        }                                                                                   \
    } while (0)

/* The input with a NUL after it. The caller frees it. */
static inline char *fuzz_text(const uint8_t *data, size_t size) {
    return memcpy(xcalloc(size + 1, 1), data, size);
}
