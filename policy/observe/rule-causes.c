/* What the rules make of a pod's trouble. */
#include "policy/observe/rule-causes.h"

#include "policy/state/rule-lookup.h"

/* An exit stays ignored when its rule goes, or a reload would turn old exits into new failures. */
void ruled_ignore_exits(Pass *pass) {
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n)
        if (exit_verdict(exit) == VERDICT_FAILURE && !exit->settled &&
            rule_says(rule_for_exit(pass->policy, exit), RULE_IGNORE)) {
            exit->stop = STOP_IGNORED;
            exit->just_confirmed = false;
        }
}

/* Only the last kill is kept. While it is open whether the container survives that, no rule can be chosen. */
static bool oom_is_trouble(const ContainerHistory *past) {
    return past->oom.counted_usec != 0 && !past->oom.is_new;
}

Intent ruled_intent(const Pass *pass, RuleAction action, ExitCertainty least, usec_t delay) {
    const History *history = pass->history;
    Intent intent = {0};

    if (pass->policy->n_rules == 0)
        return intent;

    FOREACH(past, history->containers, history->n_containers) {
        const PolicySection *rule = oom_is_trouble(past) ? rule_for_oom(pass->policy, history, past) : NULL;

        if (rule_says(rule, action))
            intent_consider(&intent, CAUSE_OOM, rule->origin, usec_add(past->oom.counted_usec, delay));
    }
    FOREACH(exit, history->exits.items, history->exits.n) {
        const PolicySection *rule = exit_is_trouble(exit, least) ? rule_for_exit(pass->policy, exit) : NULL;
        /* Exits that have left the ring must not push the delay ahead of a pod that fails fast. */
        usec_t older = history->exits.older.failing_since_usec, since = older != 0 ? older : exit->counted_usec;

        if (rule_says(rule, action))
            intent_consider(&intent, exit->oom ? CAUSE_OOM : CAUSE_FAILURE, rule->origin, usec_add(since, delay));
    }
    return intent;
}

usec_t unruled_failing_since(const Pass *pass, ExitCertainty least) {
    const Exits *exits = &pass->history->exits;
    usec_t since = 0;

    if (pass->policy->n_rules == 0)
        return exits_failing_since(exits, least);

    FOREACH(exit, exits->items, exits->n)
        if (exit_is_trouble(exit, least) && !rule_for_exit(pass->policy, exit) &&
            (since == 0 || exit->counted_usec < since))
            since = exit->counted_usec;
    /* Which rule covered the older exits is not known, so they only date a failure that is still in the ring. */
    return since != 0 && exits->older.failing_since_usec != 0 ? exits->older.failing_since_usec : since;
}

usec_t unruled_oom_since(const Pass *pass) {
    const History *history = pass->history;
    usec_t since = 0;

    if (pass->policy->n_rules == 0)
        return history->ooms.since_usec;

    FOREACH(past, history->containers, history->n_containers)
        if (oom_is_trouble(past) && !rule_for_oom(pass->policy, history, past) &&
            (since == 0 || past->oom.counted_usec < since))
            since = past->oom.counted_usec;
    return since;
}

const char *exit_restarts_pod_by(const Pass *pass, const Exit *exit) {
    const PolicySection *rule = rule_for_exit(pass->policy, exit);

    if (rule)
        return rule_says(rule, RULE_RESTART_POD) ? rule->origin : NULL;
    return pass->policy->recovery == RECOVERY_RESTART_POD ? pass->policy->origins[KEY_RECOVERY] : NULL;
}

const char *oom_restarts_by(const Pass *pass, const ContainerHistory *past) {
    const PolicySection *rule = rule_for_oom(pass->policy, pass->history, past);

    if (rule)
        return rule_says(rule, RULE_RESTART_NOW) || rule_says(rule, RULE_RESTART_POD) ? rule->origin : NULL;
    return pass->policy->on_oom == ON_OOM_RESTART ? pass->policy->origins[KEY_ON_OOM] : NULL;
}

static const char *rule_calls_group_by(const PolicySection *rule, bool *ret_deletes) {
    *ret_deletes = rule_says(rule, RULE_DELETE_GROUP);
    return *ret_deletes || rule_says(rule, RULE_RESTART_GROUP) ? rule->origin : NULL;
}

const char *exit_calls_group_by(const Pass *pass, const Exit *exit, bool *ret_deletes) {
    const PolicySection *rule = rule_for_exit(pass->policy, exit);
    Recovery recovery = pass->policy->recovery;

    if (rule)
        return rule_calls_group_by(rule, ret_deletes);
    *ret_deletes = recovery == RECOVERY_DELETE_GROUP;
    return *ret_deletes || recovery == RECOVERY_RESTART_GROUP ? pass->policy->origins[KEY_RECOVERY] : NULL;
}

const char *oom_calls_group_by(const Pass *pass, const ContainerHistory *past, bool *ret_deletes) {
    return rule_calls_group_by(rule_for_oom(pass->policy, pass->history, past), ret_deletes);
}

/* A member does not learn how its peer has failed. It follows if some failure of its own would ask the same. */
static const char *group_is_followed_by(const Policy *policy, Recovery recovery, RuleAction action) {
    if (!policy->group)
        return NULL;
    if (policy->recovery == recovery)
        return policy->origins[KEY_RECOVERY];
    for (size_t i = policy->n_rules; i-- > 0;)
        if (rule_says(policy->rules[i], action))
            return policy->rules[i]->origin;
    return NULL;
}

const char *group_deletes_by(const Pass *pass) {
    const Policy *policy = pass->policy;
    const char *rule = group_is_followed_by(policy, RECOVERY_DELETE_GROUP, RULE_DELETE_GROUP);

    if (rule || !policy->group || policy->failure_limit.count == 0)
        return rule;
    return policy->origins[KEY_FAILURE_LIMIT];
}

const PolicySection *rule_against_backoff(const Pass *pass, const ContainerHistory *past) {
    const Exit *exit = past->run.exited ? exits_find(&pass->history->exits, past->run.id) : NULL;
    const PolicySection *rule = exit && exit->stop == STOP_NONE ? rule_for_exit(pass->policy, exit) : NULL;

    return rule_says(rule, RULE_RESTART_NOW) ? rule : NULL;
}

/* The latest exit names the rule. */
static const char *failure_restarts_by(const Pass *pass) {
    const Exits *exits = &pass->history->exits;

    if (pass->policy->n_rules == 0)
        return exit_restarts_pod_by(pass, &(Exit){0});

    for (size_t i = exits->n; i-- > 0;)
        if (exit_verdict(&exits->items[i]) == VERDICT_FAILURE && exit_restarts_pod_by(pass, &exits->items[i]))
            return exit_restarts_pod_by(pass, &exits->items[i]);
    return NULL;
}

static const char *any_oom_restarts_by(const Pass *pass) {
    FOREACH(past, pass->history->containers, pass->history->n_containers)
        if ((past->oom.id || pass->policy->n_rules == 0) && oom_restarts_by(pass, past))
            return oom_restarts_by(pass, past);
    return NULL;
}

/* The run that a restart is for may have a successor already. */
static const char *backoff_is_cut_by(const Pass *pass) {
    const Restart *restart = &pass->history->restart;

    if (pass->policy->max_restart_delay_usec != USEC_INFINITY)
        return pass->policy->origins[KEY_MAX_RESTART_DELAY];
    FOREACH(target, restart->targets, restart->n_targets) {
        const Exit *exit = exits_find(&pass->history->exits, target->id);
        const PolicySection *rule = exit ? rule_for_exit(pass->policy, exit) : NULL;

        if (rule_says(rule, RULE_RESTART_NOW))
            return rule->origin;
    }
    return NULL;
}

const char *restart_is_asked_by(const Pass *pass, Cause cause) {
    const Policy *policy = pass->policy;

    if (cause == CAUSE_REQUEST)
        return policy->restart_token ? ANNOTATION_RESTART : NULL;
    if (policy->recovery == RECOVERY_NONE)
        return NULL;
    if (cause == CAUSE_OOM)
        return any_oom_restarts_by(pass);
    if (cause == CAUSE_MAX_RESTART_DELAY)
        return backoff_is_cut_by(pass);
    if (cause == CAUSE_GROUP)
        return group_is_followed_by(policy, RECOVERY_RESTART_GROUP, RULE_RESTART_GROUP);
    if (cause == CAUSE_MEMORY)
        return policy->restart_at_memory != 0 ? policy->origins[KEY_RESTART_AT_MEMORY] : NULL;
    return failure_restarts_by(pass);
}
