#include "agent/daemon/metrics.h"

#include <stdio.h>

#include "agent/base/child.h"
#include "agent/base/file.h"
#include "agent/base/journal.h"
#include "agent/daemon/exposition.h"
#include "agent/daemon/protocol.h"

#define COALESCE_USEC USEC_PER_SEC
/* While a figure grows by itself, or the file cannot be written. */
#define REFRESH_USEC (15 * USEC_PER_SEC)
#define HEARTBEAT_USEC USEC_PER_MINUTE
#define WRITE_TIMEOUT_USEC (30 * USEC_PER_SEC)
#define SOURCE_NAME "metrics"

struct Metrics {
    Manager *manager;
    Timer timer;
    Child *writer;
    char *path, *text; /* as last handed to a writer; NULL while there is no file */
    char *old_path;    /* a file to remove, since MetricsFile= has changed */
    bool failing;
    bool awaits_directory; /* it was missing at the last try */
};

static int write_in_child(void *argument) {
    const Metrics *metrics = argument;
    _cleanup_free_ char *linked = link_read(METRICS_LINK);
    Error error;

    if (metrics->old_path)
        (void)unlink(metrics->old_path);
    /* The state's own source reports a directory that cannot be written. */
    if (!streq(linked, metrics->path))
        (void)link_set(METRICS_LINK, metrics->path, &error);
    if (!metrics->path || file_replace(metrics->path, metrics->text, 0644, false, &error) >= 0)
        return EXIT_SUCCESS;
    dprintf(STDOUT_FILENO, "%s", error.message);
    return EXIT_FAILURE;
}

/* systemd lets the daemon write only to those of the unit's ReadWritePaths= that existed at its start. */
static void restart_for_new_directory(Metrics *metrics) {
    _cleanup_free_ char *directory = xstrndup(metrics->path, (size_t)(strrchr(metrics->path, '/') - metrics->path) + 1);
    int r = access(directory, W_OK) < 0 ? -errno : 0;

    if (r == -EROFS && metrics->awaits_directory && manager_can_restart(&(Error){0}) >= 0) {
        journal_event(EVENT_DEGRADED, SOURCE_NAME,
                      "%s has appeared. podmend restarts so that systemd lets it write there, and keeps its state.",
                      directory);
        metrics->manager->must_restart = true;
    }
    metrics->awaits_directory = r == -ENOENT;
}

static void on_written(void *userdata, int status, const char *output) {
    Metrics *metrics = userdata;
    bool failed = status != 0;

    if (failed && !metrics->failing)
        journal_event(EVENT_DEGRADED, SOURCE_NAME,
                      "The metrics are not written: %s. The directory of MetricsFile= must exist, "
                      "and be in the ReadWritePaths= of podmend.service.",
                      status < 0 ? strerror(-status) : string_or(output, "the writer failed"));
    else if (!failed && metrics->failing && metrics->path)
        journal_event(EVENT_RESTORED, SOURCE_NAME, "The metrics are written again.");

    metrics->failing = failed;
    if (failed && metrics->path)
        restart_for_new_directory(metrics);
    if (failed)
        timer_advance(&metrics->timer, REFRESH_USEC);
}

static bool is_in_trouble(const PodDriver *driver) {
    const History *history = &driver->history;
    const Exit *last = exits_last_failure(&history->exits);

    if (!driver->pod || driver->pod->terminating || pod_phase_is_final(driver->pod) ||
        (last && rule_lookup_exit(&driver->policy, last).action == RULE_RELEASE))
        return false;
    return history->health.overdue != CAUSE_NONE || history_trouble(history).cause != CAUSE_NONE;
}

static void take_census(Manager *manager) {
    const Entry *entry = NULL;
    usec_t now = clock_now();

    workloads_begin_census(&manager->workloads, now);
    LIST_FOREACH(entry, &manager->entries, link)
        if (is_in_trouble(&entry->driver))
            workloads_count_unhealthy(&manager->workloads, &entry->driver.ref, now);
}

static void on_timer(void *userdata) {
    Metrics *metrics = userdata;
    const char *path = metrics->manager->config->metrics_file;
    bool ageing = false;

    if (metrics->writer) {
        timer_set(&metrics->timer, COALESCE_USEC);
        return;
    }

    take_census(metrics->manager);

    _cleanup_free_ char *text = path ? exposition_render(metrics->manager, &ageing) : NULL;
    if (path)
        timer_set(&metrics->timer, ageing ? REFRESH_USEC : HEARTBEAT_USEC);
    if (streq(path, metrics->path) && streq(text, metrics->text) && !metrics->failing)
        return;

    string_set(&metrics->old_path, streq(path, metrics->path) ? NULL : metrics->path);
    string_set(&metrics->path, path);
    string_set(&metrics->text, text);

    int r = child_start(&metrics->writer, &(ChildJob){.run = write_in_child,
                                                      .argument = metrics,
                                                      .output_max = sizeof(Error),
                                                      .timeout_usec = WRITE_TIMEOUT_USEC,
                                                      .finish_on_stop = true,
                                                      .done = on_written,
                                                      .userdata = metrics});
    if (r < 0)
        on_written(metrics, r, NULL);
}

static void on_journal_drop(void *userdata) {
    metrics_touch(userdata);
}

Metrics *metrics_new(Manager *manager) {
    Metrics *metrics = NEW(Metrics);

    metrics->manager = manager;
    metrics->path = link_read(METRICS_LINK); /* what a daemon that failed has left */
    timer_init(&metrics->timer, on_timer, metrics);
    timer_set(&metrics->timer, COALESCE_USEC);
    journal_watch_drops(on_journal_drop, metrics);
    return metrics;
}

void metrics_free(Metrics *metrics) {
    if (!metrics)
        return;
    journal_watch_drops(NULL, NULL);
    child_cancel(&metrics->writer);
    timer_done(&metrics->timer);
    /* node_exporter would go on serving a file that nobody keeps true. */
    if (metrics->path)
        (void)unlink(metrics->path);
    free(metrics->path);
    free(metrics->text);
    free(metrics->old_path);
    free(metrics);
}

void metrics_touch(Metrics *metrics) {
    if (metrics && (metrics->path || metrics->manager->config->metrics_file))
        timer_advance(&metrics->timer, COALESCE_USEC);
}
