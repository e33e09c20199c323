#include "agent/act/executor.h"

#include "agent/act/operation.h"
#include "agent/base/crash.h"
#include "agent/base/journal.h"
#include "agent/wipe/wipe.h"

#define RETRY_FIRST_USEC (100 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (10 * USEC_PER_SEC)

static void step_confirm(Operation *operation) {
    const ExecutorHandlers *handlers = &operation->executor->handlers;

    operation->view_after_usec = operation->began_usec;
    handlers->confirm(handlers->userdata);
}

static const struct {
    void (*start)(Operation *operation);
    bool only_reads, changes_runtime;
} kinds[N_STEP_KINDS] = {
    [STEP_CONFIRM] = {.start = step_confirm, .only_reads = true},
    [STEP_CHECK_ORDER] = {.start = step_check_order, .only_reads = true},
    [STEP_PROBE_EVICTION] = {.start = step_probe_eviction, .only_reads = true},
    [STEP_EVICT] = {.start = step_evict},
    [STEP_HOOK] = {.start = step_hook},
    [STEP_STOP] = {.start = step_stop, .changes_runtime = true},
    [STEP_REMOVE] = {.start = step_remove, .changes_runtime = true},
    [STEP_WIPE] = {.start = step_wipe, .changes_runtime = true},
    [STEP_THAW] = {.start = step_thaw},
    [STEP_STOP_SANDBOX] = {.start = step_stop_sandbox, .changes_runtime = true},
    [STEP_SAVE_LOG] = {.start = step_save_log, .only_reads = true},
};

Subject operation_subject(const Operation *operation) {
    const ExecutorHandlers *handlers = &operation->executor->handlers;

    return handlers->subject(handlers->userdata);
}

static void operation_cancel(Operation *operation) {
    Error error;

    api_cancel(&operation->api);
    peers_cancel(&operation->peers);
    cri_cancel(&operation->cri);
    http_cancel(&operation->http);
    child_cancel(&operation->child);
    timer_stop(&operation->send_by_timer);
    /* A child that was killed has not thawed the pod. */
    if (operation->frozen_uid)
        (void)wipe_thaw(operation->frozen_uid, &error);
    string_set(&operation->frozen_uid, NULL);
    string_set(&operation->failure, NULL);
    operation->n_redirects = 0;
}

static void operation_free(Operation *operation) {
    operation_cancel(operation);
    timer_done(&operation->send_by_timer);
    LIST_REMOVE(operation, link);
    free(operation->step.id);
    free(operation);
}

void operation_finish(Operation *operation, StepResult result, const char *message) {
    const ExecutorHandlers *handlers = &operation->executor->handlers;
    _cleanup_free_ char *copy = xstrdup(message);
    StepKind kind = operation->step.kind;
    bool has_run = operation->state == OPERATION_RUNNING;

    if (result != STEP_DROPPED)
        crash_point_at("after", step_names[kind]);
    if (result != STEP_DONE)
        journal_debug(&operation_subject(operation).pod->ref, "The step %s %s: %s", step_names[kind],
                      result == STEP_DROPPED ? "was not sent" : "did not succeed", string_or(copy, "no reason given"));

    operation_cancel(operation);
    operation->state = OPERATION_FINISHED;
    if (has_run)
        operation->retry_usec = clock_now() + usec_doubled(RETRY_FIRST_USEC, operation->n_tries++, RETRY_MAX_USEC);
    if (has_run && kinds[kind].changes_runtime) {
        operation->view_after_usec = clock_now();
        handlers->refresh_view(handlers->userdata);
    }
    handlers->finished(handlers->userdata, &operation->step, result, copy);
}

static bool operation_can_be_dropped(const Operation *operation) {
    if (operation->state != OPERATION_RUNNING)
        return operation->state == OPERATION_WAITING;
    if (operation->api)
        return !api_call_is_sent(operation->api);
    if (operation->cri)
        return !cri_call_is_sent(operation->cri);
    return operation->http && !http_is_sent(operation->http) && operation->n_redirects == 0;
}

static void operation_drop(Operation *operation, const char *why) {
    if (operation_can_be_dropped(operation))
        operation_finish(operation, STEP_DROPPED, why);
}

static void on_send_by(void *userdata) {
    operation_drop(userdata, "its evidence has grown too old");
}

static bool steps_are_same(const Step *a, const Step *b) {
    return a->kind == b->kind && streq(a->id, b->id);
}

static Operation *operation_find(const Executor *executor, const Step *step) {
    Operation *operation = NULL;

    LIST_FOREACH(operation, &executor->operations, link)
        if (steps_are_same(&operation->step, step))
            break;
    return operation;
}

static Operation *operation_new(Executor *executor, const Step *step) {
    Operation *operation = NEW(Operation);

    *operation = (Operation){.executor = executor, .step = {.kind = step->kind, .id = xstrdup(step->id)}};
    timer_init(&operation->send_by_timer, on_send_by, operation);
    LIST_INSERT_HEAD(&executor->operations, operation, link);
    return operation;
}

/* Returns when it is to be tried again. A newer view comes with a list of its own. */
static usec_t operation_try(Operation *operation, const Step *step) {
    usec_t now = clock_now();

    if (operation->state == OPERATION_RUNNING)
        return USEC_INFINITY;

    operation->state = OPERATION_WAITING;
    operation->step.timeout_usec = step->timeout_usec;
    operation->step.send_by_usec = step->send_by_usec;
    if (step->send_by_usec != 0 && now >= step->send_by_usec) {
        on_send_by(operation);
        return USEC_INFINITY;
    }
    if (step->send_by_usec != 0)
        timer_set(&operation->send_by_timer, step->send_by_usec - now);
    if (operation_subject(operation).view_usec < operation->view_after_usec)
        return USEC_INFINITY;
    if (now < operation->retry_usec)
        return operation->retry_usec;

    crash_point_at("before", step_names[step->kind]);
    operation->state = OPERATION_RUNNING;
    operation->began_usec = now;
    kinds[step->kind].start(operation);
    return USEC_INFINITY;
}

static bool is_listed(const Operation *operation, const Step *steps, size_t n_steps) {
    FOREACH(step, steps, n_steps)
        if (steps_are_same(step, &operation->step))
            return true;
    return false;
}

usec_t executor_sync(Executor *executor, const Step *steps, size_t n_steps) {
    usec_t next_try = USEC_INFINITY;

    for (Operation *operation = LIST_FIRST(&executor->operations), *next = NULL; operation; operation = next) {
        next = LIST_NEXT(operation, link);
        if (is_listed(operation, steps, n_steps))
            continue;
        operation_drop(operation, "it is no longer wanted");
        if (operation->state == OPERATION_FINISHED)
            operation_free(operation);
    }

    FOREACH(step, steps, n_steps) {
        Operation *operation = operation_find(executor, step);
        usec_t again = operation_try(operation ? operation : operation_new(executor, step), step);

        next_try = MIN(next_try, again);
    }
    return next_try;
}

void executor_recall(Executor *executor) {
    Operation *operation = NULL;

    LIST_FOREACH(operation, &executor->operations, link)
        if (!kinds[operation->step.kind].only_reads)
            operation_drop(operation, "it was recalled");
}

void executor_stop_saving(Executor *executor) {
    Operation *operation = NULL;

    LIST_FOREACH(operation, &executor->operations, link)
        if (operation->step.kind == STEP_SAVE_LOG && operation->state == OPERATION_RUNNING)
            operation_finish(operation, STEP_DROPPED, "the pod was released");
}

void executor_confirmed(Executor *executor, bool ok, const char *message) {
    Operation *operation = operation_find(executor, &(Step){.kind = STEP_CONFIRM});

    if (operation && operation->state == OPERATION_RUNNING)
        operation_finish(operation, ok ? STEP_DONE : STEP_FAILED, message);
}

Executor *executor_new(Api *api, const CriTransport *runtime, const ExecutorHandlers *handlers) {
    Executor *executor = NEW(Executor);

    *executor = (Executor){.api = api, .runtime = runtime, .handlers = *handlers};
    return executor;
}

void executor_free(Executor *executor) {
    if (!executor)
        return;
    while (!LIST_EMPTY(&executor->operations))
        operation_free(LIST_FIRST(&executor->operations));
    free(executor);
}
