/* With no fault left, one mishap at a time: what follows from it is known exactly. */
#include "test/fleet/fleet.h"

/* Longer than any back-off, spacing or wait for a limit. */
#define QUIET_USEC MINUTES(11)
#define SETTLE_MAX_USEC (3 * USEC_PER_HOUR)

/* What has happened since it began. */
typedef struct Trial {
    Workload *group;
    SimPod *victim;
    size_t n_outbreaks, n_deletions, n_evicted, n_failures;
} Trial;

void run_until_settled(void) {
    usec_t end = world.now + SETTLE_MAX_USEC;

    for (world.busy_usec = world.now; world.now < world.busy_usec + QUIET_USEC;) {
        require(world.now < end, "fleet", "the agents fall silent in a quiet cluster");
        run_for(USEC_PER_MINUTE);
    }
}

/* A group with a member in a dry run has no trial. */
static Trial trial_begin(Workload *group, Episode episode) {
    Trial trial = {group, NULL, group->n_outbreaks, world.n_evictions, group->n_evicted, group->n_failures};
    size_t n = 0;

    FOREACH(pod, group->pods, group->n_pods) {
        if ((*pod)->api.is_terminating)
            continue;
        if ((*pod)->node->is_dry_run)
            return (Trial){0};
        if (one_in(++n))
            trial.victim = *pod;
    }
    FOREACH(node, world.nodes, world.n_nodes)
        FOREACH(pod, node->pods, node->n_pods)
            FOREACH(box, (*pod)->boxes + 0, BOXES_MAX)
                box->n_runs_before = box->n_runs;
    note_episode(group->name, episode);
    return trial;
}

static bool any_is_in_dry_run(const Workload *group) {
    FOREACH(pod, group->pods, group->n_pods)
        if (!(*pod)->api.is_terminating && (*pod)->node->is_dry_run)
            return true;
    return false;
}

static void trial_end(Trial *trial) {
    Workload *group = trial->group;

    run_until_settled();
    trial->n_outbreaks = group->n_outbreaks - trial->n_outbreaks;
    trial->n_deletions = world.n_evictions - trial->n_deletions;
    trial->n_evicted = group->n_evicted - trial->n_evicted;
    trial->n_failures = group->n_failures - trial->n_failures;
    check_group_is_whole(group);
    FOREACH(node, world.nodes, world.n_nodes)
        FOREACH(pod, node->pods, node->n_pods)
            FOREACH(box, (*pod)->boxes + 0, (*pod)->workload != group ? BOXES_MAX : 0)
                require(box->n_runs == box->n_runs_before, (*pod)->uid, "other groups are untouched");
}

static bool is_due_for_deletion(const Workload *group) {
    Rate limit = group->failure_limit;

    return group->kind == KIND_DELETE_GROUP ||
           (limit.count != 0 && count_restarts(group, world.now - limit.span_usec) + 1 >= limit.count);
}

static void try_crash(Workload *group) {
    bool deletes = is_due_for_deletion(group), is_killed = one_in(2);
    Trial trial = trial_begin(group, deletes ? EPISODE_TRIAL_DELETION : EPISODE_TRIAL_RESTART);
    usec_t began = world.now;

    if (!trial.victim)
        return;
    run_end(box_newest(&trial.victim->boxes[below(group->n_boxes)]), END_CRASH, is_killed ? 137 : 1);
    trial_end(&trial);
    /* A limit whose record is found damaged counts as used up. */
    deletes &= world.repaired_usec < began || trial.n_deletions > 0;

    const Outbreak *outbreak = &group->outbreaks[group->n_outbreaks - trial.n_outbreaks];
    require(trial.n_outbreaks >= 1, group->name, "a crash opens an incident");
    require(trial.n_evicted == (deletes ? group->size : 0), group->name,
            "a group is deleted whole, for DeleteGroup or at its FailureLimit=");
    require(trial.n_deletions == deletes, group->name, "a group's deletion counts once");
    require(deletes || trial.n_outbreaks == 1 || group->cannot_freeze, group->name, "one crash is one incident");
    require(deletes || outbreak->counts, group->name, "a crash counts towards FailureLimit=");
    if (!is_killed && world.has_wrong_clock)
        return;
    require(streq(outbreak->culprit, trial.victim->name), group->name, "an incident names the first to die");
    require(deletes || group->n_boxes > 1 || trial.n_failures == 1, group->name, "one crash is one failure");
}

/* Its peers have only just met. */
static void on_second_crash(const Alarm *alarm) {
    SimPod *pod = alarm->subject;
    Run *run = box_newest(pod->boxes);

    if (run_is_alive(run) && run->is_ready && last_outbreak(pod->workload)->ended_usec > alarm->number &&
        run->started_usec > last_outbreak(pod->workload)->ended_usec)
        run_end(run, END_CRASH, 1);
    else
        alarm_in(MSEC(300), *alarm);
}

static void try_two_crashes(Workload *group) {
    if (group->kind != KIND_RESTART_GROUP || group->failure_limit.count != 0)
        return;

    Trial trial = trial_begin(group, EPISODE_TRIAL_SECOND_CRASH);
    if (!trial.victim)
        return;
    run_end(box_newest(trial.victim->boxes), END_CRASH, 1);
    alarm_in(0, (Alarm){on_second_crash, .subject = trial.victim, .number = world.now});
    trial_end(&trial);
    require(trial.n_outbreaks == 2 || (group->cannot_freeze && trial.n_outbreaks > 2), group->name,
            "each failure of the present generation opens an incident");
}

static void try_replacement(Workload *group, bool is_lost) {
    uint64_t n_counted = count_restarts(group, 0);
    Trial trial = trial_begin(group, is_lost ? EPISODE_TRIAL_LOSS : EPISODE_TRIAL_MOVE);

    if (!trial.victim)
        return;
    if (is_lost)
        pod_lose(trial.victim);
    else
        server_delete_pod(trial.victim);
    trial_end(&trial);
    if (any_is_in_dry_run(group))
        return;
    require(trial.n_outbreaks >= 1, group->name, "a replacement restarts the rest");
    require(trial.n_evicted == 0 && count_restarts(group, 0) == n_counted, group->name,
            "a replacement counts towards no limit");
}

static void try_removal(Workload *group) {
    Trial trial = trial_begin(group, EPISODE_TRIAL_REMOVAL);

    if (!trial.victim)
        return;
    group->is_removed = true;
    FOREACH(pod, group->pods, group->n_pods)
        if (!(*pod)->api.is_terminating) {
            server_delete_pod(*pod);
            run_for(below(SECONDS(5)));
        }
    trial_end(&trial);
    require(trial.n_outbreaks == 0, group->name, "a group's removal opens no incident");

    group->is_removed = false;
    group->outbreaks[group->n_outbreaks - 1].is_agreed = true; /* its count is forgotten */
    trial = trial_begin(group, EPISODE_TRIAL_FIRST_START);
    for (size_t i = 0; i < group->size; i++) {
        (void)pod_create(group, i, node_pick());
        run_for(below(one_in(2) ? SECONDS(2) : MINUTES(20)));
    }
    trial_end(&trial);
    require(trial.n_outbreaks == 0, group->name, "a group's first start opens no incident");
}

void trials_run(Workload *group) {
    for (uint64_t n = 0; n < MAX(group->failure_limit.count, 1); n++)
        try_crash(group);
    try_two_crashes(group);
    try_replacement(group, false);
    try_replacement(group, true);
    try_removal(group);
}
