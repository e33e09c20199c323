#include "policy/model/selector.h"

#include "basic/text.h"

void selector_done(Selector *selector) {
    FOREACH(requirement, selector->items, selector->n) {
        free(requirement->key);
        strv_done(&requirement->values);
    }
    free(selector->items);
    *selector = (Selector){0};
}

Requirement *selector_add(Selector *selector, const char *key, Operator op) {
    Requirement *requirement = APPEND(selector->items, selector->n);

    requirement->key = xstrdup(key);
    requirement->op = op;
    return requirement;
}

const char *requirement_flaw(const Requirement *requirement) {
    const Strv *values = &requirement->values;
    int64_t number = 0;

    if (!label_key_is_valid(requirement->key))
        return "is not a valid label key";
    FOREACH(value, values->items, values->n)
        if (!label_value_is_valid(*value))
            return "is compared with an invalid label value";

    switch (requirement->op) {
    case OPERATOR_IN:
    case OPERATOR_NOT_IN:
        return values->n > 0 ? NULL : "needs a value";
    case OPERATOR_EXISTS:
    case OPERATOR_DOES_NOT_EXIST:
        return values->n == 0 ? NULL : "takes no value";
    case OPERATOR_GT:
    case OPERATOR_LT:
        return values->n == 1 && text_to_int64(values->items[0], &number) ? NULL : "needs one whole number";
    default:
        return "has an unknown operator";
    }
}

bool requirement_accepts(const Requirement *requirement, const char *value) {
    const Strv *values = &requirement->values;
    int64_t have = 0, bound = 0;

    switch (requirement->op) {
    case OPERATOR_IN:
        return value && strv_contains(values, value);
    case OPERATOR_NOT_IN:
        return !value || !strv_contains(values, value);
    case OPERATOR_EXISTS:
        return value;
    case OPERATOR_DOES_NOT_EXIST:
        return !value;
    case OPERATOR_GT:
    case OPERATOR_LT:
        if (values->n != 1 || !text_to_int64(value, &have) || !text_to_int64(values->items[0], &bound))
            return false;
        return requirement->op == OPERATOR_GT ? have > bound : have < bound;
    default:
        return false;
    }
}

bool selector_matches(const Selector *selector, const Labels *labels) {
    FOREACH(requirement, selector->items, selector->n)
        if (!requirement_accepts(requirement, labels_get(labels, requirement->key)))
            return false;
    return true;
}

/* The take functions step over a token and the whitespace after it. */
static bool take(const char **text, const char *token) {
    const char *rest = startswith(*text, token);

    if (rest)
        *text = rest + strspn(rest, WHITESPACE);
    return rest;
}

static char *take_word(const char **text) {
    size_t length = strcspn(*text, WHITESPACE "=!<>(),");
    char *word = xstrndup(*text, length);

    *text += length + strspn(*text + length, WHITESPACE);
    return word;
}

static void take_value(const char **text, Requirement *requirement) {
    *APPEND(requirement->values.items, requirement->values.n) = take_word(text);
}

static bool take_set(const char **text, Requirement *requirement) {
    if (!take(text, "("))
        return false;
    do
        take_value(text, requirement);
    while (take(text, ","));
    return take(text, ")");
}

static bool take_requirement(const char **text, Selector *selector) {
    static const struct {
        const char *token;
        Operator op;
        bool set;
    } operators[] = {
        {"==", OPERATOR_IN, false},       {"=", OPERATOR_IN, false}, {"!=", OPERATOR_NOT_IN, false},
        {">", OPERATOR_GT, false},        {"<", OPERATOR_LT, false}, {"in", OPERATOR_IN, true},
        {"notin", OPERATOR_NOT_IN, true},
    };
    bool negated = take(text, "!");
    _cleanup_free_ char *key = take_word(text);
    Requirement *requirement = selector_add(selector, key, negated ? OPERATOR_DOES_NOT_EXIST : OPERATOR_EXISTS);

    if (negated || !*key)
        return *key;

    FOREACH(candidate, operators, ELEMENTSOF(operators))
        if (take(text, candidate->token)) {
            requirement->op = candidate->op;
            if (candidate->set)
                return take_set(text, requirement);
            take_value(text, requirement);
            break;
        }
    return true;
}

int selector_parse(const char *text, Selector *ret, Error *error) {
    _cleanup_(selector_done) Selector selector = {0};
    bool well_formed = true;

    text += strspn(text, WHITESPACE);
    if (!*text)
        return error_set(error, -EINVAL, "it is empty; leave the line out to cover all pods");

    do
        well_formed = take_requirement(&text, &selector);
    while (well_formed && take(&text, ","));
    if (*text)
        return error_set(error, -EINVAL, "unexpected \"%.40s\"; write it like app=web,tier in (a,b),!legacy", text);
    if (!well_formed)
        return error_set(error, -EINVAL, "it ends too early; write it like app=web,tier in (a,b),!legacy");

    FOREACH(requirement, selector.items, selector.n) {
        const char *flaw = requirement_flaw(requirement);
        if (flaw)
            return error_set(error, -EINVAL, "\"%.80s\" %s", requirement->key, flaw);
    }

    *ret = selector;
    selector = (Selector){0};
    return 0;
}
