#include "policy/config/setting.h"

#include "basic/size.h"
#include "basic/text.h"
#include "basic/timespan.h"

int boolean_parse(const char *text) {
    static const char *const words[] = {"0", "1", "no", "yes", "n", "y", "false", "true", "f", "t", "off", "on"};

    for (size_t i = 0; i < ELEMENTSOF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return (int)(i % 2);
    return -EINVAL;
}

static bool is_off(const char *text) {
    return strcasecmp(text, "off") == 0 || strcasecmp(text, "no") == 0 || streq(text, "infinity");
}

static int parse_boolean(_unused_ const Setting *setting, const char *text, void *value, Error *error) {
    int r = boolean_parse(text);

    if (r < 0)
        return error_set(error, r, "expected yes or no");
    *(bool *)value = r;
    return 0;
}

static char *format_boolean(_unused_ const Setting *setting, const void *value) {
    return xstrdup(*(const bool *)value ? "yes" : "no");
}

static int parse_choice(const Setting *setting, const char *text, void *value, Error *error) {
    Spelling spelling = {.typed = text};
    _cleanup_free_ char *all = NULL;

    for (unsigned i = 0; setting->choices[i]; i++) {
        if (strcasecmp(text, setting->choices[i]) == 0) {
            *(unsigned *)value = i;
            return 0;
        }
        spelling_offer(&spelling, setting->choices[i]);
        string_extend(&all, ", ", "%s", setting->choices[i]);
    }
    error_format(error, "expected one of %s", all);
    spelling_suggest(&spelling, "", "", error);
    return -EINVAL;
}

static char *format_choice(const Setting *setting, const void *value) {
    return xstrdup(setting->choices[*(const unsigned *)value]);
}

static int parse_flags(const Setting *setting, const char *text, void *value, Error *error) {
    _cleanup_(strv_done) Strv words = {0};
    uint32_t more = 0;

    strv_add_words(&words, text);
    FOREACH(word, words.items, words.n) {
        unsigned bit = 0;

        if (parse_choice(setting, *word, &bit, error) < 0)
            return -EINVAL;
        more |= 1U << bit;
    }
    *(uint32_t *)value |= more;
    return 0;
}

static char *format_flags(const Setting *setting, const void *value) {
    char *text = NULL;

    for (unsigned bit = 0; setting->choices[bit]; bit++)
        if (*(const uint32_t *)value & 1U << bit)
            string_extend(&text, " ", "%s", setting->choices[bit]);
    return text ? text : xstrdup("");
}

static void clear_flags(void *value) {
    *(uint32_t *)value = 0;
}

static int parse_span(const Setting *setting, const char *text, void *value, Error *error) {
    usec_t span = 0;

    if (timespan_parse(text, &span) < 0 || span == USEC_INFINITY)
        return error_set(error, -EINVAL, "expected a time span such as 90s or 5min");
    if (span < setting->min)
        return error_set(error, -ERANGE, "it must be at least %s", FORMAT_SPAN(setting->min));
    if (setting->max > 0 && span > setting->max)
        return error_set(error, -ERANGE, "it must be at most %s", FORMAT_SPAN(setting->max));
    *(usec_t *)value = span;
    return 0;
}

static char *format_span(_unused_ const Setting *setting, const void *value) {
    usec_t span = *(const usec_t *)value;

    return xstrdup(span == USEC_INFINITY ? "off" : FORMAT_SPAN(span));
}

/* As with systemd's own time-outs, 0 disables: nobody means "delete every pod as it starts". */
static int parse_timeout(const Setting *setting, const char *text, void *value, Error *error) {
    usec_t span = 0;
    int r = is_off(text) ? 0 : parse_span(setting, text, &span, error);

    if (r >= 0)
        *(usec_t *)value = span > 0 ? span : USEC_INFINITY;
    return r;
}

static int parse_rate(const Setting *setting, const char *text, void *value, Error *error) {
    Rate rate = {.span_usec = USEC_INFINITY};

    if (!is_off(text)) {
        const char *slash = strchr(text, '/');
        _cleanup_free_ char *before = xstrndup(text, strcspn(text, "/"));
        int64_t count = 0;

        if (!slash && text_to_int64(text, &count) && count > 0)
            return error_set(error, -EINVAL, "expected COUNT/SPAN such as %" PRIi64 "/10min, or off", count);
        if (!slash || !text_to_int64(text_strip(before), &count) || timespan_parse(slash + 1, &rate.span_usec) < 0 ||
            rate.span_usec == 0 || rate.span_usec == USEC_INFINITY)
            return error_set(error, -EINVAL, "expected COUNT/SPAN such as 5/10min, or off");
        rate.count = (uint64_t)count;
        if (rate.count < setting->min || rate.count > setting->max)
            return error_set(error, -ERANGE, "the count must be from %" PRIu64 " to %" PRIu64, setting->min,
                             setting->max);
        if (setting->span_max_usec > 0 && rate.span_usec > setting->span_max_usec)
            return error_set(error, -ERANGE, "the span must be at most %s", FORMAT_SPAN(setting->span_max_usec));
    }
    *(Rate *)value = rate;
    return 0;
}

static char *format_rate(_unused_ const Setting *setting, const void *value) {
    const Rate *rate = value;

    if (rate->span_usec == USEC_INFINITY)
        return xstrdup("off");
    return xasprintf("%" PRIu64 "/%s", rate->count, FORMAT_SPAN(rate->span_usec));
}

static int parse_count(const Setting *setting, const char *text, void *value, Error *error) {
    int64_t count = 0;

    if (!text_to_int64(text, &count) || count < 0 || (uint64_t)count > setting->max)
        return error_set(error, -EINVAL, "expected a number from 0 to %" PRIu64, setting->max);
    *(uint64_t *)value = (uint64_t)count;
    return 0;
}

static char *format_count(_unused_ const Setting *setting, const void *value) {
    return xasprintf("%" PRIu64, *(const uint64_t *)value);
}

static int parse_limit(const Setting *setting, const char *text, void *value, Error *error) {
    int64_t count = 0;

    if (!is_off(text) && (!text_to_int64(text, &count) || count < 1 || (uint64_t)count > setting->max))
        return error_set(error, -EINVAL, "expected a number from 1 to %" PRIu64 ", or off", setting->max);
    *(uint64_t *)value = (uint64_t)count;
    return 0;
}

static char *format_limit(const Setting *setting, const void *value) {
    return *(const uint64_t *)value == 0 ? xstrdup("off") : format_count(setting, value);
}

static int parse_percent(const Setting *setting, const char *text, void *value, Error *error) {
    _cleanup_free_ char *number = xstrndup(text, strlen(text) - endswith(text, "%"));

    if (endswith(text, "%") == is_off(number) || parse_limit(setting, text_strip(number), value, error) < 0)
        return error_set(error, -EINVAL, "expected a whole percentage from 1%% to %" PRIu64 "%%, or off", setting->max);
    return 0;
}

static char *format_percent(_unused_ const Setting *setting, const void *value) {
    uint64_t percent = *(const uint64_t *)value;

    return percent == 0 ? xstrdup("off") : xasprintf("%" PRIu64 "%%", percent);
}

static int parse_size(const Setting *setting, const char *text, void *value, Error *error) {
    uint64_t bytes = 0;

    if (!size_parse(text, &bytes))
        return error_set(error, -EINVAL, "expected a size such as 512K, 64M or 1G");
    if (bytes != 0 && bytes < setting->min)
        return error_set(error, -ERANGE, "it must be 0, or at least %s", size_format_exact(setting->min).text);
    *(uint64_t *)value = bytes;
    return 0;
}

static char *format_size(_unused_ const Setting *setting, const void *value) {
    return xstrdup(size_format_exact(*(const uint64_t *)value).text);
}

static int check_word(const Setting *setting, const char *word, Error *error) {
    if (!text_is_made_of(word, setting->characters, 253))
        return error_set(error, -EINVAL, "\"%.80s\" is not %s", word, setting->expected);
    return 0;
}

static int parse_list(const Setting *setting, const char *text, void *value, Error *error) {
    _cleanup_(strv_done) Strv words = {0};
    Strv *list = value;

    strv_add_words(&words, text);
    if (words.n == 0)
        return error_set(error, -EINVAL, "expected %s", setting->expected);
    if (list->n + words.n > SETTING_LIST_MAX)
        return error_set(error, -E2BIG, "a list holds at most %d items", SETTING_LIST_MAX);
    FOREACH(word, words.items, words.n)
        if (check_word(setting, *word, error) < 0)
            return -EINVAL;
    strv_add_words(list, text);
    return 0;
}

static char *format_list(_unused_ const Setting *setting, const void *value) {
    return strv_join(value, " ");
}

static void clear_list(void *value) {
    strv_done(value);
}

static int parse_word(const Setting *setting, const char *text, void *value, Error *error) {
    int r = check_word(setting, text, error);

    if (r >= 0)
        string_set(value, text);
    return r;
}

/* Sockets are often written as the kubelet takes them, with a scheme. */
static int parse_path(_unused_ const Setting *setting, const char *text, void *value, Error *error) {
    const char *path = string_or(startswith(text, "unix://"), text);

    if (*path != '/')
        return error_set(error, -EINVAL, "expected an absolute path");
    string_set(value, path);
    return 0;
}

static char *format_string(_unused_ const Setting *setting, const void *value) {
    return xstrdup(string_or(*(char *const *)value, ""));
}

static void clear_string(void *value) {
    string_set(value, NULL);
}

const SettingType setting_boolean = {parse_boolean, format_boolean, NULL};
const SettingType setting_choice = {parse_choice, format_choice, NULL};
const SettingType setting_flags = {parse_flags, format_flags, clear_flags};
const SettingType setting_span = {parse_span, format_span, NULL};
const SettingType setting_timeout = {parse_timeout, format_span, NULL};
const SettingType setting_rate = {parse_rate, format_rate, NULL};
const SettingType setting_count = {parse_count, format_count, NULL};
const SettingType setting_limit = {parse_limit, format_limit, NULL};
const SettingType setting_percent = {parse_percent, format_percent, NULL};
const SettingType setting_size = {parse_size, format_size, NULL};
const SettingType setting_list = {parse_list, format_list, clear_list};
const SettingType setting_word = {parse_word, format_string, clear_string};
const SettingType setting_path = {parse_path, format_string, clear_string};

int setting_assign(const Setting *setting, const char *text, void *object, Error *error) {
    void *value = (char *)object + setting->offset;

    if (strlen(text) > SETTING_VALUE_MAX)
        return error_set(error, -E2BIG, "a value holds at most %zu bytes", SETTING_VALUE_MAX);

    _cleanup_free_ char *copy = xstrdup(text);
    text = text_strip(copy);
    if (!*text && setting->type->clear) {
        setting->type->clear(value);
        return 0;
    }
    return setting->type->parse(setting, string_or(text, setting->fallback), value, error);
}

char *setting_format(const Setting *setting, const void *object) {
    return setting->type->format(setting, (const char *)object + setting->offset);
}

void settings_init(const Setting *table, size_t n, void *object) {
    Error error;

    FOREACH(setting, table, n)
        if (setting_assign(setting, string_or(setting->fallback, ""), object, &error) < 0)
            abort();
}

void settings_done(const Setting *table, size_t n, void *object) {
    FOREACH(setting, table, n)
        if (setting->type->clear)
            setting->type->clear((char *)object + setting->offset);
}
