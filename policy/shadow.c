#include "policy/shadow.h"

#include "policy/checks/checks.h"
#include "policy/decide.h"
#include "policy/observe.h"
#include "policy/triggers/triggers.h"

void shadow_free(Shadow *shadow) {
    if (!shadow)
        return;
    policy_done(&shadow->policy);
    history_done(&shadow->history);
    free(shadow);
}

/* While the live policy acts, the shadow would take the containers that it stops for crashes. */
void shadow_follow(Shadow *shadow, const History *live) {
    if (history_is_restarting(live) || live->deletion.accepted) {
        shadow->has_history = false;
        return;
    }
    if (shadow->has_history)
        return;

    usec_t covered_since = shadow->history.health.covered_since_usec;
    history_done(&shadow->history);
    shadow->history = history_copy(live);
    shadow->has_history = true;
    eviction_done(&shadow->history.eviction);
    /* A start deadline that only the shadow has goes on. */
    if (live->health.covered_since_usec == 0)
        shadow->history.health.covered_since_usec = covered_since;
}

/* A shadow asks and answers nothing, so what comes of that is borrowed from the live history. */
static History with_live_answers(const History *own, const History *live) {
    History view = *own;

    if (streq(own->member.group, live->member.group))
        view.member = live->member;
    view.requests = live->requests;
    view.release = live->release;
    view.doubt = live->doubt;
    view.eviction = live->eviction;
    view.deletion = live->deletion;
    view.order = live->order;
    view.start_check = live->start_check;
    view.turn = live->turn;
    view.restart_probe = live->restart_probe;
    view.waits = live->waits;
    return view;
}

/* A shadow holds back no runs, so only the live history knows which generation they are of. */
static void follow_generation(Membership *own, const Membership *live) {
    char *group = own->group, *former_group = own->former_group;

    *own = *live;
    own->group = group;
    own->former_group = former_group;
}

/* What the policy would do now, or NULL. Limits and outages hold up any policy alike, so they do not count. */
static const Candidate *find_decided(const Pass *pass, const Decision *decision) {
    const Candidate *decided = NULL;

    FOREACH(candidate, decision->candidates, decision->n_candidates)
        if ((!decided || methods[candidate->method].effect < methods[decided->method].effect) && candidate->is_due &&
            !candidate->presumed && checks_find_block(pass, candidate, BLOCK_IS_LASTING) == BLOCK_NONE)
            decided = candidate;
    return decided;
}

static void report_action(const Pass *own, const Candidate *candidate, Outcome *outcome) {
    const MethodInfo *method = &methods[candidate->method];
    _cleanup_free_ char *why = candidate_explain(candidate, own->history, own->policy);
    Notice *notice = outcome_notice(outcome, method->action == ACTION_DELETE ? EVENT_DELETED : EVENT_RESTARTED,
                                    "Shadow: would %s because %s.", method->verb, why);

    notice_set_action(notice, method->action, candidate->cause, candidate->origin);
    notice->dry_run = notice->shadow = true;
}

static void report_no_action(const Pass *own, const Decision *decision, const Candidate *live, Outcome *outcome) {
    const Exits *exits = &own->history->exits;
    const Candidate *same = methods[live->method].action == ACTION_DELETE ? decision->deletion : decision->restart;
    Block block = same && same->is_due ? checks_find_block(own, same, BLOCK_IS_LASTING) : BLOCK_NONE;
    RuleMatch match = exits->n > 0 ? rule_lookup_exit(own->policy, &exits->items[exits->n - 1]) : (RuleMatch){0};
    Notice *notice = outcome_notice(outcome, EVENT_SHADOW_DIFFERS, "Shadow: would not %s now, as %s does",
                                    methods[live->method].verb, live->origin);

    notice_set_action(notice, ACTION_NONE, live->cause, match.rule ? match.origin : own->policy->shadow_origin);
    if (block != BLOCK_NONE)
        string_extend(&notice->message, "; ", "it would be blocked by %s", blocks[block].name);
    string_extend(&notice->message, "", ".");
    notice->reason = block != BLOCK_NONE ? blocks[block].name : NULL;
    notice->dry_run = notice->shadow = true;
}

static void compare(Shadow *shadow, const Pass *own, const Decision *decision, Pass *live,
                    const Decision *live_decision) {
    const Candidate *own_choice = find_decided(own, decision), *live_choice = find_decided(live, live_decision);
    Method effect = own_choice ? methods[own_choice->method].effect : METHOD_NONE;
    Method live_effect = live_choice ? methods[live_choice->method].effect : METHOD_NONE;
    bool is_news = effect != shadow->said || live_effect != shadow->live_said;

    if (effect != live_effect && own_choice && effect != shadow->said)
        report_action(own, own_choice, live->outcome);
    else if (effect != live_effect && live_choice && is_news)
        report_no_action(own, decision, live_choice, live->outcome);
    shadow->said = effect;
    shadow->live_said = live_effect;
}

void shadow_compare(Shadow *shadow, Pass *live, const Decision *live_decision) {
    _cleanup_(outcome_done) Outcome discarded = {0};
    Facts facts = *live->facts;

    if (!shadow->has_history)
        return;

    facts.policy = &shadow->policy;
    facts.group = streq(shadow->policy.group, live->policy->group) ? facts.group : NULL;
    facts.node.debug = false;
    /* With no action of its own under way, it leaves the limiter as it is. */
    Pass own = pass_make(&facts, &shadow->history, live->limiter, &discarded);
    if (facts.group)
        follow_generation(&shadow->history.member, &live->history->member);
    policy_observe(&own);

    History view = with_live_answers(&shadow->history, live->history);
    const Pass deciding = pass_make(&facts, &view, live->limiter, NULL);
    _cleanup_(decision_done) Decision decision = policy_decide(&facts, &view, live->limiter);
    compare(shadow, &deciding, &decision, live, live_decision);
    triggers_note_decision(&own, &decision);

    pass_wake_at(live, discarded.wake_usec);
    pass_wake_at(live, decision_next_change(&decision, live->now));
}
