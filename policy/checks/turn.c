#include "policy/checks/turn.h"

#include "policy/pass/progress.h"

/* How long a restarted pod that is not ready again holds up the others of its owner. */
#define RETURN_PATIENCE_USEC (2 * USEC_PER_MINUTE)

void memory_hold_turn(Pass *pass, bool is_ending) {
    bool is_away = pass->history->restart.cause == CAUSE_MEMORY || pass->history->memory_restart.restarted_usec != 0;

    limiter_set_restarting(pass->limiter, &pass->pod->ref, is_away && !is_ending);
}

void memory_end_pass(Pass *pass, const Decision *decision) {
    MemoryRestart *turn = &pass->history->memory_restart;

    if (pod_containers_ready(pass) || pass->now >= turn->restarted_usec + RETURN_PATIENCE_USEC)
        turn->restarted_usec = 0;
    if (turn->restarted_usec != 0)
        pass_wake_at(pass, turn->restarted_usec + RETURN_PATIENCE_USEC);
    if (!decision_find(decision, METHOD_RESTART, CAUSE_MEMORY))
        turn->passed_usec = turn->retry_usec = 0;
    memory_hold_turn(pass, pod_is_ending(pass));
}
