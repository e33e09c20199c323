/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reports OOM victims, the exits of containers, and the signals that they get from outside. The cgroups are named and
 * measured here, since they may be gone a moment later. */
#include "agent/kernel/fatal-signal.bpf.h"

#define ANCESTORS_MAX 32
#define ID_SIZE 65
#define RING_SIZE (256 * 1024)
#define REPEAT_NSEC 1000000000ULL

/* Set before the load. The old form of mark_victim gives only a thread ID. */
const volatile bool victim_is_task;

__u64 n_dropped; /* victims */
__u64 n_missed;  /* exits and signals */

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_SIZE);
} sightings SEC(".maps");

typedef struct KernelKill {
    struct task_struct *task;
    __s64 thread;
} KernelKill;

/* The last task that the kernel itself has sent SIGKILL. The OOM killer does that right before it marks its victim, and
 * holds a spinlock over both. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(KernelKill));
} last_kill SEC(".maps");

/* When a process last had a signal of some number reported, so that no sender can flood the agent. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, __u64);
    __type(value, __u64);
} reported SEC(".maps");

static __always_inline KernelKill *find_last_kill(void) {
    __u32 first = 0;

    return bpf_map_lookup_elem(&last_kill, &first);
}

static __always_inline void describe_task(Sighting *sighting, SightingKind kind, struct task_struct *task, __u32 pid) {
    sighting->time_nsec = bpf_ktime_get_ns();
    sighting->kind = kind;
    sighting->pid = pid;
    sighting->is_init = task_is_init(task);
    sighting->n_cgroups = 0;
    BPF_CORE_READ_STR_INTO(&sighting->comm, task, comm);
}

static __always_inline void add_cgroup(Sighting *sighting, struct cgroup_subsys_state *css, __u32 depth) {
    const char *name = BPF_CORE_READ(css, cgroup, kn, name);
    struct mem_cgroup *memcg = memcg_of(css);
    char start[ID_SIZE];

    if (bpf_probe_read_kernel_str(start, sizeof(start), name) != sizeof(start))
        return;

    SightedCgroup *cgroup = &sighting->cgroups[sighting->n_cgroups++ % SIGHTING_CGROUPS_MAX];
    bpf_probe_read_kernel_str(cgroup->name, sizeof(cgroup->name), name);
    cgroup->used_pages = BPF_CORE_READ(memcg, memory.usage.counter);
    cgroup->peak_pages = BPF_CORE_READ(memcg, memory.watermark);
    cgroup->limit_pages = BPF_CORE_READ(memcg, memory.max);
    cgroup->depth = depth;
    cgroup->is_full = memcg_is_full(memcg);
}

static __always_inline __u64 count_kills(struct mem_cgroup *memcg) {
    if (!bpf_core_field_exists(memcg->memory_events) ||
        !bpf_core_enum_value_exists(enum memcg_memory_event, MEMCG_OOM_KILL))
        return VICTIM_KILLS_UNKNOWN;
    return read_counter(&memcg->memory_events, bpf_core_enum_value(enum memcg_memory_event, MEMCG_OOM_KILL));
}

static __always_inline void describe_victim(Sighting *sighting, struct cgroup_subsys_state *css) {
    SightedVictim *victim = &sighting->victim;

    victim->cgroup = BPF_CORE_READ(css, serial_nr);
    victim->kills = count_kills(memcg_of(css));
    victim->in_group = 0;
    victim->suspect_depth = victim->culprit_depth = DEPTH_NONE;
    for (__u32 depth = 0; depth < ANCESTORS_MAX && css; depth++) {
        struct mem_cgroup *memcg = memcg_of(css);

        if (bpf_core_field_exists(memcg->oom_group))
            victim->in_group |= BPF_CORE_READ(memcg, oom_group);
        if (victim->culprit_depth == DEPTH_NONE && memcg_has_run_out(memcg)) {
            if (victim->suspect_depth == DEPTH_NONE)
                victim->suspect_depth = depth;
            if (memcg_is_full(memcg))
                victim->culprit_depth = depth;
        }
        add_cgroup(sighting, css, depth);
        css = BPF_CORE_READ(css, parent);
    }
}

/* With the old form, a mark that follows no SIGKILL is of a task that was ending anyway. */
static __always_inline struct task_struct *find_victim(__u64 argument) {
    if (victim_is_task)
        return (struct task_struct *)argument;

    KernelKill *kill = find_last_kill();
    if (!kill || kill->thread != (int)argument)
        return NULL;
    kill->thread = -1;
    return kill->task;
}

/* The current task is whoever asked for memory, which need not be the victim. */
SEC("raw_tracepoint/mark_victim")
int podmend_victim(struct bpf_raw_tracepoint_args *context) {
    struct task_struct *task = find_victim(context->args[0]);
    __u32 pid = task ? pid_on_node(task) : 0;

    if (pid == 0)
        return 0;

    Sighting *sighting = bpf_ringbuf_reserve(&sightings, sizeof(*sighting), 0);
    if (!sighting) {
        __sync_fetch_and_add(&n_dropped, 1);
        return 0;
    }
    describe_task(sighting, SIGHTING_VICTIM, task, pid);
    describe_victim(sighting, memory_css(task));
    sighting->victim.resident_pages = task_resident_pages(task);
    sighting->victim.session_nsec = task_session_start(task);
    BPF_CORE_READ_STR_INTO(&sighting->victim.process_comm, task, group_leader, comm);
    bpf_ringbuf_submit(sighting, 0);
    return 0;
}

/* Half of the ring is kept for victims, which the runtime cannot tell of. */
static __always_inline Sighting *reserve_for_main(SightingKind kind, struct task_struct *task) {
    Sighting *sighting = NULL;

    if (bpf_ringbuf_query(&sightings, BPF_RB_AVAIL_DATA) < RING_SIZE / 2)
        sighting = bpf_ringbuf_reserve(&sightings, sizeof(*sighting), 0);
    if (!sighting) {
        __sync_fetch_and_add(&n_missed, 1);
        return NULL;
    }
    describe_task(sighting, kind, task, pid_on_node(task));
    return sighting;
}

/* Adds the cgroups that hold the task but not its parent. Without a long name among them, it is in no container. */
static __always_inline void submit_for_main(Sighting *sighting, struct task_struct *task) {
    struct cgroup_subsys_state *own = memory_css(task), *parents = memory_css(BPF_CORE_READ(task, real_parent));

    for (int step = 0; step < ANCESTORS_MAX && own != parents; step++)
        if (BPF_CORE_READ(own, cgroup, level) >= BPF_CORE_READ(parents, cgroup, level)) {
            add_cgroup(sighting, own, DEPTH_NONE);
            own = BPF_CORE_READ(own, parent);
        } else
            parents = BPF_CORE_READ(parents, parent);

    if (own == parents && sighting->n_cgroups > 0)
        bpf_ringbuf_submit(sighting, 0);
    else /* not BPF_RB_NO_WAKEUP: a record wakes the reader only if all before it have been read */
        bpf_ringbuf_discard(sighting, 0);
}

/* The limit is the container's or the pod's, whichever is lower. */
static __always_inline void count_refused_forks(SightedExit *exit, struct task_struct *task) {
    exit->n_refused_forks = exit->pids_limit = 0;
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, pids_cgrp_id))
        return;

    struct pids_cgroup *own = (void *)task_css(task, bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id));
    struct pids_cgroup *pods = (void *)BPF_CORE_READ(own, css.parent);
    __u64 limit = BPF_CORE_READ(own, limit.counter), pod_limit = BPF_CORE_READ(pods, limit.counter);

    exit->pids_limit = limit < pod_limit ? limit : pod_limit;
    if (bpf_core_field_exists(own->events_limit))
        exit->n_refused_forks = BPF_CORE_READ(own, events_limit.counter);
    else if (bpf_core_field_exists(own->events_local))
        exit->n_refused_forks = BPF_CORE_READ(own, events_local[PIDCG_FORKFAIL].counter);
}

/* Threads that end together can each find that none is left. */
SEC("raw_tracepoint/sched_process_exit")
int podmend_exit(struct bpf_raw_tracepoint_args *context) {
    struct task_struct *task = (struct task_struct *)context->args[0];
    struct signal_struct *shared = BPF_CORE_READ(task, signal);
    FatalSignal fatal = {};

    if (BPF_CORE_READ(shared, live.counter) != 0)
        return 0;

    __u32 status = BPF_CORE_READ(shared, flags) & SIGNAL_GROUP_EXIT ? BPF_CORE_READ(shared, group_exit_code)
                                                                    : BPF_CORE_READ(task, group_leader, exit_code);
    fatal_signal_of(task, status, &fatal);
    if (!task_may_be_main(task)) {
        fatal_signal_tell_parent(task, &fatal);
        return 0;
    }

    Sighting *sighting = reserve_for_main(SIGHTING_EXIT, task);
    if (!sighting)
        return 0;
    sighting->exit.start_nsec = BPF_CORE_READ(task, group_leader, start_time);
    sighting->exit.status = status;
    sighting->exit.is_oom_victim = fatal.is_oom_victim;
    sighting->exit.fatal_signal = fatal.number;
    __builtin_memcpy(sighting->exit.child, fatal.child, sizeof(fatal.child));
    count_refused_forks(&sighting->exit, task);
    submit_for_main(sighting, task);
    return 0;
}

/* For any other signal, the current task is whichever one was interrupted. */
static __always_inline bool is_sent_by_current_task(__u64 info) {
    SignalInfo start = {};

    if (info == SEND_SIG_NOINFO)
        return true;
    if (bpf_probe_read_kernel(&start, sizeof(start), (void *)info) < 0)
        return false;
    return start.code == SI_USER || start.code == SI_QUEUE || start.code == SI_TKILL;
}

static __always_inline bool is_repeat(struct task_struct *task, __u32 number) {
    __u64 key = (__u64)BPF_CORE_READ(task, tgid) << 32 | number, now = bpf_ktime_get_ns();
    __u64 *last = bpf_map_lookup_elem(&reported, &key);

    if (last && now - *last < REPEAT_NSEC)
        return true;
    bpf_map_update_elem(&reported, &key, &now, BPF_ANY);
    return false;
}

/* The shim is also the parent of the pod's other containers and of every exec, but those have left its cgroup. */
static __always_inline bool is_shim_or_its_helper(struct task_struct *sender, struct task_struct *shim) {
    int tgid = BPF_CORE_READ(shim, tgid);

    return BPF_CORE_READ(sender, tgid) == tgid ||
           (BPF_CORE_READ(sender, real_parent, tgid) == tgid && memory_css(sender) == memory_css(shim));
}

static __always_inline void report_signal(struct task_struct *task, struct task_struct *sender, __u32 number) {
    Sighting *sighting = reserve_for_main(SIGHTING_SIGNAL, task);

    if (!sighting)
        return;
    sighting->signal.number = number;
    sighting->signal.sender_pid = pid_on_node(sender);
    sighting->signal.from_parent = is_shim_or_its_helper(sender, BPF_CORE_READ(task, real_parent));
    BPF_CORE_READ_STR_INTO(&sighting->signal.sender_comm, sender, group_leader, comm);
    submit_for_main(sighting, task);
}

SEC("raw_tracepoint/signal_generate")
int podmend_signal(struct bpf_raw_tracepoint_args *context) {
    __u32 number = (__u32)context->args[0];
    __u64 info = context->args[1];
    struct task_struct *task = (struct task_struct *)context->args[2];
    struct task_struct *sender = (struct task_struct *)bpf_get_current_task();

    if (info == SEND_SIG_PRIV) {
        KernelKill *kill = !victim_is_task && number == SIGKILL ? find_last_kill() : NULL;

        if (kill)
            *kill = (KernelKill){task, BPF_CORE_READ(task, pid)};
        return 0;
    }
    if (number == SIGABRT && BPF_CORE_READ(task, tgid) == BPF_CORE_READ(sender, tgid) && task_is_init(task))
        fatal_signal_note_abort(task);
    if (task == sender || BPF_CORE_READ(task, cgroups) == BPF_CORE_READ(sender, cgroups))
        return 0;
    if (is_sent_by_current_task(info) && memory_css(task) != memory_css(sender) && task_may_be_main(task) &&
        !is_repeat(task, number))
        report_signal(task, sender, number);
    return 0;
}
