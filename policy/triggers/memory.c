/* RestartAtMemory=: which containers are to be restarted, and when it is a pod's turn.
 *
 * A leak and a container that simply needs that much look alike as they pass the threshold. So a run that gets there
 * suspiciously soon has to go on, halfway to its limit, and after a few such restarts in a row the next run is left
 * alone. If the kernel then kills it, it does leak. */
#include "policy/triggers/memory.h"

#include "basic/size.h"
#include "policy/pass/progress.h"

#define EARLY_USEC (10 * USEC_PER_SEC)
#define QUICK_USEC (10 * USEC_PER_MINUTE)
#define QUICK_RESTARTS_MAX 3
/* How long a restarted pod that is not ready again holds up the others of its owner. */
#define RETURN_PATIENCE_USEC (2 * USEC_PER_MINUTE)
#define TURN_RECHECK_USEC USEC_PER_SEC
#define PDB_RETRY_USEC (2 * USEC_PER_SEC)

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
    string_set(&watch->over_id, instance->id);
    watch->bar_permille = age < EARLY_USEC || watch->streak > 0 ? (permille(instance) + 1000) / 2 + 1 : 0;
}

void memory_observe(Pass *pass) {
    FOREACH(past, pass->history->containers, pass->history->n_containers) {
        const Instance *instance = sampled_run(pass, past);
        MemoryWatch *watch = &past->memory;

        watch->leaks |= watch->streak >= QUICK_RESTARTS_MAX && watch->over_id && streq(past->oom.id, watch->over_id);
        if (!instance)
            continue;
        if (!memory_sample_is_over(instance->memory, pass->policy->restart_at_memory))
            string_set(&watch->over_id, NULL);
        else if (!streq(watch->over_id, instance->id))
            note_crossing(pass, watch, instance);
    }
}

bool memory_is_over(const Pass *pass, const Container *container) {
    const ContainerHistory *past = history_container(pass->history, container->name);
    const Instance *instance = sampled_run(pass, past);

    return instance && streq(past->memory.over_id, instance->id);
}

bool memory_needs_restart(const Pass *pass, const Container *container) {
    const ContainerHistory *past = history_container(pass->history, container->name);

    return memory_is_over(pass, container) && past->memory.streak < QUICK_RESTARTS_MAX &&
           permille(sampled_run(pass, past)) >= past->memory.bar_permille;
}

char *memory_describe(const Pass *pass, bool only_due) {
    char *text = NULL;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        if (!(only_due ? memory_needs_restart(pass, container) : memory_is_over(pass, container)))
            continue;

        const MemorySample *sample = &sampled_run(pass, history_container(pass->history, container->name))->memory;
        string_extend(&text, "; ", "container %s holds %s of %s, threshold %" PRIu64 "%%", container->name,
                      FORMAT_SIZE(sample->used), FORMAT_SIZE(sample->limit), pass->policy->restart_at_memory);
    }
    return text;
}

void memory_note_restart(Pass *pass, const Target *target) {
    MemoryWatch *watch = &history_ensure_container(pass->history, target->name)->memory;
    const Exit *exit = exits_find(&pass->history->exits, target->id);

    watch->streak++;
    watch->restarted_attempt = exit ? exit->attempt : 0;
    pass->history->memory_restart.restarted_usec = pass->now;
}

bool memory_take_turn(Pass *pass, Intent *intent) {
    MemoryRestart *turn = &pass->history->memory_restart;

    if (limiter_sibling_is_restarting(pass->limiter, &pass->pod->ref)) {
        intent->block = BLOCK_SIBLING_RESTARTING;
        turn->passed_usec = 0;
        pass_wake_at(pass, pass->now + TURN_RECHECK_USEC);
        return false;
    }
    /* A pod that is not ready is out of service already. */
    if (!pass->pod->readiness.ready ||
        (turn->passed_usec != 0 && pass->now < turn->passed_usec + FRESH_READ_MAX_AGE_USEC))
        return true;

    if (turn->retry_usec != 0) {
        intent->block = BLOCK_PDB;
        intent->retry_usec = turn->retry_usec;
    }
    pass_wake_at(pass, turn->retry_usec);
    if (pass->now < turn->retry_usec)
        return false;
    if (turn->asked_usec == 0)
        turn->asked_usec = pass->now;
    pass_step(pass, STEP_PROBE_EVICTION, NULL);
    return false;
}

void memory_probe_finished(Pass *pass, StepResult result, const char *message) {
    MemoryRestart *turn = &pass->history->memory_restart;

    if (turn->asked_usec == 0) /* it was for a deletion */
        return;
    if (result == STEP_DONE) {
        turn->passed_usec = turn->asked_usec;
        turn->retry_usec = 0;
    } else if (result != STEP_DROPPED) {
        pass_debug(pass, "A dry run of the eviction did not pass: %s.", message);
        turn->retry_usec = pass->now + PDB_RETRY_USEC;
    }
    turn->asked_usec = 0;
}

void memory_hold_turn(Pass *pass, bool is_ending) {
    bool is_away = pass->history->restart.cause == CAUSE_MEMORY || pass->history->memory_restart.restarted_usec != 0;

    limiter_set_restarting(pass->limiter, &pass->pod->ref, is_away && !is_ending);
}

void memory_end_pass(Pass *pass) {
    MemoryRestart *turn = &pass->history->memory_restart;

    if (pod_containers_ready(pass) || pass->now >= turn->restarted_usec + RETURN_PATIENCE_USEC)
        turn->restarted_usec = 0;
    if (turn->restarted_usec != 0)
        pass_wake_at(pass, turn->restarted_usec + RETURN_PATIENCE_USEC);
    if (pass->outcome->restart.cause != CAUSE_MEMORY)
        turn->passed_usec = turn->retry_usec = 0;
    memory_hold_turn(pass, pod_is_ending(pass));
}
