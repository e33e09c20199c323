/* A node's agent: it starts, is paused and is killed. What outlives a kill goes through the ledger's encoding. */
#include "agent/store/ledger.h"
#include "test/fleet/fleet.h"

void agent_wake_all(Node *node) {
    FOREACH(pod, node->pods, node->n_pods)
        entry_wake_at(*pod, world.now);
}

cJSON *agent_read_file(const char *text) {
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

void agent_set_paused(Node *node, bool is_paused) {
    node->is_paused = is_paused;
    if (!node->agent)
        return;
    FOREACH(pod, node->pods, node->n_pods)
        if ((*pod)->entry)
            step_queue_recall(&(*pod)->entry->driver.steps);
    link_recall(node);
    agent_wake_all(node);
}

void agent_start(Node *node) {
    Agent *agent = node->agent = NEW(Agent);
    _cleanup_json_ cJSON *json = node->file ? agent_read_file(node->file) : NULL;
    Epoch epoch = {0};
    Error error;

    trace(node->name, "the agent starts");
    if (json)
        require(ledger_decode_node(json, &epoch, &agent->limiter, &error) >= 0, node->name, error.message);
    free(epoch.boot_id);
    agent->driver = (NodeDriver){.handlers = &fleet_handlers, .limiter = &agent->limiter};
    agent->limiter.shared = &agent->shared;
    agent->shared.random = below(USEC_PER_DAY);
    watches_repair(node);
}

void agent_free(Node *node) {
    Agent *agent = TAKE_PTR(node->agent);

    if (!agent)
        return;
    FOREACH(pod, node->pods, node->n_pods)
        entry_close(*pod);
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
    node_disturb(alarm->node, away + SECONDS(1));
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
            write_file(&(*pod)->file, ledger_encode_pod(&(*pod)->entry->driver.ref, &(*pod)->entry->driver.history));
    node_disturb(node, SECONDS(1));
    alarm_in(below(MSEC(one_in(2) ? 20 : 1000)), (Alarm){on_kill, .node = node});
}
