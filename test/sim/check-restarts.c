/* What must hold of a restart in place and of a recycle. */
#include "test/sim/sim.h"

static bool rules_cut_backoff(const Rules *rules, SimPod *pod, const Restart *restart) {
    FOREACH(target, restart->targets, restart->n_targets)
        if (!(rulings_for_exit(rules, pod_find_box(pod, target->id), pod_find_run(pod, target->id)) &
              RULING_RESTART_NOW))
            return false;
    return true;
}

/* A restart can be due long after its cause, when the pod is healthy again. */
static bool rules_allow(const Rules *rules, SimPod *pod, const Restart *restart) {
    if (restart->cause == CAUSE_REQUEST)
        return !isempty(rules->restart_token);
    if (streq(rules->recovery, "None"))
        return false;
    if (restart->cause == CAUSE_MEMORY)
        return rules->memory_percent != 0;
    if (restart->cause == CAUSE_MAX_RESTART_DELAY)
        return rules->max_restart_delay_usec != USEC_INFINITY || pod->witness.was_released ||
               rules_cut_backoff(rules, pod, restart);
    if (restart->cause == CAUSE_OOM)
        return rulings_for_ooms(rules, pod, pod->witness.old_until_usec) &
               (RULING_RESTART_NOW | RULING_RESTART_POD | (streq(rules->on_oom, "Restart") ? RULING_NONE : 0));
    return rulings_for_failures(rules, pod, pod->witness.old_until_usec) &
           (RULING_RESTART_POD | (streq(rules->recovery, "RestartPod") ? RULING_NONE : 0));
}

static bool rules_allow_recycle(const Rules *rules, const SimPod *pod, const Recycle *recycle) {
    if (recycle->token)
        return !isempty(rules->release_token) && streq(rules->on_release, "Restart");
    return !streq(rules->recovery, "None") && witness_may_clean(pod, rules) &&
           rulings_for_trouble(rules, pod) & RULING_RECYCLE;
}

static Cause cause_of(const Recycle *recycle) {
    return recycle->token ? CAUSE_RELEASE : recycle->cause;
}

static Rules check_began(Slot *slot, Cause cause, bool is_recycle) {
    SimPod *pod = slot->pod;

    trace(pod->uid, "restart begins for %s", causes[cause].name);

    Rules rules = check_brakes(slot, cause);
    /* A restart that only removes a record has no step that is judged when it leaves. */
    if (!is_recycle) {
        check_fresh_read(pod, "no restart is decided on a reading older than 5 s");
        check_status_is_current(pod);
    }
    require(was_lately(pod->witness.restartable_usec[cause]) && was_lately(pod->witness.undeleted_usec), pod,
            "a pod is restarted only where its policy asks for it");
    check_tenancy(pod, cause, slot->entry->driver.history.restart.token);
    pod->witness.may_write = true;
    tally.restarts[cause] += !is_recycle || cause == CAUSE_RELEASE || cause == CAUSE_RELEASING_EXIT;
    return rules;
}

static void check_recycle_began(Slot *slot, const Recycle *recycle) {
    SimPod *pod = slot->pod;
    Rules rules = check_began(slot, cause_of(recycle), true);

    require(rules_allow_recycle(&rules, pod, recycle), pod, "a pod is recycled only for a release or by its last rule");
    /* The agent cannot date readiness after a step of the wall clock, nor the loss of a sandbox. */
    require(recycle->token || sim.clock_stepped || pod->n_losses > 0 || !witness_is_healthy(pod, SLACK_USEC), pod,
            "a rule's recycle lapses once the pod has recovered");
    pod->witness.was_recycled = true;
    pod->witness.recycles_by_rule |= !recycle->token;
}

static void check_ruling(const Slot *slot, const Rules *rules, const Restart *restart) {
    SimPod *pod = slot->pod;

    require(rules_allow(rules, pod, restart), pod, "the last rule that covers the trouble decides on a restart");
    if (restart->cause == CAUSE_MEMORY)
        check_memory_restart(slot, rules);
    else if (restart->cause == CAUSE_FAILURE && !streq(rules->recovery, "RestartPod"))
        note_episode(pod->uid, EPISODE_RULE_RESTARTS_POD);
    else if (restart->cause == CAUSE_OOM && !streq(rules->on_oom, "Restart"))
        note_episode(pod->uid, EPISODE_RULE_FOR_SURVIVOR);
    else if (restart->cause == CAUSE_MAX_RESTART_DELAY && rules->max_restart_delay_usec == USEC_INFINITY &&
             !streq(restart->origin, "release"))
        note_episode(pod->uid, EPISODE_RULE_CUTS_BACKOFF);
}

static void note_restart_began(Witness *witness, const Restart *restart) {
    witness->restart_life = sim.agent.life;
    witness->restart_has_left = false;
    witness->n_hurried += restart->cause == CAUSE_MAX_RESTART_DELAY && restart->state == RESTART_RECORDING;
    if (restart->cause != CAUSE_FAILURE && restart->cause != CAUSE_OOM &&
        (restart->cause != CAUSE_MEMORY || !restart->was_unhealthy))
        return;
    witness->spaced_restart_usec = sim.now;
    witness->n_spaced_restarts += restart->state == RESTART_RECORDING;
}

static bool recycle_has_moved_on(const SimEntry *entry) {
    const Recycle *recycle = &entry->driver.history.recycle;

    if (recycle->state == RECYCLE_RECORDING)
        return recycle->began_usec == sim.now;
    return recycle->state != RECYCLE_IDLE && entry->was_recording_recycle;
}

static bool restart_has_moved_on(const SimEntry *entry) {
    const Restart *restart = &entry->driver.history.restart;

    if (restart->state == RESTART_RECORDING)
        return restart->began_usec == sim.now;
    return restart->state != RESTART_IDLE && entry->was_recording_restart;
}

/* An action is judged twice: when it is recorded, and when it begins once the record is on disk. */
void check_restart_began(Slot *slot) {
    const History *history = &slot->entry->driver.history;
    SimPod *pod = slot->pod;

    if (recycle_has_moved_on(slot->entry))
        check_recycle_began(slot, &history->recycle);
    if (!restart_has_moved_on(slot->entry))
        return;

    Rules rules = check_began(slot, history->restart.cause, false);
    check_ruling(slot, &rules, &history->restart);
    if (history->restart.cause == CAUSE_REQUEST)
        slot->workload->turn_usec = sim.now;
    note_restart_began(&pod->witness, &history->restart);
    FOREACH(target, history->restart.targets, history->restart.n_targets) {
        Run *run = pod_find_run(pod, target->id);

        /* A restart that was called off is decided anew, with the hook and the full grace period. An agent that was
         * killed may not have saved that its signal was sent. */
        if (run->first_stop_usec == 0 || run->stop_listed_in_life != sim.agent.life) {
            run->first_stop_usec = 0;
            run->hooked = false;
            run->first_step_usec = run->stop_listed_in_life = 0;
        }
        if (run->state == INSTANCE_RUNNING)
            check_could_start(pod);
        run->targeted_usec = sim.now;
        /* It may have failed since the agent last looked. */
        if (run->exited_usec >= slot->entry->driver.confirmed_usec)
            run->blame = MIN(run->blame, BLAME_EITHER);
    }
}

void check_step_listed(SimPod *pod, const Step *step) {
    if (step->kind != STEP_HOOK && step->kind != STEP_STOP)
        return;

    Run *run = pod_find_run(pod, step->id);
    if (run->first_step_usec == 0)
        run->first_step_usec = sim.now;
    if (step->kind == STEP_STOP && run->stop_listed_in_life == 0)
        run->stop_listed_in_life = sim.agent.life;
}

static void check_still_wanted(const Slot *slot, const Restart *restart) {
    Rules rules = check_brakes(slot, restart->cause);

    require(rules_allow(&rules, slot->pod, restart), slot->pod,
            "no hook or signal that a reload forbids leaves after it");
}

static void check_spacing(SimPod *pod, usec_t began) {
    Witness *witness = &pod->witness;
    usec_t last = witness->auto_restart_usec;

    if (began == last)
        return;
    if (last != 0 && pod->rules.max_restart_delay_usec == USEC_INFINITY && witness->timed_since_usec != 0 &&
        witness->timed_since_usec < began)
        require(began >= last + manual_spacing(witness->restart_streak), pod,
                "automatic restarts of a pod are spaced like the kubelet's");
    witness->restart_streak = last != 0 && began < last + MANUAL_QUIET_USEC ? witness->restart_streak + 1 : 0;
    witness->auto_restart_usec = began;
}

/* The containers after a sidecar in the pod are the later sidecars and the main containers. */
static void check_sidecar_order(SimPod *pod, const Box *sidecar, const Restart *restart) {
    FOREACH(target, restart->targets, restart->n_targets) {
        const Run *other = pod_find_run(pod, target->id);

        if (pod_find_box(pod, target->id) <= sidecar)
            continue;
        note_episode(pod->uid, EPISODE_SIDECAR_WAITED);
        require(other->state == INSTANCE_EXITED || sim.now >= restart->began_usec + pod->workload->grace_usec, pod,
                "sidecars are stopped after the main containers, and in reverse order");
    }
}

static void check_first_stop(const Slot *slot, Box *box, Run *run, const Restart *restart) {
    SimPod *pod = slot->pod;

    run->first_stop_usec = sim.now;
    /* An agent that was killed with the stop listed cannot know whether it was sent, so the next one sees it through.
     */
    if (run->stop_listed_in_life == sim.agent.life)
        check_still_wanted(slot, restart);
    if (box->spec->kind == CONTAINER_SIDECAR)
        check_sidecar_order(pod, box, restart);
    if (restart->cause == CAUSE_MEMORY)
        note_memory_stop(pod, box, run, restart->began_usec);
    else if (restart->cause != CAUSE_REQUEST)
        check_spacing(pod, restart->began_usec);
    else if (restart->token) {
        require(!streq(box->stopped_for, restart->token), pod, "a request restarts a container once");
        name_format(box->stopped_for, "%s", restart->token);
    }
}

static void check_hook(const Slot *slot, Run *run, const Restart *restart) {
    require(!run->hooked && run->first_stop_usec == 0, slot->pod, "a hook runs at most once, and before the stop");
    require(was_lately(slot->pod->witness.sandbox_usec), slot->pod, "the hooks in a dead sandbox are the kubelet's");
    check_still_wanted(slot, restart);
    run->hooked = true;
}

/* An agent that finds a restart on disk cannot know whether it has begun, so it sees it through. */
static void check_restart_leaves_fresh(SimPod *pod, const Restart *restart) {
    Witness *witness = &pod->witness;

    if (!witness->restart_has_left && witness->restart_life == sim.agent.life) {
        check_fresh_read(pod, "no restart begins on a reading older than 5 s");
        require(witness->out_of_service_usec + MANUAL_FRESH_READ_USEC >= restart->began_usec ||
                    sim.now >= restart->began_usec + MANUAL_DRAIN_PATIENCE_USEC,
                pod, "a pod leaves its Services before its restart touches it");
    }
    witness->restart_has_left = true;
}

static void check_container_step(const Slot *slot, const Step *step, const Restart *restart) {
    SimPod *pod = slot->pod;
    Box *box = pod_find_box(pod, step->id);
    Run *run = pod_find_run(pod, step->id);
    bool is_named = false;

    require(box->spec->restart_policy == RESTART_ALWAYS, pod, "only containers that are always restarted are touched");
    if (step->kind == STEP_REMOVE) {
        require(run->state == INSTANCE_EXITED, pod, "only the records of dead containers are removed");
        require(run->blame != BLAME_FAILURE || run->exit_shown ||
                    slot->entry->driver.history.restart.state == RESTART_IDLE,
                pod, "a crash shows in the pod's status before its record is removed");
        return;
    }

    FOREACH(target, restart->targets, restart->n_targets)
        is_named |= streq(target->id, step->id);
    require(is_named, pod, "a restart names its containers on disk first");
    check_restart_leaves_fresh(pod, restart);
    if (step->kind == STEP_HOOK)
        check_hook(slot, run, restart);
    else if (run->first_stop_usec == 0)
        check_first_stop(slot, box, run, restart);
}

/* The tenant whose exit a rule answers has left its traces too. */
static void note_wipe_by_rule(SimPod *pod) {
    pod_leave_traces(pod);
    pod->witness.is_half_wiped = true;
}

/* It has started in the sandbox of the last wipe, too late for the agent to have known. */
static bool has_intruder(const SimPod *pod) {
    FOREACH_BOX(box, pod)
        FOREACH(run, box->runs, box->n_runs)
            if (run->sandbox == pod->witness.wiped_sandbox && run->started_usec != 0 &&
                run->started_usec + MANUAL_FRESH_READ_USEC >= pod->witness.wiped_usec)
                return true;
    return false;
}

static void check_recycle_by_rule(SimPod *pod, const Rules *rules, const Recycle *recycle) {
    Witness *witness = &pod->witness;

    require(!guards_keep_from_wipe(pod, rules), pod,
            "a marked pod and one with local data are not wiped for a failure");
    if (!witness->is_in_doubt)
        check_spacing(pod, recycle->began_usec);
    witness->spaced_restart_usec = sim.now;
    witness->n_spaced_restarts++;
}

static void check_wipe(const Slot *slot, const Recycle *recycle) {
    SimPod *pod = slot->pod;
    Rules rules = check_brakes(slot, cause_of(recycle));

    require(rules_allow_recycle(&rules, pod, recycle), pod, "no wipe that a reload forbids leaves after it");
    check_fresh_read(pod, "no wipe leaves on a reading older than 5 s");
    require(pod->api.recycled.status == TRUTH_FALSE, pod, "a pod is marked as not reusable before it is wiped");
    if (wipe_finds_run_gone(slot))
        return;
    if (recycle->token ? streq(pod->witness.wiped_for, recycle->token)
                       : pod->witness.wiped_usec >= recycle->began_usec) {
        require(has_intruder(pod), pod, "a wipe is repeated only for a container that has started unseen");
        note_episode(pod->uid, EPISODE_WIPE_REPEATED);
    }
    pod->witness.wiped_usec = pod->witness.recycle_open_usec = sim.now;
    pod->witness.wipe_ends_tenancy = recycle->token || exit_rules_release();
    pod->witness.was_released |= pod->witness.wipe_ends_tenancy;
    if (pod->witness.wipe_ends_tenancy)
        pod->witness.auto_restart_usec = 0; /* the next tenant's restarts are spaced anew */
    else
        check_recycle_by_rule(pod, &rules, recycle);
    pod->witness.away_usec = 0;
    if (recycle->token)
        name_format(pod->witness.wiped_for, "%s", recycle->token);
    else
        note_wipe_by_rule(pod);
    pod->witness.wiped_sandbox = (unsigned)strtoul(strchr(recycle->sandbox_id, '/') + 1, NULL, 10);
}

void check_restart_step_leaves(Slot *slot, const Step *step, const History *stored) {
    const History *history = &slot->entry->driver.history;

    /* A restart goes on until the wipe of a recycle takes over. */
    if (step->kind >= STEP_WIPE || history->restart.state == RESTART_IDLE)
        require(history->recycle.state != RECYCLE_IDLE && stored->recycle.began_usec == history->recycle.began_usec,
                slot->pod, "a recycle is on disk before it starts");
    else
        require(stored->restart.state != RESTART_IDLE && stored->restart.began_usec == history->restart.began_usec,
                slot->pod, "a restart is on disk before it starts");

    if (step->kind == STEP_WIPE)
        check_wipe(slot, &stored->recycle);
    else if (step->kind != STEP_THAW && step->kind != STEP_STOP_SANDBOX)
        check_container_step(slot, step, &stored->restart);
}

/* As with the kubelet, the hook and a sidecar's wait for its turn come out of the grace period. */
void check_killed(const SimPod *pod, const Box *box, const Run *run) {
    usec_t grace = pod->workload->grace_usec;
    usec_t began = run->first_step_usec - (box->spec->hook == HOOK_SLEEP ? SLEEP_HOOK_USEC : 0);

    require(sim.now >= run->targeted_usec + grace && (box->spec->kind == CONTAINER_SIDECAR || sim.now >= began + grace),
            pod, "a container gets its grace period");
}
