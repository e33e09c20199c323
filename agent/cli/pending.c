#include "agent/cli/pending.h"

#include "agent/config/config.h"

#define SENTENCE_MAX (2 * KIB)

static _printf_(2, 3) void add(Strv *sentences, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *raw = xvasprintf(format, arguments);
    va_end(arguments);
    *APPEND(sentences->items, sentences->n) = text_escape(raw, SENTENCE_MAX);
}

Strv pending_changes(const cJSON *status) {
    const char *version = json_string(status, "version"), *loaded_hash = json_string(status, "configHash");
    _cleanup_(config_freep) Config *config = NULL;
    Strv sentences = {0};
    Error error;

    if (!streq(version, PODMEND_VERSION))
        add(&sentences, "Version " PODMEND_VERSION " is installed, but %s runs; run systemctl restart podmend.",
            string_or(version, "another"));
    if (config_load(NULL, &config, &error) < 0) {
        add(&sentences, "The configuration on disk is invalid, so it cannot be loaded: %s", error.message);
        return sentences;
    }

    _cleanup_free_ char *hash = config_hash(config);
    if (loaded_hash && !streq(hash, loaded_hash))
        add(&sentences, "The configuration on disk has changed and is not loaded; run systemctl reload podmend.");
    FOREACH(path, config->ignored_files.items, config->ignored_files.n)
        add(&sentences, "%s is not loaded, because its name does not end in .conf.", *path);
    return sentences;
}
