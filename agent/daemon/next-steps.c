#include "agent/daemon/next-steps.h"

#include "basic/text.h"
#include "policy/observe/health.h"

#define FACTS_MAX KIB

typedef struct NextStep {
    const char *what;
    Cause cause;
    const char *origin;
    Block block;
    usec_t at_usec; /* USEC_INFINITY where it waits for something else than the clock */
} NextStep;

static void add_next_step(cJSON *list, const NextStep *next, const char *format, ...) _printf_(3, 4);
static void add_next_step(cJSON *list, const NextStep *next, const char *format, ...) {
    cJSON *item = json_append_object(list);
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *message = xvasprintf(format, arguments);
    va_end(arguments);

    json_add_string(item, "what", next->what);
    json_add_string(item, "reason", next->cause != CAUSE_NONE ? causes[next->cause].name : NULL);
    json_add_string(item, "rule", next->origin);
    json_add_string(item, "blocked", next->block != BLOCK_NONE ? blocks[next->block].name : NULL);
    if (next->at_usec == USEC_INFINITY)
        cJSON_AddNullToObject(item, "inSeconds");
    else
        json_add_int(item, "inSeconds",
                     (int64_t)(usec_add(usec_sub(next->at_usec, clock_now()), USEC_PER_SEC - 1) / USEC_PER_SEC));
    json_add_string(item, "message", message);
}

static void add_candidate(cJSON *list, const PodDriver *driver, const Candidate *candidate) {
    if (!candidate)
        return;

    const MethodInfo *method = &methods[candidate->method];
    Block block = candidate_block(candidate);
    usec_t at = MAX(candidate->due_usec, candidate->result.retry_usec);
    bool has_time = block == BLOCK_NONE || candidate->result.retry_usec != 0;
    NextStep next = {action_names[method->action], candidate->cause, candidate->origin, block,
                     has_time ? at : USEC_INFINITY};
    _cleanup_free_ char *why = candidate_explain(candidate, &driver->history, &driver->policy);
    _cleanup_free_ char *escaped = text_escape(why, FACTS_MAX), *remedy = block_describe(block);

    if (block == BLOCK_NONE)
        add_next_step(list, &next, "%s, because %s.", method->imperative, escaped);
    else
        add_next_step(list, &next, "%s, because %s. Blocked by %s: %s", method->imperative, escaped, blocks[block].name,
                      remedy);
}

static void add_deadline(cJSON *list, const Facts *facts, const Health *health) {
    Deadline deadline = health_deadline(facts, health);
    NextStep next = {
        .what = "deadline", .cause = deadline.cause, .origin = deadline.origin, .at_usec = deadline_due(&deadline)};

    if (next.at_usec != USEC_INFINITY && next.at_usec > facts->now && health->overdue == CAUSE_NONE)
        add_next_step(list, &next, "The %s deadline passes, unless the pod is healthy by then.",
                      deadline.cause == CAUSE_START_DEADLINE ? "start" : "unready");
}

static void add_under_way(cJSON *list, const char *what, Cause cause, const char *origin) {
    add_next_step(list, &(NextStep){.what = action_names[ACTION_RESTART], .cause = cause, .origin = origin},
                  "A %s is under way, because %s.", what, causes[cause].phrase);
}

cJSON *next_steps_of_pod(const Entry *entry) {
    const History *history = &entry->driver.history;
    cJSON *list = cJSON_CreateArray();

    if (entry->driver.pod->terminating || history->deletion.accepted || entry->driver.pod->ending ||
        pod_phase_is_final(entry->driver.pod))
        return list;

    Facts facts = pod_driver_facts(&entry->driver);
    _cleanup_(decision_done) Decision decision = policy_decide(&facts, history, entry->driver.node->limiter);
    add_candidate(list, &entry->driver, decision.deletion);
    if (history->recycle.state != RECYCLE_IDLE)
        add_under_way(list, "recycle", recycle_cause(&history->recycle), history->recycle.origin);
    else if (history->restart.state != RESTART_IDLE)
        add_under_way(list, "restart", history->restart.cause, history->restart.origin);
    else
        add_candidate(list, &entry->driver, decision.restart);

    if (history->health.healthy)
        return list;
    /* A pod that is ready at its deadline still gets its settling time. */
    if (history->health.ready_since_usec == 0)
        add_deadline(list, &facts, &history->health);
    else
        add_next_step(list, &(NextStep){.what = "healthy", .at_usec = history->health.ready_since_usec + SETTLE_USEC},
                      "The pod counts as healthy, if it stays ready.");
    return list;
}
