#include "policy/pass/outcome.h"

#include "basic/timespan.h"

const char *const step_names[N_STEP_KINDS] = {
    [STEP_CONFIRM] = "confirm",
    [STEP_CHECK_ORDER] = "check-order",
    [STEP_CHECK_START] = "check-start",
    [STEP_CHECK_QUOTA] = "check-quota",
    [STEP_CHECK_SERVICES] = "check-services",
    [STEP_CHECK_STANDSTILL] = "check-standstill",
    [STEP_PROBE_EVICTION] = "probe-eviction",
    [STEP_CORDON] = "cordon",
    [STEP_EVICT] = "evict",
    [STEP_HOOK] = "hook",
    [STEP_STOP] = "stop",
    [STEP_REMOVE] = "remove",
    [STEP_WIPE] = "wipe",
    [STEP_THAW] = "thaw",
    [STEP_STOP_SANDBOX] = "stop-sandbox",
    [STEP_CHECK_DEVICES] = "check-devices",
    [STEP_SAVE_LOG] = "save-log",
};

void outcome_done(Outcome *outcome) {
    FOREACH(notice, outcome->notices, outcome->n_notices) {
        free(notice->origin);
        free(notice->container);
        free(notice->container_id);
        free(notice->log_path);
        free(notice->killed_by);
        free(notice->message);
    }
    free(outcome->notices);
    FOREACH(step, outcome->steps, outcome->n_steps)
        free(step->id);
    free(outcome->steps);
    free(outcome->patch.ready.message);
    free(outcome->patch.healthy.message);
    free(outcome->patch.recycled.message);
    free(outcome->patch.restarted);
    free(outcome->patch.released);
    free(outcome->debug);
    *outcome = (Outcome){0};
}

bool status_patch_is_empty(const StatusPatch *patch) {
    return patch->ready.status == TRUTH_ABSENT && patch->healthy.status == TRUTH_ABSENT &&
           patch->recycled.status == TRUTH_ABSENT && !patch->restarted && !patch->released && !patch->remove_released &&
           patch->sync == 0 && !patch->remove_sync && patch->generation == 0 && !patch->remove_generation;
}

/* A pod that has begun to terminate since, or has a new token, is neither answered nor called reusable.
 * Ready is the kubelet's condition, whose newer word must stand. */
bool status_patch_needs_version(const StatusPatch *patch) {
    return patch->remove_released || patch->released || patch->recycled.status == TRUTH_TRUE ||
           patch->ready.status == TRUTH_TRUE;
}

Notice *outcome_notice(Outcome *outcome, Event event, const char *format, ...) {
    Notice *notice = APPEND(outcome->notices, outcome->n_notices);
    va_list arguments;

    va_start(arguments, format);
    notice->message = xvasprintf(format, arguments);
    va_end(arguments);
    notice->event = event;
    return notice;
}

void notice_set_action(Notice *notice, Action action, Cause cause, const char *origin) {
    notice->action = action;
    notice->cause = cause;
    notice->reason = causes[cause].name;
    string_set(&notice->origin, origin);
}

static char *format_with(const Notice *notice, const char *more) {
    char *text = xstrdup(notice->message);

    if (more)
        string_extend(&text, " ", "%s", more);
    if (notice->action != ACTION_NONE && notice->origin)
        string_extend(&text, " ", "[%s: %s]", action_names[notice->action], notice->origin);
    return text;
}

char *notice_format(const Notice *notice) {
    return format_with(notice, notice->for_operator);
}

char *notice_format_event(const Notice *notice, const char *node) {
    _cleanup_free_ char *where = xasprintf("Node: %s.", node);

    return format_with(notice, where);
}

const char *notice_event_reason(const Notice *notice) {
    if (!notice->dry_run || !event_is_action(notice->event))
        return event_names[notice->event];
    return notice->event == EVENT_DELETED ? "WouldDelete" : "WouldRestart";
}

void notice_set_exit(Notice *notice, const Exit *exit) {
    if (!exit || !exit->container)
        return;
    string_set(&notice->container, exit->container);
    string_set(&notice->container_id, exit->id);
    string_set(&notice->killed_by, exit_killed_by(exit));
    notice->has_exit_code = exit->code != EXIT_CODE_UNKNOWN;
    notice->exit_code = (int32_t)exit->code;
    notice->has_run_time = exit->ran;
    notice->run_usec = exit->run_usec;
    notice->signal = exit->signal;
    notice->oom_scope = exit->oom_scope;
    notice->memory = exit->memory;
}

void notice_add_finding(Notice *notice, Finding finding) {
    notice->diagnosis = finding.diagnosis.kind;
    message_add_remedy(&notice->message, finding.diagnosis.kind, finding.oom_scope);
}

void notice_set_rule(Notice *notice, const RuleMatch *match, const Exit *exit) {
    string_set(&notice->origin, match->origin);
    notice->ends_tenancy = match->action == RULE_RELEASE;
    if (rule_guesses_signal(match, exit))
        string_extend(&notice->message, " ", "The kernel has not told the signal, so the rule goes by the exit code.");
}

void notice_add_time(Notice *notice, const char *what, usec_t when, usec_t now) {
    if (when > now && when != USEC_INFINITY)
        string_extend(&notice->message, " ", "%s in %s.", what, FORMAT_SPAN(span_round(when - now)));
}

void outcome_verdict(const Outcome *outcome, const Policy *policy, usec_t now, Notice *notice) {
    const Intent *deletion = &outcome->deletion, *restart = &outcome->restart;

    notice->action = ACTION_NONE;
    notice->dry_run = policy->dry_run;
    if (cause_has(deletion->cause, CAUSE_IS_AUTOMATIC)) {
        notice->action = ACTION_DELETE;
        string_set(&notice->origin, deletion->origin);
        notice_add_time(notice, "Unless the pod recovers, its deletion is due", deletion->due_usec, now);
    } else if (cause_has(restart->cause, CAUSE_IS_AUTOMATIC) && !cause_has(restart->cause, CAUSE_IS_PLANNED)) {
        notice->action = ACTION_RESTART;
        string_set(&notice->origin, restart->origin);
        notice_add_time(notice, "A restart in place is due", restart->due_usec, now);
    }
}

void condition_want(ConditionPatch *patch, const Condition *current, Truth status, const char *reason,
                    const char *message) {
    if (current->status == status && streq(current->reason, reason))
        return;
    patch->status = status;
    patch->reason = reason;
    string_set(&patch->message, message);
}
