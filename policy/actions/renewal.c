#include "policy/actions/renewal.h"

#include <signal.h>

#include "policy/actions/backoff.h"
#include "policy/triggers/restart-delay.h"

#define STATUS_PATIENCE_USEC (10 * USEC_PER_SEC)

static bool in_old_sandbox(const Pass *pass, const Instance *instance) {
    return streq(instance->sandbox_id, pass->history->recycle.sandbox_id);
}

static bool in_new_sandbox(const Pass *pass, const Instance *instance) {
    return streq(instance->sandbox_id, pass->runtime->sandbox_id) && !in_old_sandbox(pass, instance);
}

static bool is_last_tenants(const Pass *pass, const Instance *instance) {
    return strv_contains(&pass->history->recycle.runs, instance->id);
}

const Instance *renewal_find_intruder(const Pass *pass) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (in_old_sandbox(pass, instance) && !is_last_tenants(pass, instance) &&
            (instance->state == INSTANCE_RUNNING || instance->ran))
            return instance;
    return NULL;
}

static bool messages_matter(const Pass *pass) {
    return !strv_glob(&pass->policy->accept_doubts, DOUBT_TERMINATION_MESSAGE);
}

/* By its exit, since its record may have been removed. Those of the old sandbox are all put down to the recycle. */
static bool is_new_run(const Pass *pass, const char *id) {
    const Recycle *recycle = &pass->history->recycle;
    const Exit *exit = exits_find(&pass->history->exits, id);

    return exit && exit->seen_usec > recycle->began_usec && exit->stop != STOP_PODMEND &&
           !strv_contains(&recycle->runs, id);
}

static bool shows_old_message(const Pass *pass, const Container *container) {
    return container->shows_own_text && !is_new_run(pass, container->exited_id);
}

const Container *renewal_find_old_message(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers)
        if (container->kind != CONTAINER_INIT && shows_old_message(pass, container) && messages_matter(pass))
            return container;
    return NULL;
}

/* From 1.36 on, the kubelet keeps what it has last said of a run whose record is gone. So a record stays until the
 * kubelet has read the message that the wipe has left, unless it can have read no other. */
static bool status_needs_records(Pass *pass, const Container *container) {
    const Recycle *recycle = &pass->history->recycle;
    const Instance *newest = runtime_view_newest(pass->runtime, container->name);
    usec_t until = recycle->stopped_usec + STATUS_PATIENCE_USEC;
    bool was_killed = newest->exit_code == EXIT_CODE_OF_SIGNAL(SIGKILL) && newest->exited_usec >= recycle->sent_usec;
    bool is_current = streq(container->id, newest->id) &&
                      (newest->state != INSTANCE_EXITED || was_killed || streq(container->exited_id, newest->id));

    pass_wake_at(pass, until);
    return pass->now < until && messages_matter(pass) && (!is_current || shows_old_message(pass, container));
}

/* A restart in place would have to wait for the end of the recycle. */
static void lift_inherited_backoff(Pass *pass, const Container *container, const Instance *instance) {
    usec_t due = inherited_backoff_due(pass, container);

    pass_wake_at(pass, due);
    if (pass->now >= due && instance->state == INSTANCE_EXITED)
        backoff_remove_record(pass, instance);
}

bool renewal_clear_records(Pass *pass) {
    bool cleared = !streq(pass->runtime->sandbox_id, pass->history->recycle.sandbox_id);

    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances) {
        const Container *container = pod_container(pass->pod, instance->name);
        bool is_restarted = container && container->restart_policy == RESTART_ALWAYS;

        if (in_new_sandbox(pass, instance)) {
            if (is_restarted)
                lift_inherited_backoff(pass, container, instance);
        } else if (instance->state == INSTANCE_RUNNING)
            cleared = false;
        else if (instance->state == INSTANCE_EXITED && is_restarted &&
                 (in_old_sandbox(pass, instance) || is_last_tenants(pass, instance))) {
            if (!status_needs_records(pass, container))
                backoff_remove_record(pass, instance);
            cleared = false;
        }
    }
    return cleared;
}

bool renewal_all_have_started(const Pass *pass) {
    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const Instance *newest = runtime_view_newest(pass->runtime, container->name);

        if (!newest || !streq(newest->sandbox_id, pass->runtime->sandbox_id))
            return false;
        if (container->kind == CONTAINER_INIT && (newest->state != INSTANCE_EXITED || newest->exit_code != 0))
            return false;
    }
    return true;
}
