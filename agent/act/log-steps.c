/* The step that saves the end of a run's log. Its message on success is what the Event is to quote, if anything. */
#include <stdio.h>

#include "agent/act/operation.h"
#include "agent/kube/events.h"
#include "agent/runtime/log-tail.h"
#include "agent/store/saved-logs.h"
#include "basic/text.h"
#include "policy/state/describe.h"

#define SAVE_TIMEOUT_USEC (30 * USEC_PER_SEC)

/* The head of a dump comes on top of KeepLogLines=, with up to this share of it. */
#define HEAD_DIVISOR 4
#define KEEP_LINES_FOR_HEAD_MIN 20

/* The status holds only that of the last run that it shows as ended. */
static Strv read_termination_message(const Pod *pod, const Instance *instance, size_t line_max) {
    const Container *container = pod_container(pod, instance->name);
    _cleanup_free_ char *text =
        xstrdup(container && streq(container->exited_id, instance->id) ? container->termination_message : NULL);
    Strv lines = {0};
    char *rest = NULL;

    for (char *line = text ? strtok_r(text, "\r\n", &rest) : NULL; line; line = strtok_r(NULL, "\r\n", &rest))
        *APPEND(lines.items, lines.n) = text_escape(line, line_max);
    return lines;
}

static int save(const Subject *subject, const Instance *instance, const LogTail *log, Error *error) {
    LogBounds bounds = {subject->config->evidence_max_use, subject->config->evidence_max_age_usec};
    const Exit *exit = exits_find(&subject->history->exits, instance->id);
    size_t n_lines = subject->policy->keep_log_lines, size = MIN(SAVED_LOG_MAX, bounds.max_use / 4);
    LogShare head = {n_lines >= KEEP_LINES_FOR_HEAD_MIN ? n_lines / HEAD_DIVISOR : 0, size / HEAD_DIVISOR};

    if (bounds.max_use == 0)
        return 0;

    _cleanup_free_ char *summary = exit ? exit_describe(exit) : xstrdup("was still running");
    _cleanup_(strv_done) Strv message = read_termination_message(subject->pod, instance, LOG_LINE_MAX);
    _cleanup_(strv_done) Strv lines =
        log_excerpt(log, head, (LogShare){n_lines, log->dump == LOG_NO_DUMP ? size : size - head.size});

    return saved_logs_add(SAVED_LOGS_DIR, bounds, &subject->pod->ref, instance, &(SavedText){summary, &message, &lines},
                          error);
}

static void print_quote(const char *heading, const Strv *lines) {
    if (lines->n > 0)
        (void)dprintf(STDOUT_FILENO, "\n%s", heading);
    FOREACH(line, lines->items, lines->n)
        (void)dprintf(STDOUT_FILENO, "\n> %s", *line);
}

/* AllowAnnotations=yes lets any pod be released, so that alone does not tell. */
static bool is_pooled(const Subject *subject) {
    return subject->history->tenancy_usec != 0 || subject->pod->recycled.is_gate ||
           subject->policy->on_release == ON_RELEASE_RESTART;
}

/* Whoever may read the pod can read its termination message, so the Event has that unasked. But an Event would outlast
 * a tenant. */
static void print_for_event(const Subject *subject, const Instance *instance, LogTail *log) {
    _cleanup_(log_tail_done)
        LogTail message = {read_termination_message(subject->pod, instance, EVENT_LOG_LINE_MAX), 0};
    LogShare half = {EVENT_LOG_LINES_MAX / 2, EVENT_LOG_MAX / 4};
    size_t n_lines = MIN(subject->policy->event_log_lines, subject->policy->keep_log_lines);
    bool has_head = log->dump != LOG_NO_DUMP && log->dump + n_lines < log->lines.n;
    LogShare head = {has_head ? (n_lines + 1) / 2 : 0, has_head ? EVENT_LOG_MAX / 2 : 0};

    for (size_t i = 0; n_lines > 0 && i < log->lines.n; i++) {
        _cleanup_free_ char *whole = log->lines.items[i];

        log->lines.items[i] = text_escape(whole, EVENT_LOG_LINE_MAX);
    }

    _cleanup_(strv_done) Strv said = log_excerpt(&message, half, half);
    _cleanup_(strv_done) Strv lines =
        log_excerpt(log, head, (LogShare){n_lines - head.n_lines, EVENT_LOG_MAX - head.size});
    if (n_lines > 0 || !is_pooled(subject))
        print_quote("Termination message:", &said);
    print_quote("Last lines of the log:", &lines);
}

static int child_save(void *argument) {
    const Operation *operation = argument;
    Subject subject = operation_subject(operation);
    const Instance *instance = runtime_view_find(subject.view, operation->step.id);
    _cleanup_(log_tail_done) LogTail log = {0};
    Error error;

    if (log_read_tail(&subject.pod->ref, instance, &log, &error) < 0 || save(&subject, instance, &log, &error) < 0) {
        (void)dprintf(STDOUT_FILENO, "%s", error.message);
        return EXIT_FAILURE;
    }
    print_for_event(&subject, instance, &log);
    return EXIT_SUCCESS;
}

static void on_saved(void *userdata, int status, const char *output) {
    operation_finish(userdata, status == 0 ? STEP_DONE : STEP_FAILED, status < 0 ? strerror(-status) : output);
}

void step_save_log(Operation *operation) {
    int r = child_start(&operation->child, &(ChildJob){
                                               .run = child_save,
                                               .argument = operation,
                                               .output_max = 2 * EVENT_LOG_MAX,
                                               .timeout_usec = SAVE_TIMEOUT_USEC,
                                               .done = on_saved,
                                               .userdata = operation,
                                           });
    if (r < 0)
        on_saved(operation, r, NULL);
}
