/* hold-labels and release-labels, which the kubelet's unit runs around each of its starts. */
#include <getopt.h>
#include <stdio.h>
#include <sysexits.h>

#include "agent/base/file.h"
#include "agent/base/journal.h"
#include "agent/cli/verbs.h"
#include "agent/hold/lost.h"
#include "agent/store/last-config.h"

/* The kubelet waits for these commands. The work stops in time to report; the alarm is for a disk that hangs. */
#define WORK_USEC (8 * USEC_PER_SEC)
#define ALARM_SEC 10

static const char hold_help[] = "Usage: podmend hold-labels\n\n"
                                "Puts back the node labels that running pods need, until the next kubelet has taken\n"
                                "those pods on. kubelet.service runs it before each start. It ends within 10 seconds,\n"
                                "and does nothing unless HoldLabels=yes is set and a running pod no longer matches.\n";

static const char release_help[] = "Usage: podmend release-labels [--if-held | --wait]\n\n"
                                   "Undoes a label hold now, and leaves what anyone else has changed meanwhile.\n\n"
                                   "  --if-held  Ask the API server only if this machine has a record of a hold\n"
                                   "  --wait     Wait until the kubelet has taken the pods on, or HoldTimeoutSec= has\n"
                                   "             passed, and keep trying until the hold has ended\n";

static int usage_error(const char *help) {
    (void)fprintf(stderr, "%.*s\n", (int)strcspn(help, "\n"), help);
    return EX_USAGE;
}

int verb_hold_labels(int argc, char **argv) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = getopt_long(argc, argv, "h", options, NULL);
    _cleanup_(config_freep) Config *config = NULL;
    Error error;

    if (option == 'h')
        return fputs(hold_help, stdout) < 0;
    if (argc > 1)
        return usage_error(hold_help);

    (void)alarm(ALARM_SEC);
    config = config_load_or_fall_back(NULL, STATE_DIR);
    if (config->only_reports) {
        journal_event(EVENT_HOLD_FAILED, "Configuration", "Cannot tell whether to hold labels: %s", config->refusal);
        holder_report_drifted("Configuration", config->refusal);
        return EX_CONFIG;
    }
    journal_set_level(config->log_level);
    if (config->refusal)
        journal_event(EVENT_CONFIG_WARNING, "LastLoaded",
                      "The last configuration that loaded decides whether to hold labels: %s", config->refusal);
    if (!config->hold_labels)
        return EXIT_SUCCESS;

    _cleanup_(holder_done) Holder holder = holder_make(TAKE_PTR(config), WORK_USEC);
    if (holder_hold(&holder, &error) >= 0)
        return EXIT_SUCCESS;
    holder_report(&holder, EVENT_HOLD_FAILED, "Hold",
                  "Cannot hold labels, so the kubelet will kill any pod that no longer matches the node: %s",
                  error.message);
    return EXIT_FAILURE;
}

static void apply_log_level(void) {
    _cleanup_(config_freep) Config *config = config_load_or_fall_back(NULL, STATE_DIR);

    journal_set_level(config->log_level);
}

static int release_now(Ending ending) {
    Error error;

    (void)alarm(ALARM_SEC);
    apply_log_level();

    _cleanup_(holder_done) Holder holder = holder_make_for_release(WORK_USEC);
    if (holder_release(&holder, ending, &error) >= 0)
        return EXIT_SUCCESS;
    holder_report(&holder, EVENT_HOLD_FAILED, "Release", "Cannot end the label hold: %s", error.message);
    return EXIT_FAILURE;
}

int verb_release_labels(int argc, char **argv) {
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'}, {"if-held", no_argument, NULL, 'i'}, {"wait", no_argument, NULL, 'w'}, {0}};
    int option = getopt_long(argc, argv, "h", options, NULL);

    if (option == 'h')
        return fputs(release_help, stdout) < 0;
    if (option == '?' || optind < argc)
        return usage_error(release_help);

    if (option == 'w') {
        apply_log_level();
        hold_await_and_release();
        return EXIT_SUCCESS;
    }
    if (option == 'i')
        return access(HOLD_INTENT_PATH, F_OK) < 0 && errno == ENOENT ? EXIT_SUCCESS
                                                                     : release_now(ENDING_KUBELET_STOPPED);
    return release_now(ENDING_REQUESTED);
}
