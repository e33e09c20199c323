/* A list of strings that owns them. */
#pragma once

#include "basic/base.h"

typedef struct Strv {
    char **items;
    size_t n;
} Strv;

void strv_done(Strv *list);
void strv_push(Strv *list, const char *text);
bool strv_contains(const Strv *list, const char *text);
/* Adds the words of text that are not yet in the list. Spaces and commas separate; quotes around a word are dropped. */
void strv_add_words(Strv *list, const char *text);
/* The caller frees the result, which is "" for an empty list. */
char *strv_join(const Strv *list, const char *separator);
/* Whether any item, read as a shell glob, matches text. */
bool strv_glob(const Strv *globs, const char *text);
