/* Groups. Of a record, these checks take only when an incident opens and how it ends. Whether that was right, and what
 * may follow from it, they judge by the runs that have really begun and ended. */
#include "test/fleet/fleet.h"

/* A pod that has just come may not have its seat yet, nor one that has just been deleted have said so. */
#define NEWCOMER_USEC SECONDS(5)

static Workload *group_of(const char *record) {
    FOREACH(workload, world.workloads, world.n_workloads) {
        _cleanup_free_ char *label = xasprintf("group=%s", (*workload)->name);
        _cleanup_free_ char *name = xasprintf("group.groups.%" PRIx64, string_hash(label));

        if (streq(name, record))
            return *workload;
    }
    abort();
}

Outbreak *last_outbreak(const Workload *group) {
    return group->n_outbreaks > 0 ? &group->outbreaks[group->n_outbreaks - 1] : NULL;
}

static bool was_undisturbed(const Node *node, usec_t since) {
    return node->disturbed_usec + GROUP_PATIENCE_USEC < since && !node->is_dry_run;
}

static bool all_were_undisturbed(const Workload *group, usec_t since) {
    FOREACH(pod, group->pods, group->n_pods)
        if (!was_undisturbed((*pod)->node, since))
            return false;
    return true;
}

/* A failure of a run of the present generation, or a pod that is newer than that. */
static bool has_news(const Workload *group, const Node *node) {
    FOREACH(pod, node->pods, node->n_pods) {
        if ((*pod)->workload != group)
            continue;
        if ((*pod)->number >= group->size && (*pod)->boxes[0].runs &&
            (*pod)->boxes[0].runs[0]->started_usec + NEWCOMER_USEC >= group->generation_usec)
            return true;
        FOREACH(box, (*pod)->boxes + 0, BOXES_MAX)
            FOREACH(run, box->runs, box->n_runs)
                if (((*run)->end == END_CRASH || (*run)->end == END_FOLLOWED) &&
                    (*run)->exited_usec >= group->generation_usec)
                    return true;
    }
    return false;
}

uint64_t count_restarts(const Workload *group, usec_t since) {
    uint64_t n = 0;

    FOREACH(outbreak, group->outbreaks, group->n_outbreaks)
        n = outbreak->is_agreed ? 0 : n + (outbreak->counts && outbreak->opened_usec >= since);
    return n;
}

static void check_spacing(const Workload *group, const Request *request, bool is_exempt) {
    const Outbreak *last = last_outbreak(group);
    uint64_t n_in_a_row = 0;

    for (usec_t next = world.now; n_in_a_row < group->n_outbreaks; n_in_a_row++) {
        const Outbreak *earlier = last - n_in_a_row;

        if (earlier->opened_usec + BACKOFF_MAX_USEC < next || earlier->opened_usec < group->emptied_usec)
            break;
        next = earlier->opened_usec;
    }
    if (n_in_a_row == 0 || is_exempt || !all_were_undisturbed(group, last->opened_usec))
        return;
    if (n_in_a_row > 5)
        note_episode(group->name, EPISODE_SPACED_INCIDENT);
    require(request->began_usec + SECONDS(3) >= last->opened_usec + SECONDS(MIN(n_in_a_row, 300)), group->name,
            "incidents are spaced");
}

static void check_opening(Workload *group, const Request *request, const Group *record) {
    const Outbreak *last = last_outbreak(group);
    bool asks_deletion = record->incident.asked_deletion;
    bool is_at_limit = asks_deletion && group->kind == KIND_RESTART_GROUP;
    bool may_be_behind = last && (!was_undisturbed(request->node, last->opened_usec - GROUP_PATIENCE_USEC) ||
                                  last->is_agreed || group->cannot_freeze);

    FOREACH(pod, request->node->pods, request->node->n_pods)
        may_be_behind |= (*pod)->workload == group && (*pod)->was_left_out;
    trace(group->name, "has incident %zu", group->n_outbreaks + 1);
    require(!request->was_braked, request->node->name, "a paused or dry-run node opens no incident");
    require(has_news(group, request->node) || may_be_behind, group->name,
            "no failure of an older generation opens an incident");
    if (!has_news(group, request->node))
        note_episode(group->name, EPISODE_CATCH_UP);
    if (is_at_limit) {
        usec_t since = request->began_usec - MINUTES(2) - group->failure_limit.span_usec;

        require(group->failure_limit.count != 0 && count_restarts(group, since) + 1 >= group->failure_limit.count,
                group->name, "a group is deleted only at its FailureLimit=");
        note_episode(group->name, EPISODE_GROUP_AT_LIMIT);
    }
    check_spacing(group, request, is_at_limit && !(last && last->is_refused));
    *APPEND(group->outbreaks, group->n_outbreaks) = (Outbreak){.opened_usec = world.now};
}

static void check_generation_begins(Workload *group, const Group *record) {
    Outbreak *outbreak = last_outbreak(group);

    trace(group->name, "begins a generation");
    FOREACH(slot, group->pods, group->n_pods) {
        SimPod *pod = *slot;
        const Seat *seat = group_seat(record, string_hash(pod->uid));
        bool is_waited_for = was_undisturbed(pod->node, outbreak->opened_usec - GROUP_PATIENCE_USEC) &&
                             pod->created_usec + NEWCOMER_USEC < world.now;

        pod->was_left_out = seat && seat->state == SEAT_SILENT;
        FOREACH(box, pod->boxes + 0, group->n_boxes) {
            const Run *run = box_newest(box);

            if (!run || !run_is_alive(run))
                continue;
            /* Without the freezer, the kubelet's back-off can end at just this moment. */
            require(!is_waited_for || (group->cannot_freeze && run->started_usec + SECONDS(1) > world.now), run->id,
                    "no run of an earlier generation lives when the next begins");
            note_episode(run->id, EPISODE_LEFT_OUT);
        }
    }
    group->generation_usec = outbreak->ended_usec = world.now;
    outbreak->counts =
        record->n_restarts > 0 && record->restarts[record->n_restarts - 1] == record->incident.opened_stamp;
    outbreak->culprit = record->incident.culprit.name;
    outbreak->is_refused = record->incident.refusal;
    if (outbreak->is_refused)
        note_episode(group->name, EPISODE_DELETION_REFUSED);
}

void check_record_write(const Request *request, const Stored *old) {
    static const Group none;

    if (!startswith(request->name, "group."))
        return;

    const Group *before = old ? &old->record.group : &none, *after = &request->stored->record.group;
    Workload *group = group_of(request->name);
    bool opens = after->incident.opened_stamp > before->incident.opened_stamp;

    FOREACH(pod, group->pods, group->n_pods)
        (*pod)->was_seated |= group_seat(after, string_hash((*pod)->uid)) != NULL;
    if (opens)
        check_opening(group, request, after);
    if (after->condemned_stamp != before->condemned_stamp) {
        trace(group->name, "is to be deleted");
        last_outbreak(group)->is_agreed = true;
        last_outbreak(group)->ended_usec = world.now;
        last_outbreak(group)->culprit = after->incident.culprit.name;
        check_group_deletion(group);
    } else if (after->phase == GROUP_RUNNING && (opens || before->phase != GROUP_RUNNING))
        check_generation_begins(group, after);
    if (after->generation == 0 && after->began_stamp == 0 && after->n_seats < before->n_seats)
        group->emptied_usec = world.now;
    group->generation = after->generation;
}

/* A node may go by a record that is as old as its last reading. */
void check_restart(const Run *run) {
    const SimPod *pod = run->box->pod;
    const Outbreak *last = workload_is_group(pod->workload) ? last_outbreak(pod->workload) : NULL;

    if (run->signalled_usec != 0)
        return;
    require(!node_is_braked(pod->node), run->id, "a paused or dry-run node does not act");
    require(last, run->id, "other groups are untouched");
    if (last && last->ended_usec != 0 && was_undisturbed(pod->node, last->opened_usec))
        require(run->started_usec < last->ended_usec + SECONDS(1), run->id, "no run of the new generation is stopped");
}

void check_group_eviction(const SimPod *pod) {
    const Workload *group = pod->workload;
    bool is_agreed = false;

    FOREACH(outbreak, group->outbreaks, group->n_outbreaks)
        is_agreed |= outbreak->is_agreed && pod->created_usec < outbreak->ended_usec &&
                     world.now < outbreak->ended_usec + CONDEMNED_USEC + USEC_PER_MINUTE;
    require(is_agreed, pod->uid, "a member is deleted only with its group, and its replacement is spared");
    if (group->kind == KIND_DELETE_GROUP)
        note_episode(pod->uid, EPISODE_DELETE_GROUP);
}

void check_group_is_whole(const Workload *group) {
    size_t n_taking_part = 0;

    if (!workload_is_group(group))
        return;
    FOREACH(pod, group->pods, group->n_pods)
        n_taking_part += !(*pod)->node->is_dry_run && !(*pod)->api.is_terminating;

    bool may_be_stuck = n_taking_part < group->size || group->lost_unseen_usec > group->generation_usec;
    FOREACH(slot, group->pods, group->n_pods) {
        const SimPod *pod = *slot;

        if (pod->api.is_terminating || pod->node->is_dry_run)
            continue;
        require(!pod->is_frozen, pod->uid, "no pod stays frozen");
        require(pod->api.generation == group->generation, pod->uid, "each member shows its generation");
        FOREACH(box, pod->boxes + 0, group->n_boxes) {
            const Run *run = box_newest(box);

            require(run_is_alive(run) &&
                        (run->started_usec >= group->generation_usec || group->generation == 0 || n_taking_part == 1),
                    run->id, "a group is made whole");
            require(!group->reads_generation || run->number == group->generation, run->id,
                    "a run starts with the number of its generation");
        }
        require(may_be_stuck || group->bond == BOND_NONE || box_newest(pod->boxes)->is_in_ring, pod->uid,
                "no group stays stuck");
    }
}
