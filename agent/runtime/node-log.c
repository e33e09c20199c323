#include "agent/runtime/node-log.h"

#include <systemd/sd-journal.h>
#include <unistd.h>

#include "agent/base/loop.h"
#include "basic/text.h"

#define LINE_MAX_BYTES (16 * KIB)
/* However short the run, this many entries show whether the kubelet is verbose. */
#define ENTRIES_MIN 200
#define LATER_ENTRY_PATIENCE_USEC (10 * USEC_PER_SEC)
/* From a probe's last failure to the kubelet's verdict, which waits for its main loop. */
#define VERDICT_TAKES_USEC (10 * USEC_PER_SEC)
/* "I1231 21:50:24.123456" */
#define HEADER_SECONDS_OFFSET 12
#define HEADER_TIME_LENGTH 21

void node_log_reader_done(NodeLogReader *reader) {
    free(reader->end.output);
    free(reader->mount_error);
    free(reader->continuation);
    *reader = (NodeLogReader){.query = reader->query};
}

static char *unquote(const char *text) {
    char *value = xstrdup(text), *out = value;

    for (; *text && *text != '"'; text++) {
        bool is_escaped = *text == '\\' && text[1] && strchr("\"\\nrt", text[1]);

        text += is_escaped;
        *out++ = (char)(is_escaped && strchr("nrt", *text) ? ' ' : *text);
    }
    *out = '\0';
    return value;
}

/* klog writes KEY="VALUE", or KEY=< and then the value's lines, each after a tab. */
static char *read_value(const char *entry, const char *key) {
    _cleanup_free_ char *start = xasprintf(" %s=", key), *value = NULL;
    const char *found = strstr(entry, start), *rest = found ? found + strlen(start) : "";

    if (*rest == '"')
        value = unquote(rest + 1);
    for (const char *line = startswith(rest, "<"); (line = startswith(line, "\n\t")); line += strcspn(line, "\n"))
        string_extend(&value, " ", "%.*s", (int)strcspn(line, "\n"), line);
    return value ? text_escape(text_strip(value), QUOTE_MAX) : NULL;
}

static bool has_value(const char *entry, const char *key, const char *wanted) {
    _cleanup_free_ char *value = read_value(entry, key);

    return value && streq(value, wanted);
}

static bool names_run(const char *entry, const NodeLogQuery *query) {
    _cleanup_free_ char *value = read_value(entry, "containerID");

    return value && query->id && endswith(value, query->id);
}

/* journald dates a line when it gets round to it. The line's own time is in some zone, so only its seconds are used. */
static usec_t time_written(const char *line, usec_t received_usec) {
    double seconds = strtod(line + HEADER_SECONDS_OFFSET, NULL);

    if (!(seconds >= 0 && seconds < 60))
        return received_usec;
    return received_usec - (received_usec + USEC_PER_MSEC - (usec_t)(seconds * (double)USEC_PER_SEC)) % USEC_PER_MINUTE;
}

/* Going backwards, the kubelet's verdict on the pod comes first, and then the failure that names the container. */
static void read_probes(NodeLogReader *reader, const char *entry, usec_t usec) {
    const NodeLogQuery *query = reader->query;
    _cleanup_free_ char *pod = xasprintf("%s/%s", query->namespace, query->pod);
    bool is_startup = reader->verdict == PROBE_KIND_STARTUP;

    if (startswith(entry, "\"SyncLoop (probe)\"") && has_value(entry, "pod", pod) &&
        has_value(entry, "status", "unhealthy")) {
        reader->verdict = has_value(entry, "probe", "startup") ? PROBE_KIND_STARTUP : PROBE_KIND_LIVENESS;
        reader->verdict_usec = usec;
    } else if (reader->verdict != PROBE_KIND_NONE && usec + VERDICT_TAKES_USEC > reader->verdict_usec &&
               startswith(entry, "\"Probe failed\"") && has_value(entry, "podUID", query->uid) &&
               has_value(entry, "containerName", query->container) &&
               has_value(entry, "probeType", is_startup ? "Startup" : "Liveness")) {
        /* A container that has ended fails its probes too. */
        if (usec <= query->exited_usec) {
            reader->end.failed_probe = reader->verdict;
            reader->end.output = read_value(entry, "output");
        }
        reader->verdict = PROBE_KIND_NONE;
    }
}

/* The kubelet keeps a hook's output out of its Events, since it may hold secrets. So only the exit code is taken. */
static void read_hook(LoggedEnd *end, const char *entry) {
    const char *code = strstr(entry, "' exited with ");

    end->hook_has_failed = true;
    end->output = code ? xasprintf("exit code %ld", strtol(code + strlen("' exited with "), NULL, 10)) : NULL;
}

/* ... MountVolume.SetUp failed for volume "NAME" (UniqueName: ...) pod "POD" (UID: "UID") : secret "S" not found */
static void read_mount(NodeLogReader *reader, const char *entry) {
    _cleanup_free_ char *mark = xasprintf("(UID: \"%s\") : ", reader->query->uid);
    const char *found = strstr(entry, "MountVolume.SetUp failed") ? strstr(entry, mark) : NULL;
    const char *error = found ? found + strlen(mark) : "";

    if (!reader->mount_error && (startswith(error, "secret ") || startswith(error, "configmap ")) &&
        endswith(error, " not found"))
        reader->mount_error = text_escape(error, QUOTE_MAX);
}

static bool has_found(const NodeLogReader *reader) {
    return reader->end.failed_probe != PROBE_KIND_NONE || reader->end.hook_has_failed;
}

static void read_entry(NodeLogReader *reader, const char *entry, usec_t usec) {
    const NodeLogQuery *query = reader->query;
    LoggedEnd *end = &reader->end;

    if (startswith(entry, "\"SyncLoop ")) {
        reader->is_verbose = true;
        reader->has_later_entry |= usec > query->exited_usec;
    }
    if (usec < query->since_usec)
        return;
    if (!query->id)
        read_mount(reader, entry);
    else if (startswith(entry, "\"Killing container") && names_run(entry, query))
        end->by_kubelet = true;
    else if (has_found(reader))
        return;
    else if (usec <= query->exited_usec && startswith(entry, "\"Failed to execute PostStartHook\"") &&
             names_run(entry, query))
        read_hook(end, entry);
    else if (usec <= query->exited_usec + VERDICT_TAKES_USEC)
        read_probes(reader, entry, usec);
}

void node_log_read_kubelet(NodeLogReader *reader, const char *line, usec_t usec) {
    _cleanup_free_ char *later = TAKE_PTR(reader->continuation);
    _cleanup_free_ char *whole =
        xasprintf("%s%s%.*s", line, later ? "\n" : "", (int)LINE_MAX_BYTES, string_or(later, ""));
    const char *header_end = strstr(line, "] ");

    if (*line == '\t' || startswith(line, " >"))
        reader->continuation = TAKE_PTR(whole);
    else if (header_end && header_end - line > HEADER_TIME_LENGTH)
        read_entry(reader, whole + (header_end - line) + strlen("] "), time_written(line, usec));
}

/* containerd: msg="StopContainer for \"ID\" with timeout 30 (s)". CRI-O: msg="Stopping container: ID (timeout: 30s)".
 */
void node_log_read_runtime(NodeLogReader *reader, const char *line, usec_t usec) {
    const NodeLogQuery *query = reader->query;
    _cleanup_free_ char *message = query->id && strstr(line, query->id) ? read_value(line, "msg") : NULL;

    /* A container that has crashed may be stopped afterwards, but journald may also have been slow. */
    usec_t latest = query->exited_usec + (query->is_stop_seen ? VERDICT_TAKES_USEC : 0);

    if (usec >= query->since_usec && usec <= latest && message && strstr(message, "timeout") &&
        (startswith(message, "StopContainer for ") || startswith(message, "Stopping container: ")))
        reader->end.was_asked_to_stop = true;
}

static char *read_field(sd_journal *journal, const char *field) {
    size_t skip = strlen(field) + 1, size = 0;
    const void *data = NULL;

    if (sd_journal_get_data(journal, field, &data, &size) < 0 || size < skip)
        return xstrdup("");
    return xstrndup((const char *)data + skip, MIN(size - skip, LINE_MAX_BYTES));
}

static bool is_runtime(const char *unit) {
    return streq(unit, "containerd.service") || streq(unit, "crio.service");
}

/* Returns whether it has come to the start of the span. */
static bool read_backwards(sd_journal *journal, NodeLogReader *reader) {
    const NodeLogQuery *query = reader->query;
    usec_t usec = 0;

    if (sd_journal_seek_realtime_usec(journal, query->exited_usec + 2 * LATER_ENTRY_PATIENCE_USEC) < 0)
        return false;
    for (unsigned n = 0; n < NODE_LOG_ENTRIES_MAX; n++) {
        if (sd_journal_previous(journal) <= 0 || sd_journal_get_realtime_usec(journal, &usec) < 0)
            break;

        _cleanup_free_ char *unit = read_field(journal, "_SYSTEMD_UNIT"), *line = read_field(journal, "MESSAGE");
        (is_runtime(unit) ? node_log_read_runtime : node_log_read_kubelet)(reader, line, usec);
        if (has_found(reader) || (usec < query->since_usec && (n >= ENTRIES_MIN || reader->is_verbose)))
            break;
    }
    return usec != 0 && usec < query->since_usec;
}

/* journald itself sets the field _SYSTEMD_UNIT, so no pod can pass for the kubelet. */
static int open_journal(const NodeLogQuery *query, sd_journal **ret) {
    const char *const units[] = {string_or(query->kubelet_unit, "kubelet.service"), "k3s.service", "k3s-agent.service",
                                 "containerd.service", "crio.service"};
    int r = sd_journal_open(ret, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);

    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(units); i++) {
        _cleanup_free_ char *match = xasprintf("_SYSTEMD_UNIT=%s", units[i]);

        r = sd_journal_add_match(*ret, match, 0);
    }
    return r;
}

/* The kubelet's lines arrive in order, so one from after the exit shows that none from before it is still to come. */
void node_log_search(NodeLogReader *reader) {
    usec_t deadline = reader->query->exited_usec + LATER_ENTRY_PATIENCE_USEC;

    for (unsigned round = 0;; round++) {
        _cleanup_(sd_journal_closep) sd_journal *journal = NULL;

        node_log_reader_done(reader);
        bool is_whole = open_journal(reader->query, &journal) >= 0 && read_backwards(journal, reader);
        reader->end.is_complete = is_whole && reader->has_later_entry;
        if (!reader->query->has_probe || !reader->is_verbose || reader->has_later_entry || has_found(reader) ||
            clock_wall() >= deadline)
            return;
        (void)usleep((useconds_t)usec_doubled(50 * USEC_PER_MSEC, round, USEC_PER_SEC / 2));
    }
}
