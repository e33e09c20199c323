/* RestartAtMemory=: which containers are to be restarted.
 *
 * A leak and a container that simply needs that much look alike as they pass the threshold. So a run that gets there
 * suspiciously soon has to go on, halfway to its limit, and after a few such restarts in a row the next run is left
 * alone. If the kernel then kills it, it does leak. */
#include "policy/triggers/memory.h"

#include "basic/size.h"

#define EARLY_USEC (10 * USEC_PER_SEC)
#define QUICK_USEC (10 * USEC_PER_MINUTE)
#define QUICK_RESTARTS_MAX 3

/* NULL unless the container runs, and its memory is known. */
static const Instance *sampled_run(const Pass *pass, const ContainerHistory *past) {
    const Instance *instance = past->run.exited ? NULL : runtime_view_find(pass->runtime, past->run.id);

    return instance && instance->state == INSTANCE_RUNNING && instance->memory.limit != 0 ? instance : NULL;
}

static uint64_t permille(const Instance *instance) {
    return instance->memory.used / (instance->memory.limit / 1000 + 1);
}

static void note_crossing(const Pass *pass, MemoryWatch *watch, const Instance *instance) {
    usec_t age = usec_sub(pass->now, instance->started_usec);

    if (instance->attempt != watch->restarted_attempt + 1 || age >= QUICK_USEC || watch->leaks)
        watch->streak = 0;
    watch->over_hash = string_hash(instance->id);
    watch->bar_permille = age < EARLY_USEC || watch->streak > 0 ? (permille(instance) + 1000) / 2 + 1 : 0;
}

void memory_observe(Pass *pass) {
    FOREACH(past, pass->history->containers, pass->history->n_containers) {
        const Instance *instance = sampled_run(pass, past);
        MemoryWatch *watch = &past->memory;

        watch->leaks |= watch->streak >= QUICK_RESTARTS_MAX && watch->over_hash != 0 &&
                        string_hash(past->oom.id) == watch->over_hash;
        if (!instance)
            continue;
        if (!memory_sample_is_over(instance->memory, pass->policy->restart_at_memory))
            watch->over_hash = 0;
        else if (watch->over_hash != string_hash(instance->id))
            note_crossing(pass, watch, instance);
    }
}

static bool memory_is_over(const Pass *pass, const Container *container) {
    const ContainerHistory *past = history_container(pass->history, container->name);
    const Instance *instance = sampled_run(pass, past);

    return instance && past->memory.over_hash == string_hash(instance->id);
}

static bool memory_needs_restart(const Pass *pass, const Container *container) {
    const ContainerHistory *past = history_container(pass->history, container->name);

    return memory_is_over(pass, container) && past->memory.streak < QUICK_RESTARTS_MAX &&
           permille(sampled_run(pass, past)) >= past->memory.bar_permille;
}

static void describe_container(const Pass *pass, const Container *container, char **text) {
    const MemorySample *sample = &sampled_run(pass, history_container(pass->history, container->name))->memory;

    string_extend(text, "; ", "container %s holds %s of %s, threshold %" PRIu64 "%%", container->name,
                  FORMAT_SIZE(sample->used), FORMAT_SIZE(sample->limit), pass->policy->restart_at_memory);
}

/* Containers share a candidate only if the checks treat them alike, so that none holds up another. */
void memory_propose(const Pass *pass, Decision *decision) {
    Candidate model = {
        .method = METHOD_RESTART, .cause = CAUSE_MEMORY, .origin = pass->policy->origins[KEY_RESTART_AT_MEMORY]};
    Candidate restartable = model, not_restartable = model, not_leaking = model;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        Candidate *candidate = container->restart_policy == RESTART_ALWAYS ? &restartable : &not_restartable;

        if (memory_needs_restart(pass, container)) {
            candidate_add_target(candidate, container);
            describe_container(pass, container, &candidate->detail);
        } else if (memory_is_over(pass, container))
            describe_container(pass, container, &not_leaking.detail);
    }
    if (restartable.detail)
        decision_add(decision, restartable);
    if (not_restartable.detail)
        decision_add(decision, not_restartable);
    if (not_leaking.detail)
        decision_add(decision, not_leaking);
}

void memory_note_restart(Pass *pass, const Target *target) {
    MemoryWatch *watch = &history_ensure_container(pass->history, target->name)->memory;
    const Exit *exit = exits_find(&pass->history->exits, target->id);

    watch->streak++;
    watch->restarted_attempt = exit ? exit->attempt : 0;
}
