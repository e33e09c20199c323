/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel's types, with only the members that are read. libbpf finds their offsets, and the enumerators' values, in
 * the running kernel. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct {
    int counter;
} atomic_t;

typedef struct {
    __s64 counter;
} atomic_long_t;

typedef struct {
    __s64 counter;
} atomic64_t;

struct kernfs_node {
    const char *name;
};

struct cgroup {
    struct kernfs_node *kn;
    int level;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
    __u64 serial_nr;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

struct page_counter {
    atomic_long_t usage;
    unsigned long watermark;
    unsigned long max;
};

struct mem_cgroup {
    struct cgroup_subsys_state css;
    struct page_counter memory;
    _Bool oom_group;
    atomic_long_t memory_events[1];
    atomic_long_t memory_events_local[1];
};

/* Linux 6.11 has put the count of refused forks into an array. */
struct pids_cgroup {
    struct cgroup_subsys_state css;
    atomic64_t limit;
    atomic64_t events_limit;
    atomic64_t events_local[2];
};

struct percpu_counter {
    __s64 count;
};

struct mm_struct {
    struct percpu_counter rss_stat[4];
};

/* Before Linux 6.2. */
struct mm_rss_stat {
    atomic_long_t count[4];
};

struct mm_struct___atomic {
    struct mm_rss_stat rss_stat;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct task_struct *child_reaper;
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
    struct mm_struct *oom_mm;
};

struct task_struct {
    int pid, tgid;
    int exit_code;
    unsigned int flags;
    struct mm_struct *mm;
    char comm[16];
    __u64 start_time;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct css_set *cgroups;
};
#pragma clang attribute pop

enum cgroup_subsys_id {
    memory_cgrp_id,
    pids_cgrp_id,
};

enum memcg_memory_event {
    MEMCG_OOM,
    MEMCG_OOM_KILL,
};

/* Indexes of rss_stat and events_local. */
#define MM_ANONPAGES 1
#define MM_SHMEMPAGES 3
#define PIDCG_FORKFAIL 1

/* Macros, which BTF does not hold. */
#define SIGNAL_GROUP_EXIT 0x4
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1
#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)
#define PF_FORKNOEXEC 0x40
#define SIGILL 4
#define SIGTRAP 5
#define SIGABRT 6
#define SIGKILL 9
#define SIGSEGV 11

/* How every siginfo begins. */
typedef struct SignalInfo {
    int number, error, code;
} SignalInfo;
