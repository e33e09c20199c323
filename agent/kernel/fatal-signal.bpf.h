/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The signal that has really ended a process whose own status does not show it: a shell or tini passes on its child's
 * as an exit code, and abort() cannot end the init of a PID namespace. */
#pragma once

#include "agent/kernel/sighting.h"
#include "agent/kernel/task.bpf.h"

/* A script may clean up before it passes the code on. */
#define PASSED_ON_NSEC 10000000000ULL
#define ABORT_NSEC 1000000000ULL
#define EXIT_CODE_OF_NO_SIGNAL 128
#define OWN_ABORT 0

typedef struct FatalSignal {
    __u64 time_nsec;
    __u32 number;
    __u32 is_oom_victim;
    char child[SIGHTING_COMM_SIZE];
} FatalSignal;

/* By a process and a signal's number, the last of its children that died of it; and by OWN_ABORT, its own abort(). */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 512);
    __type(key, __u64);
    __type(value, FatalSignal);
} fatal_signals SEC(".maps");

static __always_inline void fatal_signal_store(struct task_struct *task, __u32 slot, FatalSignal *fatal) {
    __u64 key = (__u64)BPF_CORE_READ(task, tgid) << 32 | slot;

    fatal->time_nsec = bpf_ktime_get_ns();
    bpf_map_update_elem(&fatal_signals, &key, fatal, BPF_ANY);
}

static __always_inline FatalSignal *fatal_signal_find(struct task_struct *task, __u32 slot, __u64 within_nsec) {
    __u64 key = (__u64)BPF_CORE_READ(task, tgid) << 32 | slot;
    FatalSignal *fatal = bpf_map_lookup_elem(&fatal_signals, &key);

    return fatal && bpf_ktime_get_ns() - fatal->time_nsec < within_nsec ? fatal : NULL;
}

static __always_inline void fatal_signal_note_abort(struct task_struct *task) {
    FatalSignal fatal = {};

    fatal_signal_store(task, OWN_ABORT, &fatal);
}

/* When SIGABRT has no effect, abort() runs an instruction that traps. The number is 0 after a plain exit. */
static __always_inline void fatal_signal_of(struct task_struct *task, __u32 status, FatalSignal *ret) {
    __u32 number = status & 0x7f, code = status >> 8 & 0xff;
    bool has_trapped = number == SIGSEGV || number == SIGILL || number == SIGTRAP;
    FatalSignal *childs =
        code > EXIT_CODE_OF_NO_SIGNAL ? fatal_signal_find(task, code - EXIT_CODE_OF_NO_SIGNAL, PASSED_ON_NSEC) : NULL;

    if (childs) {
        *ret = *childs;
        return;
    }
    ret->number = has_trapped && fatal_signal_find(task, OWN_ABORT, ABORT_NSEC) ? SIGABRT : number;
    ret->is_oom_victim = BPF_CORE_READ(task, signal, oom_mm) != NULL;
}

static __always_inline void fatal_signal_tell_parent(struct task_struct *task, FatalSignal *fatal) {
    struct task_struct *parent = BPF_CORE_READ(task, real_parent);

    if (fatal->number == 0 || BPF_CORE_READ(parent, cgroups) != BPF_CORE_READ(task, cgroups))
        return;
    if (!fatal->child[0])
        BPF_CORE_READ_STR_INTO(&fatal->child, task, group_leader, comm);
    fatal_signal_store(parent, fatal->number, fatal);
}
