#include "policy/checks/turn.h"

#include "policy/checks/shared-state.h"
#include "policy/pass/progress.h"

/* Nothing tells a pod that another's turn is over. The longer it has waited, the more pods are likely to wait too. */
#define POLL_MIN_USEC USEC_PER_SEC
#define POLL_MAX_USEC (30 * USEC_PER_SEC)
#define POLLS_PER_WAIT 20

/* A pod that is not ready is out of service already. */
static bool needs_turn(const Pass *pass, const Candidate *candidate) {
    return cause_has(candidate->cause, CAUSE_IS_PLANNED) && pass->pod->ref.owner_uid && pass->pod->readiness.ready;
}

static char *record_name(const Pass *pass) {
    return shared_record_name("turn", pass->pod->ref.namespace, pass->pod->ref.owner_uid);
}

static SharedCopy *ensure_copy(Pass *pass) {
    _cleanup_free_ char *name = record_name(pass);

    return shared_ensure(pass->limiter->shared, name, pass->now);
}

static usec_t next_poll(const Pass *pass, const SharedCopy *copy) {
    usec_t wanted = pass->history->turn.wanted_usec;
    usec_t span = wanted != 0 ? usec_sub(copy->clock.heard_usec, wanted) / POLLS_PER_WAIT : 0;

    return copy->clock.heard_usec + MIN(MAX(span, POLL_MIN_USEC), POLL_MAX_USEC);
}

static CheckResult check_shared_turn(const Pass *pass) {
    _cleanup_free_ char *name = record_name(pass);
    const SharedCopy *copy = shared_find(pass->limiter->shared, name);

    if (shared_is_absent(copy, pass->now))
        return check_passed();

    CheckResult result = check_optional_record(pass, copy);
    if (!copy || result.status != CHECK_PASSED)
        return result;
    if (!shared_record_turn_is_taken(&copy->record, pass->pod->ref.uid, copy->clock.stamp))
        return check_passed();
    return check_blocked(BLOCK_SIBLING_RESTARTING, NULL, next_poll(pass, copy));
}

CheckResult check_turn(const Pass *pass, const Candidate *candidate) {
    if (!needs_turn(pass, candidate))
        return check_passed();
    if (limiter_sibling_is_restarting(pass->limiter, &pass->pod->ref))
        return check_blocked(BLOCK_SIBLING_RESTARTING, NULL, pass->now + POLL_MIN_USEC);
    return pass->limiter->shared ? check_shared_turn(pass) : check_passed();
}

void ask_turn(Pass *pass, _unused_ const Candidate *candidate) {
    RestartTurn *turn = &pass->history->turn;

    /* A dry run that passed before a sibling went away says nothing any more. */
    pass->history->restart_probe.passed_usec = 0;
    if (turn->wanted_usec == 0)
        turn->wanted_usec = pass->now;
    if (!pass->limiter->shared || limiter_sibling_is_restarting(pass->limiter, &pass->pod->ref))
        return;

    SharedCopy *copy = ensure_copy(pass);
    if (copy->failure || pass->now >= next_poll(pass, copy))
        shared_read(copy);
}

usec_t turn_take(Pass *pass, const Candidate *candidate) {
    if (!needs_turn(pass, candidate) || !pass->limiter->shared)
        return USEC_INFINITY;

    SharedCopy *copy = ensure_copy(pass);
    const SharedRecord *record = &copy->record;
    if (shared_is_absent(copy, pass->now))
        return USEC_INFINITY;

    /* Most of the turn must be left for the restart. */
    usec_t until = local_time(&copy->clock, usec_sub(record->turn.until_stamp, TURN_USEC)).earliest + PLACE_VALID_USEC;
    if (pass->history->turn.is_shared && streq(record->turn.pod_uid, pass->pod->ref.uid) && pass->now < until)
        return until;

    pass->history->turn.is_shared = true;
    pass_edit(pass, copy, (Edit){.kind = EDIT_TAKE_TURN, .pod = pass->pod->ref.uid});
    return 0;
}

static bool is_away(const Pass *pass) {
    usec_t began = pass->history->turn.began_usec;

    return began != 0 && pass->now < began + TURN_USEC;
}

void turn_hold(Pass *pass, bool is_ending) {
    limiter_set_restarting(pass->limiter, &pass->pod->ref, is_away(pass) && !is_ending);
    if (is_away(pass))
        pass_wake_at(pass, pass->history->turn.began_usec + TURN_USEC);
}

static bool is_planned_restart(const Candidate *candidate) {
    return candidate && candidate->method == METHOD_RESTART && cause_has(candidate->cause, CAUSE_IS_PLANNED);
}

void turn_end_pass(Pass *pass, const Decision *decision) {
    RestartTurn *turn = &pass->history->turn;
    const Restart *restart = &pass->history->restart;

    if (cause_has(restart->cause, CAUSE_IS_PLANNED))
        turn->began_usec = restart->began_usec;
    else if (pod_containers_ready(pass) || pod_is_ending(pass) || !is_away(pass))
        turn->began_usec = 0;
    if (!is_planned_restart(decision->restart) || turn->began_usec != 0)
        turn->wanted_usec = 0;
    turn_hold(pass, pod_is_ending(pass));

    if (!turn->is_shared || turn->began_usec != 0 || is_planned_restart(decision->winner) || !pass->limiter->shared)
        return;
    turn->is_shared = false;
    shared_edit(ensure_copy(pass),
                &(Edit){.kind = EDIT_END_TURN, .pod = pass->pod->ref.uid, .lapses_usec = pass->now + TURN_USEC});
}
