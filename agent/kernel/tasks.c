#include "agent/kernel/tasks.h"

#include <stdio.h>

#include "agent/base/cgroup.h"
#include "agent/kernel/sighted-cgroup.h"

#define THREADS_READ_MAX 512
#define ID_TEXT_MAX ((size_t)8)
/* In /proc/ID/stat, counted from the state. */
#define FIELDS_BEFORE_RESIDENT 21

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

/* A name can hold any character, so it ends at the last bracket. */
TaskStatus task_read_status(uint32_t id) {
    TaskStatus status = {0};
    char text[KIB];

    read_proc(id, "stat", text, sizeof text);

    const char *name = strchr(text, '('), *end = strrchr(text, ')'), *field = startswith(end, ") ");
    if (!name || !field)
        return status;
    memcpy(status.name, name + 1, MIN((size_t)(end - name - 1), sizeof status.name - 1));
    status.state = *field;
    for (unsigned n = 0; field && n < FIELDS_BEFORE_RESIDENT; n++)
        field = strchr(field + 1, ' ');
    status.resident = field ? pages_to_bytes(strtoull(field, NULL, 10)) : 0;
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
