#include <getopt.h>
#include <stdio.h>
#include <sysexits.h>

#include "agent/cli/client.h"
#include "agent/cli/verbs.h"
#include "agent/runtime/log-tail.h"
#include "agent/store/record.h"
#include "agent/store/saved-logs.h"
#include "basic/text.h"
#include "policy/model/names.h"

/* Escaping makes a byte four. */
#define ESCAPED_LINE_MAX (5 * LOG_LINE_MAX)

/* The lines were escaped when they were saved, but a file can be edited. */
static void print_line(const char *line) {
    _cleanup_free_ char *escaped = text_escape(string_or(line, ""), ESCAPED_LINE_MAX);

    puts(escaped);
}

static void print_log(const cJSON *log) {
    _cleanup_free_ char *saved = client_format_time((usec_t)json_int(log, "saved_usec", 0));
    _cleanup_free_ char *heading =
        xasprintf("-- Container %s, run %" PRIi64 ", %s. Pod UID %s, saved %s --", client_text(log, "container"),
                  json_int(log, "attempt", 0) + 1, client_text(log, "summary"), client_text(log, "uid"),
                  string_or(saved, "at an unknown time"));

    print_line(heading);
    JSON_FOREACH(line, json_get(log, "lines"))
        print_line(json_string(line, ""));
    if (json_get(log, "termination_message"))
        print_line("-- Termination message --");
    JSON_FOREACH(line, json_get(log, "termination_message"))
        print_line(json_string(line, ""));
}

static int print_logs(const char *namespace, const char *name, const char *container) {
    _cleanup_(strv_done) Strv paths = {0};
    int status = EXIT_SUCCESS;
    bool any = false;
    Error error;

    if (saved_logs_find(SAVED_LOGS_DIR, namespace, name, &paths, &error) < 0)
        return client_fail(&error, EXIT_FAILURE);
    FOREACH(path, paths.items, paths.n) {
        _cleanup_json_ cJSON *log = NULL;

        int r = record_read(*path, &log, &error);
        if (r < 0 && r != -ENOENT)
            status = client_fail(&error, EXIT_FAILURE);
        if (!streq(json_string(log, "namespace"), namespace) || !streq(json_string(log, "name"), name) ||
            (container && !streq(json_string(log, "container"), container)))
            continue;
        print_log(log);
        any = true;
    }
    if (any)
        return status;

    error_format(&error,
                 "no log of %s/%s%s%s is saved on this node. One is saved only before podmend deletes the pod or "
                 "removes a run's record; for any other, try kubectl logs --previous",
                 namespace, name, container ? ", container " : "", string_or(container, ""));
    return client_fail(&error, EXIT_FAILURE);
}

int verb_logs(int argc, char **argv) {
    static const struct option options[] = {{"container", required_argument, NULL, 'c'}, {0}};
    _cleanup_free_ char *namespace = NULL;
    const char *container = NULL, *name = NULL;
    int option = 0;

    opterr = 0;
    while ((option = getopt_long(argc, argv, "c:", options, NULL)) == 'c')
        container = optarg;
    if (option != -1 || argc - optind > 1 || (container && !dns_label_is_valid(container)))
        return client_fail(&(Error){"logs takes NAMESPACE/POD, and -c with the name of a container"}, EX_USAGE);
    if (!client_parse_pod(argv[0], argv[optind], &namespace, &name))
        return EX_USAGE;
    if (geteuid() != 0)
        return client_fail(&(Error){"only root may read the saved logs"}, EX_NOPERM);
    return print_logs(namespace, name, container);
}
