/* RestartAtMemory=: which containers are to be restarted.
 *
 * One that is over the threshold and grows steadily is restarted once its limit is near. But a program that warms up
 * looks just the same until it stops, and a restart hides whether it would have. So some runs are on trial: they go on
 * for as long as is safe. One that stops is left alone, and one that does not vouches for the next few. Replicas that
 * leak alike can afford that, because their first restarts have put them a turn apart. */
#include "policy/triggers/memory.h"

#include "basic/size.h"

/* A restart without its hook, until the pod serves again. */
#define RESTART_USEC (12 * USEC_PER_SEC)
#define TURNS_AHEAD 3
#define UNKNOWN_HOOK_MAX_USEC (30 * USEC_PER_SEC)

#define STARTING_USEC (10 * USEC_PER_SEC)
#define YOUNG_USEC (75 * USEC_PER_SEC)
#define YOUNG_RESTARTS_MAX 5
#define TRIAL_MIN_PERCENT 91
#define TRIAL_MAX_PERCENT 97
#define RESTARTS_PER_TRIAL 10

/* A leak that pauses does not lose its place in the queue. */
#define DUE_MIN_USEC (20 * USEC_PER_SEC)
/* Each NotLeaking is a report and a write, so a sawtooth must not bring one with each tooth. */
#define REST_USEC (5 * USEC_PER_SEC)
#define REST_ENDS_USEC (10 * USEC_PER_MINUTE)

/* NULL unless the container runs, and its memory is known. */
static const Instance *sampled_run(const Pass *pass, const ContainerHistory *past) {
    const Instance *instance = past->run.exited ? NULL : runtime_view_find(pass->runtime, past->run.id);

    return instance && instance->state == INSTANCE_RUNNING && instance->memory.limit != 0 ? instance : NULL;
}

/* For the usual commands, "sleep N" with or without a shell; else 0. */
static usec_t command_sleep_usec(const Strv *command) {
    _cleanup_free_ char *line = NULL;
    char *end = NULL;

    FOREACH(word, command->items, command->n)
        string_extend(&line, " ", "%s", *word);

    const char *found = line ? strstr(line, "sleep ") : NULL;
    uint64_t seconds = found ? strtoull(found + strlen("sleep "), &end, 10) : 0;
    return isempty(end) && seconds <= UINT32_MAX ? seconds * USEC_PER_SEC : 0;
}

static usec_t hook_usec(const Pod *pod, const Hook *hook) {
    if (hook->kind == HOOK_NONE)
        return 0;
    if (hook->kind == HOOK_SLEEP)
        return MIN(hook->sleep_usec, pod->grace_usec);

    usec_t sleep_usec = command_sleep_usec(&hook->command);
    return sleep_usec != 0 ? MIN(sleep_usec, pod->grace_usec) : MIN(pod->grace_usec / 2, UNKNOWN_HOOK_MAX_USEC);
}

/* A run that went on for a day before it leaked says nothing about one that is still warming up. */
static bool is_on_trial(const MemoryWatch *watch, usec_t age) {
    if (watch->proven_usec == 0)
        return watch->n_restarts > 0 || age < YOUNG_USEC;
    return watch->n_restarts >= RESTARTS_PER_TRIAL || age < watch->proven_usec / 2;
}

/* Growth this fast can end so near the limit that no trial is safe. Only the kernel can tell, and at the price of one
 * kill the workload is no worse off than without podmend. */
static bool is_left_to_kernel(const MemoryWatch *watch, usec_t age) {
    return watch->n_young >= YOUNG_RESTARTS_MAX && !watch->was_killed && age < 2 * YOUNG_USEC;
}

static void note_proof(MemoryWatch *watch, usec_t age) {
    watch->proven_usec = MAX(age, STARTING_USEC);
    watch->n_restarts = 0;
}

static bool limit_is_near(const Pass *pass, const MemoryWatch *watch, const Instance *instance, usec_t age) {
    const Container *container = pod_container(pass->pod, instance->name);
    usec_t turn = RESTART_USEC + (container ? hook_usec(pass->pod, &container->pre_stop) : 0);
    MemorySample sample = instance->memory;

    if (memory_sample_is_over(sample, sample.full_in_usec <= turn ? TRIAL_MIN_PERCENT : TRIAL_MAX_PERCENT))
        return true;
    if (is_on_trial(watch, age) || (!sample.is_sustained && watch->proven_usec == 0))
        return false;

    /* By time alone a slow leak would get so near that any burst kills it. */
    uint64_t ceiling = 100 - (100 - pass->policy->restart_at_memory) / 4;
    return sample.full_in_usec <= TURNS_AHEAD * turn || memory_sample_is_over(sample, ceiling);
}

static void observe_growth(Pass *pass, MemoryWatch *watch, const Instance *instance) {
    usec_t age = usec_sub(pass->now, instance->started_usec), full_in = instance->memory.full_in_usec;

    if (watch->is_rising && full_in != 0 && age >= STARTING_USEC && !is_left_to_kernel(watch, age) &&
        limit_is_near(pass, watch, instance, age)) {
        if (pass->now >= watch->due_until_usec)
            watch->due_age_usec = age;
        watch->due_until_usec = pass->now + MAX(DUE_MIN_USEC, full_in / 2);
    }
    pass_wake_at(pass, watch->due_until_usec);
}

static void observe_rest(Pass *pass, MemoryWatch *watch) {
    if (watch->is_rising || watch->is_over == (watch->resting_hash == watch->run_hash))
        return;

    usec_t when = watch->since_usec + (watch->is_over ? REST_USEC : REST_ENDS_USEC);
    if (pass->now >= when)
        watch->resting_hash = watch->is_over ? watch->run_hash : 0;
    pass_wake_at(pass, when);
}

static void observe_sample(const Pass *pass, MemoryWatch *watch, const Instance *instance) {
    bool is_over = memory_sample_is_over(instance->memory, pass->policy->restart_at_memory);
    bool is_rising = is_over && instance->memory.is_rising;
    bool is_new = watch->run_hash != string_hash(instance->id);

    if (is_new)
        watch->due_until_usec = 0;
    if (is_new || is_over != watch->is_over || is_rising != watch->is_rising)
        watch->since_usec = pass->now;
    watch->run_hash = string_hash(instance->id);
    watch->started_usec = instance->started_usec;
    watch->is_high = is_over && memory_sample_is_over(instance->memory, TRIAL_MIN_PERCENT);
    watch->is_over = is_over;
    watch->is_rising = is_rising;
}

/* A trial that ends in a kill must not be repeated with each run. A kill from further down was a burst, or
 * for lack of memory elsewhere, and proves nothing. */
static void observe_kill(MemoryWatch *watch, const LastOom *oom) {
    if (!watch->is_high || oom->usec < watch->since_usec || !oom->id || string_hash(oom->id) != watch->run_hash)
        return;

    usec_t age = usec_sub(oom->usec, watch->started_usec);
    watch->was_killed |= is_left_to_kernel(watch, age);
    if (is_on_trial(watch, age))
        note_proof(watch, age);
}

void memory_observe(Pass *pass) {
    FOREACH(past, pass->history->containers, pass->history->n_containers) {
        const Instance *instance = sampled_run(pass, past);

        observe_kill(&past->memory, &past->oom);
        if (!instance)
            continue;
        observe_sample(pass, &past->memory, instance);
        observe_growth(pass, &past->memory, instance);
        observe_rest(pass, &past->memory);
    }
}

static void describe_container(const Pass *pass, const Instance *instance, char **text) {
    const MemorySample *sample = &instance->memory;

    string_extend(text, "; ", "container %s holds ", instance->name);
    if (sample->is_pod_limit)
        string_extend(text, "", "%s and its pod ", FORMAT_SIZE(sample->own));
    string_extend(text, "", "%s of %s, threshold %" PRIu64 "%%", FORMAT_SIZE(sample->used), FORMAT_SIZE(sample->limit),
                  pass->policy->restart_at_memory);
}

/* Containers share a candidate only if the checks treat them alike, so that none holds up another. */
void memory_propose(const Pass *pass, Decision *decision) {
    Candidate model = {
        .method = METHOD_RESTART, .cause = CAUSE_MEMORY, .origin = pass->policy->origins[KEY_RESTART_AT_MEMORY]};
    Candidate restartable = model, not_restartable = model, not_leaking = model;

    if (pass->policy->restart_at_memory == 0)
        return;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        Candidate *candidate = container->restart_policy == RESTART_ALWAYS ? &restartable : &not_restartable;
        const ContainerHistory *past = history_container(pass->history, container->name);
        const Instance *instance = sampled_run(pass, past);

        if (!instance)
            continue;
        if (past->memory.is_over && pass->now < past->memory.due_until_usec) {
            candidate_add_target(candidate, container);
            describe_container(pass, instance, &candidate->detail);
        } else if (past->memory.resting_hash == string_hash(instance->id))
            describe_container(pass, instance, &not_leaking.detail);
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

    watch->n_young += watch->due_age_usec < YOUNG_USEC;
    if (is_on_trial(watch, watch->due_age_usec))
        note_proof(watch, watch->due_age_usec);
    else
        watch->n_restarts++;
}
