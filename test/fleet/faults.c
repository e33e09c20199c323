/* What goes wrong, until world.calm_usec. */
#include "test/fleet/fleet.h"

#define FAULT_GAP_MAX_USEC SECONDS(40)

bool faults_strike(uint64_t one_in_so_many) {
    return world.now < world.calm_usec && one_in(one_in_so_many);
}

void node_disturb(Node *node, usec_t span) {
    node->disturbed_usec = MAX(node->disturbed_usec, world.now + span);
}

static void on_resume(const Alarm *alarm) {
    Node *node = alarm->subject;

    trace(node->name, "is resumed");
    agent_set_paused(node, false);
}

static void pause_node(Node *node, usec_t span) {
    if (node->is_paused)
        return;
    note_episode(node->name, EPISODE_PAUSE);
    agent_set_paused(node, true);
    node_disturb(node, span);
    alarm_in(span, (Alarm){on_resume, .subject = node});
}

static void on_kill_in_action(const Alarm *alarm) {
    note_episode(alarm->node->name, EPISODE_KILL_IN_ACTION);
    agent_doom(alarm->node);
}

void faults_maybe_kill(Node *node) {
    if (faults_strike(25))
        alarm_in(0, (Alarm){on_kill_in_action, .node = node});
}

static void cut_off(Node *node, usec_t span) {
    note_episode(node->name, EPISODE_PARTITION);
    node->cut_until_usec = MAX(node->cut_until_usec, world.now + span);
    node_disturb(node, span + USEC_PER_MINUTE);
    if (!node->agent)
        return;
    node->agent->watches_pods = node->agent->watches_records = false;
    watches_repair(node);
}

/* The moments in which a write is queued are short, so they get more than their share of pauses. */
static void on_pause_a_writer(const Alarm *alarm) {
    FOREACH(node, world.nodes, world.n_nodes)
        for (size_t i = 0; node->agent && i < node->agent->n_requests; i++)
            if (node->agent->requests[i]->body && !node->agent->requests[i]->is_sent && one_in(6))
                pause_node(node, below(SECONDS(30)));
    if (world.now < world.calm_usec)
        alarm_in(SECONDS(2), *alarm);
}

static void strike(Node *node, usec_t span) {
    switch (below(11) / 2) {
    case 0:
        agent_doom(node);
        break;
    case 1:
        pause_node(node, span);
        break;
    case 2:
        cut_off(node, span);
        break;
    case 3:
        note_episode(node->name, EPISODE_SLOW_NODE);
        node->slow_until_usec = world.now + span;
        node_disturb(node, span + SECONDS(10));
        break;
    case 4:
        note_episode(node->name, EPISODE_LATE_WATCH);
        node->watch_late_until_usec = world.now + span / 2;
        node_disturb(node, span / 2);
        break;
    default:
        if (one_in(3))
            server_damage_a_limit();
    }
}

static void on_fault(const Alarm *alarm) {
    if (world.now >= world.calm_usec)
        return;
    strike(&world.nodes[below(world.n_nodes)], between(SECONDS(1), MINUTES(2)));
    alarm_in(below(FAULT_GAP_MAX_USEC), *alarm);
}

static void on_denied(_unused_ const Alarm *alarm) {
    trace("server", "the manifest is missing");
    FOREACH(node, world.nodes, world.n_nodes) {
        node_disturb(node, world.denied_until_usec - world.now + USEC_PER_MINUTE);
        if (node->agent) {
            node->agent->watches_records = false;
            watches_repair(node);
        }
    }
}

void faults_begin(void) {
    alarm_in(below(FAULT_GAP_MAX_USEC), (Alarm){.handler = on_fault});
    alarm_in(0, (Alarm){.handler = on_pause_a_writer});
    if (!one_in(3))
        return;
    world.denied_from_usec = one_in(2) ? world.now : between(world.now, world.calm_usec);
    world.denied_until_usec = between(world.denied_from_usec, world.calm_usec);
    alarm_at(world.denied_from_usec, (Alarm){.handler = on_denied});
}
