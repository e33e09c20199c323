/* The containers' memory, and the agent's gauges on it. Leaks stop with the faults; a large appetite stays. */
#include "test/sim/sim.h"

#define LIMIT_BYTES UINT64_C(1000000000)
#define FULL 1000
#define LARGE 900
#define LEAK_PER_TICK 2
#define WARM_UP_USEC SECONDS(15)
/* The gauges wake the pod at each step of this size in the upper half, where the thresholds are. */
#define GAUGE_STEP 50

static unsigned next_memory(const Box *box, const Run *run) {
    if (box->spec->appetite == APPETITE_LEAK)
        return run->memory + (sim.calm ? 0 : LEAK_PER_TICK);
    return box->spec->appetite == APPETITE_LARGE || sim.now >= run->started_usec + WARM_UP_USEC ? LARGE : 0;
}

static bool is_gauged(const SimEntry *entry) {
    return pod_driver_memory_threshold(&entry->driver) != 0;
}

bool memory_grow(const Slot *slot, const Box *box, Run *run) {
    unsigned before = run->memory;

    run->memory = next_memory(box, run);
    if (run->memory > FULL / 2 && run->memory / GAUGE_STEP != before / GAUGE_STEP && entry_truth(slot) &&
        is_gauged(slot->entry)) {
        trace(slot->pod->uid, "%s holds %u%% of its limit", run->id, run->memory / 10);
        entry_wake_at(slot->entry, sim.now);
    }
    return run->memory >= FULL;
}

void memory_annotate_view(const Slot *slot) {
    SimPod *pod = entry_truth(slot);
    RuntimeView *view = &slot->entry->runtime;

    FOREACH(instance, view->instances, view->n_instances) {
        const Run *run = pod && is_gauged(slot->entry) ? pod_find_run(pod, instance->id) : NULL;

        instance->memory = (MemorySample){0};
        if (run && run->state == INSTANCE_RUNNING)
            instance->memory = (MemorySample){.used = run->memory * (LIMIT_BYTES / FULL), .limit = LIMIT_BYTES};
    }
}
