/* What the eBPF probes tell the agent, in the terms of agent/kernel/witness.c. They see nothing while it is down. */
#include <signal.h>

#include "test/sim/sim.h"

void run_signal(Run *run) {
    run->killer = KILLER_RUNTIME;
    run->signalled_usec = sim.now;
}

void kernel_note_exit(const SimPod *pod) {
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (sim.has_ebpf && entry_truth(slot) == pod)
            entry_wake_at(slot->entry, sim.now);
}

static void annotate(const Run *run, Instance *instance) {
    usec_t since = sim.agent.up_usec;
    bool missed_signal = run->killer == KILLER_RUNTIME && run->signalled_usec < since;

    instance->signalled_usec = MAX(run->signalled_usec, instance->created_usec < since ? since : 0);
    if (run->state != INSTANCE_EXITED || run->exited_usec < since || instance->started_usec == 0)
        return;
    instance->death = (Death){
        .usec = run->exited_usec,
        .was_init = true,
        .code = run->exit_code,
        .signal = run->exit_code == EXIT_CODE_OF_SIGNAL(SIGKILL) ? SIGKILL : 0,
        .killer = missed_signal ? KILLER_NONE : run->killer,
    };
}

void kernel_annotate_view(const Slot *slot) {
    SimPod *pod = entry_truth(slot);
    RuntimeView *view = &slot->entry->runtime;

    FOREACH(instance, view->instances, sim.has_ebpf && pod ? view->n_instances : 0)
        annotate(pod_find_run(pod, instance->id), instance);
}
