/* Numbers of bytes, to the base 1024. */
#pragma once

#include "basic/base.h"

typedef struct SizeText {
    char text[32];
} SizeText;

/* A whole number, with K, M, G or T after it as systemd writes them, or Ki to Ti as Kubernetes does. */
bool size_parse(const char *text, uint64_t *ret);
/* Text that size_parse() reads back. */
SizeText size_format_exact(uint64_t bytes);

/* Rounded, for messages: "1.5 MiB". FORMAT_SIZE is valid until the end of the full expression. */
SizeText size_format(uint64_t bytes);
#define FORMAT_SIZE(bytes) (size_format(bytes).text)
