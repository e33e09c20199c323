#include "policy/pass/pass.h"

Pass pass_make(const Facts *facts, History *history, DeleteLimiter *limiter, Outcome *outcome) {
    return (Pass){
        .facts = facts,
        .pod = facts->pod,
        .runtime = facts->runtime,
        .policy = facts->policy,
        .now = facts->now,
        .history = history,
        .limiter = limiter,
        .outcome = outcome,
    };
}

bool pass_is_recorded(const Pass *pass) {
    return pass->facts->recorded_revision == pass->history->revision;
}

usec_t pass_fresh_until(const Pass *pass) {
    return pass->facts->confirmed_usec + FRESH_READ_MAX_AGE_USEC;
}

Step *pass_step(Pass *pass, StepKind kind, const char *id) {
    Step *step = APPEND(pass->outcome->steps, pass->outcome->n_steps);

    *step = (Step){.kind = kind, .id = xstrdup(id)};
    return step;
}

void pass_ask(Pass *pass, StepKind kind) {
    FOREACH(step, pass->outcome->steps, pass->outcome->n_steps)
        if (step->kind == kind)
            return;
    pass_step(pass, kind, NULL);
}

/* Like an eviction, an edit does not outlive the reading that it rests on. It is then decided anew. */
void pass_edit(Pass *pass, SharedCopy *copy, Edit edit) {
    edit.lapses_usec = pass->now + FRESH_READ_MAX_AGE_USEC;
    shared_edit(copy, &edit);
    pass_wake_at(pass, edit.lapses_usec);
}

void pass_wake_at(Pass *pass, usec_t when) {
    usec_t *wake = &pass->outcome->wake_usec;

    if (when > pass->now && when != USEC_INFINITY && (*wake == 0 || when < *wake))
        *wake = when;
}

void pass_debug(Pass *pass, const char *format, ...) {
    va_list arguments;

    if (!pass->facts->node.debug)
        return;
    va_start(arguments, format);
    _cleanup_free_ char *line = xvasprintf(format, arguments);
    va_end(arguments);
    string_extend(&pass->outcome->debug, " ", "%s", line);
}
