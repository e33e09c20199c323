/* It stops containers as the kubelet stops a pod: all preStop hooks at once, then the main containers, then the
 * sidecars from last to first, all within one grace period. */
#include "policy/actions/stopping.h"

#include "policy/actions/barrier.h"
#include "policy/actions/drain.h"
#include "policy/actions/save-logs.h"
#include "policy/pass/member.h"

/* Like the kubelet, leave time for SIGTERM even after a hook that used up the grace period. */
#define GRACE_MIN_USEC (2 * USEC_PER_SEC)
/* How long after the grace period a sidecar still waits for a container that does not die. */
#define KILL_PATIENCE_USEC (30 * USEC_PER_SEC)

void target_set_state(Pass *pass, Target *target, TargetState state) {
    pass_debug(pass, "Container %s: %s -> %s.", target->name, target_state_names[target->state],
               target_state_names[state]);
    target->state = state;
    if (state < TARGET_SIGNALLING)
        target->kill_usec = 0;
}

bool target_is_alive(const Pass *pass, const Target *target) {
    const ContainerHistory *past = history_container(pass->history, target->name);

    return pod_container(pass->pod, target->name) && streq(past->run.id, target->id) && !past->run.exited &&
           runtime_view_newest(pass->runtime, target->name);
}

static bool sidecar_is_still_needed(const Pass *pass, const Container *sidecar) {
    const Restart *restart = &pass->history->restart;

    FOREACH(target, restart->targets, restart->n_targets) {
        const Container *other = pod_container(pass->pod, target->name);

        if (target_is_alive(pass, target) && (other->kind == CONTAINER_MAIN || other > sidecar))
            return true;
    }
    return false;
}

/* When a container whose hook has run may have its signal. */
static usec_t signal_due(const Pass *pass, const Container *container) {
    usec_t began = pass->history->restart.grace_began_usec, grace = pass->pod->grace_usec;

    if (container->kind == CONTAINER_SIDECAR && sidecar_is_still_needed(pass, container))
        return began + grace + KILL_PATIENCE_USEC;
    if (container->pre_stop.kind == HOOK_SLEEP)
        return began + MIN(container->pre_stop.sleep_usec, grace);
    return began;
}

/* The runtime may have missed the earlier requests, so even a late one starts with SIGTERM. */
static void list_stop(Pass *pass, const Target *target) {
    Step *step = pass_step(pass, STEP_STOP, target->id);

    step->timeout_usec = MAX(usec_sub(target->kill_usec, pass->now), GRACE_MIN_USEC);
    step->send_by_usec = target->state == TARGET_SIGNALLING ? target->send_by_usec : 0;
}

static bool any_step_is_listed(const Restart *restart) {
    FOREACH(target, restart->targets, restart->n_targets)
        if (target->state == TARGET_HOOK || target->state >= TARGET_SIGNALLING)
            return true;
    return false;
}

/* Until a hook or a stop has left the process, each needs a fresh reading. The wait for that, from when the step was
 * due, does not come out of the grace period. */
static bool target_may_be_touched(Pass *pass, Target *target, usec_t due) {
    Restart *restart = &pass->history->restart;
    bool has_sent = restart->send_by_usec == USEC_INFINITY;

    if (!has_sent && !any_step_is_listed(restart))
        restart->grace_began_usec += pass->now - due;
    if (pass->now >= restart->send_by_usec)
        restart->send_by_usec = pass_fresh_until(pass);
    target->send_by_usec = has_sent ? 0 : restart->send_by_usec;
    if (pass->now < restart->send_by_usec)
        return true;

    pass_debug(pass, "Waiting for a fresh reading.");
    pass_ask(pass, STEP_CONFIRM);
    return false;
}

/* While another container's step is on its way, the shared grace period runs. This one gets its wait on top of it. */
static bool begin_signalling(Pass *pass, Target *target, usec_t due) {
    const Restart *restart = &pass->history->restart;

    if (!target_may_be_touched(pass, target, due)) {
        if (target->held_usec == 0 && any_step_is_listed(restart))
            target->held_usec = pass->now;
        return false;
    }

    usec_t held_for = target->held_usec != 0 ? pass->now - target->held_usec : 0;
    target_set_state(pass, target, TARGET_SIGNALLING);
    target->kill_usec = MAX(restart->grace_began_usec + pass->pod->grace_usec + held_for, pass->now + GRACE_MIN_USEC);
    return true;
}

static void stop_target(Pass *pass, Target *target) {
    const Restart *restart = &pass->history->restart;
    const Container *container = pod_container(pass->pod, target->name);
    HookKind hook = container->pre_stop.kind;
    usec_t grace = pass->pod->grace_usec;

    if (target->state == TARGET_UNTOUCHED) {
        bool has_call = (hook == HOOK_EXEC || hook == HOOK_HTTP) && grace > 0;

        if (has_call && !target_may_be_touched(pass, target, restart->grace_began_usec))
            return;
        target_set_state(pass, target, has_call ? TARGET_HOOK : TARGET_HOOKED);
    }
    if (target->state == TARGET_HOOK) {
        Step *step = pass_step(pass, STEP_HOOK, target->id);

        step->timeout_usec = grace;
        step->send_by_usec = target->send_by_usec;
        return;
    }
    if (target->state == TARGET_HOOKED) {
        usec_t due = signal_due(pass, container);

        pass_wake_at(pass, due);
        if (pass->now < due) {
            pass_debug(pass, "Container %s waits for its turn to be stopped.", target->name);
            return;
        }
        if (!begin_signalling(pass, target, due))
            return;
    }
    list_stop(pass, target);
}

/* Time in which podmend cannot see the pod, or is down, or waits for it to leave its Services, does not come out of a
 * container's grace period. */
void stopping_suspend(Pass *pass) {
    Restart *restart = &pass->history->restart;

    restart->grace_began_usec = 0;
    FOREACH(target, restart->targets, restart->n_targets)
        target->held_usec = 0;
}

/* The kubelet may remove the log of the run before it as soon as this one has ended. */
static void kill_early_run(Pass *pass, Target *target) {
    FOREACH(instance, pass->runtime->instances, pass->runtime->n_instances)
        if (instance->state == INSTANCE_EXITED && streq(instance->name, target->name))
            (void)save_logs_of_run(pass, instance);
    if (!target_may_be_touched(pass, target, pass->now))
        return;
    if (target->state != TARGET_SIGNALLING)
        target_set_state(pass, target, TARGET_SIGNALLING);
    target->kill_usec = pass->now;
    pass_step(pass, STEP_STOP, target->id)->send_by_usec = target->send_by_usec;
}

static bool target_is_early(const Pass *pass, const Target *target) {
    const Container *container = pod_container(pass->pod, target->name);
    const Instance *instance = runtime_view_find(pass->runtime, target->id);

    return pass->history->restart.cause == CAUSE_GROUP && instance && barrier_run_is_early(pass, instance) &&
           !(container->kind == CONTAINER_SIDECAR && sidecar_is_still_needed(pass, container));
}

bool stopping_advance(Pass *pass, bool braked) {
    Restart *restart = &pass->history->restart;
    bool any_alive = false, may_go_on = !pass->facts->node.blind && drain_advance(pass);

    if (pass->facts->node.blind)
        drain_suspend(restart);
    if (!may_go_on)
        stopping_suspend(pass);
    else if (restart->grace_began_usec == 0)
        restart->grace_began_usec = pass->now;

    /* A group's restart takes on new targets as it goes, and rests on a record that must have been read. */
    braked |=
        pass->facts->node.blind || (restart->cause == CAUSE_GROUP &&
                                    (!member_group(pass) || !pass_is_recorded(pass) || barrier_awaits_number(pass)));

    FOREACH(target, restart->targets, restart->n_targets) {
        if (!target_is_alive(pass, target))
            continue;
        any_alive = true;
        if (target->state == TARGET_SIGNALLED)
            list_stop(pass, target);
        else if (!braked && target_is_early(pass, target))
            kill_early_run(pass, target);
        else if (!braked && may_go_on)
            stop_target(pass, target);
    }
    return any_alive;
}

bool stopping_add_early_runs(Pass *pass) {
    Restart *restart = &pass->history->restart;
    bool any_is_new = false;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const char *id = member_run(pass, container);
        Target *target = NULL;

        if (!id || restart_target(restart, id))
            continue;
        FOREACH(other, restart->targets, restart->n_targets)
            if (streq(other->name, container->name))
                target = other;
        if (target)
            target_done(target);
        else
            target = APPEND(restart->targets, restart->n_targets);
        *target = (Target){.name = xstrdup(container->name), .id = xstrdup(id)};
        pass->history->revision++;
        any_is_new = true;
    }
    return any_is_new;
}
