#include "policy/state/replacements.h"

usec_t replacement_proof_usec(usec_t lasted_usec) {
    return usec_doubled(lasted_usec, 1, REPLACEMENT_PROOF_MAX_USEC);
}

bool replacement_is_of_workload(const Replacement *replacement, const char *namespace, const char *workload) {
    return streq(replacement->namespace, namespace) && streq(replacement->workload, workload);
}

const char *pod_ref_workload(const PodRef *pod) {
    return string_or(pod->deployment, pod->owner_name);
}

static void replacement_done(Replacement *replacement) {
    free(replacement->namespace);
    free(replacement->workload);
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

const Replacement *replacements_find(const Replacements *replacements, const PodRef *pod, usec_t now) {
    const Replacement *replacement = find(replacements, pod);

    return replacement && !is_forgotten(replacement, now) ? replacement : NULL;
}

uint64_t replacements_count(const Replacements *replacements, const PodRef *pod, usec_t now) {
    const Replacement *replacement = replacements_find(replacements, pod, now);

    return replacement ? replacement->count : 0;
}

void replacements_reset(Replacements *replacements, const PodRef *pod) {
    Replacement *replacement = find(replacements, pod);

    if (replacement)
        drop(replacements, replacement);
}

void replacements_add(Replacements *replacements, const PodRef *pod, usec_t lasted_usec, usec_t now) {
    const Replacement *last = replacements_find(replacements, pod, now);

    if (!pod->owner_uid)
        return;

    Replacement next = {
        .owner_uid = xstrdup(pod->owner_uid),
        .template_hash = xstrdup(pod->template_hash),
        .namespace = xstrdup(pod->namespace),
        .workload = xstrdup(pod_ref_workload(pod)),
        .count = last ? last->count + 1 : 1,
        .last_usec = now,
        .lasted_usec = lasted_usec,
        .well_elsewhere_usec = last ? last->well_elsewhere_usec : 0,
    };
    replacements_reset(replacements, pod);
    while (replacements->n >= REPLACEMENTS_MAX || (replacements->n > 0 && is_forgotten(replacements->items, now)))
        drop(replacements, replacements->items);
    *APPEND(replacements->items, replacements->n) = next;
}
