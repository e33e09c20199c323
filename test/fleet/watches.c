/* An agent's watches of its pods and, as in agent/daemon/sharing.c, of its groups' records. Events come in order, but
 * late or not at all, and a list makes up for the lost ones. */
#include "agent/kube/shared-codec.h"
#include "test/fleet/fleet.h"

#define REGROUP_DELAY_USEC MSEC(100)
#define RETRY_MAX_USEC SECONDS(20)

static void send_event(Node *node, Alarm alarm) {
    Agent *agent = node->agent;
    usec_t arrives = MAX(world.now + network_delay(node), node->watch_late_until_usec);

    agent->watch_usec = MAX(agent->watch_usec, arrives);
    alarm.node = node;
    alarm_at(agent->watch_usec, alarm);
}

static void on_pod_event(const Alarm *alarm) {
    SimPod *pod = alarm->subject;

    /* After a list, the watch goes on from the list's version. */
    if (alarm->node->agent->watches_pods && (pod->entry || !pod->api.is_gone))
        entry_take_version(pod, alarm->number);
}

void watches_tell_pod(SimPod *pod) {
    if (pod->n_versions == 1)
        kubelet_wake(pod, between(MSEC(300), SECONDS(2)));
    if (pod->node->agent && pod->node->agent->watches_pods)
        send_event(pod->node, (Alarm){on_pod_event, .subject = pod, .number = pod->n_versions});
}

static bool is_selected(const Stored *stored) {
    return stored && cJSON_GetObjectItemCaseSensitive(json_get(stored->object, "metadata.labels"), LABEL_RECORD);
}

/* An object that loses its label looks deleted. */
static void on_record_event(const Alarm *alarm) {
    const Stored *stored = alarm->subject;

    if (!alarm->node->agent->watches_records)
        return;
    shared_ring(&alarm->node->agent->shared, stored->name, is_selected(stored) ? stored->version : NULL);
    link_touch(alarm->node);
}

void watches_tell_record(Stored *stored, const Stored *old) {
    FOREACH(node, world.nodes, is_selected(stored) || is_selected(old) ? world.n_nodes : 0)
        if (node->agent && node->agent->watches_records && strv_contains(&node->agent->groups, stored->name))
            send_event(node, (Alarm){on_record_event, .subject = stored});
}

static void list_pods(Node *node) {
    node->agent->watches_pods = true;
    node->agent->is_blind = false;
    FOREACH(pod, node->pods, node->n_pods)
        entry_take_version(*pod, (*pod)->n_versions);
    agent_wake_all(node);
}

static void list_records(Node *node) {
    Agent *agent = node->agent;

    if (agent->groups.n > 0) {
        check_request_leaves(&(Request){.verb = VERB_LIST_RECORDS, .node = node});
        world.traffic.requests[VERB_LIST_RECORDS]++;
    }
    agent->watches_records = agent->groups.n == 0 || !server_denies_records();
    if (agent->watches_records)
        shared_ring_all(&agent->shared);
    link_touch(node);
}

static void on_list(const Alarm *alarm) {
    Node *node = alarm->node;
    Agent *agent = node->agent;

    if (!node_is_cut_off(node)) {
        if (!agent->watches_pods)
            list_pods(node);
        if (!agent->watches_records)
            list_records(node);
    } else if (!agent->is_blind && one_in(3)) {
        agent->is_blind = true;
        agent_wake_all(node);
    }
    agent->is_listing = !agent->watches_pods || !agent->watches_records;
    if (agent->is_listing)
        alarm_in(between(MSEC(500), RETRY_MAX_USEC), *alarm);
}

void watches_repair(Node *node) {
    if (!node->agent->is_listing)
        alarm_in(network_delay(node), (Alarm){on_list, .node = node});
    node->agent->is_listing = true;
}

static void on_regroup(const Alarm *alarm) {
    Node *node = alarm->node;
    Agent *agent = node->agent;
    _cleanup_(strv_done) Strv names = {0};
    bool is_same = true;

    FOREACH(pod, node->pods, node->n_pods)
        if ((*pod)->entry && (*pod)->entry->driver.policy.group) {
            strv_add_words(&names, (*pod)->entry->driver.policy.group);
            is_same &= strv_contains(&agent->groups, (*pod)->entry->driver.policy.group);
        }
    if (is_same && names.n == agent->groups.n)
        return;

    shared_follow(&agent->shared, &names, node_time(node, world.now));
    strv_done(&agent->groups);
    agent->groups = names;
    names = (Strv){0};
    agent->watches_records = false;
    watches_repair(node);
    link_touch(node);
}

void watches_regroup(Node *node) {
    alarm_in(REGROUP_DELAY_USEC, (Alarm){on_regroup, .node = node});
}
