#include "policy/pass/pass.h"

bool pass_is_recorded(const Pass *pass) {
    return pass->facts->recorded_revision == pass->history->revision;
}

Step *pass_step(Pass *pass, StepKind kind, const char *id) {
    Step *step = APPEND(pass->outcome->steps, pass->outcome->n_steps);

    *step = (Step){.kind = kind, .id = xstrdup(id)};
    return step;
}

/* Like an eviction, an edit does not outlive its evidence. The rule then runs again. */
void pass_edit(Pass *pass, SharedCopy *copy, Edit edit) {
    edit.lapses_usec = pass->now + FRESH_READ_MAX_AGE_USEC;
    shared_edit(copy, &edit);
    pass_wake_at(pass, edit.lapses_usec);
}

void intent_keep_waiting(const Pass *pass, Intent *intent) {
    Block said = pass->history->gate.deletion.block;

    if (intent == &pass->outcome->deletion && blocks[said].flags == 0 && said != BLOCK_STATE_UNWRITABLE)
        intent->block = said;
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

void pass_read_anew(Pass *pass) {
    FOREACH(step, pass->outcome->steps, pass->outcome->n_steps)
        if (step->kind == STEP_CONFIRM)
            return;
    pass_step(pass, STEP_CONFIRM, NULL);
}
