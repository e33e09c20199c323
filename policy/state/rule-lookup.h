/* What the policy says of an exit or an OOM kill: the last [Rule] that covers it, or else Recovery= or OnOOM=. Under
 * Recovery=None no rule applies. Nothing of this is stored, so a reload applies to the pods that are failing already.
 * The results borrow from the policy. */
#pragma once

#include "policy/state/history.h"

typedef struct RuleMatch {
    RuleAction action;
    const char *origin;
    const Rule *rule; /* NULL where a key decides */
    bool is_for_exit; /* of an OOM kill: it has ended the run, and this is the rule for that exit */
} RuleMatch;

RuleMatch rule_lookup_exit(const Policy *policy, const Exit *exit);
/* For the container's last OOM kill. */
RuleMatch rule_lookup_oom(const Policy *policy, const History *history, const ContainerHistory *past);
/* The same for its last kill that has been judged, since a new one may have to wait. */
RuleMatch rule_lookup_judged_oom(const Policy *policy, const History *history, const ContainerHistory *past);
/* For its last kill as if it had survived that. */
RuleMatch rule_lookup_survived_oom(const Policy *policy, const History *history, const ContainerHistory *past);
/* The origin of Recovery= or of a rule that has this action, whatever it covers; or NULL. */
const char *rule_lookup_action(const Policy *policy, RuleAction action);

/* Whether the container's last kill would be treated otherwise if the container died of it after all. */
bool rule_for_oom_may_change(const Policy *policy, const History *history, const ContainerHistory *past);
/* Whether the rule has matched by an exit code of 128 + n, for want of the kernel's word on the signal. */
bool rule_guesses_signal(const RuleMatch *match, const Exit *exit);
/* Whether some key or rule can have the pod deleted for its own trouble. */
bool policy_may_replace(const Policy *policy);
