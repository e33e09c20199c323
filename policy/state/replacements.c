#include "policy/state/replacements.h"

static void replacement_done(Replacement *replacement) {
    free(replacement->owner_uid);
    free(replacement->template_hash);
}

void replacements_done(Replacements *replacements) {
    FOREACH(replacement, replacements->items, replacements->n)
        replacement_done(replacement);
    free(replacements->items);
    *replacements = (Replacements){0};
}

static Replacement *find(const Replacements *replacements, const PodRef *pod) {
    FOREACH(replacement, replacements->items, replacements->n)
        if (streq(replacement->owner_uid, pod->owner_uid) && streq(replacement->template_hash, pod->template_hash))
            return replacement;
    return NULL;
}

static bool is_forgotten(const Replacement *replacement, usec_t now) {
    return replacement->last_usec + REPLACEMENTS_FORGET_USEC <= now;
}

static void drop(Replacements *replacements, Replacement *replacement) {
    replacement_done(replacement);
    REMOVE(replacements->items, replacements->n, replacement);
}

uint64_t replacements_count(const Replacements *replacements, const PodRef *pod, usec_t now) {
    const Replacement *replacement = find(replacements, pod);

    return replacement && !is_forgotten(replacement, now) ? replacement->count : 0;
}

bool replacements_reset(Replacements *replacements, const PodRef *pod) {
    Replacement *replacement = find(replacements, pod);

    if (!replacement)
        return false;
    drop(replacements, replacement);
    return true;
}

void replacements_add(Replacements *replacements, const PodRef *pod, usec_t now) {
    uint64_t count = replacements_count(replacements, pod, now);

    if (!pod->owner_uid)
        return;
    (void)replacements_reset(replacements, pod);
    while (replacements->n >= REPLACEMENTS_MAX || (replacements->n > 0 && is_forgotten(replacements->items, now)))
        drop(replacements, replacements->items);
    *APPEND(replacements->items, replacements->n) =
        (Replacement){xstrdup(pod->owner_uid), xstrdup(pod->template_hash), count + 1, now};
}

void replacements_copy_one(Replacements *to, const Replacements *from, const PodRef *pod) {
    const Replacement *one = find(from, pod);

    if (one)
        *APPEND(to->items, to->n) =
            (Replacement){xstrdup(one->owner_uid), xstrdup(one->template_hash), one->count, one->last_usec};
}
