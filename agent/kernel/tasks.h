/* The processes and threads of a container, from its cgroup and /proc. */
#pragma once

#include "policy/model/vitals.h"

#define BLOCKED_THREADS_MAX 32

/* All zero for a task that is gone. */
typedef struct TaskStatus {
    char name[PROCESS_NAME_SIZE];
    char state;
    uint64_t resident; /* bytes, without those of files */
} TaskStatus;

typedef struct BlockedThreads {
    uint32_t ids[BLOCKED_THREADS_MAX];
    size_t n;
} BlockedThreads;

/* The first so many IDs in an attribute of the cgroup. Returns their number. */
size_t tasks_list(const char *path, const char *attribute, uint32_t *ids, size_t max);
TaskStatus task_read_status(uint32_t id);

/* Any thread is in uninterruptible sleep now and then, so it takes two looks to call one blocked. */
BlockedThreads tasks_find_blocked(const char *path);
void tasks_confirm_blocked(const BlockedThreads *threads, StopVitals *stop);
