/* Whether a pod is healthy, its two deadlines, and the condition that says so. */
#include "policy/observe/health.h"

#include "basic/text.h"
#include "basic/timespan.h"
#include "policy/observe/oom.h"
#include "policy/pass/progress.h"

/* Starts of a second or two vary by more than any factor. */
#define SIBLING_DEADLINE_MIN_USEC (30 * USEC_PER_SEC)
/* A sibling's becoming healthy does not wake this pod. */
#define SIBLING_RECHECK_USEC (10 * USEC_PER_SEC)
#define RECOVERED "The containers are running and ready again."

static void settle_trouble(Pass *pass, usec_t before_usec) {
    exits_settle(&pass->history->exits, before_usec);
    ooms_settle(pass->history, before_usec);
}

static void stop_deadlines(Health *health) {
    health->overdue = CAUSE_NONE;
    health->waited_for_image = false;
    health->unhealthy_since_usec = health->covered_since_usec = 0;
}

static bool is_shown_unhealthy(const Pod *pod) {
    return pod->healthy.status == TRUTH_FALSE && !streq(pod->healthy.reason, REASON_RESTARTING);
}

static bool is_shown_unwatched(const Pod *pod) {
    return streq(pod->healthy.reason, REASON_NOT_WATCHED);
}

static void become_healthy(Pass *pass) {
    Health *health = &pass->history->health;
    bool was_in_trouble = history_trouble(pass->history).cause != CAUSE_NONE || health->overdue != CAUSE_NONE;

    if (was_in_trouble || (!health->healthy && is_shown_unhealthy(pass->pod)))
        outcome_notice(pass->outcome, EVENT_RECOVERED, "The pod is healthy again.")->reason = "Recovered";

    pass->is_first_healthy |= !health->was_healthy;
    health->healthy = health->was_healthy = true;
    pass->history->n_brief_tenancies = 0;
    if (health->start_span_usec == 0)
        health->start_span_usec = pass->pod->readiness.age_usec;
    settle_trouble(pass, USEC_INFINITY);
    stop_deadlines(health);
}

void health_forgive_downtime(Pass *pass) {
    pass->history->health.unhealthy_since_usec = 0;
}

void health_forgive_deadlines(Pass *pass) {
    stop_deadlines(&pass->history->health);
}

/* A pod that is ready at its deadline still gets its settling time. So does one that turns out, after the agent was
 * away, to have been quiet for that long, or to be ready again by the date of its failure. */
bool health_may_settle(const Pass *pass, usec_t deadline) {
    usec_t ready_since = pass->history->health.ready_since_usec;
    Trouble trouble = history_trouble(pass->history);

    if (ready_since == 0)
        return false;
    if (trouble.usec <= deadline || trouble.usec + SETTLE_USEC <= pass->now)
        return true;
    return trouble.cause == CAUSE_FAILURE && ready_since <= trouble.usec;
}

bool health_seems_recovered(const Pass *pass) {
    usec_t quiet_since = MAX(pass->pod->readiness.since_usec, history_trouble(pass->history).usec);

    return pod_containers_ready(pass) && quiet_since + SETTLE_USEC <= pass->now;
}

/* The pod was ready for some part of this span, unwatched. Unless it only flickered in a crash loop, it may have been
 * healthy, so that what came before proves nothing. */
static void allow_for_unseen_health(Pass *pass, usec_t from, usec_t until) {
    Health *health = &pass->history->health;
    bool may_have_flickered = false, may_have_run_long = false;

    if (until < from + SETTLE_USEC)
        return;
    FOREACH(exit, pass->history->exits.items, pass->history->exits.n) {
        bool unknown = exit->code == EXIT_CODE_UNKNOWN, brief = exit->run_usec < SETTLE_USEC;

        if (!exit->container || exit->latest_usec < from || exit->stop == STOP_COMPLETED)
            continue;
        may_have_flickered |= (unknown || brief) && exit->latest_usec + SETTLE_USEC > until;
        may_have_run_long |= unknown || !brief;
    }
    if (may_have_flickered && !may_have_run_long)
        return;

    pass_debug(pass, "The pod may have been healthy while it was not watched, so its deadline starts again.");
    health->was_healthy |= !may_have_flickered;
    settle_trouble(pass, until - SETTLE_USEC);
    stop_deadlines(health);
}

/* A kubelet that was away goes on showing a dead container as ready. Unless its successor has had the time to settle,
 * the pod's health ended with that exit. A successor that was seen ready is not judged by its date, which a step of
 * the wall clock can move up to the present. */
static usec_t readiness_ended(const Pass *pass) {
    const Health *health = &pass->history->health;
    usec_t shown = pass->pod->readiness.since_usec, ended = shown;

    FOREACH(exit, pass->history->exits.items, pass->history->exits.n) {
        const Instance *newest = exit->container ? runtime_view_newest(pass->runtime, exit->container) : NULL;

        if (!newest || exit->stop != STOP_NONE)
            continue;

        bool seen_ready = health->shown_ready && health->shown_usec > exit->latest_usec;
        if (streq(newest->id, exit->id) ||
            (newest->attempt == exit->attempt + 1 && !seen_ready && newest->created_usec + SETTLE_USEC > shown))
            ended = MIN(ended, exit->latest_usec);
    }
    return ended;
}

/* The kubelet dates each change of readiness, so a new date shows what was missed. */
static void observe_readiness(Pass *pass) {
    Health *health = &pass->history->health;
    const Readiness *readiness = &pass->pod->readiness;
    bool changed = readiness->stamp != health->shown_stamp || readiness->ready != health->shown_ready;
    bool saw_it_ready = health->shown_ready && health->watched;
    bool first_look = health->shown_usec == 0;

    if (first_look && pass->pod->created_usec < pass->history->counts_from_usec && health->covered_since_usec == 0)
        health->was_healthy |= readiness->ready || readiness->has_changed;
    if (changed && !readiness->ready && readiness->has_changed && !saw_it_ready) {
        usec_t from = health->shown_usec;

        if (first_look) /* or the first with a state that has no such date */
            from = MAX(pass->pod->created_usec, MAX(health->covered_since_usec, health->unhealthy_since_usec));
        allow_for_unseen_health(pass, from, readiness_ended(pass));
    }

    if (changed || first_look) {
        health->shown_ready = readiness->ready;
        health->shown_stamp = readiness->stamp;
        health->shown_usec = pass->now;
    }
    health->watched = !pass->facts->node.blind;
}

/* A pod that was kept because of its image gets its time when the image has come. */
static void observe_image_wait(Pass *pass) {
    Health *health = &pass->history->health;

    if (health->overdue != CAUSE_NONE && image_blocks_deletion(pass))
        health->waited_for_image = true;
    else if (health->waited_for_image && !pod_waiting_for_image(pass))
        stop_deadlines(health);
}

/* The pod is not to blame for a restart that was asked for, unless it never ends. A recycle has its own time-out. */
static usec_t excused_until(const History *history) {
    if (history->recycle.state != RECYCLE_IDLE)
        return USEC_INFINITY;
    /* The wait for its group has a bound of its own. */
    if (history->restart.cause == CAUSE_GROUP && restart_has_begun(&history->restart))
        return USEC_INFINITY;
    return restart_is_excused(&history->restart) ? history->restart.began_usec + BACKOFF_MAX_USEC : 0;
}

/* It is a bet that the pod hangs. One that was lost here suggests that later pods are slower, so the next waits longer.
 */
static usec_t span_by_siblings(const Facts *facts) {
    const Neighbours *neighbours = &facts->neighbours;
    usec_t span = MIN(neighbours->sibling_start_usec, USEC_PER_DAY) * facts->policy->start_deadline_factor;

    span = usec_doubled(MAX(span, SIBLING_DEADLINE_MIN_USEC), 2 * neighbours->n_replaced, USEC_PER_DAY);
    return usec_add(span, facts->pod->start_budget_usec);
}

Deadline health_deadline(const Facts *facts, const Health *health) {
    const Policy *policy = facts->policy;
    usec_t sibling = facts->neighbours.sibling_start_usec;
    Deadline deadline = {CAUSE_START_DEADLINE, policy->origins[KEY_START_DEADLINE], policy->start_deadline_usec,
                         health->covered_since_usec, false};

    if (health->was_healthy)
        return (Deadline){CAUSE_UNREADY_DEADLINE, policy->origins[KEY_UNREADY_DEADLINE], policy->unready_deadline_usec,
                          health->unhealthy_since_usec, false};
    /* A new pod would wait for its volumes and its address just as long. */
    if (streq(deadline.origin, "default") && policy->start_deadline_factor != 0 && sibling != 0 &&
        facts->runtime->sandbox_id) {
        deadline.origin = policy->origins[KEY_START_DEADLINE_FACTOR];
        deadline.span_usec = span_by_siblings(facts);
        deadline.is_by_siblings = true;
    }
    return deadline;
}

usec_t deadline_due(const Deadline *deadline) {
    return deadline->since_usec != 0 ? usec_add(deadline->since_usec, deadline->span_usec) : USEC_INFINITY;
}

/* Where a pod lacks the annotation of StartDeadlineFrom=, its controller may allow it more than StartDeadlineSec=. */
static bool deadline_is_guessed(const Pass *pass, const Deadline *deadline) {
    const char *from = pass->policy->start_deadline_from;

    return deadline->cause == CAUSE_START_DEADLINE && from && !streq(deadline->origin, from) &&
           !streq(deadline->origin, policy_settings[KEY_START_DEADLINE].annotation);
}

static void report_overdue(Pass *pass, const Deadline *deadline) {
    const Policy *policy = pass->policy;
    bool starting = deadline->cause == CAUSE_START_DEADLINE;
    _cleanup_free_ char *wait = pod_describe_wait(pass);

    if (deadline->is_by_siblings)
        string_extend(&wait, ". ",
                      "Others of its kind on this node were ready within %s; a startup probe would give it more time",
                      FORMAT_SPAN(span_round(pass->facts->neighbours.sibling_start_usec)));

    Notice *notice =
        outcome_notice(pass->outcome, starting ? EVENT_START_DEADLINE_EXCEEDED : EVENT_UNREADY_DEADLINE_EXCEEDED,
                       "The pod %s %s: %s.", starting ? "has not become healthy within" : "has not been healthy for",
                       FORMAT_SPAN(deadline->span_usec), wait);

    notice_set_action(notice, policy->recovery == RECOVERY_NONE ? ACTION_NONE : ACTION_DELETE, deadline->cause,
                      deadline->origin);
    notice->dry_run = policy->dry_run;
}

static void observe_deadline(Pass *pass) {
    Health *health = &pass->history->health;
    Deadline deadline = health_deadline(pass->facts, health);
    usec_t due = deadline_due(&deadline);

    pass_wake_at(pass, due);
    if (pass->now < due ||
        (deadline_is_guessed(pass, &deadline) && history_trouble(pass->history).cause == CAUSE_NONE)) {
        health->overdue = CAUSE_NONE;
        health->waited_for_image = false;
        return;
    }
    if (health->overdue != CAUSE_NONE || pass->facts->node.blind || health_may_settle(pass, due))
        return;

    usec_t excused = excused_until(pass->history);
    pass_wake_at(pass, excused);
    if (pass->now < excused)
        return;

    health->overdue = deadline.cause;
    health->waited_for_image = image_blocks_deletion(pass);
    report_overdue(pass, &deadline);
}

static void start_deadlines(Pass *pass) {
    Health *health = &pass->history->health;

    if (health->was_healthy && health->unhealthy_since_usec == 0)
        health->unhealthy_since_usec = pass->now;
    if (health->was_healthy || health_deadline(pass->facts, health).span_usec == USEC_INFINITY)
        health->covered_since_usec = 0;
    else if (health->covered_since_usec == 0 && pass->pod->started)
        health->covered_since_usec = pass->now;
    if (!health->was_healthy && health->covered_since_usec == 0 && pass->policy->start_deadline_factor != 0)
        pass_wake_at(pass, pass->now + SIBLING_RECHECK_USEC);
}

/* A pod that the kubelet evicts also ends as Succeeded, if its containers exit with 0. */
static bool pod_has_completed(const Pod *pod) {
    return pod->phase == PHASE_SUCCEEDED && !pod->terminating && pod_can_finish(pod);
}

void health_observe(Pass *pass) {
    Health *health = &pass->history->health;

    if (pod_has_completed(pass->pod))
        become_healthy(pass);
    if (pod_is_ending(pass)) {
        health->healthy &= history_trouble(pass->history).cause == CAUSE_NONE;
        return;
    }

    observe_readiness(pass);
    if (!pod_containers_ready(pass))
        health->ready_since_usec = 0;
    else if (health->ready_since_usec == 0 || pass->new_trouble)
        health->ready_since_usec = pass->now;

    usec_t settled = health->ready_since_usec != 0 ? health->ready_since_usec + SETTLE_USEC : USEC_INFINITY;
    pass_wake_at(pass, settled);
    if (pass->now >= settled) {
        if (!pass->facts->node.blind && !ooms_await_judgement(pass->history))
            become_healthy(pass);
        return;
    }

    health->healthy = false;
    observe_image_wait(pass);
    start_deadlines(pass);
    observe_deadline(pass);
}

/* The last failure or OOM kill, whichever came later. */
static Finding last_finding(const History *history) {
    const Exit *failure = history_culprit(history, CAUSE_FAILURE);

    return history_finding(
        history, failure && failure->latest_usec >= history_last_oom(history)->oom.usec ? CAUSE_FAILURE : CAUSE_OOM);
}

/* Unlike the other conditions, this one is also written when only its message has changed. */
static void want_with_diagnosis(Pass *pass, Truth status, const char *reason, const char *plain, const char *lead) {
    Finding finding = last_finding(pass->history);
    _cleanup_free_ char *message = xstrdup(finding.diagnosis.text ? lead : plain);
    Condition current = pass->pod->healthy;

    if (finding.diagnosis.text) {
        string_extend(&message, " ", "%s %s.", finding.container, finding.diagnosis.text);
        message_add_remedy(&message, finding.diagnosis.kind, finding.oom_scope);
        string_extend(&message, " ", "Node: %s.", pass->facts->node.name);
    }

    _cleanup_free_ char *as_written = text_escape(message, CONDITION_MESSAGE_MAX);
    if (current.message_hash != 0 && current.message_hash != string_hash(as_written))
        current.reason = NULL;
    condition_want(&pass->outcome->patch.healthy, &current, status, reason, message);
}

void health_want_condition(Pass *pass) {
    const Health *health = &pass->history->health;
    const Condition *current = &pass->pod->healthy;
    ConditionPatch *patch = &pass->outcome->patch.healthy;
    Cause cause = health->overdue != CAUSE_NONE ? health->overdue : history_trouble(pass->history).cause;

    if (cause != CAUSE_NONE) {
        _cleanup_free_ char *message = xasprintf("Not healthy since %s.", causes[cause].phrase);
        _cleanup_free_ char *lead = health->overdue != CAUSE_NONE
                                        ? xasprintf("%s At its last failure, container", message)
                                        : xstrdup("Container");

        want_with_diagnosis(pass, TRUTH_FALSE, cause == CAUSE_FAILURE ? "Crashed" : causes[cause].name, message, lead);
    } else if (health->healthy && (is_shown_unhealthy(pass->pod) || is_shown_unwatched(pass->pod)))
        want_with_diagnosis(pass, TRUTH_TRUE, "Recovered", RECOVERED, RECOVERED " At the last failure, container");
    else if (current->is_gate && current->status == TRUTH_ABSENT)
        condition_want(patch, current, TRUTH_TRUE, "NoFailures", "No container has failed.");
}

/* A readiness gate has to be True, or the pod would stay out of its Services. */
void health_want_unwatched(const Pod *pod, ConditionPatch *patch) {
    const Condition *current = &pod->healthy;

    if (pod->terminating || pod_phase_is_final(pod) ||
        current->status == (current->is_gate ? TRUTH_TRUE : TRUTH_ABSENT))
        return;
    condition_want(patch, current, current->is_gate ? TRUTH_TRUE : TRUTH_UNKNOWN, REASON_NOT_WATCHED,
                   "podmend was stopped on the pod's node.");
}
