/* Groups. Of a record, these checks take only that an incident was opened, and which exit it claims to be for. Whether
 * that is so, and what may follow from it, they judge by the runs that have really begun and ended. */
#include "agent/kube/shared-codec.h"
#include "test/fleet/fleet.h"

/* A member's own failure this long before an incident may be its cause, unless it belongs to the one before. */
#define CAUSE_MAX_AGE_USEC USEC_PER_MINUTE

static Incident incident_in(const Stored *stored) {
    _cleanup_(shared_record_done) SharedRecord record = {0};
    Error error;

    if (stored)
        require(shared_record_decode(stored->object, &record, &error) >= 0, stored->name, error.message);
    return (Incident){.began = record.incident.began, .deletes = record.incident.deletes};
}

static Workload *group_of(const Request *request) {
    FOREACH(workload, world.workloads, world.n_workloads) {
        _cleanup_free_ char *label = xasprintf("group=%s", (*workload)->name);
        _cleanup_free_ char *name = xasprintf("group.groups.%" PRIx64, string_hash(label));

        if (streq(name, request->name))
            return *workload;
    }
    abort();
}

static bool is_failure(const Run *run) {
    return run->end == END_CRASH || run->end == END_FOLLOWED;
}

/* A node announces a stop before it begins. Only one that takes long, or is held up, has to be announced again, which
 * a fault can prevent. */
static bool stop_may_be_unannounced(const Run *run) {
    const SimPod *pod = run->box->pod;
    bool is_quick = run->end == END_STOPPED && pod->workload->stop_usec < GRACE_USEC;

    return (is_quick ? pod->node->halted_usec : pod->node->disturbed_usec) + INCIDENT_QUIET_USEC >= run->signalled_usec;
}

/* The end of a run is news once, with all that follow it, unless podmend has caused it. */
static bool take_news(Run *run) {
    Run *origin = run->end == END_FOLLOWED ? run->lost_peer : run;
    bool is_news = !origin->has_incident;

    if (origin->end != END_CRASH && !origin->box->pod->was_moved)
        is_news &= stop_may_be_unannounced(origin);
    origin->has_incident |= is_news;
    return is_news;
}

/* An exit whose record was gone before the agent saw it is dated too early. */
static bool may_stand_for(Moment began, const Run *run) {
    return is_failure(run) && run->exited_usec >= began.earliest &&
           (run->exited_usec <= began.latest || run->is_removed);
}

/* Returns whether one of the exits is news. */
static bool date_outbreak(Outbreak *outbreak, const Workload *group, const Node *opener, Moment began) {
    bool is_news = false;

    outbreak->first_failed_usec = USEC_INFINITY;
    FOREACH(pod, opener->pods, opener->n_pods)
        FOREACH(box, (*pod)->boxes + 0, (*pod)->workload == group ? BOXES_MAX : 0)
            FOREACH(slot, box->runs, box->n_runs) {
                Run *run = *slot;

                if (!may_stand_for(began, run))
                    continue;
                outbreak->first_failed_usec = MIN(outbreak->first_failed_usec, MIN(run->exited_usec, began.latest));
                outbreak->last_failed_usec = MAX(outbreak->last_failed_usec, run->exited_usec);
                is_news = is_news || take_news(run);
            }
    return is_news;
}

static const Outbreak *last_outbreak(const Workload *group) {
    return group->n_outbreaks > 0 ? &group->outbreaks[group->n_outbreaks - 1] : NULL;
}

static void space_outbreak(Outbreak *next, const Workload *group) {
    const Outbreak *last = last_outbreak(group);

    next->due_usec = next->decided_usec - next->doubt_usec;
    if (!last || next->decided_usec >= last->due_usec + BACKOFF_RESET_USEC)
        return;
    next->streak = last->streak + 1;
    if (next->deletes && group->kind == KIND_RESTART_GROUP)
        return;

    usec_t due = MIN(last->due_usec, next->due_usec) + usec_doubled(BACKOFF_FIRST_USEC, last->streak, BACKOFF_MAX_USEC);
    if (due > world.now + SECONDS(5))
        note_episode(group->name, EPISODE_SPACED_INCIDENT);
    next->due_usec = MAX(next->due_usec, due);
}

static uint64_t count_restarts(const Workload *group, usec_t since) {
    uint64_t n = 0;

    FOREACH(outbreak, group->outbreaks, group->n_outbreaks)
        n = outbreak->deletes ? 0 : n + (outbreak->opened_usec >= since);
    return n;
}

void check_record_write(const Request *request, const Stored *old) {
    if (!startswith(request->name, "group."))
        return;

    Incident incident = incident_in(request->stored);
    if (incident.began.earliest == incident_in(old).began.earliest)
        return;

    Workload *group = group_of(request);
    Outbreak outbreak = {.decided_usec = request->began_usec,
                         .opened_usec = world.now,
                         .doubt_usec = request->doubt_usec,
                         .deletes = incident.deletes};
    bool is_news = date_outbreak(&outbreak, group, request->node, incident.began);

    trace(group->name, "has incident %zu", group->n_outbreaks + 1);
    require(!request->was_braked, request->node->name, "a paused or dry-run node opens no incident");
    if (incident.deletes && group->kind == KIND_RESTART_GROUP) {
        usec_t since = request->began_usec - FRESH_READ_MAX_AGE_USEC - group->failure_limit.span_usec;

        require(group->failure_limit.count != 0 && count_restarts(group, since) + is_news >= group->failure_limit.count,
                group->name, "a group is deleted only at its FailureLimit=");
        note_episode(group->name, EPISODE_GROUP_AT_LIMIT);
        /* It may be for a failure that the last one has covered, and then takes that one's place. */
        if (last_outbreak(group)) {
            outbreak.last_failed_usec = MAX(outbreak.last_failed_usec, last_outbreak(group)->last_failed_usec);
            outbreak.doubt_usec = MAX(outbreak.doubt_usec, last_outbreak(group)->doubt_usec);
        }
    } else {
        require(outbreak.last_failed_usec != 0, group->name, "an incident is dated by a member's failure");
        require(is_news, group->name, "members that follow a peer open no second incident");
        require(incident.deletes == (group->kind == KIND_DELETE_GROUP), group->name,
                "an incident does as Recovery= says");
    }
    space_outbreak(&outbreak, group);
    *APPEND(group->outbreaks, group->n_outbreaks) = outbreak;
}

/* The server tells whole seconds, and each of two nodes adds the time that its answer took. */
static usec_t member_doubt(const SimPod *pod) {
    return USEC_PER_SEC + pod->slowest_trip_usec;
}

/* Within that doubt, a run is still known to be new if the one before it has ended by itself since the failure. */
static bool began_before(const Run *run, const Outbreak *outbreak) {
    const Run *previous = run->attempt > 0 ? run->box->runs[run->attempt - 1] : NULL;

    if (previous && !previous->was_restarted && !previous->is_removed &&
        previous->exited_usec >= outbreak->last_failed_usec)
        return false;
    return run->started_usec <= outbreak->last_failed_usec + outbreak->doubt_usec + member_doubt(run->box->pod);
}

/* One that deletes restarts a member only if its deletion has had to wait, or may not be asked for. */
static bool incident_restarts(const Outbreak *outbreak, const Run *run) {
    bool is_overtaken =
        outbreak != last_outbreak(run->box->pod->workload) && outbreak[1].deletes && world.now < outbreak->due_usec;
    bool may_be_spared = run->box->pod->created_usec + USEC_PER_SEC >= outbreak->decided_usec - outbreak->doubt_usec;

    return !is_overtaken && (!outbreak->deletes || run->box->pod->was_kept || may_be_spared) &&
           began_before(run, outbreak);
}

/* The restart is put down to the oldest incident that allows it, and that the container has not served. */
void check_restart(Run *run) {
    Box *box = run->box;
    const Workload *group = box->pod->workload;
    size_t i = box->n_incidents_served;

    if (run->was_restarted)
        return;
    run->was_restarted = true;
    require(!node_is_braked(box->pod->node), run->id, "a paused or dry-run node does not act");
    require(group->kind == KIND_RESTART_GROUP && group->n_outbreaks > 0, run->id, "other groups are untouched");
    require(i < group->n_outbreaks, run->id, "one incident restarts a container at most once");

    while (i < group->n_outbreaks && !incident_restarts(&group->outbreaks[i], run))
        i++;
    require(i < group->n_outbreaks, run->id, "no container that began after the incident is restarted");

    const Outbreak *outbreak = &group->outbreaks[i];
    require(world.now + member_doubt(box->pod) >= outbreak->due_usec, run->id, "incidents are spaced");
    if (world.now > MAX(outbreak->due_usec, outbreak->opened_usec) + SECONDS(30))
        note_episode(run->id, EPISODE_CATCH_UP);
    box->n_incidents_served = i + 1;
}

void check_group_eviction(const SimPod *pod) {
    const Workload *group = pod->workload;
    const Outbreak *outbreak = NULL;

    FOREACH(each, group->outbreaks, group->n_outbreaks)
        if (!outbreak && each->deletes && pod->created_usec < each->opened_usec)
            outbreak = each;
    require(outbreak, pod->uid, "a member is deleted only with its group, and its replacement is spared");
    if (outbreak && outbreak == last_outbreak(group))
        require(world.now + member_doubt(pod) >= outbreak->due_usec, pod->uid, "incidents are spaced");
    if (group->kind == KIND_DELETE_GROUP)
        note_episode(pod->uid, EPISODE_DELETE_GROUP);
}

/* Each new incident may put the deletion off by its spacing. */
usec_t pod_condemned_usec(const SimPod *pod) {
    const Workload *group = pod->workload;

    FOREACH(outbreak, group->outbreaks, group->n_outbreaks)
        if (outbreak->deletes && pod->created_usec + USEC_PER_SEC < outbreak->decided_usec - outbreak->doubt_usec &&
            world.now + USEC_PER_MINUTE < outbreak->decided_usec + INCIDENT_LIFE_USEC)
            return last_outbreak(group)->opened_usec + (group->kind == KIND_DELETE_GROUP ? BACKOFF_MAX_USEC : 0);
    return USEC_INFINITY;
}

/* A run that began after this is new enough. */
static usec_t renewed_from(const SimPod *pod, const Outbreak *outbreak) {
    const Outbreak *previous = outbreak != pod->workload->outbreaks ? outbreak - 1 : NULL;
    usec_t incident = outbreak->first_failed_usec - outbreak->doubt_usec - member_doubt(pod), from = incident;
    usec_t causes_from = incident - CAUSE_MAX_AGE_USEC;

    if (previous && !previous->deletes)
        causes_from = MAX(causes_from, previous->decided_usec - previous->doubt_usec + INCIDENT_QUIET_USEC);

    FOREACH(box, pod->boxes + 0, BOXES_MAX)
        FOREACH(run, box->runs, box->n_runs)
            if (is_failure(*run) && (*run)->exited_usec >= causes_from)
                from = MIN(from, (*run)->exited_usec);
    return from;
}

void check_group_has_caught_up(const Workload *group) {
    const Outbreak *outbreak = last_outbreak(group);

    if (!outbreak || outbreak->deletes)
        return;
    FOREACH(slot, group->pods, group->n_pods) {
        const SimPod *pod = *slot;

        if (pod->api.is_terminating || pod->node->is_dry_run)
            continue;
        FOREACH(box, pod->boxes + 0, group->n_boxes)
            require(box_newest(box)->started_usec >= renewed_from(pod, outbreak), box_newest(box)->id,
                    "a node that was away catches up");
    }
}
