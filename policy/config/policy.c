#include "policy/config/policy.h"

#include "basic/text.h"
#include "basic/timespan.h"

#define COMPLAINTS_MAX (2 * KIB)

static const char default_origin[] = "default";

/* Bits of allowed_annotations after those of the keys. */
enum {
    ALLOW_RESTART = N_POLICY_KEYS,
    ALLOW_RELEASE,
    N_ALLOW_BITS,
};

_Static_assert(N_ALLOW_BITS <= 64, "allowed_annotations has a bit for each key and request");

static const char *annotation_of_bit(unsigned bit) {
    return bit == ALLOW_RESTART   ? ANNOTATION_RESTART
           : bit == ALLOW_RELEASE ? ANNOTATION_RELEASE
                                  : policy_settings[bit].annotation;
}

static const char *short_name(const char *annotation) {
    return string_or(startswith(annotation, ANNOTATION_PREFIX), annotation);
}

/* The bit that allows an annotation, named with or without the prefix; else -1 and the nearest name. */
static int annotation_bit(const char *name, Spelling *ret_spelling) {
    Spelling spelling = {.typed = short_name(name)};

    if (streq(spelling.typed, short_name(ANNOTATION_RESTART_CONTAINERS)))
        return ALLOW_RESTART;
    for (unsigned bit = 0; bit < N_ALLOW_BITS; bit++) {
        const char *annotation = annotation_of_bit(bit);

        if (!annotation)
            continue;
        if (streq(short_name(annotation), spelling.typed))
            return (int)bit;
        spelling_offer(&spelling, short_name(annotation));
    }
    *ret_spelling = spelling;
    return -1;
}

static int parse_allowed(_unused_ const Setting *setting, const char *text, void *value, Error *error) {
    _cleanup_(strv_done) Strv names = {0};
    uint64_t *allowed = value, more = 0;
    int all = boolean_parse(text);

    if (all >= 0) {
        *allowed = all ? UINT64_MAX : 0;
        return 0;
    }

    strv_add_words(&names, text);
    FOREACH(name, names.items, names.n) {
        Spelling spelling = {0};
        int bit = annotation_bit(*name, &spelling);

        if (bit < 0) {
            error_format(error, "expected yes, no or names of annotations, not \"%.80s\"", *name);
            spelling_suggest(&spelling, "", "", error);
            return -EINVAL;
        }
        more |= UINT64_C(1) << bit;
    }
    *allowed |= more;
    return 0;
}

static char *format_allowed(_unused_ const Setting *setting, const void *value) {
    uint64_t allowed = *(const uint64_t *)value;
    char *text = NULL;

    if (allowed == 0 || allowed == UINT64_MAX)
        return xstrdup(allowed ? "yes" : "no");
    for (unsigned bit = 0; bit < N_ALLOW_BITS; bit++)
        if (allowed & UINT64_C(1) << bit)
            string_extend(&text, " ", "%s", short_name(annotation_of_bit(bit)));
    return text;
}

/* A word that could never match would leave pods unguarded in silence. */
static int parse_annotations(const Setting *setting, const char *text, void *value, Error *error) {
    _cleanup_(strv_done) Strv words = {0};

    strv_add_words(&words, text);
    FOREACH(word, words.items, words.n) {
        _cleanup_free_ char *key = xstrndup(*word, strcspn(*word, "="));

        if (!label_key_is_valid(key) || strlen(*word + strlen(key)) > 1 + FOREIGN_VALUE_MAX)
            return error_set(error, -EINVAL, "\"%.80s\" is not KEY or KEY=VALUE, with a value of at most %zu bytes",
                             *word, FOREIGN_VALUE_MAX);
    }
    return setting_list.parse(setting, text, value, error);
}

static char *format_annotations(const Setting *setting, const void *value) {
    return setting_list.format(setting, value);
}

static void clear_annotations(void *value) {
    strv_done(value);
}

static const SettingType setting_allowed = {parse_allowed, format_allowed, NULL};
static const SettingType setting_annotations = {parse_annotations, format_annotations, clear_annotations};

#define KEY(name, kind, field, text) \
    .key = (name), .type = &(kind), .offset = offsetof(Policy, field), .fallback = (text)
#define OR_ANNOTATION(name) .annotation = ANNOTATION_PREFIX name

const Setting policy_settings[N_POLICY_KEYS] = {
    [KEY_ALLOW_ANNOTATIONS] = {KEY("AllowAnnotations", setting_allowed, allowed_annotations, "no")},
    [KEY_DELETE_OWNERS] = {KEY("DeleteOwners", setting_list, delete_owners,
                               "ReplicaSet StatefulSet DaemonSet ReplicationController"),
                           .replaces_default = true, .characters = LETTERS DIGITS,
                           .expected = "a kind such as StatefulSet, or none"},
    [KEY_IGNORE_BLOCKS] = {KEY("IgnoreBlocks", setting_flags, ignored_blocks, ""),
                           CHOICES("WaitingForImage", "OrderedStart", "CannotStart", "NodeFull")},
    [KEY_DRY_RUN] = {KEY("DryRun", setting_boolean, dry_run, "no")},
    [KEY_RECOVERY] = {KEY("Recovery", setting_choice, recovery, "Kubelet"), OR_ANNOTATION("recovery"),
                      .mildest = "None",
                      CHOICES("Kubelet", "RestartPod", "Delete", "None", "RestartGroup", "DeleteGroup")},
    [KEY_ON_OOM] = {KEY("OnOOM", setting_choice, on_oom, "Report"), OR_ANNOTATION("on-oom"), .mildest = "Report",
                    CHOICES("Report", "Restart", "Delete")},
    [KEY_FAILURE_LIMIT] = {KEY("FailureLimit", setting_rate, failure_limit, "off"), OR_ANNOTATION("failure-limit"),
                           .mildest = "off", .min = 1, .max = FAILURE_LIMIT_MAX},
    [KEY_START_DEADLINE] = {KEY("StartDeadlineSec", setting_timeout, start_deadline_usec, "off"),
                            OR_ANNOTATION("start-deadline"), .mildest = "off"},
    [KEY_UNREADY_DEADLINE] = {KEY("UnreadyDeadlineSec", setting_timeout, unready_deadline_usec, "off"),
                              OR_ANNOTATION("unready-deadline"), .mildest = "off"},
    [KEY_DELETE_DELAY] = {KEY("DeleteDelaySec", setting_span, delete_delay_usec, "0"), OR_ANNOTATION("delete-delay")},
    [KEY_MAX_RESTART_DELAY] = {KEY("MaxRestartDelaySec", setting_timeout, max_restart_delay_usec, "off"),
                               OR_ANNOTATION("max-restart-delay"), .mildest = "off", .min = USEC_PER_SEC},
    [KEY_ON_DRIFT] = {KEY("OnDrift", setting_choice, on_drift, "Report"), OR_ANNOTATION("on-drift"),
                      .mildest = "Report", CHOICES("Report", "Delete")},
    [KEY_ON_RELEASE] = {KEY("OnRelease", setting_choice, on_release, "Delete"), OR_ANNOTATION("on-release"),
                        .mildest = "Noop", CHOICES("Delete", "Restart", "Noop")},
    [KEY_KEEP_VOLUMES] = {KEY("KeepVolumes", setting_list, keep_volumes, ""), OR_ANNOTATION("keep-volumes"),
                          .characters = LOWERCASE DIGITS "-", .expected = "the name of a volume"},
    [KEY_ACCEPT_DOUBTS] = {KEY("AcceptDoubts", setting_list, accept_doubts, ""), .characters = LETTERS DIGITS "-_./*",
                           .expected = "a doubt such as SYS_ADMIN, resourceClaims or nvidia.com/gpu"},
    [KEY_KEEP_LOG_LINES] = {KEY("KeepLogLines", setting_count, keep_log_lines, "200"), .max = KEEP_LOG_LINES_MAX},
    [KEY_EVENT_LOG_LINES] = {KEY("EventLogLines", setting_count, event_log_lines, "0"),
                             OR_ANNOTATION("event-log-lines"), .max = EVENT_LOG_LINES_MAX},
    [KEY_RESTART_AT_MEMORY] = {KEY("RestartAtMemory", setting_percent, restart_at_memory, "off"),
                               OR_ANNOTATION("restart-at-memory"), .mildest = "off", .max = 99},
    [KEY_START_DEADLINE_FROM] = {KEY("StartDeadlineFrom", setting_word, start_deadline_from, ""),
                                 .characters = LETTERS DIGITS "-_./", .expected = "the name of an annotation"},
    [KEY_START_DEADLINE_FACTOR] = {KEY("StartDeadlineFactor", setting_limit, start_deadline_factor, "off"),
                                   .max = START_DEADLINE_FACTOR_MAX},
    /* Karpenter's mark may hold a duration as well as "true", and descheduler does not read the value of its own. */
    [KEY_KEEP_ANNOTATIONS] = {KEY("KeepAnnotations", setting_annotations, keep_annotations,
                                  "karpenter.sh/do-not-disrupt karpenter.sh/do-not-evict "
                                  "cluster-autoscaler.kubernetes.io/safe-to-evict=false "
                                  "descheduler.alpha.kubernetes.io/prefer-no-eviction"),
                              .characters = LETTERS DIGITS "-_./=:+", .expected = "KEY or KEY=VALUE"},
    [KEY_KEEP_LOCAL_DATA] = {KEY("KeepLocalData", setting_boolean, keep_local_data, "no")},
    [KEY_KEEP_PROGRESS] = {KEY("KeepProgress", setting_boolean, keep_progress, "no")},
    [KEY_PAUSE_WHEN_CORDONED] = {KEY("PauseWhenCordoned", setting_boolean, pause_when_cordoned, "no")},
    [KEY_PAUSE_WHEN_FAILING] = {KEY("PauseWhenFailing", setting_percent, pause_when_failing, "off"), .max = 100},
    [KEY_REPLACE_LIMIT] = {KEY("ReplaceLimit", setting_limit, replace_limit, "3"), .max = REPLACE_LIMIT_MAX},
    [KEY_REPLACE_ELSEWHERE] = {KEY("ReplaceElsewhere", setting_boolean, replace_elsewhere, "no")},
    [KEY_OWNER_DELETE_LIMIT] = {KEY("OwnerDeleteLimit", setting_rate, owner_delete_limit, "off"), .min = 1,
                                .max = DELETE_LIMIT_MAX, .span_max_usec = SHARED_SPAN_MAX_USEC},
    [KEY_GROUP_BY] = {KEY("GroupBy", setting_list, group_by, ""), .characters = LETTERS DIGITS "-_./",
                      .expected = "the key of a label"},
};

void policy_init(Policy *policy) {
    *policy = (Policy){0};
    settings_init(policy_settings, N_POLICY_KEYS, policy);
    FOREACH(origin, policy->origins, N_POLICY_KEYS)
        *origin = default_origin;
}

void policy_done(Policy *policy) {
    settings_done(policy_settings, N_POLICY_KEYS, policy);
    free(policy->rules);
    free(policy->group);
    free(policy->restart_token);
    free(policy->release_token);
    strv_done(&policy->restart_containers);
    free(policy->complaints);
    *policy = (Policy){0};
}

void policy_section_done(PolicySection *section) {
    free(section->origin);
    strv_done(&section->namespaces);
    selector_done(&section->selector);
    free(section->selector_text);
    FOREACH(assignment, section->assignments, section->n_assignments) {
        free(assignment->value);
        free(assignment->origin);
    }
    free(section->assignments);
    settings_done(rule_settings, N_RULE_KEYS, &section->rule);
}

static void complain(Policy *policy, const char *name, const char *what, const char *why) {
    if (!policy->complaints || strlen(policy->complaints) < COMPLAINTS_MAX)
        string_extend(&policy->complaints, "; ", "%.80s %s: %s", name, what, why);
}

static int take_containers(const Pod *pod, const char *value, Policy *policy, Error *error) {
    if (strlen(value) > SETTING_VALUE_MAX)
        return error_set(error, -E2BIG, "a value holds at most %zu bytes", SETTING_VALUE_MAX);

    strv_add_words(&policy->restart_containers, value);
    FOREACH(name, policy->restart_containers.items, policy->restart_containers.n)
        if (!pod_container(pod, *name))
            return error_set(error, -ENOENT, "the pod has no container \"%.80s\"", *name);
    return 0;
}

static int take_annotation(const Pod *pod, const Label *annotation, unsigned bit, Policy *policy, Error *error) {
    if (bit < N_POLICY_KEYS) {
        int r = setting_assign(&policy_settings[bit], annotation->value, policy, error);
        if (r >= 0)
            policy->origins[bit] = policy_settings[bit].annotation;
        return r;
    }

    if (streq(annotation->key, ANNOTATION_RESTART_CONTAINERS))
        return take_containers(pod, annotation->value, policy, error);

    /* A token is written back as the answer, so it must survive the trip byte for byte. */
    _cleanup_free_ char *escaped = text_escape(annotation->value, TOKEN_MAX);
    if (!streq(escaped, annotation->value) || strstr(escaped, "\xef\xbf\xbd"))
        return error_set(error, -EINVAL, "a token is at most %d bytes of printable text", TOKEN_MAX);
    if (*escaped)
        string_set(bit == ALLOW_RESTART ? &policy->restart_token : &policy->release_token, escaped);
    return 0;
}

static bool is_answer(const char *name) {
    return streq(name, ANNOTATION_RESTARTED) || streq(name, ANNOTATION_RELEASED) || streq(name, ANNOTATION_SYNC) ||
           streq(name, ANNOTATION_GENERATION);
}

bool policy_annotation_exists(const char *name) {
    return is_answer(name) || annotation_bit(name, &(Spelling){0}) >= 0;
}

bool policy_allows_annotation(const Policy *policy, const char *name) {
    int bit = annotation_bit(name, &(Spelling){0});

    return bit >= 0 && policy->allowed_annotations & UINT64_C(1) << bit;
}

/* Whether any value of the key would ask for less than the pod's policy does without it. */
static bool could_relax(const Policy *policy, PolicyKey key) {
    const Setting *setting = &policy_settings[key];
    _cleanup_free_ char *value = setting_format(setting, policy);

    if (key == KEY_EVENT_LOG_LINES)
        return false;
    return !streq(value, setting->mildest) || (key == KEY_START_DEADLINE && policy->start_deadline_factor != 0);
}

/* What was meant is unknown, so whatever some value could have prevented is blocked, and all else goes on. A token
 * only ever asks for more. */
static void refuse_value(const Label *annotation, unsigned bit, const char *why, Policy *policy) {
    _cleanup_free_ char *what = NULL;

    policy->invalid = true;
    if (bit < N_POLICY_KEYS && could_relax(policy, (PolicyKey)bit)) {
        policy->doubtful_keys |= UINT64_C(1) << bit;
        what = xasprintf("has a bad value, so what %s= could have prevented is blocked", policy_settings[bit].key);
    } else if (streq(annotation->key, ANNOTATION_RESTART_CONTAINERS)) {
        policy->restart_containers_are_doubtful = true;
        what = xstrdup("has a bad value, so requested restarts are blocked");
    }
    complain(policy, annotation->key, string_or(what, "has a bad value, and is ignored"), why);
}

bool policy_doubts_key(const Policy *policy, PolicyKey key) {
    return policy->doubtful_keys & UINT64_C(1) << key;
}

static void apply_annotation(const Pod *pod, const Label *annotation, Policy *policy) {
    Spelling spelling = {0};
    Error error;

    if (is_answer(annotation->key))
        return;

    int bit = annotation_bit(annotation->key, &spelling);
    if (bit < 0) {
        error_format(&error, "there is no such annotation");
        spelling_suggest(&spelling, ANNOTATION_PREFIX, "", &error);
        complain(policy, annotation->key, "is ignored", error.message);
    } else if (!(policy->allowed_annotations & UINT64_C(1) << bit))
        complain(policy, annotation->key, "is ignored", "AllowAnnotations= does not allow it");
    else if (take_annotation(pod, annotation, (unsigned)bit, policy, &error) < 0)
        refuse_value(annotation, (unsigned)bit, error.message, policy);
}

/* A deadline that cannot be read may be meant to be long, so there is none. */
static void apply_foreign_deadline(const Pod *pod, Policy *policy) {
    const char *name = policy->start_deadline_from, *value = name ? pod_annotation(pod, name) : NULL;
    usec_t span = 0;

    if (!value)
        return;
    if (timespan_parse_go(value, &span) < 0)
        complain(policy, name, "is not a duration such as 90s or 1h30m", "the pod has no start deadline");
    policy->start_deadline_usec = span > 0 ? span : USEC_INFINITY;
    policy->origins[KEY_START_DEADLINE] = name;
}

static bool section_covers(const PolicySection *section, const Pod *pod) {
    return strv_selects_glob(&section->namespaces, pod->ref.namespace) &&
           selector_matches(&section->selector, &pod->labels);
}

/* Only the sections that cover a pod count as first, so one for other pods never changes what this one's may do. */
static void apply_assignment(const Assignment *assignment, Policy *policy) {
    const Setting *setting = &policy_settings[assignment->key];
    Error error;

    if (setting->replaces_default && policy->origins[assignment->key] == default_origin)
        (void)setting_assign(setting, "", policy, &error);
    if (setting_assign(setting, assignment->value, policy, &error) >= 0)
        policy->origins[assignment->key] = assignment->origin;
}

static void apply_section(const PolicySection *section, Policy *policy) {
    if (section->is_rule)
        *APPEND(policy->rules, policy->n_rules) = section;
    FOREACH(assignment, section->assignments, section->n_assignments)
        apply_assignment(assignment, policy);
}

bool policy_sections_have_dry_run(const PolicySection *sections, size_t n_sections) {
    Policy policy = {0};

    FOREACH(section, sections, n_sections)
        FOREACH(assignment, section->assignments, section->n_assignments)
            if (!section->is_shadow && assignment->key == KEY_DRY_RUN && !policy.dry_run)
                apply_assignment(assignment, &policy);
    return policy.dry_run;
}

Strv policy_list_origins(const PolicySection *sections, size_t n_sections, const Pod *pod, PolicyKey key) {
    const Setting *setting = &policy_settings[key];
    Strv origins = {0};

    if (setting->type != &setting_list && setting->type != &setting_annotations)
        return origins;
    if (*setting->fallback && !setting->replaces_default)
        strv_push(&origins, default_origin);
    FOREACH(section, sections, n_sections) {
        if (section->is_shadow || !section_covers(section, pod))
            continue;
        FOREACH(assignment, section->assignments, section->n_assignments)
            if (assignment->key == key && *assignment->value)
                strv_push(&origins, assignment->origin);
            else if (assignment->key == key)
                strv_done(&origins);
    }
    return origins;
}

bool recovery_acts_on_group(Recovery recovery) {
    return recovery == RECOVERY_RESTART_GROUP || recovery == RECOVERY_DELETE_GROUP;
}

bool policy_acts_on_group(const Policy *policy) {
    FOREACH(section, policy->rules, policy->n_rules)
        if (rule_action_is_for_group((*section)->rule.action))
            return policy->recovery != RECOVERY_NONE;
    return recovery_acts_on_group(policy->recovery);
}

/* The namespace is not hashed, so no choice of labels reaches into another one. */
static char *name_group(const Pod *pod, const Strv *keys) {
    _cleanup_free_ char *text = NULL;

    FOREACH(key, keys->items, keys->n)
        if (!labels_get(&pod->labels, *key))
            return NULL;
    FOREACH(label, pod->labels.items, pod->labels.n)
        if (strv_contains(keys, label->key))
            string_extend(&text, ",", "%s=%s", label->key, label->value);
    return text ? xasprintf("group.%s.%" PRIx64, pod->ref.namespace, string_hash(text)) : NULL;
}

static void resolve(const PolicySection *sections, size_t n_sections, bool with_shadow, const Pod *pod, Policy *ret) {
    policy_init(ret);
    FOREACH(section, sections, n_sections) {
        if (!section_covers(section, pod))
            continue;
        if (section->is_shadow)
            ret->shadow_origin = section->origin;
        if (!section->is_shadow || with_shadow)
            apply_section(section, ret);
    }
    ret->allows_release = ret->allowed_annotations & UINT64_C(1) << ALLOW_RELEASE;
    apply_foreign_deadline(pod, ret);
    FOREACH(annotation, pod->annotations.items, pod->annotations.n)
        apply_annotation(pod, annotation, ret);
    if (policy_acts_on_group(ret))
        ret->group = name_group(pod, &ret->group_by);
}

void policy_resolve(const PolicySection *sections, size_t n_sections, const Pod *pod, Policy *ret) {
    resolve(sections, n_sections, false, pod, ret);
}

void policy_resolve_shadow(const PolicySection *sections, size_t n_sections, const Pod *pod, Policy *ret) {
    resolve(sections, n_sections, true, pod, ret);
}
