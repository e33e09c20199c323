/* A twin gets every input that the live policy gets, at the same moment, and must give the same outcome. */
#include "test/sim/properties.h"

#define KILLED_EXIT_CODE 137

typedef struct Twin {
    Property property;
    PolicySection rule; /* the one that the live policy lacks */
    const PolicySection *rules[EXIT_RULES_MAX + 1];
    History history;
    bool has_history; /* else it takes the live one before its next reconcile */
} Twin;

struct Twins {
    Twin all[3];
    bool wanted_deletion; /* the live policy did, at the last reconcile */
};

static void twin_init(Twin *twin, Property property, RuleKey key, const char *value) {
    Error error;

    /* It has the origin that all keys have here, so that reports read the same. */
    *twin = (Twin){.property = property, .rule = {.origin = xstrdup(KEY_ORIGIN), .is_rule = true}};
    twin->rule.rule.action = (RuleAction)((sim.seed + sim.n_pods) % (RULE_RECYCLE + 1));
    if (value)
        require(setting_assign(&rule_settings[key], value, &twin->rule.rule, &error) >= 0, NULL, error.message);
}

Twins *twins_new(void) {
    Twins *twins = NEW(Twins);

    if (sim.seed % 2 == 0)
        twin_init(&twins->all[0], PROPERTY_IDLE_RULE, KEY_CONTAINERS, "absent");
    else
        twin_init(&twins->all[0], PROPERTY_IDLE_RULE, KEY_EXIT_CODES, "200");
    twin_init(&twins->all[1], PROPERTY_RULE_FOR_FATAL_KILLS, KEY_SIGNALS, "KILL");
    twin_init(&twins->all[2], PROPERTY_BARE_RULE, KEY_ACTION, NULL);
    return twins;
}

void twins_free(Twins *twins) {
    FOREACH(twin, twins->all + 0, ELEMENTSOF(twins->all)) {
        policy_section_done(&twin->rule);
        history_done(&twin->history);
    }
    free(twins);
}

static bool some_run_was_killed(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (run->state == INSTANCE_EXITED && run->exit_code == KILLED_EXIT_CODE)
                return true;
    return false;
}

/* A rule also overrides OnOOM=, which Recovery= does not. */
static bool twin_applies(const Twin *twin, const Slot *slot) {
    const Policy *live = &slot->entry->driver.policy;

    if (twin->property == PROPERTY_BARE_RULE)
        return live->on_oom == ON_OOM_REPORT && live->recovery != RECOVERY_NONE;
    if (twin->property == PROPERTY_RULE_FOR_FATAL_KILLS)
        return entry_truth(slot) && slot->pod->witness.had_oom && !some_run_was_killed(slot->pod);
    return true;
}

/* The result borrows from both. A bare rule goes first, so that it decides only where Recovery= did. */
static Policy twin_policy(Twin *twin, const Policy *live) {
    static const RuleAction actions[] = {
        [RECOVERY_KUBELET] = RULE_KUBELET, [RECOVERY_RESTART_POD] = RULE_RESTART_POD, [RECOVERY_DELETE] = RULE_DELETE};
    bool is_bare = twin->property == PROPERTY_BARE_RULE;
    Policy policy = *live;

    policy.rules = twin->rules;
    policy.n_rules++;
    for (size_t i = 0; i < live->n_rules; i++)
        twin->rules[i + is_bare] = live->rules[i];
    twin->rules[is_bare ? 0 : live->n_rules] = &twin->rule;
    if (is_bare) {
        twin->rule.rule.action = actions[live->recovery];
        policy.recovery = live->recovery == RECOVERY_KUBELET ? RECOVERY_DELETE : RECOVERY_KUBELET;
    }
    return policy;
}

void twins_note_oom(Twins *twins, const char *container, const char *id, Shortage shortage) {
    FOREACH(twin, twins->all + 0, ELEMENTSOF(twins->all))
        if (twin->has_history)
            history_note_oom(&twin->history, container, id, 1, shortage, sim.now);
}

void twins_step_finished(Twins *twins, const Slot *slot, const Step *step, StepResult result, const char *message) {
    FOREACH(twin, twins->all + 0, ELEMENTSOF(twins->all)) {
        twin->has_history &= twin_applies(twin, slot);
        if (!twin->has_history)
            continue;

        _cleanup_(limiter_done) DeleteLimiter limiter = {0};
        _cleanup_(outcome_done) Outcome outcome = {0};
        Facts facts = pod_driver_facts(&slot->entry->driver);
        Policy policy = twin_policy(twin, facts.policy);

        facts.policy = &policy;
        limiter_clone(&limiter, &sim.agent.limiter);
        policy_step_finished(&facts, &twin->history, &limiter, step, result, message, &outcome);
    }
}

static bool intents_are_equal(const Intent *a, const Intent *b) {
    return a->cause == b->cause && a->block == b->block && a->due_usec == b->due_usec &&
           a->retry_usec == b->retry_usec && a->presumed == b->presumed;
}

static bool notices_are_equal(const Notice *a, const Notice *b) {
    return a->event == b->event && a->action == b->action && a->cause == b->cause && a->dry_run == b->dry_run &&
           streq(a->reason, b->reason) && streq(a->container_id, b->container_id) && streq(a->message, b->message);
}

static bool steps_are_equal(const Step *a, const Step *b) {
    return a->kind == b->kind && streq(a->id, b->id) && a->timeout_usec == b->timeout_usec &&
           a->send_by_usec == b->send_by_usec;
}

static bool conditions_are_equal(const ConditionPatch *a, const ConditionPatch *b) {
    return a->status == b->status && streq(a->reason, b->reason) && streq(a->message, b->message);
}

static bool patches_are_equal(const StatusPatch *a, const StatusPatch *b) {
    return conditions_are_equal(&a->healthy, &b->healthy) && conditions_are_equal(&a->recycled, &b->recycled) &&
           streq(a->restarted, b->restarted) && streq(a->released, b->released) &&
           a->remove_released == b->remove_released && a->sync == b->sync && a->remove_sync == b->remove_sync;
}

static bool outcomes_are_equal(const Outcome *a, const Outcome *b) {
    if (a->n_notices != b->n_notices || a->n_steps != b->n_steps)
        return false;
    for (size_t i = 0; i < a->n_notices; i++)
        if (!notices_are_equal(&a->notices[i], &b->notices[i]))
            return false;
    for (size_t i = 0; i < a->n_steps; i++)
        if (!steps_are_equal(&a->steps[i], &b->steps[i]))
            return false;
    return intents_are_equal(&a->deletion, &b->deletion) && intents_are_equal(&a->restart, &b->restart) &&
           patches_are_equal(&a->patch, &b->patch) && a->forget_logs == b->forget_logs;
}

static bool wakes_in_time(const Outcome *live, const Outcome *own) {
    return live->wake_usec == 0 || (own->wake_usec != 0 && own->wake_usec <= live->wake_usec);
}

static bool is_for_trouble(const Intent *intent) {
    return intent->cause == CAUSE_FAILURE || intent->cause == CAUSE_OOM;
}

static bool has_exit_by_oom(const History *history) {
    FOREACH(exit, history->exits.items, history->exits.n)
        if (exit->oom && !exit->settled && exit->stop == STOP_NONE)
            return true;
    return false;
}

/* Of two reasons, reports name the one that has come further, which need not be the older one. */
static bool deletions_are_alike(const Intent *a, const Intent *b) {
    if (a->cause == CAUSE_NONE || b->cause == CAUSE_NONE)
        return a->cause == b->cause;
    return a->block != b->block || (a->due_usec == b->due_usec && a->presumed == b->presumed);
}

/* Where the manual lets the two differ, less is compared, and the twin starts over from the live history. */
static bool twin_agrees(const Twins *twins, Twin *twin, const Snapshot *before, const Outcome *live,
                        const Outcome *own) {
    /* Its rule would cover the kill if the container died of it, so it may wait to see that. The wait takes nothing
     * away that the earlier trouble has asked for. */
    if (twin->property == PROPERTY_RULE_FOR_FATAL_KILLS && snapshot_has_new_kill(before)) {
        twin->has_history = false;
        return !twins->wanted_deletion || !is_for_trouble(&live->deletion) || own->deletion.cause != CAUSE_NONE;
    }
    /* The reason for such an exit is OOMKilled under a rule, and ContainerFailed under Recovery=. */
    if (twin->property == PROPERTY_BARE_RULE && twin->rule.rule.action == RULE_DELETE &&
        has_exit_by_oom(&twin->history)) {
        twin->has_history = false;
        return deletions_are_alike(&live->deletion, &own->deletion);
    }
    /* A shadow adds wake-ups of its own. */
    return outcomes_are_equal(live, own) && (before->facts.policy->shadow_origin || wakes_in_time(live, own));
}

static void twin_compare(const Twins *twins, Twin *twin, const Slot *slot, const Snapshot *before,
                         const Outcome *live) {
    _cleanup_(outcome_done) Outcome own = {0};
    _cleanup_(limiter_done) DeleteLimiter limiter = {0};
    Facts facts = before->facts;
    Policy policy = twin_policy(twin, facts.policy);

    if (!twin->has_history) {
        history_done(&twin->history);
        twin->history = history_copy(&before->history);
        twin->has_history = true;
    }
    facts.policy = &policy;
    limiter_clone(&limiter, &before->limiter);
    policy_reconcile(&facts, &twin->history, &limiter, NULL, &own);
    tally.properties[twin->property] += live->deletion.cause != CAUSE_NONE || live->restart.cause != CAUSE_NONE;
    if (twin_agrees(twins, twin, before, live, &own))
        return;

    _cleanup_free_ char *rule = rule_format(&twin->rule.rule);
    trace(slot->entry->uid, "the twin has the rule %s", rule);
    trace_outcome(slot->entry->uid, "live", live);
    trace_outcome(slot->entry->uid, "twin", &own);
    require(false, slot->pod, property_names[twin->property]);
}

void twins_compare(Twins *twins, const Slot *slot, const Snapshot *before, const Outcome *live) {
    FOREACH(twin, twins->all + 0, ELEMENTSOF(twins->all))
        if (twin_applies(twin, slot))
            twin_compare(twins, twin, slot, before, live);
        else
            twin->has_history = false;
    twins->wanted_deletion = is_for_trouble(&live->deletion);
}
