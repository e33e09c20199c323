#include "policy/state/history.h"

const char *const release_answer_names[N_RELEASE_ANSWERS] = {
    [RELEASE_FRESH] = "Fresh",
    [RELEASE_CLEANED] = "Cleaned",
    [RELEASE_NOT_CLEANED] = "NotCleaned",
};

const char *const release_state_names[N_RELEASE_STATES] = {
    [RELEASE_UNKNOWN] = "unknown", [RELEASE_NONE] = "none",         [RELEASE_ANSWERING] = "answering",
    [RELEASE_DONE] = "done",       [RELEASE_REPLACED] = "replaced",
};

const char *const target_state_names[N_TARGET_STATES] = {
    [TARGET_UNTOUCHED] = "untouched",   [TARGET_HOOK] = "hook",           [TARGET_HOOKED] = "hooked",
    [TARGET_SIGNALLING] = "signalling", [TARGET_SIGNALLED] = "signalled",
};

const char *const restart_state_names[N_RESTART_STATES] = {
    [RESTART_IDLE] = "idle",       [RESTART_RECORDING] = "recording", [RESTART_STOPPING] = "stopping",
    [RESTART_HOLDING] = "holding", [RESTART_STARTING] = "starting",
};

const char *const recycle_state_names[N_RECYCLE_STATES] = {
    [RECYCLE_IDLE] = "idle",
    [RECYCLE_RECORDING] = "recording",
    [RECYCLE_WIPING] = "wiping",
    [RECYCLE_THAWING] = "thawing",
    [RECYCLE_STOPPING_SANDBOX] = "stopping-sandbox",
    [RECYCLE_STARTING] = "starting",
};

const char *const eviction_state_names[N_EVICTION_STATES] = {
    [EVICTION_IDLE] = "idle",
    [EVICTION_RECORDING] = "recording",
    [EVICTION_SENDING] = "sending",
    [EVICTION_OPEN] = "open",
};

void target_done(Target *target) {
    free(target->name);
    free(target->id);
}

void restart_done(Restart *restart) {
    free(restart->origin);
    free(restart->token);
    free(restart->detail);
    FOREACH(target, restart->targets, restart->n_targets)
        target_done(target);
    free(restart->targets);
    *restart = (Restart){0};
}

void recycle_done(Recycle *recycle) {
    free(recycle->origin);
    free(recycle->token);
    free(recycle->sandbox_id);
    strv_done(&recycle->runs);
    strv_done(&recycle->kept);
    *recycle = (Recycle){0};
}

void eviction_done(Eviction *eviction) {
    free(eviction->origin);
    free(eviction->detail);
    *eviction = (Eviction){0};
}

void history_done(History *history) {
    FOREACH(container, history->containers, history->n_containers) {
        free(container->name);
        free(container->run.id);
        free(container->run.sandbox_id);
        free(container->oom.id);
        free(container->oom.judged_id);
        diagnosis_done(&container->oom.diagnosis);
        free(container->pending.id);
        free(container->start_check.obstacle);
    }
    free(history->containers);
    free(history->sandbox.id);
    exits_done(&history->exits);
    FOREACH(log, history->saved_logs.logs, history->saved_logs.n_logs)
        free(log->id);
    free(history->saved_logs.logs);
    labels_done(&history->admission.labels);
    free(history->requests.restart_done);
    free(history->requests.release_exempt);
    free(history->release.token);
    free(history->member.group);
    free(history->member.former_group);
    restart_done(&history->restart);
    recycle_done(&history->recycle);
    free(history->doubt.token);
    free(history->doubt.why);
    free(history->doubt.origin);
    free(history->doubt.rule_why);
    eviction_done(&history->eviction);
    free(history->start_check.obstacle);
    free(history->quota.obstacle);
    free(history->standstill.obstacle);
    *history = (History){0};
}

ContainerHistory *history_container(const History *history, const char *name) {
    FOREACH(container, history->containers, history->n_containers)
        if (streq(container->name, name))
            return container;
    return NULL;
}

ContainerHistory *history_ensure_container(History *history, const char *name) {
    ContainerHistory *container = history_container(history, name);

    if (!container) {
        container = APPEND(history->containers, history->n_containers);
        container->name = xstrdup(name);
    }
    return container;
}

bool history_is_restarting(const History *history) {
    return history->restart.state != RESTART_IDLE || history->recycle.state != RECYCLE_IDLE;
}

Target *restart_target(const Restart *restart, const char *id) {
    FOREACH(target, restart->targets, restart->n_targets)
        if (streq(target->id, id))
            return target;
    return NULL;
}

bool restart_has_begun(const Restart *restart) {
    return restart->state > RESTART_RECORDING;
}

bool restart_is_excused(const Restart *restart) {
    return cause_has(restart->cause, CAUSE_IS_PLANNED) &&
           !(cause_has(restart->cause, CAUSE_IS_AUTOMATIC) && restart->was_unhealthy);
}

bool restart_is_stopping(const Restart *restart, const char *id) {
    return restart_has_begun(restart) && restart_target(restart, id);
}

Trouble history_trouble(const History *history) {
    Trouble trouble = exits_trouble(&history->exits);

    if (history->ooms.last_usec > trouble.usec)
        return (Trouble){CAUSE_OOM, history->ooms.last_usec};
    return trouble;
}

const ContainerHistory *history_last_oom(const History *history) {
    static const ContainerHistory none;
    const ContainerHistory *last = &none;

    FOREACH(container, history->containers, history->n_containers)
        if (container->oom.usec > last->oom.usec)
            last = container;
    return last;
}

bool history_ran_since_boot(const History *history) {
    FOREACH(container, history->containers, history->n_containers)
        if (container->run.id && container->run.expected.stop != STOP_REBOOT)
            return history->admission.admitted;
    return false;
}

Cause recycle_cause(const Recycle *recycle) {
    return recycle->token ? CAUSE_RELEASE : recycle->cause;
}

bool recycle_has_begun(const Recycle *recycle) {
    return recycle->state > RECYCLE_RECORDING;
}

bool recycle_is_ending_tenancy(const Recycle *recycle) {
    return recycle_has_begun(recycle) && cause_has(recycle_cause(recycle), CAUSE_ENDS_TENANCY);
}

bool recycle_is_repeating_wipe(const History *history) {
    return history->upsets.n > 0 && history->doubt.origin;
}

bool recycle_may_be_frozen(const Recycle *recycle) {
    return recycle->state == RECYCLE_WIPING || recycle->state == RECYCLE_THAWING;
}

/* Before format version 3, only the pod as a whole had the date from which its OOM kills count. */
static void attribute_old_ooms(History *history) {
    ContainerHistory *last = history_container(history, history_last_oom(history)->name);

    FOREACH(container, history->containers, history->n_containers)
        if (container->oom.counted_usec != 0)
            return;
    if (last)
        last->oom.counted_usec = history->ooms.since_usec;
}

void history_resume(History *history) {
    Restart *restart = &history->restart;
    Recycle *recycle = &history->recycle;
    Eviction *eviction = &history->eviction;

    if (restart->state == RESTART_RECORDING)
        restart->state = RESTART_STOPPING;
    FOREACH(target, restart->targets, restart->n_targets)
        target->state = target->kill_usec != 0 ? TARGET_SIGNALLED : TARGET_HOOKED;
    FOREACH(target, restart->targets, restart->n_targets)
        if (target->state == TARGET_SIGNALLED)
            restart->send_by_usec = USEC_INFINITY;

    /* Only the process that began a wipe knows how far it got. */
    if (recycle->state == RECYCLE_RECORDING || recycle->state == RECYCLE_WIPING)
        recycle->state = RECYCLE_THAWING;

    if (eviction->cause != CAUSE_NONE) {
        eviction->state = EVICTION_OPEN;
        eviction->open_usec = MAX(eviction->recorded_usec, 1);
    }
    /* A dry run is nothing but its report. */
    history->deletion.dry_run_is_counted = history->reported.deletion.block == BLOCK_DRY_RUN;
    attribute_old_ooms(history);
}

static void restart_timer(usec_t *since, usec_t now) {
    if (*since != 0)
        *since = now;
}

void history_note_reboot(History *history, usec_t now) {
    FOREACH(container, history->containers, history->n_containers) {
        LastRun *run = &container->run;

        if (run->id && !run->exited) {
            run->exited = true;
            run->exit_code = EXIT_CODE_UNKNOWN;
            run->exited_usec = now;
        }
        /* The file may be older than the last runs before the reboot. */
        run->expected = (ExpectedStop){STOP_REBOOT, now};
    }
    FOREACH(exit, history->exits.items, history->exits.n)
        if (exit_is_open(exit))
            exit->stop = STOP_REBOOT;
    string_set(&history->sandbox.id, NULL);
    history->sandbox.expected = (ExpectedStop){0};

    if (history->member.has_generation && history->member.ran_usec != 0)
        history->member.behind_usec = now;
    history->health.ready_since_usec = 0;
    restart_timer(&history->health.covered_since_usec, now);
    restart_timer(&history->health.unhealthy_since_usec, now);
}
