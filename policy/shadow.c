#include "policy/shadow.h"

#include "policy/state/describe.h"
#include "policy/state/rule-lookup.h"

void shadow_free(Shadow *shadow) {
    if (!shadow)
        return;
    policy_done(&shadow->policy);
    history_done(&shadow->history);
    free(shadow);
}

void shadow_take_history(Shadow *shadow, History *copy) {
    /* Its deadlines may be others than the live ones, and go on. */
    if (shadow->history.health.shown_usec != 0)
        copy->health = shadow->history.health;
    eviction_done(&copy->eviction);
    copy->deletion = (Deletion){.accepted = copy->deletion.accepted};

    history_done(&shadow->history);
    shadow->history = *copy;
    shadow->has_history = true;
    *copy = (History){0};
}

/* Limits and outages hold up any policy alike. */
static bool only_waits(Block block) {
    return !block_has(block, BLOCK_IS_LASTING);
}

static bool is_decided(const Intent *intent, usec_t now) {
    return intent->cause != CAUSE_NONE && intent->due_usec <= now && !intent->presumed && only_waits(intent->block);
}

static Action decision(const Outcome *outcome, usec_t now) {
    if (is_decided(&outcome->deletion, now))
        return ACTION_DELETE;
    return is_decided(&outcome->restart, now) ? ACTION_RESTART : ACTION_NONE;
}

static const Intent *intent_for(const Outcome *outcome, Action action) {
    return action == ACTION_DELETE ? &outcome->deletion : &outcome->restart;
}

static void report_action(const Shadow *shadow, Action action, const Intent *intent, Outcome *outcome) {
    _cleanup_free_ char *facts = history_describe_cause(&shadow->history, &shadow->policy, intent->cause);
    _cleanup_free_ char *why = cause_explain(intent->cause, facts);
    Notice *notice = outcome_notice(outcome, action == ACTION_DELETE ? EVENT_DELETED : EVENT_RESTARTED,
                                    "Shadow: would %s because %s.", action_names[action], why);

    notice_set_action(notice, action, intent->cause, intent->origin);
    notice->dry_run = notice->shadow = true;
}

static void report_no_action(const Shadow *shadow, Action live, const Intent *own, Outcome *outcome) {
    const Intent *intent = intent_for(outcome, live);
    const Exit *last = shadow->history.exits.n > 0 ? &shadow->history.exits.items[shadow->history.exits.n - 1] : NULL;
    const PolicySection *rule = last ? rule_for_exit(&shadow->policy, last) : NULL;
    Notice *notice = outcome_notice(outcome, EVENT_SHADOW_DIFFERS, "Shadow: would not %s now, as %s does",
                                    action_names[live], intent->origin);

    notice_set_action(notice, ACTION_NONE, intent->cause, rule ? rule->origin : shadow->policy.shadow_origin);
    if (own->block != BLOCK_NONE)
        string_extend(&notice->message, "; ", "it would be blocked by %s", blocks[own->block].name);
    string_extend(&notice->message, "", ".");
    notice->reason = own->block != BLOCK_NONE ? blocks[own->block].name : NULL;
    notice->dry_run = notice->shadow = true;
}

static void compare(Shadow *shadow, const Outcome *own, usec_t now, Outcome *outcome) {
    Action action = decision(own, now), live = decision(outcome, now);
    bool is_news = action != shadow->said || live != shadow->live_said;

    if (action != live && action != ACTION_NONE && action != shadow->said)
        report_action(shadow, action, intent_for(own, action), outcome);
    else if (action != live && live != ACTION_NONE && is_news)
        report_no_action(shadow, live, intent_for(own, live), outcome);
    shadow->said = action;
    shadow->live_said = live;
}

void shadow_reconcile(Shadow *shadow, const Facts *facts, const History *live, const DeleteLimiter *limiter,
                      Outcome *outcome) {
    _cleanup_(outcome_done) Outcome own = {0};
    _cleanup_(limiter_done) DeleteLimiter scratch = {0};
    Facts own_facts = *facts;

    if (!shadow->has_history || live->deletion.accepted)
        return;

    own_facts.policy = &shadow->policy;
    own_facts.group = streq(shadow->policy.group, facts->policy->group) ? facts->group : NULL;
    own_facts.node.debug = false;
    /* The last bar that any action meets, so each is decided in full, and none begins. */
    own_facts.node.state_writable = false;
    replacements_copy_one(&scratch.replacements, &limiter->replacements, &facts->pod->ref);
    policy_reconcile(&own_facts, &shadow->history, &scratch, &own);

    compare(shadow, &own, facts->now, outcome);
    if (own.wake_usec != 0 && (outcome->wake_usec == 0 || own.wake_usec < outcome->wake_usec))
        outcome->wake_usec = own.wake_usec;
    /* It would take what the live restart stops for crashes. */
    shadow->has_history = !history_is_restarting(live);
}
