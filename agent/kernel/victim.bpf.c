/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reports each task that the OOM killer marks. Its cgroups are named here, since they may be gone a moment later. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "agent/kernel/victim.h"

#define ANCESTORS_MAX 32
#define ID_SIZE 65

/* Only the members that are read. libbpf finds their offsets, and the enumerators' values, in the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
    const char *name;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
    __u64 serial_nr;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

typedef struct {
    __s64 counter;
} atomic_long_t;

struct mem_cgroup {
    struct cgroup_subsys_state css;
    _Bool oom_group;
    atomic_long_t memory_events[1];
};

struct task_struct {
    int tgid;
    char comm[16];
    struct css_set *cgroups;
};
#pragma clang attribute pop

enum cgroup_subsys_id {
    memory_cgrp_id,
};

enum memcg_memory_event {
    MEMCG_OOM_KILL,
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 256 * 1024);
} victims SEC(".maps");

__u64 n_dropped;

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline struct cgroup_subsys_state *memory_css(struct task_struct *task) {
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    void **all = (void **)&set->subsys;
    struct cgroup_subsys_state *css = NULL;

    bpf_probe_read_kernel(&css, sizeof(css), all + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
    return css;
}

static __always_inline struct mem_cgroup *memcg_of(struct cgroup_subsys_state *css) {
    struct mem_cgroup *memcg = NULL;

    return (void *)css - __builtin_preserve_field_info(memcg->css, BPF_FIELD_BYTE_OFFSET);
}

static __always_inline __u64 count_kills(struct mem_cgroup *memcg) {
    __u64 kills = 0;

    if (!bpf_core_field_exists(memcg->memory_events) ||
        !bpf_core_enum_value_exists(enum memcg_memory_event, MEMCG_OOM_KILL))
        return VICTIM_KILLS_UNKNOWN;

    __u64 *counter = (__u64 *)&memcg->memory_events + bpf_core_enum_value(enum memcg_memory_event, MEMCG_OOM_KILL);
    return bpf_probe_read_kernel(&kills, sizeof(kills), counter) < 0 ? VICTIM_KILLS_UNKNOWN : kills;
}

static __always_inline void walk_ancestors(Victim *victim, struct cgroup_subsys_state *css) {
    char start[ID_SIZE];

    victim->n_names = 0;
    victim->in_group = 0;
    for (int depth = 0; depth < ANCESTORS_MAX && css; depth++) {
        struct mem_cgroup *memcg = memcg_of(css);
        const char *name = BPF_CORE_READ(css, cgroup, kn, name);

        if (bpf_core_field_exists(memcg->oom_group))
            victim->in_group |= BPF_CORE_READ(memcg, oom_group);
        if (bpf_probe_read_kernel_str(start, sizeof(start), name) == sizeof(start))
            bpf_probe_read_kernel_str(victim->names[victim->n_names++ % VICTIM_NAMES_MAX], VICTIM_NAME_SIZE, name);
        css = BPF_CORE_READ(css, parent);
    }
}

/* The current task is whoever asked for memory, which need not be the victim. */
SEC("raw_tracepoint/mark_victim")
int podmend_victim(struct bpf_raw_tracepoint_args *context) {
    struct task_struct *task = (struct task_struct *)context->args[0];
    struct cgroup_subsys_state *css = memory_css(task);
    Victim *victim = bpf_ringbuf_reserve(&victims, sizeof(*victim), 0);

    if (!victim) {
        __sync_fetch_and_add(&n_dropped, 1);
        return 0;
    }

    victim->time_nsec = bpf_ktime_get_ns();
    victim->cgroup = BPF_CORE_READ(css, serial_nr);
    victim->kills = count_kills(memcg_of(css));
    victim->tgid = BPF_CORE_READ(task, tgid);
    BPF_CORE_READ_STR_INTO(&victim->comm, task, comm);
    walk_ancestors(victim, css);
    bpf_ringbuf_submit(victim, 0);
    return 0;
}
