/* A further cause never removes an action. The live policy is the one with the further cause: each reconcile is done
 * again from the same history without one of its keys, which must not bring a stronger action to light. */
#include "test/sim/properties.h"

typedef enum Strength {
    STRENGTH_NONE,
    STRENGTH_RESTART,
    STRENGTH_DELETION,
} Strength;

static bool switch_off_span(usec_t *span) {
    bool was_on = *span != USEC_INFINITY;

    *span = USEC_INFINITY;
    return was_on;
}

static bool switch_off_number(uint64_t *number) {
    bool was_on = *number != 0;

    *number = 0;
    return was_on;
}

/* Gives whether the key added a cause. AllowAnnotations= stands for a restart request. */
static bool remove_key(Policy *policy, const Policy *live, PolicyKey key) {
    switch (key) {
    case KEY_RECOVERY:
        policy->recovery = RECOVERY_KUBELET;
        return live->recovery != RECOVERY_KUBELET && live->recovery != RECOVERY_NONE;
    case KEY_ON_OOM:
        policy->on_oom = ON_OOM_REPORT;
        return live->on_oom != ON_OOM_REPORT;
    case KEY_ON_DRIFT:
        policy->on_drift = ON_DRIFT_REPORT;
        return live->on_drift != ON_DRIFT_REPORT;
    case KEY_FAILURE_LIMIT:
        policy->failure_limit = (Rate){0, USEC_INFINITY};
        return live->failure_limit.count != 0;
    case KEY_START_DEADLINE:
        return switch_off_span(&policy->start_deadline_usec);
    case KEY_UNREADY_DEADLINE:
        return switch_off_span(&policy->unready_deadline_usec);
    case KEY_MAX_RESTART_DELAY:
        return switch_off_span(&policy->max_restart_delay_usec);
    case KEY_RESTART_AT_MEMORY:
        return switch_off_number(&policy->restart_at_memory);
    case KEY_ALLOW_ANNOTATIONS:
        return TAKE_PTR(policy->restart_token) != NULL;
    default:
        return false;
    }
}

/* What a dry run reports must not be hidden either. */
static Strength strength_of(const Candidate *candidate) {
    if (!candidate_goes_ahead(candidate) && candidate->result.block != BLOCK_DRY_RUN)
        return STRENGTH_NONE;
    return methods[candidate->method].action == ACTION_DELETE ? STRENGTH_DELETION : STRENGTH_RESTART;
}

/* The strongest action that the policy would go ahead with. It is traced if whose is not NULL. */
static Strength decide_under(const Snapshot *before, const Policy *policy, const char *whose) {
    _cleanup_(history_done) History history = history_copy(&before->history);
    _cleanup_(limiter_done) DeleteLimiter limiter = {0};
    _cleanup_(outcome_done) Outcome outcome = {0};
    Strength strength = STRENGTH_NONE;
    Facts facts = before->facts;

    facts.policy = policy;
    limiter_clone(&limiter, &before->limiter);

    _cleanup_(decision_done) Decision decision = policy_preview(&facts, &history, &limiter, &outcome);
    FOREACH(candidate, decision.candidates, decision.n_candidates) {
        strength = MAX(strength, strength_of(candidate));
        if (whose)
            trace(facts.pod->ref.uid, "%s: would %s for %s, and has status %u after %zu checks: %s", whose,
                  methods[candidate->method].verb, causes[candidate->cause].name, candidate->result.status,
                  candidate->n_passed,
                  string_or(candidate->result.waits_for, string_or(blocks[candidate->result.block].name, "passed")));
    }
    return strength;
}

/* RestartPod is all or none. Beside a rule that has it, Recovery=RestartPod adds containers to the same restart. */
static bool widens_restart(const Slot *slot, const Policy *live) {
    if (live->recovery != RECOVERY_RESTART_POD || !(rulings_in_use(&slot->workload->rules) & RULING_RESTART_POD))
        return false;
    FOREACH(spec, slot->workload->boxes + 0, slot->workload->n_boxes)
        if (spec->kind != CONTAINER_INIT && spec->restart_policy != RESTART_ALWAYS)
            return true;
    return false;
}

static void check_without_key(const Slot *slot, const Snapshot *before, Strength live, PolicyKey key) {
    Policy policy = *before->facts.policy;

    if (!remove_key(&policy, before->facts.policy, key) ||
        (key == KEY_RECOVERY && widens_restart(slot, before->facts.policy)))
        return;
    /* With a rule for fatal kills, OnOOM= brings that wait. */
    if (key == KEY_ON_OOM && policy.n_rules > 0 && snapshot_has_new_kill(before))
        return;

    Strength lesser = decide_under(before, &policy, NULL);
    tally.properties[PROPERTY_FURTHER_CAUSE] += lesser != STRENGTH_NONE;
    if (lesser <= live)
        return;

    trace(slot->entry->uid, "the lesser policy lacks %s=", policy_settings[key].key);
    (void)decide_under(before, before->facts.policy, "live");
    (void)decide_under(before, &policy, "lesser");
    require(false, slot->pod, property_names[PROPERTY_FURTHER_CAUSE]);
}

void check_further_causes(const Slot *slot, const Snapshot *before, const Outcome *outcome) {
    /* Without its key a restart that has begun is called off, which makes room for another action. */
    if (restart_has_begun(&before->history.restart))
        return;
    /* A cause can hide another only while it is there. */
    if (outcome->deletion.cause == CAUSE_NONE && outcome->restart.cause == CAUSE_NONE)
        return;

    Strength live = decide_under(before, before->facts.policy, NULL);
    for (PolicyKey key = 0; key < N_POLICY_KEYS && live != STRENGTH_DELETION; key++)
        check_without_key(slot, before, live, key);
}
