#include "policy/history.h"

void restart_done(Restart *restart) {
    free(restart->rule);
    free(restart->token);
    FOREACH(target, restart->targets, restart->n_targets) {
        free(target->name);
        free(target->id);
    }
    free(restart->targets);
    free(restart->sandbox_id);
    *restart = (Restart){0};
}

void eviction_done(Eviction *eviction) {
    free(eviction->rule);
    free(eviction->detail);
    *eviction = (Eviction){0};
}

void history_done(History *history) {
    labels_done(&history->admitted_labels);
    FOREACH(container, history->containers, history->n_containers) {
        free(container->name);
        free(container->id);
        free(container->oom_id);
    }
    free(history->containers);
    free(history->recent_failures);
    restart_done(&history->restart);
    free(history->restart_done);
    free(history->release_exempt);
    free(history->doubt_token);
    free(history->doubt);
    eviction_done(&history->eviction);
    *history = (History){0};
}

ContainerHistory *history_container(const History *history, const char *name) {
    FOREACH(container, history->containers, history->n_containers)
        if (streq(container->name, name))
            return container;
    return NULL;
}

ContainerHistory *history_ensure_container(History *history, const char *name) {
    ContainerHistory *container = history_container(history, name);

    if (!container) {
        container = APPEND(history->containers, history->n_containers);
        container->name = xstrdup(name);
    }
    return container;
}

const Target *restart_target(const Restart *restart, const char *id) {
    FOREACH(target, restart->targets, restart->n_targets)
        if (streq(target->id, id))
            return target;
    return NULL;
}

void history_note_oom(History *history, const char *name, const char *id, uint64_t count, usec_t now) {
    ContainerHistory *container = history_ensure_container(history, name);

    string_set(&container->oom_id, id);
    container->oom_usec = now;
    container->oom_is_new = true;
    history->n_ooms += count;
}

static void restart_timer(usec_t *since, usec_t now) {
    if (*since != 0)
        *since = now;
}

void history_note_reboot(History *history, usec_t now) {
    FOREACH(container, history->containers, history->n_containers)
        if (!container->exited) {
            container->exited = true;
            container->exit_code = -1;
            container->exited_usec = now;
        }
    history->ready_since_usec = 0;
    restart_timer(&history->covered_since_usec, now);
    restart_timer(&history->unhealthy_since_usec, now);
}
