#include "basic/labels.h"

#include "basic/text.h"

#define LABEL_NAME_MAX 63
#define LABEL_PREFIX_MAX 253

void labels_done(Labels *labels) {
    FOREACH(label, labels->items, labels->n) {
        free(label->key);
        free(label->value);
    }
    free(labels->items);
    *labels = (Labels){0};
}

/* Where the key is, or would go. */
static size_t position(const Labels *labels, const char *key) {
    size_t low = 0, high = labels->n;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(labels->items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const char *labels_get(const Labels *labels, const char *key) {
    size_t i = position(labels, key);

    return i < labels->n && streq(labels->items[i].key, key) ? labels->items[i].value : NULL;
}

void labels_set(Labels *labels, const char *key, const char *value) {
    size_t i = position(labels, key);

    if (i < labels->n && streq(labels->items[i].key, key)) {
        string_set(&labels->items[i].value, value);
        if (!value) {
            free(labels->items[i].key);
            REMOVE(labels->items, labels->n, &labels->items[i]);
        }
    } else if (value) {
        (void)APPEND(labels->items, labels->n);
        memmove(labels->items + i + 1, labels->items + i, (labels->n - i - 1) * sizeof(Label));
        labels->items[i] = (Label){xstrdup(key), xstrdup(value)};
    }
}

Labels labels_copy(const Labels *labels) {
    Labels copy = {0};

    FOREACH(label, labels->items, labels->n)
        *APPEND(copy.items, copy.n) = (Label){xstrdup(label->key), xstrdup(label->value)};
    return copy;
}

bool labels_equal(const Labels *a, const Labels *b) {
    if (a->n != b->n)
        return false;
    for (size_t i = 0; i < a->n; i++)
        if (!streq(a->items[i].key, b->items[i].key) || !streq(a->items[i].value, b->items[i].value))
            return false;
    return true;
}

Strv labels_differences(const Labels *a, const Labels *b) {
    Strv keys = {0};

    FOREACH(label, a->items, a->n)
        if (!streq(label->value, labels_get(b, label->key)))
            strv_push(&keys, label->key);
    FOREACH(label, b->items, b->n)
        if (!labels_get(a, label->key))
            strv_push(&keys, label->key);
    return keys;
}

static bool name_is_valid(const char *name) {
    return text_is_made_of(name, LETTERS DIGITS "-_.", LABEL_NAME_MAX) && !strchr("-_.", name[0]) &&
           !strchr("-_.", name[strlen(name) - 1]);
}

bool label_key_is_valid(const char *key) {
    const char *slash = strchr(key, '/');

    if (!slash)
        return name_is_valid(key);
    if (slash - key > LABEL_PREFIX_MAX)
        return false;

    for (const char *part = key;;) {
        size_t length = strspn(part, LOWERCASE DIGITS "-");

        if (length == 0 || part[0] == '-' || part[length - 1] == '-')
            return false;
        if (part[length] != '.')
            return part + length == slash && name_is_valid(slash + 1);
        part += length + 1;
    }
}

bool label_value_is_valid(const char *value) {
    return !*value || name_is_valid(value);
}

char *labels_describe_changes(const Labels *from, const Labels *to) {
    _cleanup_(strv_done) Strv keys = labels_differences(from, to);
    char *text = NULL;

    FOREACH(key, keys.items, keys.n)
        if (labels_get(to, *key))
            string_extend(&text, ", ", "%s=%s", *key, labels_get(to, *key));
        else
            string_extend(&text, ", ", "no %s", *key);
    return text ? text : xstrdup("nothing");
}

void labels_update(Labels *labels, const Labels *more) {
    FOREACH(label, more->items, more->n)
        labels_set(labels, label->key, label->value);
}
