#include "policy/config/rule.h"

#include "basic/text.h"

static bool parse_code(const char *text, size_t length, int64_t *ret) {
    _cleanup_free_ char *digits = xstrndup(text, length);

    return text_is_made_of(digits, DIGITS, 3) && text_to_int64(digits, ret) && *ret <= EXIT_CODE_MAX;
}

/* "64" or "64-78". */
static bool parse_range(const char *word, int64_t *ret_first, int64_t *ret_last) {
    const char *dash = strchr(word, '-'), *last = dash ? dash + 1 : word;

    return parse_code(word, strcspn(word, "-"), ret_first) && parse_code(last, strlen(last), ret_last) &&
           *ret_first <= *ret_last;
}

static int parse_codes(const Setting *setting, const char *text, void *value, Error *error) {
    _cleanup_(strv_done) Strv words = {0};
    int64_t first = 0, last = 0;

    strv_add_words(&words, text);
    FOREACH(word, words.items, words.n)
        if (!parse_range(*word + (**word == '!'), &first, &last))
            return error_set(error, -EINVAL, "\"%.80s\" is not %s", *word, setting->expected);
    return setting_list.parse(setting, text, value, error);
}

static char *format_codes(const Setting *setting, const void *value) {
    return setting_list.format(setting, value);
}

static void clear_codes(void *value) {
    strv_done(value);
}

static uint64_t signal_bit(uint64_t signal) {
    return signal >= 1 && signal <= SIGNAL_MAX ? UINT64_C(1) << (signal - 1) : 0;
}

static int parse_signals(_unused_ const Setting *setting, const char *text, void *value, Error *error) {
    _cleanup_(strv_done) Strv words = {0};
    uint64_t more = 0;

    strv_add_words(&words, text);
    FOREACH(word, words.items, words.n) {
        uint64_t bit = signal_bit(signal_from_name(*word));

        if (bit == 0)
            return error_set(error, -EINVAL, "\"%.80s\" is not the name of a signal that ends a process, such as SEGV",
                             *word);
        more |= bit;
    }
    if (more == 0)
        return error_set(error, -EINVAL, "expected the name of a signal, such as SEGV");
    *(uint64_t *)value |= more;
    return 0;
}

static char *format_signals(_unused_ const Setting *setting, const void *value) {
    char *text = NULL;

    for (uint64_t signal = 1; signal <= SIGNAL_MAX; signal++)
        if (*(const uint64_t *)value & signal_bit(signal))
            string_extend(&text, " ", "%s", signal_name(signal).text);
    return text ? text : xstrdup("");
}

static void clear_signals(void *value) {
    *(uint64_t *)value = 0;
}

static const SettingType setting_codes = {parse_codes, format_codes, clear_codes};
static const SettingType setting_signals = {parse_signals, format_signals, clear_signals};

#define KEY(name, kind, field) .key = (name), .type = &(kind), .offset = offsetof(Rule, field)

const Setting rule_settings[N_RULE_KEYS] = {
    [KEY_CONTAINERS] = {KEY("Containers", setting_list, containers), .characters = GLOB_CHARACTERS,
                        .expected = "the name of a container, or a pattern such as log-*"},
    [KEY_EXIT_CODES] = {KEY("ExitCodes", setting_codes, exit_codes), .characters = DIGITS "-!",
                        .expected = "an exit code from 0 to 255, or a range such as 64-78"},
    [KEY_SIGNALS] = {KEY("Signals", setting_signals, signals)},
    [KEY_OOM_SCOPE] = {KEY("OOMScope", setting_flags, oom_scopes), CHOICES("container", "pod", "node")},
    [KEY_DIAGNOSIS] = {KEY("Diagnosis", setting_flags, diagnoses), .choices = diagnosis_names + 1},
    [KEY_ACTION] = {KEY("Action", setting_choice, action), .fallback = "Kubelet",
                    CHOICES("Kubelet", "RestartPod", "Delete", "Ignore", "RestartNow", "Recycle", "RestartGroup",
                            "DeleteGroup", "Release")},
};

static bool range_holds(const char *range, const void *code) {
    int64_t first = 0, last = 0;

    return parse_range(range, &first, &last) && first <= *(const int64_t *)code && *(const int64_t *)code <= last;
}

bool rule_action_is_for_group(RuleAction action) {
    return action == RULE_RESTART_GROUP || action == RULE_DELETE_GROUP;
}

/* For an enum whose 0 is "not known", which no word names. */
static bool flags_hold(uint32_t flags, unsigned value) {
    return flags == 0 || (value != 0 && flags & 1U << (value - 1));
}

bool rule_covers(const Rule *rule, const RuleSubject *subject) {
    if (rule->containers.n > 0 && (!subject->container || !strv_selects_glob(&rule->containers, subject->container)))
        return false;
    if (rule->exit_codes.n > 0 &&
        (subject->code == EXIT_CODE_UNKNOWN || !strv_selects(&rule->exit_codes, range_holds, &subject->code)))
        return false;
    if (rule->signals != 0 && !(rule->signals & signal_bit(subject->signal)))
        return false;
    if (rule->oom_scopes == 0 && rule->diagnoses == 0)
        return !subject->survived;
    return flags_hold(rule->oom_scopes, subject->oom_scope) && flags_hold(rule->diagnoses, subject->diagnosis);
}

char *rule_format(const Rule *rule) {
    char *text = NULL;

    FOREACH(setting, rule_settings, N_RULE_KEYS) {
        _cleanup_free_ char *value = setting_format(setting, rule);

        if (*value)
            string_extend(&text, " ", "%s=%s", setting->key, value);
    }
    return text;
}
