#include "agent/driver/step-queue.h"

#define RETRY_FIRST_USEC (100 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (10 * USEC_PER_SEC)

const char *const drop_messages[N_DROP_REASONS] = {
    [DROP_UNLISTED] = "it is no longer wanted",
    [DROP_RECALLED] = "it was recalled",
    [DROP_TOO_OLD] = "its evidence has grown too old",
    [DROP_RELEASED] = "the pod was released",
};

static const struct {
    bool only_reads, changes_runtime;
} kinds[N_STEP_KINDS] = {
    [STEP_CONFIRM] = {.only_reads = true},           [STEP_CHECK_ORDER] = {.only_reads = true},
    [STEP_CHECK_START] = {.only_reads = true},       [STEP_CHECK_SERVICES] = {.only_reads = true},
    [STEP_PROBE_EVICTION] = {.only_reads = true},    [STEP_STOP] = {.changes_runtime = true},
    [STEP_REMOVE] = {.changes_runtime = true},       [STEP_WIPE] = {.changes_runtime = true},
    [STEP_STOP_SANDBOX] = {.changes_runtime = true}, [STEP_SAVE_LOG] = {.only_reads = true},
    [STEP_CHECK_DEVICES] = {.only_reads = true},     [STEP_CHECK_STANDSTILL] = {.only_reads = true},
    [STEP_CHECK_QUOTA] = {.only_reads = true},
};

bool step_only_reads(StepKind kind) {
    return kinds[kind].only_reads;
}

static usec_t now(const StepQueue *queue) {
    return queue->handlers->now(queue->userdata);
}

static void cancel_try(QueuedStep *queued) {
    if (queued->operation)
        queued->queue->handlers->cancel(TAKE_PTR(queued->operation));
}

static void queued_step_free(QueuedStep *queued) {
    cancel_try(queued);
    LIST_REMOVE(queued, link);
    free(queued->step.id);
    free(queued);
}

void step_queue_finish(QueuedStep *queued, StepResult result, const char *message) {
    const StepQueue *queue = queued->queue;
    _cleanup_free_ char *copy = xstrdup(message); /* it may belong to the try */
    bool has_run = queued->state == QUEUED_STEP_RUNNING;

    if (queue->handlers->note_result)
        queue->handlers->note_result(queue->userdata, queued, result, copy);
    cancel_try(queued);
    queued->state = QUEUED_STEP_FINISHED;
    if (has_run)
        queued->retry_usec = now(queue) + usec_doubled(RETRY_FIRST_USEC, queued->n_tries++, RETRY_MAX_USEC);
    if (has_run && kinds[queued->step.kind].changes_runtime) {
        queued->view_after_usec = now(queue);
        queue->handlers->refresh_view(queue->userdata);
    }
    queue->finished(queue->finished_userdata, queued, result, copy);
}

static bool can_be_dropped(const QueuedStep *queued) {
    if (queued->state != QUEUED_STEP_RUNNING)
        return queued->state == QUEUED_STEP_WAITING;
    return queued->operation && queued->queue->handlers->is_unsent(queued->operation);
}

static void drop(QueuedStep *queued, DropReason reason) {
    if (can_be_dropped(queued))
        step_queue_finish(queued, STEP_DROPPED, drop_messages[reason]);
}

static void check_send_by(QueuedStep *queued, usec_t time) {
    usec_t send_by = queued->step.send_by_usec;

    if (send_by == 0 || queued->state == QUEUED_STEP_FINISHED)
        return;
    if (time >= send_by)
        drop(queued, DROP_TOO_OLD);
    else
        queued->queue->handlers->expire_at(queued->queue->userdata, send_by);
}

static bool steps_are_same(const Step *a, const Step *b) {
    return a->kind == b->kind && streq(a->id, b->id);
}

static QueuedStep *queued_step_find(const StepQueue *queue, const Step *step) {
    QueuedStep *queued = NULL;

    LIST_FOREACH(queued, &queue->steps, link)
        if (steps_are_same(&queued->step, step))
            break;
    return queued;
}

static QueuedStep *queued_step_new(StepQueue *queue, const Step *step) {
    QueuedStep *queued = NEW(QueuedStep);

    *queued = (QueuedStep){.queue = queue, .step = {.kind = step->kind, .id = xstrdup(step->id)}};
    LIST_INSERT_HEAD(&queue->steps, queued, link);
    return queued;
}

/* Returns when it is to be tried again. A newer view comes with a list of its own. */
static usec_t try_step(QueuedStep *queued, const Step *step) {
    const StepQueue *queue = queued->queue;
    usec_t time = now(queue);

    if (queued->state == QUEUED_STEP_RUNNING)
        return USEC_INFINITY;

    queued->state = QUEUED_STEP_WAITING;
    queued->step.timeout_usec = step->timeout_usec;
    queued->step.send_by_usec = step->send_by_usec;
    check_send_by(queued, time);
    if (queued->state == QUEUED_STEP_FINISHED || queue->handlers->view_usec(queue->userdata) < queued->view_after_usec)
        return USEC_INFINITY;
    if (time < queued->retry_usec)
        return queued->retry_usec;

    queued->state = QUEUED_STEP_RUNNING;
    queued->began_usec = time;
    /* Its reading of the containers can come after its result. */
    if (step->kind == STEP_CONFIRM)
        queued->view_after_usec = time;
    queue->handlers->start(queue->userdata, queued);
    return USEC_INFINITY;
}

static bool is_listed(const QueuedStep *queued, const Step *steps, size_t n_steps) {
    FOREACH(step, steps, n_steps)
        if (steps_are_same(step, &queued->step))
            return true;
    return false;
}

usec_t step_queue_sync(StepQueue *queue, const Step *steps, size_t n_steps) {
    usec_t next_try = USEC_INFINITY;

    for (QueuedStep *queued = LIST_FIRST(&queue->steps), *next = NULL; queued; queued = next) {
        next = LIST_NEXT(queued, link);
        if (is_listed(queued, steps, n_steps))
            continue;
        drop(queued, DROP_UNLISTED);
        if (queued->state == QUEUED_STEP_FINISHED)
            queued_step_free(queued);
    }

    FOREACH(step, steps, n_steps) {
        QueuedStep *queued = queued_step_find(queue, step);
        usec_t again = try_step(queued ? queued : queued_step_new(queue, step), step);

        next_try = MIN(next_try, again);
    }
    return next_try;
}

void step_queue_confirmed(StepQueue *queue, bool ok, const char *message) {
    QueuedStep *queued = queued_step_find(queue, &(Step){.kind = STEP_CONFIRM});

    if (queued && queued->state == QUEUED_STEP_RUNNING)
        step_queue_finish(queued, ok ? STEP_DONE : STEP_FAILED, message);
}

void step_queue_expire(StepQueue *queue) {
    QueuedStep *queued = NULL;

    LIST_FOREACH(queued, &queue->steps, link)
        check_send_by(queued, now(queue));
}

void step_queue_recall(StepQueue *queue) {
    QueuedStep *queued = NULL;

    LIST_FOREACH(queued, &queue->steps, link)
        if (!step_only_reads(queued->step.kind))
            drop(queued, DROP_RECALLED);
}

void step_queue_stop_saving(StepQueue *queue) {
    QueuedStep *queued = NULL;

    LIST_FOREACH(queued, &queue->steps, link)
        if (queued->step.kind == STEP_SAVE_LOG && queued->state == QUEUED_STEP_RUNNING)
            step_queue_finish(queued, STEP_DROPPED, drop_messages[DROP_RELEASED]);
}

void step_queue_clear(StepQueue *queue) {
    for (QueuedStep *queued = LIST_FIRST(&queue->steps), *next = NULL; queued; queued = next) {
        next = LIST_NEXT(queued, link);
        queued_step_free(queued);
    }
}
