#include "policy/checks/fresh-read.h"

#include "policy/pass/progress.h"

/* A fresh read normally takes milliseconds, and the pod's status a second. Only a longer wait is worth a report. */
#define FRESH_READ_PATIENCE_USEC (5 * USEC_PER_SEC)

CheckResult check_sources(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_blocked_if(pass->facts->node.blind, BLOCK_STALE_EVIDENCE);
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

static bool is_fresh(const Pass *pass, const Candidate *candidate) {
    return pass->facts->confirmed_usec >= candidate->due_usec && pass->now < pass_fresh_until(pass);
}

CheckResult check_read_is_fresh(const Pass *pass, const Candidate *candidate) {
    bool needs_status = candidate->method == METHOD_RESTART || cause_has(candidate->cause, CAUSE_IS_DEADLINE);
    bool awaits_kubelet = candidate->presumed || (needs_status && !status_has_caught_up(pass));
    usec_t since = pass->history->awaits_read_since_usec;
    usec_t overdue = (since != 0 ? since : pass->now) + FRESH_READ_PATIENCE_USEC;

    if (is_fresh(pass, candidate) && !awaits_kubelet)
        return check_passed_until(pass_fresh_until(pass));
    if (pass->now >= overdue)
        return check_blocked(BLOCK_STALE_EVIDENCE, NULL, 0);
    return check_asking(is_fresh(pass, candidate) ? "the status to catch up with the runtime" : "a fresh reading",
                        overdue);
}

void ask_fresh_read(Pass *pass, const Candidate *candidate) {
    if (!is_fresh(pass, candidate))
        pass_ask(pass, STEP_CONFIRM);
    pass->awaits_fresh_read = true;
    if (pass->history->awaits_read_since_usec == 0)
        pass->history->awaits_read_since_usec = pass->now;
}

void fresh_read_end_pass(Pass *pass) {
    if (!pass->awaits_fresh_read)
        pass->history->awaits_read_since_usec = 0;
}
