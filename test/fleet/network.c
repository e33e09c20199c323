/* A request's way through the agent's queue to the API server, and its answer's way back. */
#include "test/fleet/fleet.h"

#define TIMEOUT_USEC SECONDS(15)
/* The API server gives up on a request after a minute. */
#define LANDS_WITHIN_USEC SECONDS(59)

static Request **requests;
static size_t n_requests;

usec_t network_delay(const Node *node) {
    return between(MSEC(2), world.now < node->slow_until_usec ? SECONDS(3) : MSEC(20));
}

bool node_is_cut_off(const Node *node) {
    return world.now < node->cut_until_usec;
}

static void finish(Request *request, bool has_answer) {
    if (request->is_finished)
        return;
    request->is_finished = true;
    if (!has_answer)
        request->status = 0;
    request->done(request);
}

static void on_answer(const Alarm *alarm) {
    if (!node_is_cut_off(alarm->node))
        finish(alarm->subject, true);
}

static void on_timeout(const Alarm *alarm) {
    finish(alarm->subject, false);
}

static bool meets(Request *request, Episode fault, uint64_t one_in_so_many) {
    if (!faults_strike(one_in_so_many))
        return false;
    note_episode(request->node->name, fault);
    node_disturb(request->node, USEC_PER_MINUTE);
    return true;
}

/* It takes effect even if its sender is dead by now. */
static void on_arrival(const Alarm *alarm) {
    Request *request = alarm->subject;
    Node *node = request->node;

    server_handle(request);
    if (node->life == alarm->number && !meets(request, EPISODE_LOST_REPLY, request->verb == VERB_EVICT ? 8 : 60))
        alarm_in(network_delay(node), (Alarm){on_answer, .subject = request, .node = node});
}

static void on_leave(const Alarm *alarm) {
    Request *request = alarm->subject;
    Node *node = request->node;
    usec_t delay = network_delay(node);

    if (request->is_finished)
        return;
    if (node_is_cut_off(node) && one_in(2)) {
        finish(request, false);
        return;
    }

    request->is_sent = true;
    request->was_braked = node_is_braked(node);
    check_request_leaves(request);
    if (node_is_cut_off(node))
        return;
    if ((request->body && meets(request, EPISODE_LATE_WRITE, 25)) ||
        (request->verb == VERB_EVICT && meets(request, EPISODE_LATE_EVICTION, 6)))
        delay = between(SECONDS(1), LANDS_WITHIN_USEC);
    alarm_in(delay, (Alarm){on_arrival, .subject = request, .number = node->life});
    if (request->body || request->verb == VERB_EVICT)
        faults_maybe_kill(node);
}

Request *request_start(Request model) {
    Request *request = *APPEND(requests, n_requests) = NEW(Request);
    Alarm alarm = {.subject = request, .node = model.node};
    bool changes_something = model.body || model.verb == VERB_EVICT;

    *request = model;
    request->began_usec = world.now;
    alarm.handler = on_timeout;
    alarm_in(model.copy ? PLACE_VALID_USEC : TIMEOUT_USEC, alarm);
    alarm.handler = on_leave;
    alarm_in(meets(request, EPISODE_STALLED_REQUEST, changes_something ? 15 : 100) ? below(SECONDS(12)) : MSEC(1),
             alarm);
    return request;
}

void network_done(void) {
    FOREACH(request, requests, n_requests) {
        free((*request)->name);
        cJSON_Delete((*request)->body);
        free(*request);
    }
    free(TAKE_PTR(requests));
    n_requests = 0;
}
