/* Works out from the truth alone what the manual allows for a pod at each moment. */
#include "test/sim/sim.h"

/* A sync, a container's start and a post. */
#define STATUS_USUAL_USEC SECONDS(5)

bool was_lately(usec_t last) {
    return last != 0 && last + SLACK_USEC >= sim.now;
}

void witness_trouble(SimPod *pod) {
    Witness *witness = &pod->witness;

    if (witness->first_trouble_usec == 0)
        witness->first_trouble_usec = sim.now;
    witness->trouble_usec = sim.now;
    witness->may_write = true;
}

/* Whether the agent has been running, with all its sources and its disk, for this long. */
bool witness_was_watched(usec_t span) {
    return sim.disturbed_usec + span <= sim.now;
}

bool witness_is_healthy(const SimPod *pod, usec_t for_usec) {
    const Witness *witness = &pod->witness;

    return witness->ready_since_usec != 0 &&
           MAX(witness->ready_since_usec, witness->trouble_usec) + MANUAL_SETTLE_USEC + for_usec <= sim.now;
}

/* Only the status can say that the kubelet is ending a pod. */
static bool may_act_unless_deleted(const SimPod *pod) {
    return !pod->rules.dry_run && !pod->api.status.ending && !pod_has_finished(pod) &&
           !strv_contains(&sim.protected_namespaces, pod->workload->namespace);
}

bool witness_may_act(const SimPod *pod) {
    return may_act_unless_deleted(pod) && !pod->api.terminating;
}

bool witness_may_act_automatically(const SimPod *pod) {
    return witness_may_act(pod) && !pod->rules.invalid && !streq(pod->rules.recovery, "None") &&
           !guards_hold_node(&pod->rules);
}

bool witness_may_delete(const SimPod *pod) {
    const char *kind = string_or(pod->workload->owner_kind, "none");

    return witness_may_act(pod) && !pod->workload->mirror &&
           (streq(kind, "ReplicaSet") || streq(kind, "StatefulSet") || streq(kind, pod->rules.extra_owner));
}

bool witness_restart_is_pending(const SimPod *pod) {
    return !isempty(pod->rules.restart_token) && !streq(pod->rules.restart_token, pod->api.restarted);
}

bool witness_release_is_pending(const SimPod *pod) {
    return !isempty(pod->rules.release_token) && !streq(pod->rules.release_token, pod->api.released);
}

bool witness_may_clean(const SimPod *pod, const Rules *rules) {
    FOREACH_BOX(box, pod)
        if (box->spec->kind == CONTAINER_MAIN && box->spec->restart_policy != RESTART_ALWAYS)
            return false;
    return !pod->workload->has_writable_volume || rules->keeps_data;
}

static void note(usec_t *last, bool holds) {
    if (holds)
        *last = sim.now;
}

static void note_since(usec_t *since, bool holds) {
    if (!holds)
        *since = 0;
    else if (*since == 0)
        *since = sim.now;
}

static bool has_lasted(usec_t since, usec_t span) {
    return since != 0 && usec_add(since, span) <= sim.now;
}

static bool status_names_what_runs(const SimPod *pod, const Box *box) {
    const BoxStatus *status = &pod->api.status.boxes[box->index];

    return box_is_running(box) ? status->run == box->n_runs : !status->running;
}

/* The agent may have read the runtime just before that. */
static bool status_has_just_been_overtaken(const SimPod *pod, const Box *box) {
    const BoxStatus *status = &pod->api.status.boxes[box->index];

    if (status->running)
        return box->runs[status->run - 1].exited_usec + LATENCY_MAX_USEC >= sim.now;
    return status->run < box->n_runs && box->runs[status->run].started_usec + LATENCY_MAX_USEC >= sim.now;
}

static bool is_back(const SimPod *pod) {
    const Witness *witness = &pod->witness;

    return pod->api.status.boxes[witness->away_box].run > witness->away_run + 1 &&
           pod->api.status.boxes[witness->away_box].ready;
}

/* Readiness is the kubelet's word, about the runs that really are there. */
static void observe_status(SimPod *pod) {
    Witness *witness = &pod->witness;
    bool ready = true, shown_ready = true;

    FOREACH_BOX(box, pod) {
        const BoxStatus *status = &pod->api.status.boxes[box->index];

        note(&box->status_true_usec, status_names_what_runs(pod, box) || status_has_just_been_overtaken(pod, box));
        if (box->spec->kind == CONTAINER_INIT || box_is_finished(box))
            continue;
        shown_ready &= status->ready;
        ready &= status->ready && status_names_what_runs(pod, box);
    }
    note(&witness->status_late_usec, pod->worker.posted_status_usec + STATUS_USUAL_USEC < sim.now);
    note_since(&witness->ready_since_usec, ready);
    witness->was_ready |= shown_ready || pod->worker.status.ready;
}

static void note_automatic_deletions(SimPod *pod) {
    const Rules *rules = &pod->rules;
    Witness *witness = &pod->witness;
    usec_t *last = witness->deletable_usec, delay = rules->delete_delay_usec;
    bool unwell = !witness_is_healthy(pod, 0) && (!pod->image_missing || rules->ignores_image);
    /* Without a delay, a failure that is found late still counts. */
    bool troubled = has_lasted(witness->first_trouble_usec, delay) &&
                    (unwell || (delay == 0 && witness->seen_healthy_usec <= witness->trouble_usec));
    /* Which trouble the rules cover is checked when the eviction leaves. */
    unsigned rulings = rulings_in_use(rules);
    bool by_rule = (troubled && rulings & RULING_DELETE) || (witness->trouble_usec != 0 && rulings & RULING_RECYCLE) ||
                   witness->is_in_doubt;

    note(&last[CAUSE_FAILURE], by_rule || (troubled && streq(rules->recovery, "Delete")));
    note(&last[CAUSE_OOM], witness->had_oom && (by_rule || (troubled && streq(rules->on_oom, "Delete"))));
    note(&last[CAUSE_RELEASING_EXIT], by_rule && exit_rules_release());
    note(&last[CAUSE_FAILURE_LIMIT], troubled && rules->failure_span_usec != USEC_INFINITY);
    note(&last[CAUSE_START_DEADLINE],
         unwell && witness->seen_healthy_usec == 0 && has_lasted(pod->started_usec, rules->start_deadline_usec));
    note(&last[CAUSE_UNREADY_DEADLINE],
         unwell && witness->was_ready &&
             has_lasted(MAX(witness->seen_healthy_usec, pod->started_usec), rules->unready_deadline_usec));
    note(&last[CAUSE_DRIFT],
         has_lasted(witness->drift_since_usec, delay) && streq(rules->on_drift, "Delete") && pod_drifts(pod));
}

static void note_restarts(SimPod *pod, bool released) {
    const Rules *rules = &pod->rules;
    Witness *witness = &pod->witness;
    usec_t *last = witness->restartable_usec;
    bool automatic = !rules->invalid && !streq(rules->recovery, "None");
    /* Which trouble the rules cover is checked when the restart begins. */
    bool by_rule = automatic && rules->n_exit_rules > 0;

    note(&last[CAUSE_FAILURE], witness->trouble_usec != 0 && (by_rule || streq(rules->recovery, "RestartPod")));
    note(&last[CAUSE_OOM], automatic && witness->had_oom && (by_rule || streq(rules->on_oom, "Restart")));
    note(&last[CAUSE_RELEASING_EXIT], witness->trouble_usec != 0 && by_rule && exit_rules_release());
    note(&last[CAUSE_MAX_RESTART_DELAY],
         by_rule || (automatic && (witness->was_released || rules->max_restart_delay_usec != USEC_INFINITY)));
    note(&last[CAUSE_MEMORY], automatic && rules->memory_percent != 0);
    note(&last[CAUSE_REQUEST], witness_restart_is_pending(pod));
    note(&last[CAUSE_RELEASE], released && streq(rules->on_release, "Restart") && witness_may_clean(pod, rules));
}

void witness_tick(const Slot *slot) {
    SimPod *pod = slot->pod;
    const Rules *rules = &pod->rules;
    Witness *witness = &pod->witness;
    bool released = witness_release_is_pending(pod) && !streq(rules->release_token, TEMPLATE_TOKEN);

    observe_status(pod);
    if (witness->away_usec != 0 && is_back(pod))
        witness->away_usec = 0;
    note(&witness->in_order_usec, slot_is_in_order(slot));
    note(&witness->sandbox_usec, pod->sandbox_ready);
    note(&witness->seen_healthy_usec,
         witness_is_healthy(pod, SLACK_USEC) && witness_was_watched(MANUAL_SETTLE_USEC + SLACK_USEC));

    /* The agent cannot know of a match that came and went while it was not looking. */
    if (pod_drifts(pod) || witness_was_watched(TICK_USEC + SLACK_USEC))
        note_since(&witness->drift_since_usec, pod_drifts(pod));
    if (witness->timed_since_usec == 0 && pod->api.status.start_second != 0 && witness_was_watched(2 * SLACK_USEC))
        witness->timed_since_usec = sim.now;
    else if (!witness_was_watched(2 * SLACK_USEC) && sim.now < witness->timed_since_usec + 2 * SLACK_USEC)
        witness->timed_since_usec = 0;
    witness->may_write |= rules->start_deadline_usec != USEC_INFINITY || rules->unready_deadline_usec != USEC_INFINITY;

    /* A release that is forbidden for a while, and so goes unanswered, is a new one when it is allowed again. */
    if (isempty(rules->release_token))
        witness->wiped_for[0] = '\0';

    /* A release takes over from a rule's recycle. */
    witness->is_half_wiped &= !released;

    /* A cause may arise between a deletion and the news of it. */
    note(&witness->undeleted_usec, !pod->api.terminating);
    if (may_act_unless_deleted(pod))
        note_restarts(pod, released);
    if (!witness_may_delete(pod))
        return;
    note(&witness->deletable_usec[CAUSE_RELEASE], released && !streq(rules->on_release, "Noop"));
    if (!rules->invalid && !streq(rules->recovery, "None"))
        note_automatic_deletions(pod);
}
