/* Carries a node's reads and writes of shared records, as agent/kube/shared-link.c does, through the real codec. */
#include "agent/kube/shared-codec.h"
#include "test/fleet/fleet.h"

static SharedReply reply_of(const Request *request) {
    bool reads = request->verb == VERB_GET_RECORD;

    if (request->status == 200)
        return (SharedReply){SHARED_DONE, request->date_usec, .version = request->stored->version};
    if (request->status == 404 && reads)
        return (SharedReply){SHARED_DONE, .stamp = request->date_usec};
    if (request->status == 403 && reads)
        return (SharedReply){SHARED_ABSENT, .message = "simulated"};
    if (request->status == 404 || request->status == 409)
        return (SharedReply){.result = SHARED_CONFLICT};
    return (SharedReply){request->is_sent && request->status == 0 ? SHARED_FAILED : SHARED_DENIED,
                         .message = "simulated"};
}

static void finish(Request *request, SharedReply *reply) {
    Node *node = request->node;
    Agent *agent = node->agent;

    for (size_t i = agent->n_requests; i-- > 0;)
        if (agent->requests[i] == request)
            REMOVE(agent->requests, agent->n_requests, &agent->requests[i]);
    cJSON_Delete(request->is_sent && request->status == 0 ? NULL : TAKE_PTR(request->body));
    shared_finish(&agent->shared, request->copy, reply, node_time(node, world.now));

    FOREACH(slot, node->pods, node->n_pods) {
        SimPod *pod = *slot;
        bool is_member = pod->entry && streq(pod->entry->driver.policy.group, request->name);

        if (is_member || (pod->entry && pod->entry->driver.deletion.cause != CAUSE_NONE))
            entry_wake_at(pod, world.now);
    }
    link_touch(node);
}

static void on_done(Request *request) {
    SharedReply reply = reply_of(request);

    if (request->verb == VERB_GET_RECORD && reply.version && request->stored->is_damaged)
        reply.result = SHARED_DAMAGED;
    else if (request->verb == VERB_GET_RECORD && reply.version)
        reply.record = shared_record_copy(&request->stored->record);
    finish(request, &reply);
}

static void start(Node *node, SharedCopy *copy) {
    Request request = {VERB_GET_RECORD, node, .done = on_done, .copy = copy, .name = xstrdup(copy->name)};

    if (copy->state == COPY_WRITING) {
        request.verb = copy->version ? VERB_UPDATE_RECORD : VERB_CREATE_RECORD;
        request.body = shared_record_encode(copy->name, copy->version, &copy->draft, shared_draft_rings(copy));
    }
    *APPEND(node->agent->requests, node->agent->n_requests) = request_start(request);
}

static void on_timer(const Alarm *alarm) {
    Node *node = alarm->node;
    Agent *agent = node->agent;
    usec_t wake = USEC_INFINITY;

    if (!timer_has_rung(&agent->link_usec))
        return;
    for (SharedCopy *copy = NULL; (copy = shared_next(&agent->shared, node_time(node, world.now), &wake));)
        start(node, copy);
    if (wake != USEC_INFINITY)
        timer_advance_to(&agent->link_usec, world_time(node, wake), *alarm);
}

void link_touch(Node *node) {
    if (node->agent->shared.n_copies > 0)
        timer_advance_to(&node->agent->link_usec, world.now, (Alarm){on_timer, .node = node});
}

void link_recall(Node *node) {
    Agent *agent = node->agent;

    shared_recall(&agent->shared);
    for (size_t i = agent->n_requests; i-- > 0;) {
        Request *request = agent->requests[i];

        if (request->verb == VERB_GET_RECORD || request->is_sent)
            continue;
        note_episode(node->name, EPISODE_RECALLED_WRITE);
        request->is_finished = true;
        finish(request, &(SharedReply){.result = SHARED_DROPPED});
    }
}
