/* One reading at a time, of one pod or of all, so that an older list can never overwrite a newer one. */
#include "agent/runtime/runtime.h"

#include "agent/base/loop.h"
#include "agent/runtime/exit-files.h"
#include "agent/runtime/transport.h"

#define CALL_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define POLL_USEC USEC_PER_SEC
#define RESYNC_USEC (30 * USEC_PER_SEC)
#define RETRY_FIRST_USEC (250 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (5 * USEC_PER_SEC)
/* CRI shows an exit a little after containerd has deleted the task, which is some tens of milliseconds after the exit.
 */
#define EXIT_FALLBACK_USEC (200 * USEC_PER_MSEC)
#define EXIT_RETRY_FIRST_USEC (16 * USEC_PER_MSEC)
#define EXIT_TRIES_MAX 8
/* With no event for the deleted task, the first reading comes when it usually is, and the next ones at that pace. */
#define EXIT_USUAL_USEC (64 * USEC_PER_MSEC)
#define EXIT_USUAL_TRIES 2
/* With more pods than this to read, one list of all is cheaper. */
#define QUEUE_MAX 32
#define LOOKUPS_MAX 512

struct Runtime {
    const char *(*locate)(void *userdata);
    RuntimeHandlers handlers;
    char *name, *version;
    Transport transport;
    PodTable table;

    CriCall *call, *subscription;
    ExitFiles *exit_files;
    bool up, has_events, has_exit_files, is_told_of_exits;
    uint64_t n_failures;
    Timer timer;
    usec_t all_due_usec, subscribe_due_usec;
    TAILQ_HEAD(, RuntimePod) queue;
    size_t n_queued;
    Strv lookups;

    /* The reading under way. */
    RuntimePod *scope; /* NULL for all */
    RuntimePod *cursor;
    usec_t began_usec;
};

static CriRequest request(Runtime *runtime, void (*handler)(void *, const CriReply *)) {
    return (CriRequest){&runtime->transport.cri, &runtime->call, CALL_TIMEOUT_USEC, handler, runtime};
}

static void enqueue(Runtime *runtime, RuntimePod *pod, usec_t delay_usec) {
    usec_t due = clock_monotonic() + delay_usec;

    pod->due_usec = pod->queued ? MIN(pod->due_usec, due) : due;
    if (!pod->queued) {
        TAILQ_INSERT_TAIL(&runtime->queue, pod, queue_link);
        runtime->n_queued++;
    }
    pod->queued = true;
    timer_advance(&runtime->timer, delay_usec);
}

static void dequeue(Runtime *runtime, RuntimePod *pod) {
    if (!pod->queued)
        return;
    TAILQ_REMOVE(&runtime->queue, pod, queue_link);
    runtime->n_queued--;
    pod->queued = false;
    pod->asked_for = true;
}

static RuntimePod *first_in_scope(const Runtime *runtime) {
    return runtime->scope ? runtime->scope : LIST_FIRST(&runtime->table.pods);
}

static RuntimePod *next_in_scope(const Runtime *runtime, const RuntimePod *pod) {
    return runtime->scope ? NULL : LIST_NEXT(pod, link);
}

static RuntimePod *pod_in_scope(Runtime *runtime, const CriPod *name) {
    if (!runtime->scope)
        return table_ensure(&runtime->table, name);
    return table_find(&runtime->table, name) == runtime->scope ? runtime->scope : NULL;
}

static void fail(Runtime *runtime, const char *message) {
    for (RuntimePod *pod = first_in_scope(runtime); pod; pod = next_in_scope(runtime, pod))
        runtime_view_done(&pod->staged);
    runtime->scope = NULL;
    runtime->up = false;
    cri_cancel(&runtime->subscription);
    exit_files_cancel(&runtime->exit_files);
    runtime->subscribe_due_usec = 0;
    runtime->all_due_usec =
        clock_monotonic() + jitter(usec_doubled(RETRY_FIRST_USEC, runtime->n_failures++, RETRY_MAX_USEC));
    timer_set(&runtime->timer, 0);
    runtime->handlers.state(runtime->handlers.userdata, false, message);
}

static void on_event(void *userdata, const CriReply *reply) {
    Runtime *runtime = userdata;

    if (!reply->event_id) {
        runtime->has_events &= reply->error != -EOPNOTSUPP;
        runtime->all_due_usec = 0;
        timer_advance(&runtime->timer, 0);
        return;
    }

    RuntimePod *pod = runtime_find(runtime, reply->event_id);
    if (reply->event_kind == CRI_EVENT_EXITING)
        runtime->handlers.exiting(runtime->handlers.userdata, reply->event_id);
    if (!pod) {
        runtime_look_up(runtime, reply->event_id);
        return;
    }
    if (reply->event_kind != CRI_EVENT_CHANGED) {
        string_set(&pod->exiting_id, reply->event_id);
        pod->n_tries = 0;
    }
    if (reply->event_kind == CRI_EVENT_EXITING)
        enqueue(runtime, pod, EXIT_FALLBACK_USEC);
    else
        enqueue(runtime, pod, reply->event_kind == CRI_EVENT_CHANGED ? 0 : EXIT_RETRY_FIRST_USEC);
}

static void expect_exit(RuntimePod *pod, const char *id) {
    string_set(&pod->exiting_id, id);
    pod->n_tries = EXIT_USUAL_TRIES;
}

static void await_exit(Runtime *runtime, RuntimePod *pod) {
    const Instance *instance = runtime_view_find(&pod->view, pod->exiting_id);
    bool outstanding = instance ? instance->state != INSTANCE_EXITED : streq(pod->view.sandbox_id, pod->exiting_id);

    if (outstanding && pod->n_tries < EXIT_TRIES_MAX)
        enqueue(runtime, pod, usec_doubled(EXIT_RETRY_FIRST_USEC, pod->n_tries++, USEC_INFINITY));
    else
        string_set(&pod->exiting_id, NULL);
}

static void on_exit_file(void *userdata, const char *id, bool is_recorded) {
    Runtime *runtime = userdata;
    RuntimePod *pod = id ? runtime_find(runtime, id) : NULL;

    if (id && !is_recorded)
        runtime->handlers.exiting(runtime->handlers.userdata, id);
    if (pod && is_recorded)
        enqueue(runtime, pod, 0);
    else
        runtime_expect_exit(runtime, id);
}

static const char *describe_waking(const Runtime *runtime) {
    if (runtime->has_events)
        return "events";
    if (runtime->exit_files)
        return "exit files";
    return runtime->is_told_of_exits ? "polled when the kernel reports an exit" : "polled";
}

static void finish_all(Runtime *runtime) {
    usec_t now = clock_monotonic();

    /* The stream has no replay and no greeting, so one more list follows soon after it is opened. */
    bool is_woken =
        runtime->has_events ? runtime->subscription != NULL : runtime->is_told_of_exits || runtime->exit_files;
    runtime->all_due_usec = now + (is_woken ? tick_within(RESYNC_USEC) : POLL_USEC);
    if (runtime->has_events && !runtime->subscription && now >= runtime->subscribe_due_usec) {
        runtime->subscribe_due_usec = now + RETRY_MAX_USEC;
        cri_subscribe((CriRequest){&runtime->transport.cri, &runtime->subscription, 0, on_event, runtime});
    }
    if (runtime->has_exit_files && !runtime->exit_files)
        exit_files_watch(&runtime->exit_files, runtime->transport.socket_path, on_exit_file, runtime);

    _cleanup_free_ char *detail = xasprintf("%s %s, %s", runtime->name, runtime->version, describe_waking(runtime));
    runtime->up = true;
    runtime->n_failures = 0;
    runtime->handlers.state(runtime->handlers.userdata, true, detail);
}

static void commit(Runtime *runtime) {
    for (RuntimePod *pod = first_in_scope(runtime), *next = NULL; pod; pod = next) {
        bool news = table_commit(&runtime->table, pod) || pod->asked_for;

        next = next_in_scope(runtime, pod);
        pod->refreshed_usec = runtime->began_usec;
        pod->asked_for = false;
        if (pod->exiting_id)
            await_exit(runtime, pod);
        if (news)
            runtime->handlers.changed(runtime->handlers.userdata, pod);
        if (!pod->owner && !pod->queued && pod->view.n_instances == 0 && !pod->view.sandbox_id)
            table_remove(&runtime->table, pod);
    }

    if (!TAKE_PTR(runtime->scope))
        finish_all(runtime);
    timer_set(&runtime->timer, 0);
}

static void on_status(void *userdata, const CriReply *reply);

static void settle_next(Runtime *runtime) {
    for (; runtime->cursor; runtime->cursor = next_in_scope(runtime, runtime->cursor)) {
        const Instance *instance = pod_next_unsettled(runtime->cursor);

        if (instance) {
            cri_container_status(request(runtime, on_status), instance->id);
            return;
        }
    }
    commit(runtime);
}

static void on_status(void *userdata, const CriReply *reply) {
    Runtime *runtime = userdata;
    RuntimePod *pod = runtime->cursor;

    /* One record that the runtime cannot read must not hide all others. It is asked for again at the next reading. */
    const CriStatus *status = reply->error == 0 ? &reply->status : &(CriStatus){.state = CRI_UNKNOWN};
    if (reply->error == -EIO)
        fail(runtime, reply->message);
    else if (!pod_settle(pod, pod_next_unsettled(pod), reply->error == -ENOENT ? NULL : status))
        fail(runtime, "its list leaves out a container that is still running");
    else
        settle_next(runtime);
}

static void on_sandboxes(void *userdata, const CriReply *reply) {
    Runtime *runtime = userdata;

    if (reply->error < 0) {
        fail(runtime, reply->message);
        return;
    }
    FOREACH(sandbox, reply->sandboxes, reply->n) {
        RuntimePod *pod = sandbox->ready ? pod_in_scope(runtime, &sandbox->pod) : NULL;

        if (pod)
            string_set(&pod->staged.sandbox_id, sandbox->id);
    }
    for (RuntimePod *pod = first_in_scope(runtime); pod; pod = next_in_scope(runtime, pod))
        pod_stage_missing(pod);
    runtime->cursor = first_in_scope(runtime);
    settle_next(runtime);
}

static void on_containers(void *userdata, const CriReply *reply) {
    Runtime *runtime = userdata;

    if (reply->error < 0) {
        fail(runtime, reply->message);
        return;
    }
    FOREACH(container, reply->containers, reply->n) {
        RuntimePod *pod = pod_in_scope(runtime, &container->pod);

        if (pod)
            pod_stage_container(pod, container);
    }
    cri_list_sandboxes(request(runtime, on_sandboxes), runtime->scope ? runtime->scope->uid : NULL);
}

static void begin_reading(Runtime *runtime, RuntimePod *scope) {
    if (scope)
        dequeue(runtime, scope);
    else
        transport_follow_socket(&runtime->transport);
    while (!scope && !TAILQ_EMPTY(&runtime->queue))
        dequeue(runtime, TAILQ_FIRST(&runtime->queue));
    runtime->scope = scope;
    runtime->began_usec = clock_now();
    cri_list_containers(request(runtime, on_containers), scope ? scope->uid : NULL, NULL);
}

static void on_version(void *userdata, const CriReply *reply) {
    Runtime *runtime = userdata;

    if (reply->error < 0) {
        fail(runtime, reply->message);
        return;
    }
    free(runtime->name);
    free(runtime->version);
    runtime->name = xstrndup(reply->runtime_name, RUNTIME_NAME_MAX);
    runtime->version = xstrndup(reply->runtime_version, RUNTIME_NAME_MAX);
    runtime->has_events = streq(reply->runtime_name, "containerd") && !streq(getenv("PODMEND_RUNTIME_WATCH"), "poll");
    runtime->has_exit_files = streq(reply->runtime_name, "cri-o");
    begin_reading(runtime, NULL);
}

static char *take_lookup(Runtime *runtime) {
    char *id = runtime->lookups.items[0];

    REMOVE(runtime->lookups.items, runtime->lookups.n, runtime->lookups.items);
    return id;
}

static void on_looked_up(void *userdata, const CriReply *reply) {
    Runtime *runtime = userdata;

    if (reply->error < 0) {
        fail(runtime, reply->message);
        return;
    }

    _cleanup_free_ char *id = take_lookup(runtime);
    RuntimePod *pod = reply->n > 0 ? table_ensure(&runtime->table, &reply->containers[0].pod) : NULL;
    if (pod) {
        pod->asked_for = true;
        if (!runtime->has_events) /* only its end, or an OOM kill, can have named it */
            expect_exit(pod, id);
        begin_reading(runtime, pod);
    } else {
        timer_set(&runtime->timer, 0);
        runtime->handlers.unknown(runtime->handlers.userdata, id);
    }
}

static void on_timer(void *userdata) {
    Runtime *runtime = userdata;
    usec_t now = clock_monotonic(), next = runtime->all_due_usec;
    RuntimePod *pod = NULL;

    if (runtime->call)
        return;
    if (!runtime->up && now >= next) {
        /* Another runtime may have taken over the socket, or have another one. */
        transport_done(&runtime->transport);
        transport_init(&runtime->transport, runtime->locate(runtime->handlers.userdata));
        cri_version(request(runtime, on_version));
        return;
    }
    if (runtime->up && (now >= next || runtime->n_queued > QUEUE_MAX)) {
        begin_reading(runtime, NULL);
        return;
    }

    for (pod = runtime->up ? TAILQ_FIRST(&runtime->queue) : NULL; pod && pod->due_usec > now;
         pod = TAILQ_NEXT(pod, queue_link))
        next = MIN(next, pod->due_usec);
    while (runtime->lookups.n > 0 && runtime_find(runtime, runtime->lookups.items[0]))
        free(take_lookup(runtime));

    /* A container that is not known yet may be the victim of an OOM, so lookups go first. */
    if (runtime->up && runtime->lookups.n > 0)
        cri_list_containers(request(runtime, on_looked_up), NULL, runtime->lookups.items[0]);
    else if (pod)
        begin_reading(runtime, pod);
    else
        timer_set(&runtime->timer, next - now);
}

Runtime *runtime_new(const char *(*locate)(void *userdata), bool is_told_of_exits, const RuntimeHandlers *handlers) {
    Runtime *runtime = NEW(Runtime);

    runtime->locate = locate;
    runtime->is_told_of_exits = is_told_of_exits;
    runtime->handlers = *handlers;
    TAILQ_INIT(&runtime->queue);
    timer_init(&runtime->timer, on_timer, runtime);
    timer_set(&runtime->timer, 0);
    return runtime;
}

void runtime_free(Runtime *runtime) {
    if (!runtime)
        return;
    cri_cancel(&runtime->call);
    cri_cancel(&runtime->subscription);
    exit_files_cancel(&runtime->exit_files);
    while (!LIST_EMPTY(&runtime->table.pods))
        table_remove(&runtime->table, LIST_FIRST(&runtime->table.pods));
    timer_done(&runtime->timer);
    strv_done(&runtime->lookups);
    transport_done(&runtime->transport);
    free(runtime->name);
    free(runtime->version);
    free(runtime);
}

const CriTransport *runtime_transport(const Runtime *runtime) {
    return &runtime->transport.cri;
}

const char *runtime_socket(const Runtime *runtime) {
    return runtime->transport.socket_path;
}

const char *runtime_name(const Runtime *runtime) {
    return runtime->name;
}

RuntimePod *runtime_acquire(Runtime *runtime, const CriPod *name, void *owner) {
    RuntimePod *pod = table_ensure(&runtime->table, name);

    if (!pod)
        abort();
    pod->owner = owner;
    return pod;
}

RuntimePod *runtime_find(const Runtime *runtime, const char *id) {
    return map_get(&runtime->table.by_id, id);
}

void runtime_refresh(Runtime *runtime, RuntimePod *pod) {
    enqueue(runtime, pod, 0);
}

void runtime_refresh_all(Runtime *runtime) {
    if (runtime->up)
        runtime->all_due_usec = 0;
    timer_advance(&runtime->timer, 0);
}

void runtime_look_up(Runtime *runtime, const char *id) {
    if (runtime->lookups.n == LOOKUPS_MAX)
        runtime_refresh_all(runtime);
    else if (*id && !strv_contains(&runtime->lookups, id))
        strv_push(&runtime->lookups, id);
    timer_advance(&runtime->timer, 0);
}

void runtime_expect_exit(Runtime *runtime, const char *id) {
    RuntimePod *pod = id ? runtime_find(runtime, id) : NULL;

    if (runtime->has_events || !runtime->up)
        return;
    if (pod) {
        expect_exit(pod, id);
        enqueue(runtime, pod, EXIT_USUAL_USEC);
    } else if (id)
        runtime_look_up(runtime, id);
    else {
        runtime->all_due_usec = MIN(runtime->all_due_usec, clock_monotonic() + POLL_USEC);
        timer_advance(&runtime->timer, 0);
    }
}

bool runtime_has_events(const Runtime *runtime) {
    return runtime->has_events;
}
