/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where a task stands among the cgroups and the PID namespaces. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "agent/kernel/types.bpf.h"

#define PID_LEVELS_MAX 8
#define LINEAGE_MAX 16
/* Within this of its limit, or within a sixteenth, a cgroup counts as full. Other tasks go on freeing memory while a
 * victim is chosen. */
#define FULL_SLACK_BYTES (2 << 20)

/* Set before the load. */
const volatile __u32 node_pid_namespace; /* the inode number of the agent's */
const volatile __u32 page_size = 4096;

static __always_inline struct cgroup_subsys_state *task_css(struct task_struct *task, __u64 controller) {
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    void **all = (void **)&set->subsys;
    struct cgroup_subsys_state *css = NULL;

    bpf_probe_read_kernel(&css, sizeof(css), all + controller);
    return css;
}

static __always_inline struct cgroup_subsys_state *memory_css(struct task_struct *task) {
    return task_css(task, bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}

/* Without those of files. What each CPU has yet to add is missing, so the sum can even be negative. */
static __always_inline __u64 task_resident_pages(struct task_struct *task) {
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    struct mm_struct___atomic *old = (void *)mm;
    __s64 pages = 0;

    if (bpf_core_field_exists(old->rss_stat.count))
        pages = BPF_CORE_READ(old, rss_stat.count[MM_ANONPAGES].counter) +
                BPF_CORE_READ(old, rss_stat.count[MM_SHMEMPAGES].counter);
    else if (bpf_core_field_exists(mm->rss_stat[0].count))
        pages = BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count) + BPF_CORE_READ(mm, rss_stat[MM_SHMEMPAGES].count);
    return pages > 0 ? pages : 0;
}

static __always_inline struct mem_cgroup *memcg_of(struct cgroup_subsys_state *css) {
    struct mem_cgroup *memcg = NULL;

    return (void *)css - __builtin_preserve_field_info(memcg->css, BPF_FIELD_BYTE_OFFSET);
}

static __always_inline __u64 read_counter(void *counters, __u64 index) {
    __u64 count = 0;

    bpf_probe_read_kernel(&count, sizeof(count), (__u64 *)counters + index);
    return count;
}

static __always_inline bool memcg_is_full(struct mem_cgroup *memcg) {
    __u64 usage = BPF_CORE_READ(memcg, memory.usage.counter), limit = BPF_CORE_READ(memcg, memory.max);

    return usage + FULL_SLACK_BYTES / page_size >= limit || usage + limit / 16 >= limit;
}

static __always_inline bool memcg_has_run_out(struct mem_cgroup *memcg) {
    return read_counter(&memcg->memory_events_local, bpf_core_enum_value(enum memcg_memory_event, MEMCG_OOM)) > 0;
}

static __always_inline struct upid *upid_at(struct pid *pid, __u64 level) {
    return (void *)&pid->numbers + level * bpf_core_type_size(struct upid);
}

/* The process's number in its own namespace. */
static __always_inline struct upid *own_upid(struct task_struct *task) {
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);

    return upid_at(pid, BPF_CORE_READ(pid, level));
}

static __always_inline bool upid_is_on_node(struct upid *upid) {
    return BPF_CORE_READ(upid, ns, ns.inum) == node_pid_namespace;
}

/* The process's number as the agent sees it, or 0. The node may itself be a container. */
static __always_inline __u32 pid_on_node(struct task_struct *task) {
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);

    for (__u32 level = 0; level < PID_LEVELS_MAX && level <= deepest; level++) {
        struct upid *upid = upid_at(pid, level);

        if (upid_is_on_node(upid))
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}

static __always_inline bool task_is_init(struct task_struct *task) {
    struct upid *upid = own_upid(task);

    return BPF_CORE_READ(upid, nr) == 1;
}

/* The runtime passes through these on its way into a container: runc names its own, and crun's run no program. */
static __always_inline bool task_is_runtimes_helper(struct task_struct *task) {
    char comm[16] = {};

    BPF_CORE_READ_STR_INTO(&comm, task, comm);
    return (comm[0] == 'r' && comm[1] == 'u' && comm[2] == 'n' && comm[3] == 'c' && comm[4] == ':') ||
           BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC;
}

/* When the runtime started the process that the task descends from, unless that is the init of a PID namespace; else 0.
 */
static __always_inline __u64 task_session_start(struct task_struct *task) {
    struct cgroup_subsys_state *own = memory_css(task);

    for (int step = 0; step < LINEAGE_MAX; step++) {
        struct task_struct *parent = BPF_CORE_READ(task, real_parent);

        if (memory_css(parent) != own)
            return !task_is_init(task) && upid_is_on_node(own_upid(parent))
                       ? BPF_CORE_READ(task, group_leader, start_time)
                       : 0;
        task = parent;
    }
    return 0;
}

/* Whether it can be a container's main process: its parent is a process of the node, in another cgroup. That also
 * holds for the process of an exec, which can be ruled out only where the container has a PID namespace of its own. */
static __always_inline bool task_may_be_main(struct task_struct *task) {
    struct task_struct *parent = BPF_CORE_READ(task, real_parent);

    if (BPF_CORE_READ(parent, cgroups) == BPF_CORE_READ(task, cgroups) || !upid_is_on_node(own_upid(parent)))
        return false;
    if (task_is_init(task))
        return true;

    struct upid *upid = own_upid(task);
    return memory_css(BPF_CORE_READ(upid, ns, child_reaper)) != memory_css(task) && !task_is_runtimes_helper(task);
}
