/* Shows that each fault, step and outcome has occurred, so that no check passes for want of something to judge. */
#include <stdio.h>

#include "test/sim/sim.h"

const char *const fault_names[N_FAULTS] = {
    [FAULT_API_DOWN] = "API down",         [FAULT_API_STALLED] = "API queue stalled",
    [FAULT_RUNTIME_DOWN] = "runtime down", [FAULT_WATCH_SILENT] = "watch silent",
    [FAULT_STATUS_LATE] = "status late",   [FAULT_DISK_FULL] = "disk full",
    [FAULT_DISK_SLOW] = "disk slow",       [FAULT_PAUSE] = "paused",
};

const char *const property_names[N_PROPERTIES] = {
    [PROPERTY_IDLE_RULE] = "a rule that covers nothing changes nothing",
    [PROPERTY_RULE_FOR_FATAL_KILLS] = "a rule for fatal kills changes nothing where all are survived",
    [PROPERTY_BARE_RULE] = "Recovery= equals a bare rule with that action",
    [PROPERTY_EQUAL_SHADOW] = "a shadow that equals the live policy says nothing",
    [PROPERTY_FURTHER_CAUSE] = "a further cause never removes an action",
};

static const char *const episode_names[N_EPISODES] = {
    [EPISODE_EVICTION] = "the kubelet evicts a pod",
    [EPISODE_REJECTION] = "the kubelet rejects a pod",
    [EPISODE_DEADLINE] = "a pod reaches activeDeadlineSeconds",
    [EPISODE_END_WITHOUT_REASON] = "an ended pod is Succeeded with no reason",
    [EPISODE_PROBE] = "a liveness probe fails",
    [EPISODE_RESIZE] = "a container is stopped for a resize",
    [EPISODE_DEFERRED_RESIZE] = "a resize is deferred",
    [EPISODE_IMAGE_EDIT] = "a container is stopped for a new image",
    [EPISODE_SANDBOX_LOSS] = "a sandbox is lost",
    [EPISODE_SEAMLESS] = "the status waits for the successors",
    [EPISODE_RESTART_ALL] = "a rule restarts all containers",
    [EPISODE_HASTY_START] = "containers start beside an init container",
    [EPISODE_REBOOT] = "the node reboots",
    [EPISODE_OLD_LIST] = "a list goes back in time",
    [EPISODE_WEBHOOK] = "a webhook takes an eviction over",
    [EPISODE_UNLISTED] = "a step is dropped as unlisted",
    [EPISODE_RECALLED] = "a step is recalled",
    [EPISODE_TOO_OLD] = "a step is dropped at its send-by time",
    [EPISODE_PROVISIONAL] = "a stop is provisionally called a failure",
    [EPISODE_EARLY_REPORT] = "a crash is reported before the runtime shows it",
    [EPISODE_FOLLOWER] = "a container quits because another was stopped",
    [EPISODE_CORRECTED] = "such a report is corrected",
    [EPISODE_SIDECAR_WAITED] = "a sidecar is stopped after another container",
    [EPISODE_ORDERED_DELETION] = "a StatefulSet's later pod is deleted",
    [EPISODE_OUTAGE] = "all pods lose their readiness",
    [EPISODE_RULE_DELETES] = "a rule deletes a pod",
    [EPISODE_RULE_RESTARTS_POD] = "a rule restarts a pod",
    [EPISODE_RULE_CUTS_BACKOFF] = "a rule cuts a back-off",
    [EPISODE_RULE_FOR_SURVIVOR] = "a rule restarts the survivor of an OOM kill",
    [EPISODE_RULE_CLEANS] = "a rule's recycle ends with Cleaned",
    [EPISODE_DOUBT_DELETES] = "a rule's recycle ends in a deletion",
    [EPISODE_RELEASE_IN_MOTION] = "a pod is released while the kubelet starts, stops or backs off a container",
    [EPISODE_WIPE_REFUSED] = "a wipe finds that a container has ended",
    [EPISODE_WIPE_REPEATED] = "a wipe is repeated for a container that has started unseen",
    [EPISODE_ASKED_WHILE_HELD] = "a request or a release is served while automatic actions are stopped",
    [EPISODE_RELEASE_PASSES_GUARD] = "a guarded pod is deleted for its release",
    [EPISODE_REHEARSAL_WAITS] = "a dry run waits for DeleteLimit=",
    [EPISODE_SHADOW_ACTS] = "a shadow section would act",
};

void note_episode(const char *uid, Episode episode) {
    trace(uid, "%s", episode_names[episode]);
    tally.episodes[episode]++;
}

static bool occurred(const char *what, const char *name, uint64_t count) {
    printf("%s%s %s: %" PRIu64 "\n", count == 0 ? "NEVER OCCURRED: " : "", what, name, count);
    return count > 0;
}

/* What takes several nodes occurs in the simulation of the fleet. There is no scheduler, and no finalizer. */
bool everything_occurred(void) {
    static const Cause restart_causes[] = {CAUSE_FAILURE, CAUSE_OOM,     CAUSE_MAX_RESTART_DELAY, CAUSE_MEMORY,
                                           CAUSE_REQUEST, CAUSE_RELEASE, CAUSE_RELEASING_EXIT};
    bool all = true;

    for (Fault kind = 0; kind < N_FAULTS; kind++)
        all &= occurred("fault", fault_names[kind], tally.faults[kind]);
    for (Episode episode = 0; episode < N_EPISODES; episode++)
        all &= occurred("episode", episode_names[episode], tally.episodes[episode]);
    for (StepKind kind = 0; kind < N_STEP_KINDS; kind++) {
        if (kind == STEP_CORDON || kind == STEP_CHECK_STANDSTILL || kind == STEP_CHECK_QUOTA)
            continue;
        all &= occurred("step", step_names[kind], tally.steps[kind]);
        all &= occurred("agent killed during", step_names[kind], tally.killed_during[kind]);
    }
    for (Cause cause = CAUSE_FAILURE; cause < N_CAUSES; cause++)
        if (cause != CAUSE_MAX_RESTART_DELAY && cause != CAUSE_MEMORY && cause != CAUSE_REQUEST && cause != CAUSE_GROUP)
            all &= occurred("deletion for", causes[cause].name, tally.deletions[cause]);
    FOREACH(cause, restart_causes + 0, ELEMENTSOF(restart_causes))
        all &= occurred("restart for", causes[*cause].name, tally.restarts[*cause]);
    for (Owed what = OWED_NOTHING + 1; what < N_OWED; what++)
        all &= occurred("owed:", owed_promises[what], tally.owed[what]);
    for (Block block = BLOCK_NONE + 1; block < N_BLOCKS; block++)
        if (block != BLOCK_CLUSTER_DELETE_LIMIT && block != BLOCK_OWNER_DELETE_LIMIT && block != BLOCK_SHARED_STATE &&
            block != BLOCK_NODE_FULL && block != BLOCK_PROGRESSING)
            all &= occurred("blocked by", blocks[block].name, tally.blocks[block]);
    for (Event event = 0; event <= EVENT_AFFINITY_RESTORED; event++)
        if (event != EVENT_OOM_KILLED && event != EVENT_READINESS_GATE_UNMET && event != EVENT_GROUP_INCIDENT &&
            event != EVENT_DELETION_STUCK)
            all &= occurred("event", event_names[event], tally.events[event]);
    return all;
}

bool every_property_was_at_stake(void) {
    bool all = true;

    for (Property property = 0; property < N_PROPERTIES; property++)
        all &= occurred("at stake:", property_names[property], tally.properties[property]);
    return all;
}
