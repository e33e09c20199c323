#include "agent/kernel/witness.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "agent/base/loop.h"
#include "agent/kernel/sighted-cgroup.h"

#define ENDS_MAX 4
/* The kernel keeps "no limit" as one more than this. */
#define PIDS_MAX (4 * MIB)
/* The runtime shows an exit within milliseconds, unless it is down. */
#define KEEP_DEAD_USEC (10 * USEC_PER_MINUTE)
/* A signal that can be caught, and has not ended the process by then, was not what ended it. */
#define SIGNAL_TAKES_USEC (5 * USEC_PER_SEC)
/* The same for a signal from the runtime, which may begin a grace period, or be one that `ctr task kill` passes on. */
#define STOP_TAKES_USEC (5 * USEC_PER_MINUTE)

/* All times here are by the monotonic clock. */
typedef struct Signal {
    usec_t usec;
    uint32_t pid;
    SightedSignal sighted;
} Signal;

typedef struct ProcessEnd {
    uint32_t pid;
    usec_t born_usec;
    Death death;
} ProcessEnd;

typedef struct Testimony {
    char id[CONTAINER_ID_LENGTH + 1];
    usec_t updated_usec, signalled_usec;
    usec_t stopped_usec; /* the runtime's last signal to the container's init */
    Signal signal;       /* the last one, or a process's first SIGKILL */
    Signal notice;       /* the runtime's last one that can be caught */
    /* One, where the container has a PID namespace of its own. Else those of the oldest processes. */
    ProcessEnd *ends;
    size_t n_ends;
    TAILQ_ENTRY(Testimony) link;
} Testimony;

static void testimony_free(Witness *witness, Testimony *testimony) {
    map_remove(&witness->by_id, testimony->id, testimony);
    TAILQ_REMOVE(&witness->testimonies, testimony, link);
    witness->n_testimonies--;
    free(testimony->ends);
    free(testimony);
}

void witness_done(Witness *witness) {
    while (witness->n_testimonies > 0)
        testimony_free(witness, TAILQ_FIRST(&witness->testimonies));
}

static void make_room(Witness *witness, usec_t now) {
    for (Testimony *old = TAILQ_FIRST(&witness->testimonies), *next = NULL; old; old = next) {
        next = TAILQ_NEXT(old, link);
        if (witness->n_testimonies == WITNESS_CONTAINERS_MAX) {
            witness->since_usec = MAX(witness->since_usec, old->signalled_usec);
            testimony_free(witness, old);
        } else if (old->updated_usec + KEEP_DEAD_USEC > now)
            return;
        else if (old->n_ends > 0)
            testimony_free(witness, old);
    }
}

static Testimony *testimony_ensure(Witness *witness, const char *id, usec_t now) {
    Testimony *testimony = map_get(&witness->by_id, id);

    if (testimony)
        TAILQ_REMOVE(&witness->testimonies, testimony, link);
    else {
        if (witness->n_testimonies == 0)
            TAILQ_INIT(&witness->testimonies);
        make_room(witness, now);
        testimony = NEW(Testimony);
        memcpy(testimony->id, id, sizeof testimony->id);
        map_put(&witness->by_id, testimony->id, testimony);
        witness->n_testimonies++;
    }
    TAILQ_INSERT_TAIL(&witness->testimonies, testimony, link);
    testimony->updated_usec = now;
    return testimony;
}

/* containerd's shim has the signal sent by a child. CRI-O sends it without its shim. */
bool signal_is_from_runtime(const SightedSignal *signal) {
    static const char *const names[] = {"runc", "crun", "crio", "containerd"};

    return signal->from_parent || string_index(names, ELEMENTSOF(names), signal->sender_comm) >= 0;
}

/* Where processes share a PID namespace, the runtime also kills an exec that has timed out. */
static void note_signal(Testimony *testimony, const Sighting *sighting) {
    Signal *last = &testimony->signal;

    testimony->signalled_usec = testimony->updated_usec;
    if (sighting->is_init && signal_is_from_runtime(&sighting->signal))
        testimony->stopped_usec = testimony->updated_usec;
    if (sighting->signal.number != SIGKILL && signal_is_from_runtime(&sighting->signal))
        testimony->notice = (Signal){testimony->updated_usec, sighting->pid, sighting->signal};
    if (last->sighted.number != SIGKILL || last->pid != sighting->pid)
        *last = (Signal){testimony->updated_usec, sighting->pid, sighting->signal};
}

static void name_sender(Death *death, const SightedSignal *signal) {
    death->killer = signal->sender_pid == 1 ? KILLER_INIT : KILLER_PROCESS;
    if (signal->sender_pid != 0)
        (void)snprintf(death->sender, sizeof death->sender, "%.15s (PID %" PRIu32 ")", signal->sender_comm,
                       signal->sender_pid);
    else
        (void)snprintf(death->sender, sizeof death->sender, "%.15s", signal->sender_comm);
}

/* The OOM killer also marks a process that is dying already, so a sender comes first. */
static void find_killer(const Testimony *testimony, const Sighting *sighting, Death *death) {
    const Signal *last = &testimony->signal;
    bool was_signalled = last->pid == sighting->pid;
    bool in_time = death->signal == SIGKILL || last->usec + SIGNAL_TAKES_USEC > death->usec;
    bool died_of_it = was_signalled && last->sighted.number == death->signal && in_time;
    usec_t stopped_usec =
        was_signalled && signal_is_from_runtime(&last->sighted) ? last->usec : testimony->stopped_usec;

    if (died_of_it && !signal_is_from_runtime(&last->sighted))
        name_sender(death, &last->sighted);
    else if (!died_of_it && death->signal == SIGKILL && sighting->exit.is_oom_victim)
        death->killer = KILLER_OOM;
    else if (died_of_it || (stopped_usec != 0 && stopped_usec + STOP_TAKES_USEC > death->usec))
        death->killer = KILLER_RUNTIME;

    const Signal *notice = &testimony->notice;
    death->had_notice =
        death->killer == KILLER_RUNTIME && notice->pid == sighting->pid && notice->usec + STOP_TAKES_USEC > death->usec;
    death->had_sigterm = death->had_notice && notice->sighted.number == SIGTERM;
}

static int compare_births(const void *left, const void *right) {
    const ProcessEnd *a = left, *b = right;

    return (a->born_usec > b->born_usec) - (a->born_usec < b->born_usec);
}

static void note_exit(Testimony *testimony, const Sighting *sighting, const SightedCgroup *cgroup) {
    int status = (int)sighting->exit.status;
    Death death = {
        .usec = testimony->updated_usec,
        .was_init = sighting->is_init,
        .code = WIFSIGNALED(status) ? EXIT_CODE_OF_SIGNAL(WTERMSIG(status)) : WEXITSTATUS(status),
        .signal = sighting->exit.fatal_signal,
        .memory = sighted_cgroup_memory(cgroup),
        .n_refused_forks = sighting->exit.n_refused_forks,
        .pids_limit = sighting->exit.pids_limit <= PIDS_MAX ? sighting->exit.pids_limit : 0,
    };

    FOREACH(end, testimony->ends, testimony->n_ends)
        if (end->pid == sighting->pid)
            return;

    memcpy(death.child, sighting->exit.child, sizeof death.child - 1);
    find_killer(testimony, sighting, &death);
    *APPEND(testimony->ends, testimony->n_ends) =
        (ProcessEnd){sighting->pid, sighting->exit.start_nsec / NSEC_PER_USEC, death};
    qsort(testimony->ends, testimony->n_ends, sizeof(ProcessEnd), compare_births);
    testimony->n_ends = MIN(testimony->n_ends, ENDS_MAX);
}

const char *witness_note(Witness *witness, const Sighting *sighting) {
    char id[CONTAINER_ID_LENGTH + 1];
    const SightedCgroup *cgroup = NULL;

    for (uint32_t rank = 0; (cgroup = sighting_cgroup(sighting, rank)) && !sighted_cgroup_id(cgroup, id);)
        rank++;
    if (!cgroup)
        return NULL;

    Testimony *testimony = testimony_ensure(witness, id, sighting->time_nsec / NSEC_PER_USEC);
    if (sighting->kind == SIGHTING_SIGNAL)
        note_signal(testimony, sighting);
    else
        note_exit(testimony, sighting, cgroup);
    return testimony->id;
}

/* The main process is older than the container's start, and no exec is. It is also older than its children, which under
 * hostPID become the runtime's when it ends. Only where the container has a PID namespace of its own is an init certain
 * to be the main process, so any other must agree with the runtime's record. */
static const Death *find_main_death(const Testimony *testimony, const Instance *instance, PidNamespace namespace) {
    FOREACH(end, testimony->ends, testimony->n_ends) {
        const Death *death = &end->death;
        bool is_old_enough = clock_from_monotonic(end->born_usec) <= instance->started_usec;
        bool agrees = instance->state == INSTANCE_EXITED && death->code == instance->exit_code;

        if (death->was_init && namespace == PID_NAMESPACE_CONTAINER &&
            (agrees || (is_old_enough && instance->state == INSTANCE_RUNNING)))
            return death;
        if (!death->was_init && agrees && is_old_enough && clock_from_monotonic(death->usec) <= instance->exited_usec)
            return death;
    }
    return NULL;
}

void witness_annotate(const Witness *witness, Instance *instance, PidNamespace namespace) {
    const Testimony *testimony = map_get(&witness->by_id, instance->id);
    const Death *death = testimony ? find_main_death(testimony, instance, namespace) : NULL;
    usec_t since = clock_from_monotonic(witness->since_usec);

    instance->signalled_usec = instance->created_usec < since ? since : 0;
    if (testimony && testimony->signalled_usec != 0)
        instance->signalled_usec = MAX(instance->signalled_usec, clock_from_monotonic(testimony->signalled_usec));

    instance->death = death ? *death : (Death){0};
    if (death)
        instance->death.usec = clock_from_monotonic(death->usec);
}
