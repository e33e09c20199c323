/* The logs that are saved before an action destroys them, and those that must not be. */
#include "policy/actions/save-logs.h"

#include "policy/pass/progress.h"
#include "policy/triggers/cleaning.h"
#include "policy/triggers/release.h"

/* An action waits no longer than this for a log, whatever the disk does. */
#define SAVE_PATIENCE_USEC (2 * USEC_PER_SEC)
/* The log of a container that still runs goes on growing while an eviction is refused. */
#define RUNNING_LOG_FRESH_USEC USEC_PER_MINUTE

static bool policy_may_release(const Policy *policy) {
    FOREACH(section, policy->rules, policy->n_rules)
        if ((*section)->rule.action == RULE_RELEASE)
            return true;
    return policy->allows_release;
}

static void observe_tenancy(Pass *pass) {
    SavedLogs *saved_logs = &pass->history->saved_logs;
    const char *token = release_token_shown(pass);
    bool by_token = release_is_pending(pass) || release_is_refused(pass);
    bool is_open = by_token || cleaning_exit_has_released(pass);
    uint64_t hash = is_open ? string_hash(by_token ? token : "an exit") : 0;
    bool was_missed = token && saved_logs->released_usec == 0 && !streq(token, pass->history->requests.release_exempt);

    if ((is_open && hash != saved_logs->open_token_hash) || was_missed) {
        saved_logs->released_usec = pass->now;
        pass->outcome->forget_logs = true;
    }
    if (recycle_is_ending_tenancy(&pass->history->recycle) && recycle_may_be_frozen(&pass->history->recycle))
        saved_logs->released_usec = pass->now;
    saved_logs->open_token_hash = hash;
    saved_logs->may_be_released = policy_may_release(pass->policy) && !pod_is_ending(pass);
}

void save_logs_observe(Pass *pass) {
    SavedLogs *saved_logs = &pass->history->saved_logs;

    observe_tenancy(pass);
    for (size_t i = saved_logs->n_logs; i-- > 0;)
        if (!runtime_view_find(pass->runtime, saved_logs->logs[i].id)) {
            free(saved_logs->logs[i].id);
            REMOVE(saved_logs->logs, saved_logs->n_logs, &saved_logs->logs[i]);
        }
}

void save_logs_pod_gone(History *history, Outcome *outcome) {
    outcome->forget_logs = history->saved_logs.may_be_released && !history->deletion.accepted;
    history->saved_logs.may_be_released = false;
}

static SavedLog *find_log(const SavedLogs *saved_logs, const char *id) {
    FOREACH(log, saved_logs->logs, saved_logs->n_logs)
        if (streq(log->id, id))
            return log;
    return NULL;
}

static bool may_be_saved(const Pass *pass, const Instance *instance) {
    const SavedLogs *saved_logs = &pass->history->saved_logs;

    if (pass->policy->keep_log_lines == 0 || isempty(instance->log_path))
        return false;
    return saved_logs->open_token_hash == 0 && pass->history->recycle.state == RECYCLE_IDLE &&
           instance->created_usec > saved_logs->released_usec;
}

bool save_logs_of_run(Pass *pass, const Instance *instance) {
    SavedLogs *saved_logs = &pass->history->saved_logs;
    SavedLog *log = find_log(saved_logs, instance->id);
    bool runs = instance->state == INSTANCE_RUNNING;

    if (!may_be_saved(pass, instance))
        return true;
    if (!log) {
        log = APPEND(saved_logs->logs, saved_logs->n_logs);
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

/* A container that misses a deadline without ever exiting has failed too. */
static bool run_is_overdue(const Pass *pass, const Instance *instance) {
    const Container *container = pod_container(pass->pod, instance->name);

    return pass->history->health.overdue != CAUSE_NONE && instance->state == INSTANCE_RUNNING && container &&
           !container->ready;
}

bool save_logs_of_pod(Pass *pass) {
    bool all_saved = true;

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (run_has_failed(pass, instance) || run_is_overdue(pass, instance))
            all_saved &= save_logs_of_run(pass, instance);
    return all_saved;
}

void save_logs_step_finished(Pass *pass, const Step *step, StepResult result, const char *message) {
    SavedLog *log = find_log(&pass->history->saved_logs, step->id);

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
