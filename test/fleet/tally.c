/* Shows that each fault and outcome has occurred, so that no check passes for want of something to judge. */
#include <stdio.h>

#include "test/fleet/fleet.h"

static const char *const episode_names[N_EPISODES] = {
    [EPISODE_KILL] = "an agent is killed",
    [EPISODE_KILL_IN_ACTION] = "an agent is killed as a write, an eviction or a stop leaves",
    [EPISODE_PAUSE] = "a node is paused",
    [EPISODE_PARTITION] = "a node is cut off",
    [EPISODE_SLOW_NODE] = "a node's requests are slow",
    [EPISODE_LATE_WATCH] = "a node's watches are late",
    [EPISODE_STALLED_REQUEST] = "a request waits in the queue",
    [EPISODE_LOST_REPLY] = "a reply is lost",
    [EPISODE_LATE_WRITE] = "a write lands late",
    [EPISODE_LATE_EVICTION] = "an eviction lands late",
    [EPISODE_CONFLICT] = "a write meets a conflict",
    [EPISODE_RECALLED_WRITE] = "a queued write is recalled",
    [EPISODE_DENIED] = "a request is denied for want of the manifest",
    [EPISODE_REFUSED_EVICTION] = "a disruption budget refuses an eviction",
    [EPISODE_DAMAGE] = "a record is damaged",
    [EPISODE_SWEEP] = "an expired record is deleted",
    [EPISODE_UNCOVERED_CRASH] = "a pod that no key covers crashes",
    [EPISODE_CLUSTER_LIMIT_FULL] = "ClusterDeleteLimit= is used up",
    [EPISODE_OWNER_LIMIT_FULL] = "OwnerDeleteLimit= is used up",
    [EPISODE_REPLACE_LIMIT_FULL] = "ReplaceLimit= is used up",
    [EPISODE_FORGIVEN] = "deletions go on after a healthy replacement",
    [EPISODE_MOVE] = "someone else deletes a member",
    [EPISODE_FOLLOWER] = "a member exits because a peer has crashed",
    [EPISODE_FOLLOWER_OF_STOP] = "a member exits because a peer was stopped",
    [EPISODE_SPACED_INCIDENT] = "an incident has to wait",
    [EPISODE_CATCH_UP] = "a member that was left out opens an incident",
    [EPISODE_GROUP_AT_LIMIT] = "a group reaches FailureLimit=",
    [EPISODE_DELETE_GROUP] = "a member is deleted for DeleteGroup",
    [EPISODE_FREEZE] = "a member is frozen",
    [EPISODE_HELD_START] = "a start waits in a frozen pod",
    [EPISODE_EARLY_RUN] = "a run that has started too early is killed",
    [EPISODE_LEFT_OUT] = "a group goes on without a member",
    [EPISODE_DELETION_REFUSED] = "a group is restarted instead of deleted",
    [EPISODE_TRIAL_SECOND_CRASH] = "a trial crashes a member just after its restart",
    [EPISODE_TRIAL_MOVE] = "a trial deletes a member",
    [EPISODE_TRIAL_LOSS] = "a trial loses a member",
    [EPISODE_TRIAL_REMOVAL] = "a trial removes a group",
    [EPISODE_TRIAL_FIRST_START] = "a trial starts a group slowly",
    [EPISODE_TRIAL_RESTART] = "a trial restarts a group",
    [EPISODE_TRIAL_DELETION] = "a trial deletes a group",
};

static struct { uint64_t episodes[N_EPISODES], group_events[N_EVENTS], blocks[N_BLOCKS]; } tally;

void note_episode(const char *who, Episode episode) {
    trace(who, "%s", episode_names[episode]);
    tally.episodes[episode]++;
}

void note_outcome(const SimPod *pod, const Outcome *outcome) {
    tally.blocks[outcome->deletion.block]++;
    tally.blocks[outcome->restart.block]++;
    FOREACH(notice, outcome->notices, outcome->n_notices) {
        trace(pod->uid, "> %s: %s", event_names[notice->event], notice->message);
        require(!notice->shadow, pod->uid, "a shadow that equals the live policy says nothing");
        pod->workload->n_failures += notice->event == EVENT_CONTAINER_FAILED;
        tally.group_events[notice->event] += notice->cause == CAUSE_GROUP && !notice->dry_run;
    }
}

static bool occurred(const char *what, const char *name, uint64_t count) {
    printf("%s%s %s: %" PRIu64 "\n", count == 0 ? "NEVER OCCURRED: " : "", what, name, count);
    return count > 0;
}

bool everything_occurred(void) {
    static const Block expected[] = {BLOCK_CLUSTER_DELETE_LIMIT,
                                     BLOCK_OWNER_DELETE_LIMIT,
                                     BLOCK_SHARED_STATE,
                                     BLOCK_OWNER_BACKOFF,
                                     BLOCK_GAVE_UP,
                                     BLOCK_PDB,
                                     BLOCK_STALE_EVIDENCE,
                                     BLOCK_PAUSED,
                                     BLOCK_DRY_RUN};
    static const Event events[] = {EVENT_GROUP_INCIDENT, EVENT_RESTARTED, EVENT_DELETED, EVENT_ACTION_BLOCKED};
    bool all = true;

    for (Episode episode = 0; episode < N_EPISODES; episode++)
        all &= occurred("episode", episode_names[episode], tally.episodes[episode]);
    FOREACH(block, expected + 0, ELEMENTSOF(expected))
        all &= occurred("blocked by", blocks[*block].name, tally.blocks[*block]);
    FOREACH(event, events + 0, ELEMENTSOF(events))
        all &= occurred("for GroupFailure, event", event_names[*event], tally.group_events[*event]);
    return all;
}
