#include "agent/runtime/table.h"

#include "agent/base/loop.h"
#include "policy/model/names.h"
#include "policy/model/vitals.h"

#define INSTANCES_MAX 1024

/* In a staged view, these states mark an instance whose status has yet to be read. */
#define STAGED_EXITED ((InstanceState)(INSTANCE_UNKNOWN + 1))
#define STAGED_MISSING ((InstanceState)(INSTANCE_UNKNOWN + 2))
#define STAGED_RUNNING ((InstanceState)(INSTANCE_UNKNOWN + 3))

char *pod_key(const char *namespace, const char *name, const char *runtime_uid) {
    return xasprintf("%s/%s/%s", namespace, name, runtime_uid);
}

RuntimePod *table_find(const PodTable *table, const CriPod *name) {
    _cleanup_free_ char *key = pod_key(name->namespace, name->name, name->uid);

    return map_get(&table->by_key, key);
}

RuntimePod *table_ensure(PodTable *table, const CriPod *name) {
    RuntimePod *pod = table_find(table, name);

    if (pod || !object_name_is_valid(name->namespace) || !object_name_is_valid(name->name) ||
        !object_uid_is_valid(name->uid))
        return pod;

    pod = NEW(RuntimePod);
    pod->key = pod_key(name->namespace, name->name, name->uid);
    pod->namespace = xstrdup(name->namespace);
    pod->name = xstrdup(name->name);
    pod->uid = xstrdup(name->uid);
    map_put(&table->by_key, pod->key, pod);
    LIST_INSERT_HEAD(&table->pods, pod, link);
    return pod;
}

static void drop_view(PodTable *table, RuntimePod *pod) {
    FOREACH(instance, pod->view.instances, pod->view.n_instances)
        map_remove(&table->by_id, instance->id, pod);
    if (pod->view.sandbox_id)
        map_remove(&table->by_id, pod->view.sandbox_id, pod);
    runtime_view_done(&pod->view);
}

void table_remove(PodTable *table, RuntimePod *pod) {
    drop_view(table, pod);
    runtime_view_done(&pod->staged);
    map_remove(&table->by_key, pod->key, pod);
    LIST_REMOVE(pod, link);
    free(pod->key);
    free(pod->namespace);
    free(pod->name);
    free(pod->uid);
    free(pod->exiting_id);
    free(pod);
}

static Instance *stage(RuntimePod *pod, const Instance *from) {
    Instance *instance = APPEND(pod->staged.instances, pod->staged.n_instances);

    *instance = *from;
    instance->id = xstrdup(from->id);
    instance->sandbox_id = xstrdup(from->sandbox_id);
    instance->name = xstrdup(from->name);
    instance->exit_reason = xstrdup(from->exit_reason);
    instance->start_error = xstrdup(from->start_error);
    instance->log_path = xstrdup(from->log_path);
    return instance;
}

void pod_stage_container(RuntimePod *pod, const CriContainer *container) {
    static const InstanceState states[] = {
        [CRI_CREATED] = INSTANCE_CREATED,
        [CRI_RUNNING] = STAGED_RUNNING,
        [CRI_EXITED] = STAGED_EXITED,
        [CRI_UNKNOWN] = INSTANCE_UNKNOWN,
    };
    const Instance *known = runtime_view_find(&pod->view, container->id);

    if (pod->staged.n_instances == INSTANCES_MAX || runtime_view_find(&pod->staged, container->id))
        return;

    bool still_runs = known && known->state == INSTANCE_RUNNING && container->state == CRI_RUNNING;
    if (known && (known->state == INSTANCE_EXITED || (still_runs && known->started_usec != 0)))
        (void)stage(pod, known);
    else
        (void)stage(pod, &(Instance){
                             .id = (char *)container->id,
                             .sandbox_id = (char *)container->sandbox_id,
                             .name = (char *)container->name,
                             .attempt = container->attempt,
                             .created_at = container->created_usec,
                             .created_usec = clock_from_wall(container->created_usec),
                             .before_boot = container->created_usec < clock_boot_wall(),
                             .state = states[container->state],
                         });
}

void pod_stage_missing(RuntimePod *pod) {
    FOREACH(instance, pod->view.instances, pod->view.n_instances)
        if (instance->state == INSTANCE_RUNNING && !runtime_view_find(&pod->staged, instance->id))
            stage(pod, instance)->state = STAGED_MISSING;
}

Instance *pod_next_unsettled(const RuntimePod *pod) {
    FOREACH(instance, pod->staged.instances, pod->staged.n_instances)
        if (instance->state > INSTANCE_UNKNOWN)
            return instance;
    return NULL;
}

/* Each layer of the runtime puts its own words in front, so the cause is at the end. */
static char *shorten_start_error(const char *message) {
    static const char *const wrappers[] = {"unable to start container process: ", "error during container init: "};

    FOREACH(wrapper, wrappers + 0, ELEMENTSOF(wrappers))
        if (strstr(message, *wrapper))
            message = strstr(message, *wrapper) + strlen(*wrapper);

    size_t length = strlen(message) - (endswith(message, ": unknown") ? strlen(": unknown") : 0);
    size_t skipped = length - MIN(length, QUOTE_MAX);
    return xasprintf("%s%.*s", skipped > 0 ? "..." : "", (int)(length - skipped), message + skipped);
}

bool pod_settle(RuntimePod *pod, Instance *instance, const CriStatus *status) {
    if (!status) {
        instance_done(instance);
        REMOVE(pod->staged.instances, pod->staged.n_instances, instance);
        return true;
    }
    if (status->started_usec != 0)
        instance->started_usec = clock_from_wall(status->started_usec);
    if (status->log_path) {
        free(instance->log_path);
        instance->log_path = xstrndup(status->log_path, KIB);
    }
    if (status->state != CRI_EXITED) {
        bool was_missing = instance->state == STAGED_MISSING;

        instance->state = instance->state == STAGED_RUNNING ? INSTANCE_RUNNING : INSTANCE_UNKNOWN;
        return !was_missing;
    }

    instance->state = INSTANCE_EXITED;
    instance->ran = status->started_usec != 0;
    instance->start_cancelled = !instance->ran && strstr(status->message, "context canceled");
    instance->exit_code = status->exit_code;
    instance->exited_usec = status->finished_usec != 0 ? clock_from_wall(status->finished_usec) : clock_now();
    instance->run_usec = instance->ran ? usec_sub(status->finished_usec, status->started_usec) : 0;
    instance->exit_reason = xstrndup(status->reason, 64);
    instance->start_error = instance->ran ? NULL : shorten_start_error(status->message);
    return true;
}

static int instance_compare(const void *a, const void *b) {
    const Instance *x = a, *y = b;

    if (x->attempt != y->attempt)
        return x->attempt < y->attempt ? -1 : 1;
    if (x->created_at != y->created_at)
        return x->created_at < y->created_at ? -1 : 1;
    return strcmp(x->id, y->id);
}

static bool instances_equal(const Instance *a, const Instance *b) {
    return a->state == b->state && streq(a->id, b->id) && (a->started_usec == 0) == (b->started_usec == 0);
}

static bool views_equal(const RuntimeView *a, const RuntimeView *b) {
    if (a->n_instances != b->n_instances || !streq(a->sandbox_id, b->sandbox_id))
        return false;
    for (size_t i = 0; i < a->n_instances; i++)
        if (!instances_equal(&a->instances[i], &b->instances[i]))
            return false;
    return true;
}

bool table_commit(PodTable *table, RuntimePod *pod) {
    if (pod->staged.n_instances > 0)
        qsort(pod->staged.instances, pod->staged.n_instances, sizeof(Instance), instance_compare);
    if (views_equal(&pod->view, &pod->staged)) {
        runtime_view_done(&pod->staged);
        return false;
    }

    drop_view(table, pod);
    pod->view = pod->staged;
    pod->staged = (RuntimeView){0};
    FOREACH(instance, pod->view.instances, pod->view.n_instances)
        map_put(&table->by_id, instance->id, pod);
    if (pod->view.sandbox_id)
        map_put(&table->by_id, pod->view.sandbox_id, pod);
    return true;
}
