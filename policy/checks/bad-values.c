#include "policy/checks/bad-values.h"

/* A cause alone does not tell, since a rule can ask for the same, and no annotation but that for Recovery= overrides a
 * rule. The stand-in for a restart that is under way has no origin of its own. */
static bool is_asked_for_by(const Pass *pass, const Candidate *candidate, PolicyKey key) {
    return cause_has(candidate->cause, CAUSE_IS_AUTOMATIC) &&
           streq(string_or(candidate->origin, pass->history->restart.origin), pass->policy->origins[key]);
}

/* Also by a deletion, for a volume that cannot be wiped. */
static bool cleans(const Policy *policy, const Candidate *candidate) {
    if (candidate->cause == CAUSE_RELEASE)
        return policy->on_release == ON_RELEASE_RESTART;
    FOREACH(section, policy->rules, policy->n_rules)
        if (rule_action_cleans((*section)->rule.action) && streq(candidate->origin, (*section)->origin))
            return true;
    return candidate->method == METHOD_RECYCLE;
}

static bool could_prevent(const Pass *pass, PolicyKey key, const Candidate *candidate) {
    bool is_automatic = cause_has(candidate->cause, CAUSE_IS_AUTOMATIC);

    switch (key) {
    case KEY_RECOVERY:
        return is_automatic;
    case KEY_START_DEADLINE:
        return candidate->cause == CAUSE_START_DEADLINE;
    case KEY_DELETE_DELAY:
        return is_automatic && methods[candidate->method].action == ACTION_DELETE &&
               !cause_has(candidate->cause, CAUSE_IS_DEADLINE) && !cleans(pass->policy, candidate);
    case KEY_ON_RELEASE:
        return candidate->cause == CAUSE_RELEASE;
    case KEY_KEEP_VOLUMES:
        return cleans(pass->policy, candidate);
    default:
        return is_asked_for_by(pass, candidate, key);
    }
}

CheckResult check_bad_values(const Pass *pass, const Candidate *candidate) {
    const Policy *policy = pass->policy;

    for (PolicyKey key = 0; policy->doubtful_keys >> key != 0; key++)
        if (policy_doubts_key(policy, key) && could_prevent(pass, key, candidate))
            return check_blocked(BLOCK_INVALID_POLICY, xstrdup(policy_settings[key].annotation), 0);
    if (policy->restart_containers_are_doubtful && candidate->cause == CAUSE_REQUEST)
        return check_blocked(BLOCK_INVALID_POLICY, xstrdup(ANNOTATION_RESTART_CONTAINERS), 0);
    return check_passed();
}
