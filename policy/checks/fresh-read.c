#include "policy/checks/fresh-read.h"

#include "policy/pass/progress.h"

/* A fresh read normally takes milliseconds, and the pod's status a second. Only a longer wait is worth a report. */
#define FRESH_READ_PATIENCE_USEC (5 * USEC_PER_SEC)
/* Once the opening of an incident is blocked, the pod's own eviction goes ahead and the group never hears. */
#define GROUP_PATIENCE_USEC (30 * USEC_PER_SEC)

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

static bool awaits_kubelet(const Pass *pass, const Candidate *candidate) {
    /* The kubelet has confirmed a group's failure already, to the member that has opened the incident. */
    bool needs_status = (candidate->method == METHOD_RESTART && !cause_has(candidate->cause, CAUSE_ACTS_ON_GROUP)) ||
                        cause_has(candidate->cause, CAUSE_IS_DEADLINE);

    return candidate->presumed || (needs_status && !status_has_caught_up(pass));
}

/* The two waits are timed apart, so that a status that is stuck costs no candidate its time for a reading. */
static Awaited awaited_by(const Pass *pass, const Candidate *candidate) {
    return awaits_kubelet(pass, candidate) ? AWAITED_STATUS : AWAITED_READING;
}

CheckResult check_read_is_fresh(const Pass *pass, const Candidate *candidate) {
    Awaited awaited = awaited_by(pass, candidate);
    bool tells_group = candidate->method != methods[candidate->method].effect;
    usec_t since = pass->history->waits.since_usec[awaited];
    usec_t overdue = (since != 0 ? since : pass->now) +
                     (tells_group && awaited == AWAITED_STATUS ? GROUP_PATIENCE_USEC : FRESH_READ_PATIENCE_USEC);

    if (is_fresh(pass, candidate) && awaited == AWAITED_READING)
        return check_passed_until(pass_fresh_until(pass));
    if (pass->now >= overdue)
        return check_blocked(BLOCK_STALE_EVIDENCE, NULL, 0);
    return check_asking(is_fresh(pass, candidate) ? "the status to catch up with the runtime" : "a fresh reading",
                        overdue);
}

void ask_fresh_read(Pass *pass, const Candidate *candidate) {
    Awaited awaited = awaited_by(pass, candidate);

    if (!is_fresh(pass, candidate))
        pass_ask(pass, STEP_CONFIRM);
    pass->awaits[awaited] = true;
    if (pass->history->waits.since_usec[awaited] == 0)
        pass->history->waits.since_usec[awaited] = pass->now;
}

void fresh_read_end_pass(Pass *pass) {
    for (Awaited awaited = 0; awaited < N_AWAITED; awaited++)
        if (!pass->awaits[awaited])
            pass->history->waits.since_usec[awaited] = 0;
}
