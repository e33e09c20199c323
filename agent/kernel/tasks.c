#include "agent/kernel/tasks.h"

#include <stdio.h>

#include "agent/base/cgroup.h"

#define THREADS_READ_MAX 512
#define ID_TEXT_MAX ((size_t)8)

size_t tasks_list(const char *path, const char *attribute, uint32_t *ids, size_t max) {
    _cleanup_free_ char *text = xcalloc(max * ID_TEXT_MAX + 1, 1);
    size_t n = 0;

    (void)cgroup_read(path, attribute, text, max * ID_TEXT_MAX + 1);
    for (const char *line = text, *end = NULL; n < max && (end = strchr(line, '\n')); line = end + 1)
        ids[n++] = (uint32_t)strtoul(line, NULL, 10);
    return n;
}

static void read_proc(uint32_t id, const char *file, char *buffer, size_t size) {
    char path[32];

    (void)snprintf(path, sizeof path, "/proc/%" PRIu32, id);
    (void)cgroup_read(path, file, buffer, size);
}

static const char *find_field(const char *text, const char *start) {
    const char *found = strstr(text, start);

    return found ? found + strlen(start) : "";
}

/* The kernel escapes a newline in the name. */
TaskStatus task_read_status(uint32_t id) {
    char text[4 * KIB];

    read_proc(id, "status", text, sizeof text);

    const char *name = find_field(text, "Name:\t");
    uint64_t kib =
        strtoull(find_field(text, "\nRssAnon:"), NULL, 10) + strtoull(find_field(text, "\nRssShmem:"), NULL, 10);
    TaskStatus status = {.state = *find_field(text, "\nState:\t"), .resident = kib * KIB};

    memcpy(status.name, name, MIN(strcspn(name, "\n"), sizeof status.name - 1));
    return status;
}

BlockedThreads tasks_find_blocked(const char *path) {
    uint32_t ids[THREADS_READ_MAX];
    size_t n = tasks_list(path, cgroup_is_v2() ? "cgroup.threads" : "tasks", ids, ELEMENTSOF(ids));
    BlockedThreads threads = {0};

    for (size_t i = 0; i < n && threads.n < BLOCKED_THREADS_MAX; i++)
        if (task_read_status(ids[i]).state == 'D')
            threads.ids[threads.n++] = ids[i];
    return threads;
}

void tasks_confirm_blocked(const BlockedThreads *threads, StopVitals *stop) {
    FOREACH(id, threads->ids + 0, threads->n) {
        TaskStatus status = task_read_status(*id);
        char function[sizeof stop->blocked_in];

        read_proc(*id, "wchan", function, sizeof function);
        /* cgroup v1 shows a frozen task in the same state. */
        if (status.state != 'D' || strstr(function, "refrigerator") || stop->n_blocked++ > 0)
            continue;
        memcpy(stop->blocked_name, status.name, sizeof status.name);
        (void)snprintf(stop->blocked_in, sizeof stop->blocked_in, "%s", streq(function, "0") ? "" : function);
    }
}
