/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the eBPF program tells the agent about a task that the OOM killer has marked. */
#pragma once

#include <linux/types.h>

#define VICTIM_NAMES_MAX 4
#define VICTIM_NAME_SIZE 192
#define VICTIM_KILLS_UNKNOWN (~0ULL)

typedef struct Victim {
    __u64 time_nsec;
    __u64 cgroup; /* tells the task's memory cgroup from the others */
    __u64 kills;  /* that cgroup's oom_kill counter, which the kernel raises before it marks a task that it kills */
    __u32 tgid;
    __u32 in_group; /* the cgroup or an ancestor has memory.oom.group set */
    char comm[16];

    /* The enclosing cgroups whose names are long enough to hold an ID. They are met from the inside out, and the Nth is
     * put at N modulo VICTIM_NAMES_MAX, so the outermost remain: a container can nest cgroups of any name. */
    __u32 n_names;
    char names[VICTIM_NAMES_MAX][VICTIM_NAME_SIZE];
} Victim;
