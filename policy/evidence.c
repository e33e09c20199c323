/* The logs that are saved before an action destroys them, and those that must not be. */
#include "policy/pass.h"

/* An action waits no longer than this for a log, whatever the disk does. */
#define SAVE_PATIENCE_USEC (2 * USEC_PER_SEC)
/* The log of a container that still runs goes on growing while an eviction is refused. */
#define RUNNING_LOG_FRESH_USEC USEC_PER_MINUTE

static void observe_tenancy(Pass *pass) {
    Evidence *evidence = &pass->history->evidence;
    const char *token = release_token_shown(pass);
    bool is_open = release_is_pending(pass) || release_is_refused(pass);
    uint64_t hash = is_open ? string_hash(token) : 0;
    bool was_missed = token && evidence->released_usec == 0 && !streq(token, pass->history->requests.release_exempt);

    if ((is_open && hash != evidence->open_token_hash) || was_missed) {
        evidence->released_usec = pass->now;
        pass->outcome->forget_logs = true;
    }
    if (pass->history->recycle.state == RECYCLE_WIPING)
        evidence->released_usec = pass->now;
    evidence->open_token_hash = hash;
}

void evidence_observe(Pass *pass) {
    Evidence *evidence = &pass->history->evidence;

    observe_tenancy(pass);
    for (size_t i = evidence->n_logs; i-- > 0;)
        if (!runtime_view_find(pass->runtime, evidence->logs[i].id)) {
            free(evidence->logs[i].id);
            REMOVE(evidence->logs, evidence->n_logs, &evidence->logs[i]);
        }
}

static SavedLog *find_log(const Evidence *evidence, const char *id) {
    FOREACH(log, evidence->logs, evidence->n_logs)
        if (streq(log->id, id))
            return log;
    return NULL;
}

static bool may_be_saved(const Pass *pass, const Instance *instance) {
    const Evidence *evidence = &pass->history->evidence;

    if (pass->policy->keep_log_lines == 0 || isempty(instance->log_path))
        return false;
    return evidence->open_token_hash == 0 && pass->history->recycle.state == RECYCLE_IDLE &&
           instance->created_usec > evidence->released_usec;
}

static bool save_log(Pass *pass, const Instance *instance) {
    Evidence *evidence = &pass->history->evidence;
    SavedLog *log = find_log(evidence, instance->id);
    bool runs = instance->state == INSTANCE_RUNNING;

    if (!may_be_saved(pass, instance))
        return true;
    if (!log) {
        log = APPEND(evidence->logs, evidence->n_logs);
        *log = (SavedLog){.id = xstrdup(instance->id), .asked_usec = pass->now, .was_running = runs};
    } else if (log->done && log->was_running && (!runs || log->asked_usec + RUNNING_LOG_FRESH_USEC <= pass->now))
        *log = (SavedLog){.id = log->id, .asked_usec = pass->now, .was_running = runs};
    if (log->done)
        return true;

    usec_t overdue = log->asked_usec + SAVE_PATIENCE_USEC;
    pass_debug(pass, "Saving the log of container %s.", instance->name);
    pass_step(pass, STEP_SAVE_LOG, instance->id);
    pass_wake_at(pass, overdue);
    return pass->now >= overdue;
}

static bool run_has_failed(const Pass *pass, const Instance *instance) {
    const Exit *exit = exits_find(&pass->history->exits, instance->id);
    const ContainerHistory *past = history_container(pass->history, instance->name);

    if (exit && exit_verdict(exit) == VERDICT_FAILURE)
        return true;
    return past && streq(past->oom.id, instance->id);
}

bool evidence_save_run(Pass *pass, const Instance *instance) {
    return !run_has_failed(pass, instance) || save_log(pass, instance);
}

/* A container that misses a deadline without ever exiting has failed too. */
static bool run_is_overdue(const Pass *pass, const Instance *instance) {
    const Container *container = pod_container(pass->pod, instance->name);

    return pass->history->health.overdue != CAUSE_NONE && instance->state == INSTANCE_RUNNING && container &&
           !container->ready;
}

bool evidence_save_pod(Pass *pass) {
    bool all_saved = true;

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (run_has_failed(pass, instance) || run_is_overdue(pass, instance))
            all_saved &= save_log(pass, instance);
    return all_saved;
}

void evidence_step_finished(Pass *pass, const Step *step, StepResult result, const char *message) {
    SavedLog *log = find_log(&pass->history->evidence, step->id);

    if (!log || result == STEP_DROPPED)
        return;
    log->done = true;
    if (result == STEP_DONE)
        return;

    Notice *notice = outcome_notice(pass->outcome, EVENT_ACTION_FAILED,
                                    "A container's log could not be saved, and the action goes on: %s", message);
    notice->reason = "SaveLog";
    notice->container_id = xstrdup(step->id);
}
