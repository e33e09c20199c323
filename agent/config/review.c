#include "agent/config/review.h"

#include "agent/config/scope.h"
#include "basic/text.h"

/* What one [Policy] says on the keys that other sections depend on. An origin is NULL where it says nothing. */
typedef struct Summary {
    const PolicySection *section;
    const char *recovery_origin, *allow_origin, *on_release_origin;
    bool acts_on_group, has_group_by, has_owner_limit;
    bool is_hands_off, allows_recovery, allows_release;
} Summary;

typedef struct Review {
    Summary *summaries; /* one for each section, in order */
    size_t n;
    Flaws *warnings;
} Review;

static bool has_unit_month(const char *span) {
    for (const char *p = span; (p = strchr(p, 'M')); p++)
        if (!p[1] || !strchr(LETTERS, p[1]))
            return true;
    return false;
}

static void review_owner(Config *config, const char *kind, const char *origin) {
    if (strcasecmp(kind, "Deployment") == 0)
        flaws_add(&config->warnings, origin,
                  "DeleteOwners=%s matches no pod; a Deployment's pods are owned by a ReplicaSet", kind);
    else if (strcasecmp(kind, "CronJob") == 0)
        flaws_add(&config->warnings, origin,
                  "DeleteOwners=%s matches no pod; its Job's backoffLimit and podFailurePolicy decide about them",
                  kind);
}

void review_value(Config *config, const Setting *setting, const char *value, const char *origin) {
    _cleanup_(strv_done) Strv words = {0};
    bool has_span =
        setting->type == &setting_span || setting->type == &setting_timeout || setting->type == &setting_rate;

    if (has_span && setting != &agent_settings[KEY_EVIDENCE_MAX_AGE] && has_unit_month(value))
        flaws_add(&config->warnings, origin, "%s=%.80s: M means months; write min for minutes", setting->key, value);

    strv_add_words(&words, value);
    FOREACH(word, words.items, words.n)
        if (setting == &policy_settings[KEY_DELETE_OWNERS])
            review_owner(config, *word, origin);
        else if (setting == &agent_settings[KEY_PROTECTED_NAMESPACES] && **word == '!')
            flaws_add(&config->warnings, origin, "ProtectedNamespaces=%s matches nothing; ! does not exclude here",
                      *word);
}

static Summary summarize(const PolicySection *section) {
    _cleanup_(policy_done) Policy policy = {0};

    FOREACH(assignment, section->assignments, section->n_assignments) {
        (void)setting_assign(&policy_settings[assignment->key], assignment->value, &policy, &(Error){0});
        policy.origins[assignment->key] = assignment->origin;
    }
    return (Summary){
        .section = section,
        .recovery_origin = policy.origins[KEY_RECOVERY],
        .allow_origin = policy.origins[KEY_ALLOW_ANNOTATIONS],
        .on_release_origin = policy.origins[KEY_ON_RELEASE],
        .acts_on_group = policy_acts_on_group(&policy) || rule_action_is_for_group(section->rule.action),
        .has_group_by = policy.group_by.n > 0,
        .has_owner_limit = policy.owner_delete_limit.count != 0,
        .is_hands_off = policy.recovery == RECOVERY_NONE,
        .allows_recovery = policy_allows_annotation(&policy, policy_settings[KEY_RECOVERY].annotation),
        .allows_release = policy_allows_annotation(&policy, ANNOTATION_RELEASE),
    };
}

/* Whether the other section is in force whenever this one is, on some of its pods. */
static bool may_affect(const Summary *other, const Summary *summary) {
    return (!other->section->is_shadow || summary->section->is_shadow) &&
           scopes_may_overlap(other->section, summary->section);
}

static void review_release(const Review *review, const Summary *summary) {
    FOREACH(other, review->summaries, review->n)
        if (other->allows_release && may_affect(other, summary))
            return;
    flaws_add(review->warnings, summary->on_release_origin,
              "OnRelease= has no effect, since these pods cannot be released; add AllowAnnotations=release");
}

static void review_group(const Review *review, const Summary *summary) {
    FOREACH(other, review->summaries, review->n)
        if (other->has_group_by && may_affect(other, summary))
            return;
    flaws_add(review->warnings, string_or(summary->recovery_origin, summary->section->origin),
              "these pods are in no group, so they are left to the kubelet; add GroupBy=");
}

static bool in_same_file(const char *a, const char *b) {
    size_t length = (size_t)(strrchr(a, ':') - a) + 1;

    return strncmp(a, b, length) == 0;
}

static bool share_a_label(const Selector *a, const Selector *b) {
    FOREACH(one, a->items, a->n)
        FOREACH(other, b->items, b->n)
            if (streq(one->key, other->key))
                return true;
    return false;
}

/* A section that makes an exception names the pods that it is an exception for, or stands beside their section. */
static bool overrides_by_accident(const PolicySection *later, const PolicySection *earlier) {
    if (scope_includes(earlier, later))
        return false;
    if (scope_includes(later, earlier))
        return true;
    return earlier->selector.n > 0 && !in_same_file(earlier->origin, later->origin) &&
           !share_a_label(&earlier->selector, &later->selector);
}

/* From the last section back, since a later one may put Recovery=None in force again. */
static void review_hands_off(const Review *review, const Summary *hands_off) {
    for (const Summary *later = review->summaries + review->n - 1; later > hands_off; later--) {
        bool by_key = later->recovery_origin && !later->is_hands_off;
        bool by_annotation = later->allows_recovery && hands_off->allow_origin && !hands_off->allows_recovery;

        if (later->is_hands_off && !later->section->is_shadow && scope_includes(later->section, hands_off->section))
            return;
        if (!(by_key || by_annotation) || !may_affect(hands_off, later) ||
            !overrides_by_accident(later->section, hands_off->section))
            continue;
        flaws_add(review->warnings, by_key ? later->recovery_origin : later->allow_origin,
                  "%s Recovery=None at %s, because it is read later; put it first (drop-ins are read in the order "
                  "of their names), or leave those pods out",
                  by_key ? "Recovery= overrides" : "AllowAnnotations= lets pods override", hands_off->recovery_origin);
    }
}

/* The origin of a Recovery=None that holds for all pods of the rule, or NULL. */
static const char *find_hands_off(const Review *review, const Summary *rule) {
    const char *origin = NULL;

    FOREACH(other, review->summaries, review->n) {
        if (!(other->recovery_origin || other->allows_recovery) || !may_affect(other, rule))
            continue;
        if (other->allows_recovery)
            return NULL;
        if (!other->is_hands_off)
            origin = NULL;
        else if (scope_includes(other->section, rule->section))
            origin = other->recovery_origin;
    }
    return origin;
}

static void review_section(const Review *review, const Summary *summary) {
    const PolicySection *section = summary->section;

    if (!scopes_may_overlap(section, section)) {
        flaws_add(review->warnings, section->origin, "this section covers no pod: the words of %s exclude each other",
                  globs_may_overlap(&section->namespaces, &section->namespaces) ? "Selector=" : "Namespaces=");
        return;
    }
    if (summary->on_release_origin)
        review_release(review, summary);
    if (summary->acts_on_group)
        review_group(review, summary);
    if (summary->is_hands_off)
        review_hands_off(review, summary);

    /* Ignore changes what is reported, also under Recovery=None. */
    const char *none = section->is_rule && section->rule.action != RULE_IGNORE ? find_hands_off(review, summary) : NULL;
    if (none)
        flaws_add(review->warnings, section->origin, "this [Rule] never acts: its pods have Recovery=None from %s",
                  none);
}

/* GroupBy= is the sign, since the pods themselves may be the ones to ask for RestartGroup. */
bool config_needs_shared_state(const Config *config) {
    FOREACH(section, config->sections, config->n_sections) {
        Summary summary = summarize(section);

        if (!section->is_shadow && (summary.has_group_by || summary.has_owner_limit))
            return true;
    }
    return config->cluster_delete_limit.count != 0;
}

void review_config(Config *config) {
    Review review = {.warnings = &config->warnings};

    FOREACH(path, config->ignored_files.items, config->ignored_files.n)
        flaws_add(&config->warnings, *path, "it is not read, since its name does not end in .conf");

    FOREACH(section, config->sections, config->n_sections)
        *APPEND(review.summaries, review.n) = summarize(section);
    FOREACH(summary, review.summaries, review.n)
        review_section(&review, summary);
    free(review.summaries);
    review_rules(config);
}
