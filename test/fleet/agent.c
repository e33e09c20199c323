/* Drives policy/ as agent/daemon/entry.c does. What outlives a kill goes through the ledger's encoding. */
#include "agent/store/ledger.h"
#include "test/fleet/fleet.h"

/* So high that only the shared limits hold a deletion back. */
static const Rate node_limit = {DELETE_LIMIT_MAX, USEC_PER_MINUTE};

static Facts entry_facts(const SimPod *pod) {
    static const Labels no_labels;
    static const Strv no_namespaces;
    const Node *node = pod->node;
    const Entry *entry = pod->entry;

    return (Facts){
        .pod = entry->pod,
        .runtime = &entry->view,
        .policy = &entry->policy,
        .group = shared_find(&node->agent->shared, entry->policy.group),
        .node = {.name = node->name,
                 .labels = &no_labels,
                 .protected_namespaces = &no_namespaces,
                 .delete_limit = node_limit,
                 .cluster_delete_limit = world.cluster_limit,
                 .paused = node->is_paused,
                 .blind = node->agent->is_blind,
                 .state_writable = true},
        .now = node_time(node, world.now),
        .confirmed_usec = entry->confirmed_usec,
        .recorded_revision = entry->recorded_revision,
    };
}

static void on_recorded(const Alarm *alarm) {
    SimPod *pod = alarm->subject;

    if (!pod->entry || pod->node->agent->is_dying)
        return;
    pod->entry->recorded_revision = MAX(pod->entry->recorded_revision, alarm->number);
    entry_wake_at(pod, world.now);
}

static void entry_save(SimPod *pod) {
    Entry *entry = pod->entry;

    if (entry->queued_revision == entry->history.revision)
        return;

    bool is_slow = faults_strike(10);
    entry->queued_revision = entry->history.revision;
    if (is_slow)
        node_halt(pod->node, SECONDS(3));
    alarm_in(between(MSEC(2), is_slow ? SECONDS(3) : MSEC(20)),
             (Alarm){on_recorded, .subject = pod, .number = entry->queued_revision, .node = pod->node});
}

static void entry_free(Entry *entry) {
    if (!entry)
        return;
    pod_free(entry->pod);
    runtime_view_done(&entry->view);
    policy_done(&entry->policy);
    history_done(&entry->history);
    strv_done(&entry->runtime_calls);
    free(entry);
}

static void entry_remove(SimPod *pod) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    Node *node = pod->node;

    policy_pod_gone(&pod->entry->pod->ref, &pod->entry->history, &node->agent->limiter, node_limit,
                    node_time(node, world.now), &outcome);
    note_outcome(pod, &outcome);
    entry_free(TAKE_PTR(pod->entry));
    if (!node->agent->is_dying)
        string_set(&pod->file, NULL);
    watches_regroup(node);
}

static void reconcile(SimPod *pod) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    Entry *entry = pod->entry;

    if (entry->view_is_outdated) {
        runtime_view_done(&entry->view);
        entry->view = view_runtime(pod);
        entry->view_is_outdated = false;
    }

    Facts facts = entry_facts(pod);
    policy_reconcile(&facts, &entry->history, &pod->node->agent->limiter, &outcome);
    entry->wants_deletion = outcome.deletion.cause != CAUSE_NONE;
    if (outcome.wake_usec != 0)
        entry_wake_at(pod, world_time(pod->node, outcome.wake_usec));
    note_outcome(pod, &outcome);
    entry_save(pod);
    steps_sync(pod, &outcome);
}

static void on_wake(const Alarm *alarm) {
    SimPod *pod = alarm->subject;

    if (!pod->entry || !timer_has_rung(&pod->entry->wake_usec))
        return;
    if (pod->entry->is_gone)
        entry_remove(pod);
    else
        reconcile(pod);
    link_touch(pod->node);
}

void entry_wake_at(SimPod *pod, usec_t when) {
    if (pod->entry)
        timer_advance_to(&pod->entry->wake_usec, when, (Alarm){on_wake, .subject = pod, .node = pod->node});
}

void agent_wake_all(Node *node) {
    FOREACH(pod, node->pods, node->n_pods)
        entry_wake_at(*pod, world.now);
}

void entry_runtime_changed(SimPod *pod) {
    if (!pod->entry)
        return;
    pod->entry->view_is_outdated = true;
    entry_wake_at(pod, world.now + MSEC(10));
}

void entry_step_finished(SimPod *pod, const Step *step, StepResult result) {
    _cleanup_(outcome_done) Outcome outcome = {0};
    Facts facts = entry_facts(pod);

    policy_step_finished(&facts, &pod->entry->history, &pod->node->agent->limiter, step, result, "simulated", &outcome);
    note_outcome(pod, &outcome);
    entry_save(pod);
    entry_wake_at(pod, world.now);
}

static cJSON *read_file(const char *text) {
    _cleanup_free_ char *copy = xstrdup(text);
    cJSON *json = NULL;
    Error error;

    require(record_decode(copy, strlen(copy), &json, &error) >= 0, "disk", error.message);
    return json;
}

/* Takes the JSON. */
static void write_file(char **file, cJSON *json) {
    free(*file);
    *file = record_encode(json);
    cJSON_Delete(json);
}

static void entry_open(SimPod *pod, size_t version) {
    Entry *entry = pod->entry = NEW(Entry);
    _cleanup_json_ cJSON *json = pod->file ? read_file(pod->file) : NULL;
    _cleanup_(pod_ref_done) PodRef ref = {0};
    Error error;

    entry->pod = view_pod(pod, version);
    entry->view_is_outdated = true;
    policy_resolve(pod->workload->sections, pod->node->is_dry_run ? 2 : 1, entry->pod, &entry->policy);
    if (json)
        require(ledger_decode_pod(json, &ref, &entry->history, &error) >= 0, pod->uid, error.message);
    else
        entry->history.counts_from_usec = node_time(pod->node, world.born_usec - USEC_PER_HOUR);
    entry->recorded_revision = entry->queued_revision = entry->history.revision;
    watches_regroup(pod->node);
}

void entry_take_version(SimPod *pod, size_t version) {
    const ApiPod *api = &pod->versions[version - 1];

    if (!pod->entry && api->is_gone && !pod->file)
        return;
    if (!pod->entry)
        entry_open(pod, version);
    else if (version <= pod->entry->pod->version)
        return;
    if (api->is_terminating)
        request_drop(pod->entry->eviction);
    pod_free(pod->entry->pod);
    pod->entry->pod = view_pod(pod, version);
    pod->entry->is_gone = api->is_gone;
    entry_wake_at(pod, world.now);
}

void agent_set_paused(Node *node, bool is_paused) {
    node->is_paused = is_paused;
    if (!node->agent)
        return;
    FOREACH(pod, node->pods, node->n_pods)
        if ((*pod)->entry)
            request_drop((*pod)->entry->eviction);
    link_recall(node);
    agent_wake_all(node);
}

void agent_start(Node *node) {
    Agent *agent = node->agent = NEW(Agent);
    _cleanup_json_ cJSON *json = node->file ? read_file(node->file) : NULL;
    Epoch epoch = {0};
    Error error;

    trace(node->name, "the agent starts");
    if (json)
        require(ledger_decode_node(json, &epoch, &agent->limiter, &error) >= 0, node->name, error.message);
    free(epoch.boot_id);
    agent->limiter.shared = &agent->shared;
    agent->shared.random = below(USEC_PER_DAY);
    watches_repair(node);
}

void agent_free(Node *node) {
    Agent *agent = TAKE_PTR(node->agent);

    if (!agent)
        return;
    FOREACH(pod, node->pods, node->n_pods)
        entry_free(TAKE_PTR((*pod)->entry));
    limiter_done(&agent->limiter);
    shared_done(&agent->shared);
    strv_done(&agent->groups);
    free(agent->requests);
    free(agent);
    node->life++;
}

static void on_start(const Alarm *alarm) {
    agent_start(alarm->subject);
}

static void on_kill(const Alarm *alarm) {
    usec_t away = below(SECONDS(one_in(3) ? 150 : 4));

    note_episode(alarm->node->name, EPISODE_KILL);
    agent_free(alarm->node);
    node_halt(alarm->node, away + SECONDS(1));
    alarm_in(away, (Alarm){on_start, .subject = alarm->node});
}

void agent_doom(Node *node) {
    char boot_id[] = "boot";

    if (!node->agent || node->agent->is_dying)
        return;
    node->agent->is_dying = true;
    write_file(&node->file, ledger_encode_node(&(Epoch){.boot_id = boot_id, .born_usec = 1}, &node->agent->limiter));
    FOREACH(pod, node->pods, node->n_pods)
        if ((*pod)->entry)
            write_file(&(*pod)->file, ledger_encode_pod(&(*pod)->entry->pod->ref, &(*pod)->entry->history));
    node_halt(node, SECONDS(1));
    alarm_in(below(MSEC(one_in(2) ? 20 : 1000)), (Alarm){on_kill, .node = node});
}
