/* A map from string to string that owns both, for labels and annotations, and Kubernetes' rules for label syntax. */
#pragma once

#include "basic/strv.h"

typedef struct Label {
    char *key;
    char *value;
} Label;

typedef struct Labels {
    Label *items; /* sorted by key */
    size_t n;
} Labels;

void labels_done(Labels *labels);
const char *labels_get(const Labels *labels, const char *key);
/* A NULL value removes the key. */
void labels_set(Labels *labels, const char *key, const char *value);
Labels labels_copy(const Labels *labels);
bool labels_equal(const Labels *a, const Labels *b);
/* The keys that only one has, or that have different values. */
Strv labels_differences(const Labels *a, const Labels *b);
/* "zone=a, no gpu": what it takes to get from one to the other. The caller frees it. */
char *labels_describe_changes(const Labels *from, const Labels *to);
void labels_update(Labels *labels, const Labels *more);

bool label_key_is_valid(const char *key);
bool label_value_is_valid(const char *value);
