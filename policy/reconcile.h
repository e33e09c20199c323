/* Every decision about a pod: (facts, history) -> (history, what to say, what to do, when to look again).
 *
 * The outcome describes what is wanted now, not what changed: a step is listed for as long as it is outstanding, and
 * the caller must not start one that it is still running. A step that is no longer listed must not leave the process.
 * Every step that was listed gets a result, if only STEP_DROPPED. Notices are different: each is given once. */
#pragma once

#include "policy/decide.h"
#include "policy/shadow.h"

/* Each of these adds to an outcome that starts out zeroed. shadow may be NULL. */
void policy_reconcile(const Facts *facts, History *history, DeleteLimiter *limiter, Shadow *shadow, Outcome *outcome);
/* The same up to the decision, which it does not act on. */
Decision policy_preview(const Facts *facts, History *history, DeleteLimiter *limiter, Outcome *outcome);
void policy_step_finished(const Facts *facts, History *history, DeleteLimiter *limiter, const Step *step,
                          StepResult result, const char *message, Outcome *outcome);
void policy_pod_gone(const PodRef *pod, History *history, DeleteLimiter *limiter, Rate limit, usec_t now,
                     Outcome *outcome);
/* Tells the group of a pod that is gone whether anything of it still runs. */
void policy_member_gone(const PodRef *pod, const History *history, const RuntimeView *view, DeleteLimiter *limiter,
                        usec_t now);
