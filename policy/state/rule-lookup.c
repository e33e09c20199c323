#include "policy/state/rule-lookup.h"

#include <signal.h>

static const RuleAction recovery_actions[] = {
    [RECOVERY_KUBELET] = RULE_KUBELET,
    [RECOVERY_RESTART_POD] = RULE_RESTART_POD,
    [RECOVERY_DELETE] = RULE_DELETE,
    [RECOVERY_NONE] = RULE_KUBELET,
    [RECOVERY_RESTART_GROUP] = RULE_RESTART_GROUP,
    [RECOVERY_DELETE_GROUP] = RULE_DELETE_GROUP,
};

static const RuleAction on_oom_actions[] = {
    [ON_OOM_REPORT] = RULE_KUBELET,
    [ON_OOM_RESTART] = RULE_RESTART_NOW,
    [ON_OOM_DELETE] = RULE_DELETE,
};

static RuleMatch recovery_match(const Policy *policy) {
    return (RuleMatch){.action = recovery_actions[policy->recovery], .origin = policy->origins[KEY_RECOVERY]};
}

static RuleMatch on_oom_match(const Policy *policy) {
    return (RuleMatch){.action = on_oom_actions[policy->on_oom], .origin = policy->origins[KEY_ON_OOM]};
}

static RuleMatch lookup(const Policy *policy, const RuleSubject *subject, RuleMatch fallback) {
    if (policy->recovery == RECOVERY_NONE)
        return recovery_match(policy);

    for (size_t i = policy->n_rules; i-- > 0;) {
        const PolicySection *section = policy->rules[i];

        if (rule_covers(&section->rule, subject))
            return (RuleMatch){.action = section->rule.action, .origin = section->origin, .rule = &section->rule};
    }
    return fallback;
}

static uint64_t exit_signal(const Exit *exit) {
    if (exit->witnessed || exit->signal != 0)
        return exit->signal;
    return exit->ran && exit->code > EXIT_CODE_OF_SIGNAL(0) ? (uint64_t)(exit->code - EXIT_CODE_OF_SIGNAL(0)) : 0;
}

static RuleSubject exit_subject(const Exit *exit) {
    return (RuleSubject){
        .container = string_or(exit->container, NULL),
        .code = exit->code,
        .signal = exit_signal(exit),
        .oom_scope = exit->oom_scope,
        .diagnosis = exit->diagnosis.kind,
    };
}

RuleMatch rule_lookup_exit(const Policy *policy, const Exit *exit) {
    RuleSubject subject = exit_subject(exit);

    return lookup(policy, &subject, recovery_match(policy));
}

bool rule_guesses_signal(const RuleMatch *match, const Exit *exit) {
    return match->rule && match->rule->signals != 0 && exit->signal == 0;
}

/* A stop that follows a kill closely is not its work: the container had survived. */
static const Exit *exit_of_oom(const History *history, const char *id) {
    const Exit *exit = exits_find(&history->exits, id);

    if (!exit || !exit->oom)
        return NULL;
    return exit->stop == STOP_NONE || exit->stop == STOP_IGNORED || exit->killer == KILLER_OOM ? exit : NULL;
}

static RuleMatch lookup_kill(const Policy *policy, const History *history, const char *container, const char *id,
                             OomScope scope, DiagnosisKind diagnosis) {
    const Exit *exit = exit_of_oom(history, id);
    RuleSubject survived = {.container = container,
                            .survived = true,
                            .code = EXIT_CODE_UNKNOWN,
                            .oom_scope = scope,
                            .diagnosis = diagnosis};
    RuleSubject subject = exit ? exit_subject(exit) : survived;
    RuleMatch match = lookup(policy, &subject, on_oom_match(policy));

    match.is_for_exit = exit && match.rule;
    return match;
}

RuleMatch rule_lookup_oom(const Policy *policy, const History *history, const ContainerHistory *past) {
    return lookup_kill(policy, history, past->name, past->oom.id, past->oom.shortage.scope, past->oom.diagnosis.kind);
}

RuleMatch rule_lookup_survived_oom(const Policy *policy, const History *history, const ContainerHistory *past) {
    return lookup_kill(policy, history, past->name, NULL, past->oom.shortage.scope, past->oom.diagnosis.kind);
}

RuleMatch rule_lookup_judged_oom(const Policy *policy, const History *history, const ContainerHistory *past) {
    if (!past->oom.is_new)
        return rule_lookup_oom(policy, history, past);
    if (!past->oom.judged_id)
        return (RuleMatch){.action = RULE_KUBELET, .origin = policy->origins[KEY_ON_OOM]};
    return lookup_kill(policy, history, past->name, past->oom.judged_id, past->oom.judged_scope,
                       past->oom.judged_diagnosis);
}

/* Nothing is lost by counting a kill at once, unless that leads to an action or the exit would be ignored. */
bool rule_for_oom_may_change(const Policy *policy, const History *history, const ContainerHistory *past) {
    RuleSubject killed = {
        .container = past->name,
        .code = EXIT_CODE_OF_SIGNAL(SIGKILL),
        .signal = SIGKILL,
        .oom_scope = past->oom.shortage.scope,
        .diagnosis = past->oom.diagnosis.kind,
    };
    RuleMatch if_survived = rule_lookup_oom(policy, history, past);
    RuleMatch if_killed = lookup(policy, &killed, on_oom_match(policy));

    if (exit_of_oom(history, past->oom.id) || if_killed.rule == if_survived.rule)
        return false;
    return if_survived.action != RULE_KUBELET || if_killed.action == RULE_IGNORE;
}

const char *rule_lookup_action(const Policy *policy, RuleAction action) {
    if (policy->recovery == RECOVERY_NONE)
        return NULL;
    if (recovery_actions[policy->recovery] == action)
        return policy->origins[KEY_RECOVERY];
    for (size_t i = policy->n_rules; i-- > 0;)
        if (policy->rules[i]->rule.action == action)
            return policy->rules[i]->origin;
    return NULL;
}

bool policy_may_replace(const Policy *policy) {
    bool by_rule = false;

    FOREACH(section, policy->rules, policy->n_rules) {
        RuleAction action = (*section)->rule.action;

        by_rule |= action == RULE_DELETE || action == RULE_DELETE_GROUP || rule_action_cleans(action);
    }
    return policy->recovery != RECOVERY_NONE &&
           (by_rule || policy->recovery == RECOVERY_DELETE || policy->recovery == RECOVERY_DELETE_GROUP ||
            policy->on_oom == ON_OOM_DELETE || policy->failure_limit.span_usec != USEC_INFINITY ||
            policy->start_deadline_usec != USEC_INFINITY || policy->start_deadline_factor != 0 ||
            policy->unready_deadline_usec != USEC_INFINITY);
}
