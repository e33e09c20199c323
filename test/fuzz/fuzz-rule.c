/* A value that a key of [Rule] accepts reads back as it is printed, and covers the same exits then. */
#include "policy/config/rule.h"
#include "test/fuzz/fuzz.h"

static void rule_done(Rule *rule) {
    settings_done(rule_settings, N_RULE_KEYS, rule);
}

static void try_setting(const Setting *setting, const char *text) {
    _cleanup_(rule_done) Rule rule = {0}, again = {0};
    Error error;

    if (setting_assign(setting, text, &rule, &error) < 0)
        return;

    _cleanup_free_ char *printed = setting_format(setting, &rule);
    ENSURE(setting_assign(setting, printed, &again, &error) >= 0);
    ENSURE(rule.action == again.action && rule.signals == again.signals && rule.oom_scopes == again.oom_scopes);
    for (int64_t code = EXIT_CODE_UNKNOWN; code <= EXIT_CODE_MAX; code += 16) {
        RuleSubject subject = {.container = "app", .code = code};

        ENSURE(rule_covers(&rule, &subject) == rule_covers(&again, &subject));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_text(data, size);

    FOREACH(setting, rule_settings, N_RULE_KEYS)
        try_setting(setting, text);
    return 0;
}
