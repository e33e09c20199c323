/* What the rules make of a pod's trouble. */
#pragma once

#include "policy/pass/pass.h"

void ruled_ignore_exits(Pass *pass);
/* For the trouble whose rules say this, due so long after it began. */
Intent ruled_intent(const Pass *pass, RuleAction action, ExitCertainty least, usec_t delay);
/* Since when there has been trouble that no rule covers, or 0. */
usec_t unruled_failing_since(const Pass *pass, ExitCertainty least);
usec_t unruled_oom_since(const Pass *pass);
/* The rule by which the container's last exit is to have no back-off, or NULL. */
const PolicySection *rule_against_backoff(const Pass *pass, const ContainerHistory *past);
/* These give the origin of the rule or key that asks for a restart, or NULL. */
const char *exit_restarts_pod_by(const Pass *pass, const Exit *exit);
const char *oom_restarts_by(const Pass *pass, const ContainerHistory *past);
const char *restart_is_asked_by(const Pass *pass, Cause cause);
/* Likewise for an action on the whole group; and for deleting this pod with its group. */
const char *exit_calls_group_by(const Pass *pass, const Exit *exit, bool *ret_deletes);
const char *oom_calls_group_by(const Pass *pass, const ContainerHistory *past, bool *ret_deletes);
const char *group_deletes_by(const Pass *pass);
