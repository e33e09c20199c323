#include <stdio.h>
#include <sysexits.h>

#include "agent/cli/client.h"
#include "agent/cli/config-report.h"
#include "agent/cli/verbs.h"

#define PATH_SHOWN_MAX (4 * KIB)

typedef struct Options {
    const char *root;
    Strv files;
    bool quiet, strict, json;
} Options;

static void options_done(Options *options) {
    strv_done(&options->files);
}

static int parse_options(int argc, char **argv, Options *options, Error *error) {
    for (int i = 1; i < argc; i++)
        if (streq(argv[i], "--quiet") || streq(argv[i], "-q"))
            options->quiet = true;
        else if (streq(argv[i], "--strict"))
            options->strict = true;
        else if (streq(argv[i], "--json"))
            options->json = true;
        else if (streq(argv[i], "--root"))
            options->root = i + 1 < argc ? argv[++i] : "";
        else if (startswith(argv[i], "--root="))
            options->root = startswith(argv[i], "--root=");
        else if (*argv[i] != '-')
            strv_push(&options->files, argv[i]);
        else {
            _cleanup_free_ char *shown = text_escape(argv[i], 80);

            return error_set(error, -EINVAL, "check-config does not take \"%s\"; see its --help", shown);
        }

    if (options->files.n > CONFIG_FILES_MAX)
        return error_set(error, -E2BIG, "check-config takes at most %d files", CONFIG_FILES_MAX);
    return root_check(options->root, error);
}

static void print_config(const Config *config) {
    _cleanup_free_ char *text = config_format(config), *hash = config_hash(config);

    FOREACH(file, config->files.items, config->files.n) {
        _cleanup_free_ char *escaped = text_escape(*file, PATH_SHOWN_MAX);
        printf("# Read %s\n", escaped);
    }
    if (config->files.n == 0)
        puts("# There are no configuration files, so podmend only reports.");
    printf("# Hash: %s\n\n%s", hash, text);
}

static void add_flaw(cJSON *array, const Flaw *flaw) {
    _cleanup_free_ char *file = xstrdup(flaw->origin);
    char *colon = file ? strrchr(file, ':') : NULL;
    cJSON *row = json_append_object(array);
    int64_t line = 0;

    if (colon && text_to_int64(colon + 1, &line))
        *colon = 0;
    json_add_string(row, "file", file);
    cJSON_AddItemToObject(row, "line", line > 0 ? cJSON_CreateNumber((double)line) : cJSON_CreateNull());
    json_add_string(row, "message", flaw->message);
}

static void print_json(const Config *config) {
    _cleanup_json_ cJSON *json = cJSON_CreateObject();
    cJSON *files = cJSON_AddArrayToObject(json, "files");
    cJSON *errors = cJSON_AddArrayToObject(json, "errors"), *warnings = cJSON_AddArrayToObject(json, "warnings");

    FOREACH(file, config->files.items, config->files.n) {
        _cleanup_free_ char *escaped = text_escape(*file, PATH_SHOWN_MAX);

        cJSON_AddItemToArray(files, cJSON_CreateString(escaped));
    }
    FOREACH(flaw, config->errors.items, config->errors.n)
        add_flaw(errors, flaw);
    FOREACH(flaw, config->warnings.items, config->warnings.n)
        add_flaw(warnings, flaw);

    _cleanup_free_ char *hash = config->errors.n == 0 ? config_hash(config) : NULL;
    json_add_string(json, "configHash", hash);
    client_print_json(json);
}

/* Errors and warnings come last, so that a long configuration does not push them off the screen. */
static void print_text(const Config *config, const Options *options) {
    if (config->errors.n == 0 && !options->quiet)
        print_config(config);
    (void)fflush(stdout);
    flaws_print(&config->errors, "");
    if (!options->quiet || options->strict)
        flaws_print(&config->warnings, "warning: ");
}

int verb_check_config(int argc, char **argv) {
    _cleanup_(options_done) Options options = {0};
    Error error;

    if (parse_options(argc, argv, &options, &error) < 0)
        return client_fail(&error, EX_USAGE);

    _cleanup_(config_freep) Config *config = config_read_and_review(options.root, &options.files);
    if (options.json)
        print_json(config);
    else
        print_text(config, &options);
    return config->errors.n > 0 || (options.strict && config->warnings.n > 0) ? EX_CONFIG : EXIT_SUCCESS;
}
