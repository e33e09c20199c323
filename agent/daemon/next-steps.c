#include "agent/daemon/next-steps.h"

#include "basic/text.h"
#include "policy/state/describe.h"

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

static usec_t next_try(const Entry *entry, const Intent *intent) {
    const Manager *manager = entry->manager;
    const PodRef *ref = &entry->driver.pod->ref;
    const DeleteLimiter *limiter =
        entry->driver.policy.dry_run && manager->limiter.dry_runs ? manager->limiter.dry_runs : &manager->limiter;
    usec_t now = clock_now();

    switch (intent->block) {
    case BLOCK_NONE:
        return intent == &entry->driver.deletion ? MAX(intent->due_usec, entry->driver.history.deletion.retry_usec)
                                                 : intent->due_usec;
    case BLOCK_PDB:
        return intent == &entry->driver.deletion ? entry->driver.history.deletion.retry_usec : intent->retry_usec;
    case BLOCK_ORDERED_START:
        return entry->driver.history.order.retry_usec;
    case BLOCK_OWNER_BACKOFF:
        return MAX(limiter_owner_wait(limiter, ref, now).usec, intent->retry_usec);
    case BLOCK_DELETE_LIMIT:
        return limiter_node_wait(limiter, manager->config->delete_limit, ref, intent->due_usec, now).usec;
    default:
        return intent->retry_usec != 0 ? intent->retry_usec : USEC_INFINITY;
    }
}

static void add_intent(cJSON *list, const Entry *entry, Action action, const Intent *intent) {
    NextStep next = {action_names[action], intent->cause, intent->origin, intent->block, next_try(entry, intent)};
    const char *verb = action == ACTION_DELETE ? "Delete the pod" : "Restart in place";

    if (intent->cause == CAUSE_NONE)
        return;

    _cleanup_free_ char *facts = history_describe_cause(&entry->driver.history, &entry->driver.policy, intent->cause);
    _cleanup_free_ char *why = cause_explain(intent->cause, facts), *escaped = text_escape(why, FACTS_MAX);
    if (intent->block == BLOCK_NONE)
        add_next_step(list, &next, "%s, because %s.", verb, escaped);
    else
        add_next_step(list, &next, "%s, because %s. Blocked by %s: %s", verb, escaped, blocks[intent->block].name,
                      blocks[intent->block].remedy);
}

static void add_deadline(cJSON *list, const Entry *entry) {
    const Health *health = &entry->driver.history.health;
    const Policy *policy = &entry->driver.policy;
    bool starting = !health->was_healthy;
    usec_t since = starting ? health->covered_since_usec : health->unhealthy_since_usec;
    NextStep next = {
        .what = "deadline",
        .cause = starting ? CAUSE_START_DEADLINE : CAUSE_UNREADY_DEADLINE,
        .origin = policy->origins[starting ? KEY_START_DEADLINE : KEY_UNREADY_DEADLINE],
        .at_usec = usec_add(since, starting ? policy->start_deadline_usec : policy->unready_deadline_usec),
    };

    if (since != 0 && next.at_usec != USEC_INFINITY && health->overdue == CAUSE_NONE)
        add_next_step(list, &next, "The %s deadline passes, unless the pod is healthy by then.",
                      starting ? "start" : "unready");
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

    add_intent(list, entry, ACTION_DELETE, &entry->driver.deletion);
    if (history->recycle.state != RECYCLE_IDLE)
        add_under_way(list, "recycle", recycle_cause(&history->recycle), history->recycle.origin);
    else if (history->restart.state != RESTART_IDLE)
        add_under_way(list, "restart", history->restart.cause, history->restart.origin);
    else
        add_intent(list, entry, ACTION_RESTART, &entry->driver.restart);

    if (history->health.healthy)
        return list;
    /* A pod that is ready at its deadline still gets its settling time. */
    if (history->health.ready_since_usec == 0)
        add_deadline(list, entry);
    else
        add_next_step(list, &(NextStep){.what = "healthy", .at_usec = history->health.ready_since_usec + SETTLE_USEC},
                      "The pod counts as healthy, if it stays ready.");
    return list;
}
