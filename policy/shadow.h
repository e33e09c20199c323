/* Shadow=yes: the pod is judged a second time, with those sections too and with a history of its own. Of that, nothing
 * is kept but a report of where it differs. */
#pragma once

#include "policy/pass/pass.h"

typedef struct Shadow {
    Policy policy;
    History history;
    bool has_history;       /* it is copied from the live one at first, and again after each live action */
    Method said, live_said; /* the effects that were compared last */
} Shadow;

void shadow_free(Shadow *shadow);

/* For policy_reconcile(). The first comes before the live pass has looked at anything, and the second after it has
 * decided and before it acts. */
void shadow_follow(Shadow *shadow, const History *live);
void shadow_compare(Shadow *shadow, Pass *live, const Decision *live_decision);
