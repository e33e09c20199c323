/* The step that saves the end of a run's log. Its message on success is the lines for the Event, if any. */
#include <stdio.h>

#include "agent/act/operation.h"
#include "agent/kube/events.h"
#include "agent/runtime/log-tail.h"
#include "agent/store/saved-logs.h"
#include "policy/state/describe.h"

#define SAVE_TIMEOUT_USEC (30 * USEC_PER_SEC)

static int save(const Subject *subject, const Instance *instance, Strv *lines, Error *error) {
    LogBounds bounds = {subject->config->evidence_max_use, subject->config->evidence_max_age_usec};
    const Exit *exit = exits_find(&subject->history->exits, instance->id);
    _cleanup_free_ char *summary = exit ? exit_describe(exit) : xstrdup("was still running");

    int r = log_read_tail(&subject->pod->ref, instance, subject->policy->keep_log_lines, lines, error);
    if (r < 0 || bounds.max_use == 0)
        return r;
    log_trim(lines, SIZE_MAX, MIN(SAVED_LOG_MAX, bounds.max_use / 4));
    return saved_logs_add(SAVED_LOGS_DIR, bounds, &subject->pod->ref, instance, summary, lines, error);
}

static int child_save(void *argument) {
    const Operation *operation = argument;
    Subject subject = operation_subject(operation);
    _cleanup_(strv_done) Strv lines = {0};
    Error error;

    if (save(&subject, runtime_view_find(subject.view, operation->step.id), &lines, &error) < 0) {
        (void)dprintf(STDOUT_FILENO, "%s", error.message);
        return EXIT_FAILURE;
    }

    log_trim(&lines, subject.policy->event_log_lines, SIZE_MAX);
    FOREACH(line, lines.items, lines.n) {
        char *shortened = text_escape(*line, EVENT_LOG_LINE_MAX);

        free(*line);
        *line = shortened;
    }
    log_trim(&lines, SIZE_MAX, EVENT_LOG_MAX);
    FOREACH(line, lines.items, lines.n)
        (void)dprintf(STDOUT_FILENO, "%s\n", *line);
    return EXIT_SUCCESS;
}

static void on_saved(void *userdata, int status, const char *output) {
    operation_finish(userdata, status == 0 ? STEP_DONE : STEP_FAILED, status < 0 ? strerror(-status) : output);
}

void step_save_log(Operation *operation) {
    int r = child_start(&operation->child, &(ChildJob){
                                               .run = child_save,
                                               .argument = operation,
                                               .output_max = EVENT_LOG_MAX,
                                               .timeout_usec = SAVE_TIMEOUT_USEC,
                                               .done = on_saved,
                                               .userdata = operation,
                                           });
    if (r < 0)
        on_saved(operation, r, NULL);
}
