#include <stdio.h>
#include <sys/stat.h>
#include <sysexits.h>

#include "agent/cli/client.h"
#include "agent/cli/verbs.h"
#include "agent/config/config.h"

#define PATH_SHOWN_MAX (4 * KIB)

typedef struct Options {
    const char *root;
    bool quiet;
} Options;

static int parse_options(int argc, char **argv, Options *options, Error *error) {
    struct stat status;

    for (int i = 1; i < argc; i++)
        if (streq(argv[i], "--quiet") || streq(argv[i], "-q"))
            options->quiet = true;
        else if (streq(argv[i], "--root"))
            options->root = i + 1 < argc ? argv[++i] : "";
        else if (startswith(argv[i], "--root="))
            options->root = startswith(argv[i], "--root=");
        else
            return error_set(error, -EINVAL, "check-config takes --root DIR and --quiet, not \"%.80s\"", argv[i]);

    /* A mistyped folder has no files, which would pass. */
    if (options->root && (stat(options->root, &status) < 0 || !S_ISDIR(status.st_mode)))
        return error_set(error, -ENOTDIR, "--root needs a directory, and \"%s\" is not one", options->root);
    return 0;
}

static void print_config(const Config *config) {
    _cleanup_free_ char *text = config_format(config);

    FOREACH(file, config->files.items, config->files.n) {
        _cleanup_free_ char *escaped = text_escape(*file, PATH_SHOWN_MAX);
        printf("# Read %s\n", escaped);
    }
    if (config->files.n == 0)
        puts("# There are no configuration files, so podmend only reports.");
    printf("\n%s", text);
}

int verb_check_config(int argc, char **argv) {
    _cleanup_(config_freep) Config *config = NULL;
    Options options = {0};
    Error error;

    if (parse_options(argc, argv, &options, &error) < 0)
        return client_fail(&error, EX_USAGE);
    if (config_load(options.root, &config, &error) < 0)
        return client_fail(&error, EX_CONFIG);
    if (!options.quiet)
        print_config(config);
    return EXIT_SUCCESS;
}
