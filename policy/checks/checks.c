#include "policy/checks/checks.h"

#include "policy/checks/guards.h"
#include "policy/pass/progress.h"
#include "policy/state/describe.h"

/* Fresh evidence normally takes milliseconds, and the pod's status a second. Only a longer wait is worth a report. */
#define EVIDENCE_PATIENCE_USEC (5 * USEC_PER_SEC)

/* Lasting bars come first, so that a dry run shows them, and so that the report names what is worth fixing. */
Block gate_check(const Pass *pass, Cause cause, Block specific) {
    const NodeFacts *node = &pass->facts->node;

    if (pass->policy->invalid)
        return BLOCK_INVALID_POLICY;
    if (strv_glob(node->protected_namespaces, pass->pod->ref.namespace))
        return BLOCK_PROTECTED_NAMESPACE;
    if (specific != BLOCK_NONE)
        return specific;
    if (cause_has(cause, CAUSE_IS_AUTOMATIC) && pass->policy->pause_when_cordoned && node->cordoned)
        return BLOCK_CORDONED;
    if (node->paused)
        return BLOCK_PAUSED;
    if (cause_has(cause, CAUSE_IS_AUTOMATIC) && node->paused_automatic)
        return BLOCK_PAUSED;
    if (node->blind)
        return BLOCK_STALE_EVIDENCE;
    if (pass->policy->dry_run)
        return BLOCK_DRY_RUN;
    if (!node->state_writable)
        return BLOCK_STATE_UNWRITABLE;
    return BLOCK_NONE;
}

/* Readiness is the kubelet's word. It is worth nothing while the kubelet and the runtime name different containers. */
static bool status_has_caught_up(const Pass *pass) {
    if (kubelet_is_busy_starting(pass))
        return true;
    /* A sandbox's exit stays open for as long as no new one can be made. */
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        if (exit->container && exit_is_open(exit))
            return false;

    FOREACH(container, pass->pod->containers, pass->pod->n_containers) {
        const Instance *newest = runtime_view_newest(pass->runtime, container->name);
        bool runs = newest && newest->state == INSTANCE_RUNNING;

        if (runs ? !streq(newest->id, container->id) : container->running)
            return false;
    }
    return true;
}

bool gate_confirm(Pass *pass, Intent *intent, bool needs_kubelet) {
    Gate *gate = &pass->history->gate;
    usec_t confirmed = pass->facts->confirmed_usec;
    bool fresh = confirmed >= intent->due_usec && confirmed + FRESH_READ_MAX_AGE_USEC > pass->now;
    bool awaits_kubelet = intent->presumed || (needs_kubelet && !status_has_caught_up(pass));

    if (fresh && !awaits_kubelet)
        return true;

    pass_debug(pass, "Waiting for %s.", fresh ? "the status to catch up with the runtime" : "a fresh reading");
    if (!fresh)
        pass_read_anew(pass);
    pass->awaits_evidence = true;
    if (gate->unconfirmed_since_usec == 0)
        gate->unconfirmed_since_usec = pass->now;

    usec_t overdue = gate->unconfirmed_since_usec + EVIDENCE_PATIENCE_USEC;
    pass_wake_at(pass, overdue);
    if (pass->now >= overdue)
        intent->block = BLOCK_STALE_EVIDENCE;
    return false;
}

void gate_end_pass(Pass *pass) {
    if (!pass->awaits_evidence)
        pass->history->gate.unconfirmed_since_usec = 0;
}

void gate_report(Pass *pass, Action action, const Intent *intent, const char *detail) {
    Blocked *said = action == ACTION_DELETE ? &pass->history->gate.deletion : &pass->history->gate.restart;

    if (intent->cause == CAUSE_NONE)
        *said = (Blocked){0};
    else if (intent->block != BLOCK_NONE)
        pass_debug(pass, "Would %s, but is blocked by %s.", action_names[action], blocks[intent->block].name);
    else if (pass->now < intent->due_usec)
        pass_debug(pass, "Waiting to %s until it is due (%s).", action_names[action], intent->origin);
    if (intent->block == BLOCK_NONE || (intent->block == said->block && intent->cause == said->cause))
        return;
    *said = (Blocked){intent->block, intent->cause, intent->block == said->block ? said->since_usec : pass->now};

    _cleanup_free_ char *why = cause_explain(intent->cause, detail);
    _cleanup_free_ char *guard = guards_describe(pass, intent->block), *bar = xstrdup(blocks[intent->block].name);
    Notice *notice = NULL;

    if (guard)
        string_extend(&bar, " ", "(%s)", guard);
    if (intent->block == BLOCK_DRY_RUN)
        notice = outcome_notice(pass->outcome, action == ACTION_DELETE ? EVENT_DELETED : EVENT_RESTARTED,
                                "Dry run: would %s because %s.", action_names[action], why);
    else
        notice = outcome_notice(pass->outcome, EVENT_ACTION_BLOCKED, "Would %s because %s, but is blocked by %s. %s",
                                action_names[action], why, bar, blocks[intent->block].remedy);

    notice_set_action(notice, action, intent->cause, intent->origin);
    notice->dry_run = pass->policy->dry_run;
    if (intent->block != BLOCK_DRY_RUN)
        notice->reason = blocks[intent->block].name;
    notice_add_time(notice, "The next try is", intent->retry_usec, pass->now);
}
