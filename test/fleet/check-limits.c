/* The limits, judged by the evictions that the API server has accepted. */
#include "test/fleet/fleet.h"

/* Waiting nodes spread their readings over two minutes, and a refused eviction is tried again within 30 s. */
#define PATIENCE_USEC MINUTES(3)
/* The last faults outlast the time in which they may begin, and an eviction in doubt keeps its place for longer. */
#define AFTERMATH_USEC MINUTES(5)

void check_request_leaves(const Request *request) {
    const Node *node = request->node;

    if (request->verb <= VERB_LIST_RECORDS) {
        require(node->has_covered_pod, node->name, "a node with no covered pod makes no request");
        world.busy_usec = world.now;
    }
    if (request->verb != VERB_EVICT)
        return;

    usec_t last_granted = world.denied_from_usec == world.born_usec ? 0 : world.denied_from_usec;
    require(!node_is_braked(node), request->pod->uid, "a paused or dry-run node does not act");
    require(!server_denies_records() || world.now < last_granted + PLACE_VALID_USEC, request->pod->uid,
            "without the shared state nothing is deleted");
}

/* From when one more fits. */
static usec_t room_usec(const usec_t *evictions, size_t n, Rate limit) {
    return limit.count != 0 && n >= limit.count ? evictions[n - limit.count] + limit.span_usec : 0;
}

static usec_t last_eviction(const Workload *workload) {
    return workload->n_evictions > 0 ? workload->evictions[workload->n_evictions - 1] : 0;
}

static void check_spacing(Workload *workload) {
    usec_t last = last_eviction(workload);
    /* A damaged record has lost the streak. */
    bool is_known = last > workload->damaged_usec + MINUTES(2);

    require(!is_known || world.now >= last + usec_doubled(BACKOFF_FIRST_USEC, workload->streak, BACKOFF_MAX_USEC),
            workload->name, "deletions for one owner are spaced across nodes");
    workload->streak = is_known && world.now < last + BACKOFF_RESET_USEC ? workload->streak + 1 : 0;
}

/* No pod of a hopeless workload is ever healthy, so nothing resets its count. */
static void check_replace_limit(const Workload *workload) {
    if (workload->replace_limit == 0 || workload->damaged_usec != 0)
        return;
    if (!workload->is_hopeless) {
        if (workload->n_evictions == workload->replace_limit + 1)
            note_episode(workload->name, EPISODE_FORGIVEN);
        return;
    }
    require(workload->n_evictions <= workload->replace_limit, workload->name, "ReplaceLimit= holds across nodes");
    if (workload->n_evictions == workload->replace_limit)
        note_episode(workload->name, EPISODE_REPLACE_LIMIT_FULL);
}

static void count_deletion(Workload *workload) {
    require(world.now >= room_usec(world.evictions, world.n_evictions, world.cluster_limit), workload->name,
            "ClusterDeleteLimit= holds");
    require(world.now >= room_usec(workload->evictions, workload->n_evictions, workload->owner_limit), workload->name,
            "OwnerDeleteLimit= holds");

    *APPEND(world.evictions, world.n_evictions) = world.now;
    *APPEND(workload->evictions, workload->n_evictions) = world.now;
    check_replace_limit(workload);
    if (world.now < room_usec(world.evictions, world.n_evictions, world.cluster_limit))
        note_episode(workload->name, EPISODE_CLUSTER_LIMIT_FULL);
    if (world.now < room_usec(workload->evictions, workload->n_evictions, workload->owner_limit))
        note_episode(workload->name, EPISODE_OWNER_LIMIT_FULL);
}

void check_group_deletion(Workload *group) {
    count_deletion(group);
}

void check_eviction(SimPod *pod) {
    Workload *workload = pod->workload;

    workload->n_evicted++;
    if (workload_is_group(workload)) {
        check_group_eviction(pod);
        return;
    }
    require(workload->kind == KIND_REPLICAS && pod->boxes[0].n_runs > 0 && pod->boxes[0].runs[0]->end == END_CRASH,
            pod->uid, "only a pod that has failed is deleted");
    check_spacing(workload);
    count_deletion(workload);
}

static bool had_faults(void) {
    return world.calm_usec > world.born_usec;
}

/* After faults, evictions in doubt may have used up ReplaceLimit=, and made the streak longer. */
static usec_t replica_due(const SimPod *pod) {
    const Workload *workload = pod->workload;
    uint64_t streak = had_faults() ? UINT64_MAX : workload->streak;
    bool may_have_given_up = had_faults() || workload->n_evictions >= workload->replace_limit;

    if (pod->broken_usec == 0 || (workload->replace_limit != 0 && may_have_given_up))
        return USEC_INFINITY;
    return MAX(pod->broken_usec, last_eviction(workload) + usec_doubled(BACKOFF_FIRST_USEC, streak, BACKOFF_MAX_USEC));
}

/* From when nothing stands in the way of the workload's next deletion. */
static usec_t turn_usec(const Workload *workload) {
    usec_t turn = MAX(room_usec(world.evictions, world.n_evictions, world.cluster_limit),
                      room_usec(workload->evictions, workload->n_evictions, workload->owner_limit));
    usec_t longest = MAX(BACKOFF_MAX_USEC, MAX(world.cluster_limit.span_usec, workload->owner_limit.span_usec));

    if (had_faults())
        turn = MAX(turn, world.calm_usec + AFTERMATH_USEC + longest);
    /* A loss counts from when it is found. */
    turn = MAX(turn, world.repaired_usec + PLACE_PENDING_USEC + longest);
    return MAX(turn, workload->refuses_until_usec);
}

void check_limits_are_used(void) {
    FOREACH(slot, world.workloads, world.n_workloads) {
        const Workload *workload = *slot;

        if (workload->kind != KIND_REPLICAS || world.now < turn_usec(workload) + PATIENCE_USEC)
            continue;
        FOREACH(pod, workload->pods, workload->n_pods) {
            usec_t due = replica_due(*pod);

            require((*pod)->api.is_terminating || (*pod)->node->is_dry_run || world.now < usec_add(due, PATIENCE_USEC),
                    (*pod)->uid, "the limits get used, and refused places come back");
        }
    }
}

/* For the end of a time without faults, in which its replacements were healthy. */
void check_replacements_go_on(const Workload *workload) {
    size_t n_broken = 0;

    if (had_faults() || workload->is_hopeless || workload->replace_limit == 0 || world.cluster_limit.count != 0 ||
        workload->refuses_until_usec > world.born_usec + MINUTES(5))
        return;
    FOREACH(pod, workload->pods, workload->n_pods)
        n_broken += (*pod)->broken_usec != 0 && !(*pod)->api.is_terminating && !(*pod)->node->is_dry_run;
    require(n_broken == 0 || workload->n_evictions > workload->replace_limit, workload->name,
            "a healthy replacement resets ReplaceLimit=");
}
