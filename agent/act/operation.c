#include "agent/act/operation.h"

#include "agent/base/crash.h"
#include "agent/runtime/runtime.h"
#include "agent/wipe/wipe.h"

#define RETRY_FIRST_USEC (100 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (10 * USEC_PER_SEC)

static const struct {
    const char *name;
    void (*start)(Operation *operation);
    bool changes_runtime;
} kinds[N_STEP_KINDS] = {
    [STEP_CONFIRM] = {"confirm", step_confirm, false}, [STEP_EVICT] = {"evict", step_evict, false},
    [STEP_HOOK] = {"hook", step_hook, false},          [STEP_STOP] = {"stop", step_stop, true},
    [STEP_REMOVE] = {"remove", step_remove, true},     [STEP_WIPE] = {"wipe", step_wipe, true},
    [STEP_THAW] = {"thaw", step_thaw, false},          [STEP_STOP_SANDBOX] = {"stop-sandbox", step_stop_sandbox, true},
};

static void operation_free(Operation *operation) {
    bool may_be_frozen = operation->child;
    Error error;

    api_cancel(&operation->api);
    cri_cancel(&operation->cri);
    http_cancel(&operation->http);
    child_cancel(&operation->child);
    if (may_be_frozen)
        (void)wipe_thaw(operation->entry->ref.runtime_uid, &error);

    LIST_REMOVE(operation, link);
    free(operation->step.id);
    free(operation);
}

void operations_cancel(Entry *entry) {
    while (!LIST_EMPTY(&entry->operations))
        operation_free(LIST_FIRST(&entry->operations));
}

void operation_finish(Operation *operation, StepResult result, const char *message) {
    Entry *entry = operation->entry;

    crash_point_at("after", kinds[operation->step.kind].name);
    operation->running = false;
    operation->retry_usec = clock_now() + usec_doubled(RETRY_FIRST_USEC, operation->n_tries++, RETRY_MAX_USEC);
    if (kinds[operation->step.kind].changes_runtime) {
        operation->view_after_usec = clock_now();
        runtime_refresh(entry->manager->runtime, entry->runtime);
    }
    entry_step_finished(entry, &operation->step, result, message);
}

static Operation *operation_ensure(Entry *entry, const Step *step) {
    Operation *operation = NULL;

    LIST_FOREACH(operation, &entry->operations, link)
        if (operation->step.kind == step->kind && streq(operation->step.id, step->id))
            return operation;

    operation = NEW(Operation);
    *operation = (Operation){.entry = entry, .step = {step->kind, xstrdup(step->id), 0}};
    LIST_INSERT_HEAD(&entry->operations, operation, link);
    return operation;
}

static void operation_try(Operation *operation, const Step *step) {
    Entry *entry = operation->entry;
    usec_t now = clock_now();

    if (operation->running || entry->runtime->refreshed_usec < operation->view_after_usec)
        return;
    if (now < operation->retry_usec) {
        timer_advance(&entry->timer, operation->retry_usec - now);
        return;
    }

    crash_point_at("before", kinds[step->kind].name);
    operation->running = true;
    operation->began_usec = now;
    operation->step.timeout_usec = step->timeout_usec;
    kinds[step->kind].start(operation);
}

/* A call that is under way is left to finish even when it is no longer listed: its effect cannot be called back. */
void operations_sync(Entry *entry, const Outcome *outcome) {
    FOREACH(step, outcome->steps, outcome->n_steps) {
        Operation *operation = operation_ensure(entry, step);

        operation->wanted = true;
        operation_try(operation, step);
    }

    for (Operation *operation = LIST_FIRST(&entry->operations), *next = NULL; operation; operation = next) {
        next = LIST_NEXT(operation, link);
        if (operation->wanted || operation->running)
            operation->wanted = false;
        else
            operation_free(operation);
    }
}
