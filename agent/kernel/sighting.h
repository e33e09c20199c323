/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the eBPF probes tell the agent. */
#pragma once

#include <linux/types.h>

#define SIGHTING_CGROUPS_MAX 4
#define SIGHTING_NAME_SIZE 192
#define SIGHTING_COMM_SIZE 16
#define VICTIM_KILLS_UNKNOWN (~0ULL)
#define DEPTH_NONE (~0U)

typedef enum SightingKind {
    SIGHTING_VICTIM,
    SIGHTING_EXIT,
    SIGHTING_SIGNAL,
} SightingKind;

/* A memory cgroup whose name is long enough to hold a container's ID. */
typedef struct SightedCgroup {
    char name[SIGHTING_NAME_SIZE];
    __u64 used_pages, peak_pages, limit_pages;
    __u32 depth; /* 0 for the task's own, 1 for its parent */
    __u32 is_full;
} SightedCgroup;

/* The OOM killer has marked the task. */
typedef struct SightedVictim {
    __u64 cgroup; /* tells the task's memory cgroup from the others */
    __u64 kills;  /* that cgroup's oom_kill counter, which the kernel raises before it marks a task that it kills */
    __u64 resident_pages;
    __u64 session_nsec; /* the start of the process of an exec, or of a main one that is no init, above it; or 0 */
    char process_comm[SIGHTING_COMM_SIZE]; /* a thread can have a name of its own */
    __u32 in_group;                        /* the cgroup or an ancestor has memory.oom.group set */
    /* The innermost cgroup that has ever run out at its own limit, and the innermost such that is full now. */
    __u32 suspect_depth, culprit_depth;
} SightedVictim;

/* The last thread of a process that the runtime has started is ending. */
typedef struct SightedExit {
    __u64 start_nsec;
    __u32 status; /* as wait() gives it */
    __u32 is_oom_victim;
    __u32 fatal_signal;                /* that has ended it, whatever the status says; or 0 */
    char child[SIGHTING_COMM_SIZE];    /* that died of it */
    __u64 n_refused_forks, pids_limit; /* in its cgroup */
} SightedExit;

/* A process outside the container has sent a signal to one that the runtime has started. */
typedef struct SightedSignal {
    __u32 number;
    __u32 sender_pid;  /* 0 if the node's PID namespace does not hold it */
    __u32 from_parent; /* the sender is the process's parent, which is the runtime's shim, or a helper of that */
    char sender_comm[SIGHTING_COMM_SIZE];
} SightedSignal;

typedef struct Sighting {
    __u64 time_nsec;
    __u32 kind;
    __u32 pid;     /* in the agent's PID namespace */
    __u32 is_init; /* of a PID namespace */
    char comm[SIGHTING_COMM_SIZE];
    union {
        SightedVictim victim;
        SightedExit exit;
        SightedSignal signal;
    };

    /* They are met from the inside out, and the Nth is put at N modulo SIGHTING_CGROUPS_MAX, so the outermost remain:
     * a container can nest cgroups of any name. For an exit or a signal, those that hold the parent are left out. */
    __u32 n_cgroups;
    SightedCgroup cgroups[SIGHTING_CGROUPS_MAX];
} Sighting;
