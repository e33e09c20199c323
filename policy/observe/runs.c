/* Turns the runtime's records into exit records, one for each run that has ended. A record that is missing proves
 * nothing; one that has a successor has ended, whether or not it is still there. */
#include "policy/observe/runs.h"

#include "policy/observe/spontaneous.h"
#include "policy/pass/progress.h"

/* An exit this near to an OOM kill in the same run is put down to it. */
#define OOM_EXIT_WINDOW_USEC (5 * USEC_PER_SEC)

void runs_expect_stop(Pass *pass, const char *name, Stop stop) {
    history_ensure_container(pass->history, name)->run.expected = (ExpectedStop){stop, stop ? pass->now : 0};
}

void runs_expect_sandbox_stop(Pass *pass, const char *id, Stop stop) {
    History *history = pass->history;

    if (streq(history->sandbox.id, id))
        history->sandbox.expected = (ExpectedStop){stop, pass->now};
    FOREACH(past, history->containers, history->n_containers)
        if (!past->run.exited && streq(past->run.sandbox_id, id))
            runs_expect_stop(pass, past->name, stop);
}

static Exit *add_record(Pass *pass, const char *container, const char *id) {
    Exit *exit = exits_append(&pass->history->exits, pass->policy);

    *exit = (Exit){
        .container = xstrdup(container),
        .id = xstrdup(id),
        .code = EXIT_CODE_UNKNOWN,
        .usec = pass->now,
        .latest_usec = pass->now,
        .seen_usec = pass->now,
    };
    if (pass->pod->terminating || pass->history->deletion.accepted)
        exit->stop = STOP_DELETION;
    return exit;
}

static bool sandbox_is_dead(const Pass *pass, const char *id) {
    return id && !streq(id, pass->runtime->sandbox_id);
}

/* Whether the sandbox was lost or ended with its pod is for verdicts.c to say. */
static void note_dead_sandbox(Pass *pass, const char *id, Stop expected) {
    Exits *exits = &pass->history->exits;

    if (exits_find(exits, id))
        return;

    Exit *exit = add_record(pass, NULL, id);
    /* A wipe kills whichever sandbox is there, which may be newer than the one that the recycle names. */
    if (exit->stop == STOP_NONE)
        exit->stop = pass->history->recycle.state != RECYCLE_IDLE ? STOP_PODMEND : expected;
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        exit->ran |= instance->state == INSTANCE_RUNNING && streq(instance->sandbox_id, id);

    /* When the kubelet replaces a sandbox, or they share its processes, the containers end first. */
    FOREACH(past, pass->history->containers, pass->history->n_containers) {
        Exit *last = exits_find(exits, past->run.id);

        if (last && exit_is_open(last) && !last->oom && streq(past->run.sandbox_id, id))
            string_set(&last->dead_sandbox, id);
    }
}

static void observe_sandbox(Pass *pass) {
    LastSandbox *sandbox = &pass->history->sandbox;

    if (sandbox_is_dead(pass, sandbox->id)) {
        note_dead_sandbox(pass, sandbox->id, sandbox->expected.stop);
        sandbox->expected = (ExpectedStop){0};
    }
    string_set(&sandbox->id, pass->runtime->sandbox_id);
}

/* This exit has made the kubelet kill all other containers. */
static void note_restart_of_all(Pass *pass, const Container *trigger) {
    FOREACH(past, pass->history->containers, pass->history->n_containers) {
        Exit *last = exits_find(&pass->history->exits, past->run.id);

        if (streq(past->name, trigger->name) || !past->run.id)
            continue;
        if (!past->run.exited)
            runs_expect_stop(pass, past->name, STOP_RESTART_ALL);
        else if (last && exit_is_open(last))
            last->stop = STOP_RESTART_ALL;
    }
}

static Stop stop_known_beforehand(const Pass *pass, const LastRun *run) {
    const History *history = pass->history;
    const Recycle *recycle = &history->recycle;

    if (restart_is_stopping(&history->restart, run->id))
        return STOP_PODMEND;
    if (recycle_has_begun(recycle) &&
        (strv_contains(&recycle->runs, run->id) || (run->sandbox_id && streq(run->sandbox_id, recycle->sandbox_id))))
        return STOP_PODMEND;
    return run->expected.stop;
}

static Exit *end_run(Pass *pass, const Container *container, LastRun *run, int64_t code) {
    Exit *exit = add_record(pass, container->name, run->id);

    exit->attempt = run->attempt;
    exit->code = run->exit_code = code;
    if (exit->stop == STOP_NONE)
        exit->stop = stop_known_beforehand(pass, run);
    run->exited = true;
    run->expected = (ExpectedStop){0};

    if (exit->stop == STOP_NONE && exit_restarts_all(exit, container))
        note_restart_of_all(pass, container);
    return exit;
}

static Stop stop_shown_by_record(const Pass *pass, const Container *container, const Instance *instance,
                                 const Exit *exit) {
    if (exit->usec < pass->history->counts_from_usec)
        return STOP_UNWATCHED;
    if (instance->before_boot && sandbox_is_dead(pass, instance->sandbox_id))
        return STOP_REBOOT;
    /* A start that fails has a code. */
    if (!exit->ran && (exit->code == 0 || instance->start_cancelled))
        return STOP_RUNTIME;
    if (container->restart_policy != RESTART_ALWAYS && exit->code == 0)
        return STOP_COMPLETED;
    return STOP_NONE;
}

static bool is_last_in_its_sandbox(const Pass *pass, const Instance *instance) {
    FOREACH(other, pass->runtime->instances, pass->runtime->n_instances)
        if (other > instance && streq(other->name, instance->name) && streq(other->sandbox_id, instance->sandbox_id))
            return false;
    return true;
}

static void blame_dead_sandbox(Pass *pass, Exit *exit, const char *sandbox_id) {
    if (exit->stop != STOP_NONE || exit->oom || !sandbox_is_dead(pass, sandbox_id))
        return;

    usec_t exited = exit->usec;
    exit->dead_sandbox = xstrdup(sandbox_id);
    note_dead_sandbox(pass, sandbox_id, STOP_NONE);
    /* A sandbox leaves no date of its own, and its death may be found long after the pod has recovered. */
    Exit *sandbox = exits_find(&pass->history->exits, sandbox_id);
    sandbox->usec = MIN(sandbox->usec, exited);
}

static void exit_set_death(Exit *exit, const Death *death) {
    exit->witnessed = death->usec != 0;
    exit->died_usec = death->usec;
    exit->signal = death->signal;
    string_set(&exit->child, string_or(death->child, NULL));
    exit->killer = death->killer;
    exit->memory = death->memory;
    string_set(&exit->sender, string_or(death->sender, NULL));
}

static void exit_set_oom(Exit *exit, const LastOom *oom) {
    bool was_just_before = streq(oom->id, exit->id) && oom->usec + OOM_EXIT_WINDOW_USEC > exit->usec;

    exit->oom = was_just_before || exit->killer == KILLER_OOM;
    if (exit->oom && streq(oom->id, exit->id))
        exit->oom_scope = oom->shortage.scope;
}

/* The record that the runtime will make of this death, some tens of milliseconds from now. */
static Instance foresee_record(const Instance *instance) {
    Instance record = *instance;

    record.ran = true;
    record.exit_code = instance->death.code;
    record.exited_usec = instance->death.usec;
    record.run_usec = usec_sub(instance->death.usec, instance->started_usec);
    return record;
}

/* The runtime has the last word on an exit that the kernel told first. */
static void correct_exit(Pass *pass, LastRun *run, const Instance *instance) {
    Exit *exit = exits_find(&pass->history->exits, run->id);

    if (instance->state != INSTANCE_EXITED || instance->exit_code < 0 || run->exit_code == instance->exit_code)
        return;
    /* Likewise after a reboot, which is noted before the code that says whether the container is finished. */
    run->exit_code = instance->exit_code;
    if (exit && exit->spontaneous) {
        exit->code = instance->exit_code;
        exit_set_death(exit, &instance->death);
    }
}

static void note_exit(Pass *pass, const Container *container, ContainerHistory *past, const Instance *instance) {
    LastRun *run = &past->run;
    Exit *exit = end_run(pass, container, run, instance->exit_code < 0 ? 1 : instance->exit_code);

    /* The date comes from the wall clock. If that has stepped, the exit still follows the one before. */
    run->exited_usec = MIN(MAX(instance->exited_usec, run->exited_usec), pass->now);
    exit->usec = exit->latest_usec = run->exited_usec;
    exit->ran = instance->ran;
    exit->run_usec = instance->run_usec;
    exit->shown = run->shown;
    exit->awaits_diagnosis = true;
    exit->spontaneous = death_is_spontaneous(pass, instance);
    exit_set_death(exit, &instance->death);
    exit_set_oom(exit, &past->oom);
    if (exit->stop == STOP_NONE)
        exit->stop = stop_shown_by_record(pass, container, instance, exit);
    if ((exit->stop == STOP_REBOOT || exit->stop == STOP_UNWATCHED) && sandbox_is_dead(pass, instance->sandbox_id))
        note_dead_sandbox(pass, instance->sandbox_id, exit->stop);
    else if (is_last_in_its_sandbox(pass, instance))
        blame_dead_sandbox(pass, exit, instance->sandbox_id);
}

/* The time of an exit whose record is gone is unknown, so it is dated as early as can be. */
static usec_t earliest_unseen_exit(const Pass *pass, const LastRun *run) {
    usec_t created = MIN(pass->pod->created_usec, pass->now);

    return MAX(MAX(run->exited_usec, pass->history->counts_from_usec), created);
}

static bool another_can_restart_all(const Pod *pod, const Container *container) {
    FOREACH(other, pod->containers, pod->n_containers)
        if (container_can_restart_all(other))
            return other != container;
    return false;
}

static void note_vanished_run(Pass *pass, const Container *container, LastRun *run) {
    if (!run->id || run->exited || run->only_created || runtime_view_find(pass->runtime, run->id))
        return;

    Exit *exit = end_run(pass, container, run, EXIT_CODE_UNKNOWN);
    exit->usec = earliest_unseen_exit(pass, run);
    /* An init container also runs again, having succeeded, when the sandbox is replaced. */
    if (exit->stop == STOP_NONE && container->kind == CONTAINER_INIT)
        exit->stop = STOP_UNWATCHED;
    if (exit->stop == STOP_NONE && another_can_restart_all(pass->pod, container))
        exit->stop = STOP_RESTART_ALL;
    blame_dead_sandbox(pass, exit, run->sandbox_id);
}

/* Where a rule restarts all containers, each round shows in every container's attempts. One of them counts. */
static bool counts_skipped_attempts(const Pod *pod, const Container *container) {
    return container->kind != CONTAINER_INIT && !another_can_restart_all(pod, container);
}

/* The runs that came and went unseen between the one that is known and a newer one. */
static void note_skipped_attempts(Pass *pass, const Container *container, const LastRun *run, const Instance *newer) {
    const History *history = pass->history;
    bool pod_is_newer_than_ledger = !pass->pod->mirror && pass->pod->created_usec >= history->counts_from_usec;

    if (!counts_skipped_attempts(pass->pod, container) || history->recycle.state != RECYCLE_IDLE ||
        run->expected.stop == STOP_REBOOT || newer->before_boot || (!run->id && !pod_is_newer_than_ledger))
        return;

    uint64_t first = run->id ? run->attempt + 1 : 0;
    for (uint64_t attempt = first; attempt < newer->attempt && attempt - first < FAILURE_LIMIT_MAX; attempt++) {
        Exit *exit = add_record(pass, container->name, NULL);

        exit->attempt = attempt;
        exit->usec = earliest_unseen_exit(pass, run);
        if (!streq(run->sandbox_id, newer->sandbox_id))
            blame_dead_sandbox(pass, exit, run->sandbox_id);
    }
}

/* The attempt starts again when the kubelet has lost its logs, and the clock can step back, but hardly both at once. */
static bool is_successor(const Pass *pass, const Instance *instance, const LastRun *run) {
    if (!run->id)
        return true;
    if (streq(instance->id, run->id) || (instance->attempt < run->attempt && runtime_view_find(pass->runtime, run->id)))
        return false;
    return instance->attempt > run->attempt || instance->created_at > run->created_at;
}

/* A container that has failed its probe and answers SIGTERM with code 0 looks finished, until the kubelet retries it.
 */
static void note_retry(Pass *pass, const Container *container, const LastRun *run, const Instance *successor) {
    Exit *exit = exits_find(&pass->history->exits, run->id);

    if (exit && exit->stop == STOP_COMPLETED && exit->code == 0 && container->kind == CONTAINER_MAIN &&
        container_can_be_failed(container) && !container_restarts_after(container, 0) &&
        !another_can_restart_all(pass->pod, NULL) && streq(run->sandbox_id, successor->sandbox_id))
        exit->stop = STOP_NONE;
}

static void begin_run(Pass *pass, const Container *container, LastRun *run, const Instance *instance) {
    note_retry(pass, container, run, instance);
    note_vanished_run(pass, container, run);
    note_skipped_attempts(pass, container, run, instance);

    string_set(&run->id, instance->id);
    run->attempt = instance->attempt;
    run->created_at = instance->created_at;
    run->seen_usec = pass->now;
    run->exited = false;
    run->shown = (Shown){0};
    if (run->expected.stop == STOP_REBOOT && !instance->before_boot)
        run->expected = (ExpectedStop){0};
}

static void observe_live_run(Pass *pass, const Container *container, ContainerHistory *past, const Instance *instance) {
    /* Its exit will be ours to judge. */
    past->run.exited_usec = MAX(past->run.exited_usec, pass->history->counts_from_usec);

    if (death_is_spontaneous(pass, instance) && !history_is_restarting(pass->history)) {
        Instance record = foresee_record(instance);

        note_exit(pass, container, past, &record);
    }
}

static void note_status(const Container *container, LastRun *run) {
    if (streq(container->id, run->id) && container->running)
        run->shown = (Shown){true, run->shown.started || container->started, run->shown.ready || container->ready};
}

static void observe_container(Pass *pass, const Container *container) {
    ContainerHistory *past = history_container(pass->history, container->name);
    LastRun *run = &past->run;

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        if (!streq(instance->name, container->name))
            continue;
        if (is_successor(pass, instance, run))
            begin_run(pass, container, run, instance);
        if (!streq(instance->id, run->id))
            continue;
        note_status(container, run);
        if (run->exited) {
            correct_exit(pass, run, instance);
            continue;
        }

        string_set(&run->sandbox_id, instance->sandbox_id);
        run->only_created = instance->state == INSTANCE_CREATED;
        if (instance->state == INSTANCE_EXITED)
            note_exit(pass, container, past, instance);
        else
            observe_live_run(pass, container, past, instance);
    }
}

static bool any_run_is_replaced(const Pass *pass) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        const ContainerHistory *past = history_container(pass->history, instance->name);

        if (past && past->run.id && is_successor(pass, instance, &past->run))
            return true;
    }
    return false;
}

/* The kubelet removes each record right after the kill, and may start another container's successor first. */
static void observe_trigger(Pass *pass, const Container *container) {
    observe_container(pass, container);
    if (pass->pod->all_restarting || any_run_is_replaced(pass))
        note_vanished_run(pass, container, &history_container(pass->history, container->name)->run);
}

static void let_lapse(Pass *pass, ExpectedStop *expected) {
    usec_t lapses = usec_add(expected->since_usec + EXPECTED_STOP_PATIENCE_USEC, pass->pod->grace_usec);

    if (expected->stop == STOP_NONE)
        return;
    pass_wake_at(pass, lapses);
    if (pass->now >= lapses && !pass->facts->node.blind && pass->pod->resize != RESIZE_IN_PROGRESS &&
        !kubelet_is_busy_starting(pass))
        *expected = (ExpectedStop){0};
}

void runs_observe(Pass *pass) {
    const Pod *pod = pass->pod;
    History *history = pass->history;

    FOREACH(container, pod->containers, pod->n_containers)
        (void)history_ensure_container(history, container->name);
    observe_sandbox(pass);

    /* An exit that restarts all containers explains those of the others, so it is read first. */
    FOREACH(container, pod->containers, pod->n_containers)
        if (container_can_restart_all(container))
            observe_trigger(pass, container);
    FOREACH(container, pod->containers, pod->n_containers)
        if (!container_can_restart_all(container))
            observe_container(pass, container);
    /* The kubelet removes an evicted pod's records at once. */
    FOREACH(container, pod->containers, pod->n_containers)
        if (pod_was_ended_by_kubelet(pod))
            note_vanished_run(pass, container, &history_container(history, container->name)->run);

    let_lapse(pass, &history->sandbox.expected);
    FOREACH(past, history->containers, history->n_containers) {
        const Exit *last = exits_find(&history->exits, past->run.id);

        if (past->run.id && !past->run.exited)
            let_lapse(pass, &past->run.expected);
        else if (last && last->stop == STOP_RESTART_ALL) /* it may turn out to have finished */
            pass_wake_at(pass, past->run.exited_usec + SETTLE_USEC);
    }
}
