/* Label selectors: requirements that must all hold, and the text form that `kubectl -l` takes. */
#pragma once

#include "basic/labels.h"
#include "basic/strv.h"

typedef enum Operator {
    OPERATOR_INVALID,
    OPERATOR_IN,
    OPERATOR_NOT_IN,
    OPERATOR_EXISTS,
    OPERATOR_DOES_NOT_EXIST,
    OPERATOR_GT,
    OPERATOR_LT,
} Operator;

typedef struct Requirement {
    char *key;
    Operator op;
    Strv values;
} Requirement;

typedef struct Selector {
    Requirement *items;
    size_t n;
} Selector;

void selector_done(Selector *selector);
Requirement *selector_add(Selector *selector, const char *key, Operator op);
/* An empty text is an error: it would select everything. */
int selector_parse(const char *text, Selector *ret, Error *error);
bool selector_matches(const Selector *selector, const Labels *labels);

/* What Kubernetes would object to, or NULL. */
const char *requirement_flaw(const Requirement *requirement);
/* value is NULL where the key is missing. */
bool requirement_accepts(const Requirement *requirement, const char *value);
