/* What the kubelet ends is no crash, and one incident counts once. */
#include "test/sim/sim.h"

static bool is_confirmed_failure(const Exit *exit) {
    return exit->stop == STOP_NONE && exit->certainty == CERTAINTY_CONFIRMED;
}

uint64_t count_confirmed_failures(const History *history) {
    uint64_t n = history->exits.older.n_failures;

    FOREACH(exit, history->exits.items, history->exits.n)
        n += is_confirmed_failure(exit);
    return n;
}

void check_verdicts(SimPod *pod, const History *history) {
    FOREACH(exit, history->exits.items, history->exits.n) {
        const Run *run = exit->id && !exit->settled && is_confirmed_failure(exit) ? pod_find_run(pod, exit->id) : NULL;

        require(!run || run->blame != BLAME_NONE, pod, "an intended exit is never a confirmed failure");
    }
    /* After a step of the wall clock, a pod from before the reboot can pass for a newer one. */
    require((sim.clock_stepped && sim.boot > 0) ||
                count_confirmed_failures(history) <= blame_count(pod, BLAME_EITHER, 0, USEC_INFINITY),
            pod, "only failures are counted, and each once");
}

/* The kubelet's word is out of reach, and the exit may as well be a crash. The report must be corrected later. */
static void check_provisional_report(SimPod *pod, const Notice *notice, const Run *run) {
    bool has_successor = run != box_last_run(pod_find_box(pod, run->id));
    bool answers_a_signal =
        notice->has_exit_code && (run->exit_code == 0 || run->exit_code == 137 || run->exit_code == 143);

    note_episode(pod->uid, EPISODE_PROVISIONAL);
    require(sim.agent.blind || run->exited_usec + MANUAL_STATUS_USEC <= sim.now, pod, "an intended exit is no failure");
    require(has_successor || !answers_a_signal, pod, "an exit that may answer SIGTERM waits for the kubelet's word");
    pod->witness.may_write = true;
}

/* Under Recovery=None no rule applies. An annotation holds once the agent has it. */
static bool rules_apply(const SimEntry *entry, const SimPod *pod) {
    return !streq(rules_of(pod->workload, &pod->versions[entry->driver.pod->version - 1]).recovery, "None");
}

static void check_failure_report(const SimEntry *entry, SimPod *pod, const Notice *notice) {
    const Instance *instance = runtime_view_find(&entry->runtime, notice->container_id);
    Run *run = pod_find_run(pod, notice->container_id);

    require(run->state == INSTANCE_EXITED, pod, "a container that is called failed has exited");
    require(run->reported_in_life != sim.agent.life, pod, "a failure is reported once");
    require(!streq(notice->reason, "OOMKilled") || run->oom_usec != 0, pod, "an OOM is never a guess");
    require(!rules_apply(entry, pod) || rulings_for_exit(&pod->rules, pod_find_box(pod, run->id), run) != RULING_IGNORE,
            pod, "an exit that a rule ignores is no failure");
    if (run->blame == BLAME_NONE)
        check_provisional_report(pod, notice, run);
    if (instance && instance->state == INSTANCE_RUNNING)
        note_episode(pod->uid, EPISODE_EARLY_REPORT);
    run->reported_in_life = sim.agent.life;
}

static void check_stop_report(SimPod *pod, const Notice *notice) {
    Run *run = pod_find_run(pod, notice->container_id);

    if (run->blame == BLAME_NONE && run->reported_in_life != 0)
        note_episode(pod->uid, EPISODE_CORRECTED);
    run->reported_in_life = 0;
}

static void check_ignored_report(const SimEntry *entry, SimPod *pod, const Notice *notice) {
    Run *run = notice->container_id ? pod_find_run(pod, notice->container_id) : NULL;
    unsigned rulings =
        run ? rulings_for_exit(&pod->rules, pod_find_box(pod, run->id), run) : rulings_in_use(&pod->rules);

    require(rulings & RULING_IGNORE, pod, "only a rule ignores an exit");
    require(rules_apply(entry, pod), pod, "Recovery=None overrides every rule");
    if (run) {
        run->ignored_in_life = sim.agent.life;
        run->reported_in_life = 0;
    }
}

static void note_cancellation(SimPod *pod) {
    pod->witness.away_usec = 0;
    /* A request that is called off is decided anew. */
    FOREACH_BOX(box, pod)
        box->stopped_for[0] = '\0';
}

void check_notice(Slot *slot, const Notice *notice) {
    SimPod *pod = entry_truth(slot);

    if (notice->dry_run && (notice->shadow || notice->event == EVENT_DELETED)) {
        check_rehearsal(slot, notice);
        return;
    }
    if (notice->event == EVENT_DELETED)
        guards_note_deletion(slot, notice->cause);
    if (!pod)
        return;
    if (notice->event == EVENT_CONTAINER_FAILED && notice->container_id)
        check_failure_report(slot->entry, pod, notice);
    else if (notice->event == EVENT_CONTAINER_FAILED)
        pod->witness.may_write = true;
    else if (notice->event == EVENT_CONTAINER_STOPPED && notice->container_id)
        check_stop_report(pod, notice);
    else if (notice->event == EVENT_SANDBOX_LOST)
        require(pod->n_losses > 0, pod, "a sandbox that is called lost was lost");
    else if (notice->event == EVENT_EXIT_IGNORED)
        check_ignored_report(slot->entry, pod, notice);
    else if (notice->event == EVENT_ACTION_CANCELLED)
        note_cancellation(pod);
}
