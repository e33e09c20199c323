/* The containers' memory, and the agent's gauges on it. Leaks stop with the faults; the other appetites stay. */
#include "test/sim/sim.h"

#define LIMIT_BYTES UINT64_C(1000000000)
#define FULL 1000
#define NEARLY_FULL 980
#define LARGE 900
#define LATE_USEC SECONDS(15)
#define GROWTH_PER_TICK 2
#define TROUGH 500
#define GARBAGE_PER_TICK 10

/* A leak takes two minutes, or half a minute. It crawls through its last part, so that the checks can insist on a
 * restart there.
 */
static unsigned next_leak(const Run *run, unsigned growth) {
    if (sim.calm)
        return run->memory;
    return run->memory + (run->memory < MEMORY_LAST_PART ? growth : sim.now % USEC_PER_SEC == 0);
}

static unsigned next_memory(const Box *box, const Run *run) {
    switch (box->spec->appetite) {
    case APPETITE_LEAK:
        return next_leak(run, GROWTH_PER_TICK);
    case APPETITE_FAST_LEAK:
        return next_leak(run, 4 * GROWTH_PER_TICK);
    case APPETITE_WARMING:
        return MIN(run->memory + GROWTH_PER_TICK, LARGE);
    case APPETITE_FILES:
        return MIN(run->memory + 2 * GROWTH_PER_TICK, NEARLY_FULL);
    case APPETITE_GARBAGE:
        return run->memory < TROUGH || run->memory >= LARGE || sim.calm ? TROUGH : run->memory + GARBAGE_PER_TICK;
    case APPETITE_LATE:
        return sim.now >= run->started_usec + LATE_USEC ? LARGE : 0;
    default:
        return LARGE;
    }
}

/* Returns whether the gauge wakes the pod. A trend lasts only as long as the agent and its gauge. */
static bool take_sample(const Slot *slot, const Box *box, Run *run, MemorySample *ret) {
    uint64_t percent = entry_truth(slot) ? pod_driver_memory_threshold(&slot->entry->driver) : 0;
    uint64_t used = run->memory * (LIMIT_BYTES / FULL);

    if (percent == 0) {
        run->gauged_usec = 0;
        return false;
    }
    if (run->gauged_usec == 0 || run->gauged_in_life != sim.agent.life) {
        run->trend = (MemoryTrend){0};
        run->gauged_usec = sim.now;
        run->gauged_in_life = sim.agent.life;
    }
    *ret = (MemorySample){.used = used, .limit = LIMIT_BYTES, .own = box->spec->appetite == APPETITE_FILES ? 0 : used};
    return memory_trend_update(&run->trend, ret, percent, sim.now);
}

bool memory_grow(const Slot *slot, const Box *box, Run *run) {
    MemorySample sample;

    run->memory = next_memory(box, run);
    if (take_sample(slot, box, run, &sample)) {
        trace(slot->pod->uid, "%s holds %u%% of its limit", run->id, run->memory / 10);
        entry_wake_at(slot->entry, sim.now);
    }
    return run->memory >= FULL;
}

void memory_annotate_view(const Slot *slot) {
    SimPod *pod = entry_truth(slot);
    RuntimeView *view = &slot->entry->runtime;

    FOREACH(instance, view->instances, view->n_instances) {
        Run *run = pod ? pod_find_run(pod, instance->id) : NULL;

        instance->memory = (MemorySample){0};
        if (run && run->state == INSTANCE_RUNNING)
            (void)take_sample(slot, pod_find_box(pod, instance->id), run, &instance->memory);
    }
}
