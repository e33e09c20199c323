#include "policy/checks/memory-restart.h"

#include "policy/pass/progress.h"

#define PDB_RETRY_USEC (2 * USEC_PER_SEC)

/* A container that is over the threshold becomes a target only once it is taken to leak. */
CheckResult check_leaking(_unused_ const Pass *pass, const Candidate *candidate) {
    return check_blocked_if(candidate->n_targets == 0, BLOCK_NOT_LEAKING);
}

/* A restart that has not led to a healthy pod has not helped. */
CheckResult check_memory_spacing(const Pass *pass, _unused_ const Candidate *candidate) {
    usec_t ends = restart_spacing_ends(pass);

    if (pass->history->health.healthy || pass->now >= ends)
        return check_passed();
    return check_waiting("the back-off of its restarts", ends);
}

CheckResult check_restart_probe(const Pass *pass, _unused_ const Candidate *candidate) {
    const RestartProbe *probe = &pass->history->restart_probe;
    usec_t expiry = probe->passed_usec != 0 ? probe->passed_usec + FRESH_READ_MAX_AGE_USEC : 0;

    if (!pass->pod->readiness.ready) /* it is out of service already */
        return check_passed();
    if (pass->now < expiry)
        return check_passed_until(expiry);
    if (probe->retry_usec != 0)
        return check_blocked_until(BLOCK_PDB, probe->retry_usec);
    return check_asking("a dry run of the eviction", 0);
}

void ask_restart_probe(Pass *pass, _unused_ const Candidate *candidate) {
    RestartProbe *probe = &pass->history->restart_probe;

    if (pass->now < probe->retry_usec)
        return;
    if (probe->asked_usec == 0)
        probe->asked_usec = pass->now;
    pass_ask(pass, STEP_PROBE_EVICTION);
}

void restart_probe_finished(Pass *pass, StepResult result, const char *message) {
    RestartProbe *probe = &pass->history->restart_probe;

    if (probe->asked_usec == 0) /* it was for a deletion */
        return;
    if (result == STEP_DONE) {
        probe->passed_usec = probe->asked_usec;
        probe->retry_usec = 0;
    } else if (result != STEP_DROPPED) {
        pass_debug(pass, "A dry run of the eviction did not pass: %s.", message);
        probe->retry_usec = pass->now + PDB_RETRY_USEC;
    }
    probe->asked_usec = 0;
}

void restart_probe_end_pass(Pass *pass, const Decision *decision) {
    RestartProbe *probe = &pass->history->restart_probe;

    if (!decision_find(decision, METHOD_RESTART, CAUSE_MEMORY))
        probe->passed_usec = probe->retry_usec = 0;
}
