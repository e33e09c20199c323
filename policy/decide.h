/* What is to be done about one pod: every cause adds a candidate, the checks run on each, and the best one that nothing
 * holds back wins. */
#pragma once

#include "policy/pass/candidate.h"
#include "policy/pass/facts.h"

/* It has no effect. It goes by the history as the last policy_reconcile() has left it. The result
 * borrows from the arguments, and is freed with decision_done(). */
Decision policy_decide(const Facts *facts, const History *history, const DeleteLimiter *limiter);
/* When it may come out otherwise with no news of the pod, or USEC_INFINITY. */
usec_t decision_next_change(const Decision *decision, usec_t now);
/* What would block the candidate once all waits were over, or BLOCK_NONE. The arguments are those of the decision. */
Block policy_lasting_block(const Facts *facts, const History *history, const DeleteLimiter *limiter,
                           const Candidate *candidate);
