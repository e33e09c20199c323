/* Shadow=yes: the pod is judged a second time, with those sections too and with a history of its own. Of that, nothing
 * is kept but a report of where it differs. */
#pragma once

#include "policy/reconcile.h"

typedef struct Shadow {
    Policy policy;
    History history;
    bool has_history; /* it is taken from the live one at first, and again after each live restart */
    Action said, live_said;
} Shadow;

void shadow_free(Shadow *shadow);
/* Takes a copy of the live history, from before this pass and with no restart under way. */
void shadow_take_history(Shadow *shadow, History *copy);
/* Comes after the live pass, with its facts and its results. It adds notices, and may bring the wake-up forward. */
void shadow_reconcile(Shadow *shadow, const Facts *facts, const History *live, const DeleteLimiter *limiter,
                      Outcome *outcome);
