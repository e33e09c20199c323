#include "agent/base/journal.h"

#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "agent/base/journal-queue.h"
#include "basic/text.h"

#define VALUE_MAX (4 * KIB)
#define FLUSH_USEC USEC_PER_SEC

/* The IDs are those of the catalog. */
static const struct {
    const char *id;
    int priority;
} entries[N_EVENTS] = {
    [EVENT_CONTAINER_FAILED] = {"614dec1cc9054bed84967bf311154fc6", LOG_WARNING},
    [EVENT_CONTAINER_STOPPED] = {"86ed15f083374249a6ba526812690d36", LOG_NOTICE},
    [EVENT_EXIT_IGNORED] = {"806313906d1f48ddae8070bb7cd9085b", LOG_NOTICE},
    [EVENT_SANDBOX_LOST] = {"af783f0e1e92493b8b040343b65d5a50", LOG_WARNING},
    [EVENT_OOM_KILLED] = {"cdd58510e6304300a8b2fb22b8957c6f", LOG_WARNING},
    [EVENT_RECOVERED] = {"4bea085fa2c54a6587889507174bcbce", LOG_NOTICE},
    [EVENT_RESTARTED] = {"eef00d1b187a43fda7a5efa09d2b15f7", LOG_NOTICE},
    [EVENT_DELETED] = {"3fbdb1c384c74b2db4b976ddcb72a425", LOG_NOTICE},
    [EVENT_DELETION_STUCK] = {"5d0b7c1f9a3e4d62b8f41c27e6a9d053", LOG_WARNING},
    [EVENT_ACTION_BLOCKED] = {"8c064c813f384dc58d6994867e6de846", LOG_WARNING},
    [EVENT_ACTION_FAILED] = {"c790a4fedc454cf994dde1dadc7f31bc", LOG_WARNING},
    [EVENT_ACTION_CANCELLED] = {"021843f8e08e4a408b7c0c7231b207bd", LOG_NOTICE},
    [EVENT_GROUP_INCIDENT] = {"a87bda0dab454bd2b68732454465a3bb", LOG_NOTICE},
    [EVENT_SHADOW_DIFFERS] = {"b28802ada1e146e0b2841df9b0266a0e", LOG_NOTICE},
    [EVENT_START_DEADLINE_EXCEEDED] = {"fa3f190eb41d4e2da854a8b3afd73ae7", LOG_WARNING},
    [EVENT_UNREADY_DEADLINE_EXCEEDED] = {"a480b8845f8f4f53baff1ba3669a5250", LOG_WARNING},
    [EVENT_READINESS_GATE_UNMET] = {"e5fe4e61791b49d0a9a8e13d6b43607a", LOG_WARNING},
    [EVENT_RECYCLED] = {"116596c3607645e9913698a9dc40c7a1", LOG_NOTICE},
    [EVENT_AFFINITY_DRIFT] = {"6400d85ce576430e97d16c7229d6a148", LOG_WARNING},
    [EVENT_AFFINITY_RESTORED] = {"eef2e494c04641bcb9ddc98b025b2c13", LOG_NOTICE},
    [EVENT_POD_AT_RISK] = {"5755ce55d51240ca94e26329e58fd72c", LOG_WARNING},
    [EVENT_LABELS_HELD] = {"75f054d1f6ff42699a32a638f3af817f", LOG_NOTICE},
    [EVENT_LABELS_RELEASED] = {"bdad8f61ab334ad0a105d113e48c59c6", LOG_NOTICE},
    [EVENT_HOLD_FAILED] = {"b7603440e7234b33aa7e41314553c1ad", LOG_ERR},
    [EVENT_PODS_FAIL_HERE] = {"c2e84a716b0f4f9d93d5a81e40b7f62c", LOG_WARNING},
    [EVENT_INVALID_POLICY] = {"4b2f005102d64d7490c7e4c2d4cacc25", LOG_WARNING},
    [EVENT_DEGRADED] = {"348ba5329e1e4f9b85c61e06f52d3558", LOG_WARNING},
    [EVENT_RESTORED] = {"e2adf34914444e659de706828761a1b7", LOG_NOTICE},
    [EVENT_STARTED] = {"65a93c7a7f0d471d8ededf4b1c1d8c2a", LOG_NOTICE},
    [EVENT_RELOADED] = {"aea12a8e92b443f28ff6ec935ad267b4", LOG_NOTICE},
    [EVENT_RELOAD_FAILED] = {"92b76666dd2c43d0a626ba1b27202507", LOG_ERR},
    [EVENT_CONFIG_WARNING] = {"26fbd370608441f4903f65cf105b5973", LOG_WARNING},
    [EVENT_PAUSED] = {"c71eb01776ff473b8fc99c03e1e287ca", LOG_NOTICE},
    [EVENT_RESUMED] = {"b5ce8cfc36584c568ad1feca55f4a110", LOG_NOTICE},
};

/* An action that was not taken has a text of its own. */
#define WOULD_DELETE_ID "3ae8a01e27544f68993d7c754bed63de"
#define WOULD_RESTART_ID "857b617c949b423db6f564eeabe23692"

static int max_level = LOG_INFO;
static Callback drop_watcher;
static void *drop_watcher_userdata;

static void on_dropped(void) {
    if (drop_watcher)
        drop_watcher(drop_watcher_userdata);
}

static void on_caught_up(uint64_t n_dropped) {
    journal_event(EVENT_DEGRADED, "journal", "journald did not read for a while, and %" PRIu64 " entries are lost.",
                  n_dropped);
}

static JournalQueue queue = {.dropped = on_dropped, .caught_up = on_caught_up, .fd = -1};

bool event_is_warning(Event event) {
    return entries[event].priority <= LOG_WARNING;
}

void journal_set_level(int level) {
    max_level = level;
}

bool journal_wants_debug(void) {
    return max_level >= LOG_DEBUG;
}

uint64_t journal_count_dropped(void) {
    return queue.n_dropped;
}

void journal_watch_drops(Callback callback, void *userdata) {
    drop_watcher = callback;
    drop_watcher_userdata = userdata;
}

void journal_flush(void) {
    uint64_t n_lost = journal_queue_flush(&queue, FLUSH_USEC);

    /* Standard error has a buffer of its own, even where it leads to the journal. */
    if (n_lost > 0)
        (void)fprintf(stderr, "podmend: journald does not read, and %" PRIu64 " entries are lost\n", n_lost);
}

static void add(Strv *fields, const char *name, const char *value) {
    if (!value)
        return;

    _cleanup_free_ char *escaped = text_escape(value, VALUE_MAX);
    *APPEND(fields->items, fields->n) = xasprintf("%s=%s", name, escaped);
}

static void add_pod(Strv *fields, const PodRef *pod) {
    add(fields, "POD_NAMESPACE", pod->namespace);
    add(fields, "POD_NAME", pod->name);
    add(fields, "POD_UID", pod->uid);
}

static bool stderr_is_journal(void) {
    struct stat st;

    if (fstat(STDERR_FILENO, &st) < 0)
        return false;

    _cleanup_free_ char *identity = xasprintf("%ju:%ju", (uintmax_t)st.st_dev, (uintmax_t)st.st_ino);
    return streq(identity, getenv("JOURNAL_STREAM"));
}

static void send_entry(Strv *fields, int priority, const char *message) {
    static bool is_journal;

    is_journal = is_journal || stderr_is_journal();
    if (!is_journal) {
        _cleanup_free_ char *escaped = text_escape(message, VALUE_MAX);

        (void)fprintf(stderr, "%s\n", escaped);
    }

    add(fields, "MESSAGE", message);
    add(fields, "SYSLOG_IDENTIFIER", "podmend");
    *APPEND(fields->items, fields->n) = xasprintf("PRIORITY=%d", priority);

    /* No value holds a newline, so none needs the protocol's binary form. */
    _cleanup_free_ char *lines = strv_join(fields, "\n"), *text = xasprintf("%s\n", lines);
    journal_queue_send(&queue, text, priority == LOG_DEBUG);
}

static void send_event(Strv *fields, Event event, bool dry_run, const char *message) {
    const char *would_id = event == EVENT_DELETED ? WOULD_DELETE_ID : WOULD_RESTART_ID;

    if (entries[event].priority > max_level)
        return;

    add(fields, "MESSAGE_ID", dry_run && event_is_action(event) ? would_id : entries[event].id);
    add(fields, "PODMEND_EVENT", event_names[event]);
    send_entry(fields, entries[event].priority, message);
}

void journal_event(Event event, const char *reason, const char *format, ...) {
    _cleanup_(strv_done) Strv fields = {0};
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *message = xvasprintf(format, arguments);
    va_end(arguments);

    add(&fields, "PODMEND_REASON", reason);
    send_event(&fields, event, false, message);
}

static void add_number(Strv *fields, const char *name, bool known, int64_t number) {
    if (known)
        *APPEND(fields->items, fields->n) = xasprintf("%s=%" PRIi64, name, number);
}

static void add_exit(Strv *fields, const Notice *notice) {
    add_number(fields, "EXIT_CODE", notice->has_exit_code, notice->exit_code);
    add(fields, "EXIT_SIGNAL", notice->signal != 0 ? signal_name(notice->signal).text : NULL);
    add(fields, "KILLED_BY", notice->killed_by);
    add_number(fields, "RUN_SECONDS", notice->has_run_time, (int64_t)(notice->run_usec / USEC_PER_SEC));
    add_number(fields, "MEMORY_PEAK", notice->memory.peak != 0, (int64_t)notice->memory.peak);
    add_number(fields, "MEMORY_LIMIT", notice->memory.limit != 0, (int64_t)notice->memory.limit);
    add(fields, "OOM_SCOPE", notice->oom_scope != OOM_SCOPE_UNKNOWN ? oom_scope_names[notice->oom_scope] : NULL);
}

void journal_notice(const PodRef *pod, const Notice *notice, const Strv *more) {
    _cleanup_(strv_done) Strv fields = {0};
    _cleanup_free_ char *text = notice_format(notice);
    _cleanup_free_ char *message = xasprintf("%s/%s: %s", pod->namespace, pod->name, text);

    add_pod(&fields, pod);
    add(&fields, "POD_CONTAINER", notice->container);
    add(&fields, "CONTAINER_ID_FULL", notice->container_id);
    add(&fields, "POD_LOG_PATH", isempty(notice->log_path) ? NULL : notice->log_path);
    add(&fields, "PODMEND_ACTION", action_names[notice->action]);
    add(&fields, "PODMEND_REASON", notice->reason);
    add(&fields, "PODMEND_CAUSE", notice->cause != CAUSE_NONE ? causes[notice->cause].name : NULL);
    add(&fields, "PODMEND_DIAGNOSIS", notice->diagnosis != DIAGNOSIS_NONE ? diagnosis_names[notice->diagnosis] : NULL);
    add(&fields, "PODMEND_RULE", notice->origin);
    add(&fields, "PODMEND_DRY_RUN", notice->dry_run ? "1" : NULL);
    if (notice->shadow)
        add(&fields, "PODMEND_RESULT", "shadow");
    else if (event_is_action(notice->event))
        add(&fields, "PODMEND_RESULT", notice->dry_run ? "dry_run" : "done");
    add_exit(&fields, notice);
    for (size_t i = 0; more && i < more->n; i++)
        *APPEND(fields.items, fields.n) = text_escape(more->items[i], VALUE_MAX);

    send_event(&fields, notice->event, notice->dry_run, message);
}

void journal_debug(const PodRef *pod, const char *format, ...) {
    _cleanup_(strv_done) Strv fields = {0};
    va_list arguments;

    if (!journal_wants_debug())
        return;

    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *message = pod ? xasprintf("%s/%s: %s", pod->namespace, pod->name, text) : xstrdup(text);
    if (pod)
        add_pod(&fields, pod);
    send_entry(&fields, LOG_DEBUG, message);
}
