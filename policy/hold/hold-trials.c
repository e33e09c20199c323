#include "policy/hold/hold-trials.h"

/* After so many dry runs, the labels that are closed to nodes are no longer asked for. After twice as many, none is. */
#define TRIALS_USUAL_MAX ((size_t)80)

typedef enum Finding {
    FINDING_QUESTION,
    FINDING_PASSES,
    FINDING_KEYS_REFUSED,
    FINDING_ALL_REFUSED,
} Finding;

void hold_trials_done(HoldTrials *trials) {
    labels_done(&trials->verdicts);
}

void hold_trials_note(HoldTrials *trials, const Labels *from, const Labels *to, const char *refusal) {
    _cleanup_free_ char *changes = labels_describe_changes(from, to);

    labels_set(&trials->verdicts, changes, string_or(refusal, ""));
}

const char *hold_trials_refusal(const HoldTrials *trials) {
    const Label *smallest = NULL;

    FOREACH(verdict, trials->verdicts.items, trials->verdicts.n)
        if (*verdict->value && (!smallest || strlen(verdict->key) < strlen(smallest->key)))
            smallest = verdict;
    return smallest ? smallest->value : NULL;
}

/* NULL where it has not been tried. */
static const char *verdict_on(const HoldTrials *trials, const Labels *from, const Labels *to) {
    _cleanup_free_ char *changes = labels_describe_changes(from, to);

    return labels_get(&trials->verdicts, changes);
}

static Finding ask(const Labels *labels, Labels *ret_question) {
    *ret_question = labels_copy(labels);
    return FINDING_QUESTION;
}

/* One bad key fails the whole patch, so each is tried alone. */
static Finding find_refused_keys(const HoldTrials *trials, const Labels *today, const Labels *held, Strv *refused,
                                 Labels *ret_question) {
    _cleanup_(strv_done) Strv keys = labels_differences(today, held);
    size_t n_known = refused->n;

    FOREACH(key, keys.items, keys.n) {
        _cleanup_(labels_done) Labels alone = labels_copy(today);

        labels_set(&alone, *key, labels_get(held, *key));
        const char *verdict = verdict_on(trials, today, &alone);
        if (!verdict)
            return ask(&alone, ret_question);
        if (*verdict)
            strv_push(refused, *key);
    }
    return refused->n > n_known ? FINDING_KEYS_REFUSED : FINDING_ALL_REFUSED;
}

static Finding examine(const HoldTrials *trials, const Labels *today, const Labels *held, Strv *refused,
                       Labels *ret_question) {
    if (labels_equal(today, held))
        return FINDING_PASSES;

    const char *whole = verdict_on(trials, today, held);
    if (!whole)
        return ask(held, ret_question);
    if (!*whole)
        return FINDING_PASSES;

    /* A hold that changes no label still has its annotation and its cordon. */
    const char *bare = verdict_on(trials, today, today);
    if (!bare)
        return ask(today, ret_question);
    return *bare ? FINDING_ALL_REFUSED : find_refused_keys(trials, today, held, refused, ret_question);
}

bool hold_trials_plan(const HoldTrials *trials, const HoldNode *node, HoldPod *pods, size_t n_pods, Labels *ret) {
    _cleanup_(strv_done) Strv refused = {0};
    HoldNode limited = *node;

    limited.refused = &refused;
    limited.has_node_rights |= trials->verdicts.n >= TRIALS_USUAL_MAX;
    if (trials->verdicts.n >= 2 * TRIALS_USUAL_MAX)
        limited.obstacle = FORECAST_TOO_COMPLEX;

    for (;;) {
        Labels held = hold_plan(&limited, pods, n_pods);
        Finding finding = examine(trials, node->labels, &held, &refused, ret);

        if (finding == FINDING_PASSES) {
            *ret = held;
            return true;
        }
        labels_done(&held);
        if (finding == FINDING_QUESTION)
            return false;
        if (finding == FINDING_ALL_REFUSED)
            limited.obstacle = FORECAST_PATCH_REFUSED;
    }
}
