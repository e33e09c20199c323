/* Each pointer that history_done() frees is duplicated here. */
#include "policy/state/history.h"

#define DUPLICATE_ARRAY(array, n) ((array) = duplicate_array((array), (n), sizeof(*(array))))

static void *duplicate_array(const void *items, size_t n, size_t size) {
    char *copy = NULL;

    for (size_t i = 0; i < n; i++) {
        copy = array_grow(copy, i, size);
        memcpy(copy + i * size, (const char *)items + i * size, size);
    }
    return copy;
}

static void duplicate(char **text) {
    *text = xstrdup(*text);
}

static void duplicate_strv(Strv *list) {
    DUPLICATE_ARRAY(list->items, list->n);
    FOREACH(item, list->items, list->n)
        duplicate(item);
}

static void duplicate_observations(History *copy) {
    DUPLICATE_ARRAY(copy->containers, copy->n_containers);
    FOREACH(container, copy->containers, copy->n_containers) {
        duplicate(&container->name);
        duplicate(&container->run.id);
        duplicate(&container->run.sandbox_id);
        duplicate(&container->oom.id);
        duplicate(&container->oom.judged_id);
        duplicate(&container->oom.diagnosis.text);
        duplicate(&container->pending.id);
        duplicate(&container->start_check.obstacle);
    }
    DUPLICATE_ARRAY(copy->exits.items, copy->exits.n);
    FOREACH(exit, copy->exits.items, copy->exits.n) {
        duplicate(&exit->container);
        duplicate(&exit->id);
        duplicate(&exit->dead_sandbox);
        duplicate(&exit->create_error);
        duplicate(&exit->sender);
        duplicate(&exit->child);
        duplicate(&exit->diagnosis.text);
    }
    duplicate(&copy->sandbox.id);
    copy->admission.labels = labels_copy(&copy->admission.labels);
    duplicate(&copy->requests.restart_done);
    duplicate(&copy->requests.release_exempt);
    duplicate(&copy->release.token);
    duplicate(&copy->member.group);
    duplicate(&copy->member.former_group);
}

static void duplicate_actions(History *copy) {
    DUPLICATE_ARRAY(copy->saved_logs.logs, copy->saved_logs.n_logs);
    FOREACH(log, copy->saved_logs.logs, copy->saved_logs.n_logs)
        duplicate(&log->id);
    DUPLICATE_ARRAY(copy->restart.targets, copy->restart.n_targets);
    FOREACH(target, copy->restart.targets, copy->restart.n_targets) {
        duplicate(&target->name);
        duplicate(&target->id);
    }
    duplicate(&copy->restart.origin);
    duplicate(&copy->restart.token);
    duplicate(&copy->restart.detail);
    duplicate(&copy->recycle.origin);
    duplicate(&copy->recycle.token);
    duplicate(&copy->recycle.sandbox_id);
    duplicate_strv(&copy->recycle.runs);
    duplicate_strv(&copy->recycle.kept);
    duplicate(&copy->doubt.token);
    duplicate(&copy->doubt.why);
    duplicate(&copy->doubt.origin);
    duplicate(&copy->doubt.rule_why);
    duplicate(&copy->eviction.origin);
    duplicate(&copy->eviction.detail);
    duplicate(&copy->start_check.obstacle);
    duplicate(&copy->quota.obstacle);
    duplicate(&copy->standstill.obstacle);
}

History history_copy(const History *history) {
    History copy = *history;

    duplicate_observations(&copy);
    duplicate_actions(&copy);
    return copy;
}
