/* Hears the kubelet on each open exit.
 *
 * When the kubelet ends a pod, the containers exit first and the reason comes last. So an exit is a failure only once
 * the status shows it, or a later run, in a pod that is still live. One that the kubelet cannot have caused is reported
 * before that, but no action rests on it. */
#include "policy/observe/verdicts.h"

#include "policy/pass/progress.h"

/* The status follows an exit within about a second. After this long, the watch may have gone silent. */
#define STATUS_USUAL_USEC (3 * USEC_PER_SEC)
#define STATUS_PATIENCE_USEC (15 * USEC_PER_SEC)
#define EXIT_CODE_SIGKILL 137
#define EXIT_CODE_SIGTERM 143

static void raise_certainty(Pass *pass, Exit *exit, ExitCertainty certainty) {
    if (exit->certainty == CERTAINTY_AWAITED)
        exit->counted_usec = pass->now;
    exit->certainty = certainty;
    exit->just_confirmed = certainty == CERTAINTY_CONFIRMED;
}

static bool has_successor(const Pass *pass, const Container *container, const Exit *exit) {
    return !streq(container_last_run(pass, container)->id, exit->id);
}

static bool status_shows_end(const Pass *pass, const Container *container, const Exit *exit) {
    if (exit->create_error || (exit->id && streq(container->exited_id, exit->id)))
        return true;
    if (!container->id || streq(container->id, exit->id))
        return false;
    return container->restart_count > exit->attempt || streq(container->id, container_last_run(pass, container)->id);
}

/* What a container answers to SIGTERM, or the SIGKILL that follows it. */
static bool looks_like_a_stop(const Exit *exit) {
    return exit->code == 0 || exit->code == EXIT_CODE_SIGTERM || exit->code == EXIT_CODE_SIGKILL;
}

static void hear_on_sandbox(Pass *pass, Exit *exit) {
    const Pod *pod = pass->pod;
    bool deleted = pod->terminating || pass->history->deletion.accepted;
    /* Every pod's sandbox is stopped in the end, but after its containers. */
    bool ended_the_pod = !deleted && pod_phase_is_final(pod) && exit->ran && !pod_was_ended_by_kubelet(pod);

    if (pass->runtime->sandbox_id || ended_the_pod)
        raise_certainty(pass, exit, CERTAINTY_CONFIRMED);
    else if (deleted)
        exit->stop = STOP_DELETION;
    else if (pod_phase_is_final(pod))
        exit->stop = STOP_COMPLETED;
}

/* A group has lost its member whoever has stopped it. And a rule can ask for such stops by name. */
static bool is_excused_by_stopper(const Pass *pass, const Exit *exit) {
    if (exit->diagnosis.kind != DIAGNOSIS_STOPPED_BY_OTHER)
        return false;

    RuleMatch match = rule_lookup_exit(pass->policy, exit);
    return !(pass->policy->group && rule_action_is_for_group(match.action)) &&
           !(match.rule && match.rule->diagnoses != 0);
}

/* The kubelet has gone on after this exit. Its sandbox may have been stopped later, with the pod, unless containers
 * have outlived it. */
static void confirm(Pass *pass, const Container *container, Exit *exit) {
    Exit *sandbox = exits_find(&pass->history->exits, exit->dead_sandbox);
    bool ended_with_pod = sandbox && (sandbox->stop == STOP_COMPLETED || sandbox->stop == STOP_DELETION) &&
                          !has_successor(pass, container, exit);

    if (sandbox && exit_is_open(sandbox) && sandbox->ran)
        raise_certainty(pass, sandbox, CERTAINTY_CONFIRMED);
    if (sandbox && !ended_with_pod)
        exit->stop = STOP_SANDBOX;
    else if (is_excused_by_stopper(pass, exit))
        exit->stop = STOP_BY_OTHER;
    else
        raise_certainty(pass, exit, CERTAINTY_CONFIRMED);
}

static Stop stop_with_the_pod(const Pass *pass, const Container *container, const Exit *exit) {
    const Pod *pod = pass->pod;
    bool ends_for_good = exit->code != EXIT_CODE_UNKNOWN && !container_restarts_after(container, (int32_t)exit->code);

    if (exit->oom || has_successor(pass, container, exit))
        return STOP_NONE;
    if (exit->spontaneous && container->kind != CONTAINER_SIDECAR)
        return STOP_NONE;
    if (pod->terminating || !pod_phase_is_final(pod))
        return STOP_DELETION;
    if (container->kind == CONTAINER_SIDECAR && !pod_was_ended_by_kubelet(pod))
        return STOP_COMPLETED;
    return pod->end_reason || !ends_for_good ? STOP_POD_ENDED : STOP_NONE;
}

static void hear_in_ended_pod(Pass *pass, const Container *container, Exit *exit) {
    exit->stop = stop_with_the_pod(pass, container, exit);
    if (exit->stop == STOP_NONE)
        confirm(pass, container, exit);
}

/* With the kubelet's word out of reach, a crash is still worth a report. A status that can be read and is only late is
 * waited for, since a kubelet that is slow to say that it ends the pod looks just the same. */
static void await_status(Pass *pass, const Container *container, Exit *exit) {
    usec_t overdue = exit->seen_usec + STATUS_PATIENCE_USEC;
    bool blind = pass->facts->node.blind;
    bool late = pass->now >= overdue;
    bool unreadable = blind || (late && pass->facts->confirmed_usec < exit->seen_usec + STATUS_USUAL_USEC);
    bool restarted = (blind || late) && has_successor(pass, container, exit);

    if (pass->pod->ending || exit->dead_sandbox || is_excused_by_stopper(pass, exit))
        return;
    pass_wake_at(pass, overdue);
    if (exit_is_its_own(exit) || restarted || (unreadable && !looks_like_a_stop(exit)))
        raise_certainty(pass, exit, CERTAINTY_PRESUMED);
}

/* In a live pod, what explains the exit of a container that the kubelet has not started again. */
static Stop stop_with_the_others(const Pass *pass, const Container *container, const Exit *exit) {
    if (exit_restarts_all(exit, container) || has_successor(pass, container, exit))
        return STOP_NONE;
    if (pass->pod->all_restarting)
        return STOP_RESTART_ALL;
    return container->kind == CONTAINER_SIDECAR && pod_is_finished(pass) ? STOP_COMPLETED : STOP_NONE;
}

static void hear_in_live_pod(Pass *pass, const Container *container, Exit *exit) {
    const Pod *pod = pass->pod;
    bool set_off_restart = pod->all_restarting && exit->attempt <= container->restart_count;

    exit->stop = stop_with_the_others(pass, container, exit);
    if (exit->stop != STOP_NONE)
        return;
    if (set_off_restart || (!pod->ending && status_shows_end(pass, container, exit)))
        confirm(pass, container, exit);
    else
        await_status(pass, container, exit);
}

/* The readings come at doubling intervals. */
static void read_anew_if_overdue(Pass *pass) {
    const Exit *open = exits_first_open(&pass->history->exits);

    if (!open)
        return;
    pass_debug(pass, "Waiting for the pod's status to show the exit of %s.", string_or(open->container, "the sandbox"));
    if (pass->facts->node.blind || pass->pod->ending)
        return;

    usec_t last = MAX(pass->facts->confirmed_usec, open->seen_usec);
    usec_t next = last + MAX(last - open->seen_usec, STATUS_USUAL_USEC);
    pass_wake_at(pass, next);
    if (pass->now >= next)
        pass_ask(pass, STEP_CONFIRM);
}

/* An exit stays ignored when its rule goes, or a reload would turn old exits into new failures. */
static void ignore_by_rules(Pass *pass) {
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        if (exit_verdict(exit) == VERDICT_FAILURE && !exit->settled &&
            rule_lookup_exit(pass->policy, exit).action == RULE_IGNORE) {
            exit->stop = STOP_IGNORED;
            exit->just_confirmed = false;
        }
}

void verdicts_observe(Pass *pass) {
    Exits *exits = &pass->history->exits;
    bool ended = pass->pod->terminating || pass->history->deletion.accepted || pod_phase_is_final(pass->pod);

    FOREACH(exit, exits->items, exits->n)
        if (exit_is_open(exit) && !exit->container)
            hear_on_sandbox(pass, exit);
    FOREACH(exit, exits->items, exits->n) {
        const Container *container = pod_container(pass->pod, exit->container);

        if (!exit_is_open(exit) || !container || exit->awaits_diagnosis)
            continue;
        if (ended)
            hear_in_ended_pod(pass, container, exit);
        else
            hear_in_live_pod(pass, container, exit);
    }
    ignore_by_rules(pass);
    read_anew_if_overdue(pass);
}
