#include "policy/state/rule-lookup.h"

#include <signal.h>

static const PolicySection *last_covering(const Policy *policy, const RuleSubject *subject) {
    for (size_t i = policy->n_rules; i-- > 0;)
        if (rule_covers(&policy->rules[i]->rule, subject))
            return policy->rules[i];
    return NULL;
}

static uint64_t exit_signal(const Exit *exit) {
    if (exit->witnessed || exit->signal != 0)
        return exit->signal;
    return exit->ran && exit->code > EXIT_CODE_OF_SIGNAL(0) ? (uint64_t)(exit->code - EXIT_CODE_OF_SIGNAL(0)) : 0;
}

const PolicySection *rule_for_exit(const Policy *policy, const Exit *exit) {
    RuleSubject subject = {
        .container = string_or(exit->container, NULL),
        .code = exit->code,
        .signal = exit_signal(exit),
        .oom_scope = exit->oom_scope,
    };

    return last_covering(policy, &subject);
}

bool rule_guesses_signal(const PolicySection *section, const Exit *exit) {
    return section && section->rule.signals != 0 && exit->signal == 0;
}

/* A stop that follows a kill closely is not its work: the container had survived. */
static const Exit *exit_of_oom(const History *history, const ContainerHistory *past) {
    const Exit *exit = exits_find(&history->exits, past->oom.id);

    if (!exit || !exit->oom)
        return NULL;
    return exit->stop == STOP_NONE || exit->stop == STOP_IGNORED || exit->killer == KILLER_OOM ? exit : NULL;
}

const PolicySection *rule_for_oom(const Policy *policy, const History *history, const ContainerHistory *past) {
    const Exit *exit = exit_of_oom(history, past);
    RuleSubject survived = {
        .container = past->name,
        .survived = true,
        .code = EXIT_CODE_UNKNOWN,
        .oom_scope = past->oom.shortage.scope,
    };

    return exit ? rule_for_exit(policy, exit) : last_covering(policy, &survived);
}

bool rule_for_oom_may_change(const Policy *policy, const History *history, const ContainerHistory *past) {
    RuleSubject killed = {
        .container = past->name,
        .code = EXIT_CODE_OF_SIGNAL(SIGKILL),
        .signal = SIGKILL,
        .oom_scope = past->oom.shortage.scope,
    };

    return !exit_of_oom(history, past) && last_covering(policy, &killed) != rule_for_oom(policy, history, past);
}
