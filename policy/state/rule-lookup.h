/* Which [Rule] decides on an exit or an OOM kill. Nothing of this is stored, so a reload applies to the pods that are
 * failing already. The sections are borrowed from the policy; NULL leaves it to Recovery= or OnOOM=. */
#pragma once

#include "policy/state/history.h"

const PolicySection *rule_for_exit(const Policy *policy, const Exit *exit);
/* For the container's last OOM kill: the rule for the exit that it caused, if it caused one. */
const PolicySection *rule_for_oom(const Policy *policy, const History *history, const ContainerHistory *past);
/* Whether another rule would decide if the container died of that kill after all. */
bool rule_for_oom_may_change(const Policy *policy, const History *history, const ContainerHistory *past);

static inline bool rule_says(const PolicySection *section, RuleAction action) {
    return section && section->rule.action == action;
}

/* Whether the rule has matched by an exit code of 128 + n, for want of the kernel's word on the signal. */
bool rule_guesses_signal(const PolicySection *section, const Exit *exit);
