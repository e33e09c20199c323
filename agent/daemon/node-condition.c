#include "agent/daemon/node-condition.h"

#include "agent/base/journal.h"
#include "agent/daemon/report.h"
#include "agent/daemon/sharing.h"
#include "agent/daemon/sources.h"
#include "agent/store/store.h"
#include "policy/shared/failing-node.h"

#define WORKLOADS_NAMED_MAX ((size_t)8)
#define WITHDRAW_USEC (2 * USEC_PER_SEC)
#define RETRY_FIRST_USEC (2 * USEC_PER_SEC)
#define RETRY_MAX_USEC (5 * USEC_PER_MINUTE)

struct NodeCondition {
    Manager *manager;
    Timer timer;
    ApiCall *call;
    uint64_t n_tries; /* since the Node last showed what it should */
    usec_t retry_usec;
    bool is_withdrawn;
};

static char *describe(const Strv *workloads) {
    _cleanup_free_ char *names = strv_join(&(Strv){workloads->items, MIN(workloads->n, WORKLOADS_NAMED_MAX)}, ", ");

    return xasprintf(
        "Pods of %zu workloads have failed on this node, and their replacements are healthy on others: %s.",
        workloads->n, names);
}

static ApiRequest patch_request(const cJSON *patch) {
    return (ApiRequest){
        .method = "PATCH", .path = NODE_CONDITION_PATH, .body = patch, .content_type = API_STRATEGIC_PATCH};
}

static void report_failure(const char *message) {
    journal_event(EVENT_DEGRADED, "status", "The Node's condition " CONDITION_PODS_FAIL_HERE " is out of date: %s",
                  message);
}

static void on_patched(void *userdata, const ApiReply *reply) {
    NodeCondition *condition = userdata;

    if (reply->ok)
        (void)sources_take_node(condition->manager, reply->body, false, &(Error){0});
    else if (condition->n_tries == 1)
        report_failure(reply->message);
    node_condition_touch(condition);
}

static void write_condition(NodeCondition *condition, const char *failing) {
    Manager *manager = condition->manager;
    bool is_change = manager->node->pods_fail_here != (failing != NULL);
    _cleanup_json_ cJSON *patch = node_patch_pods_fail_here(failing, is_change);
    ApiRequest request = patch_request(patch);

    if (is_change && condition->n_tries == 0 && failing)
        report_node(manager, EVENT_PODS_FAIL_HERE, NULL, failing);
    else if (is_change && condition->n_tries == 0)
        report_node(manager, EVENT_RESTORED, "PodsFailHere",
                    "Nothing shows any more that pods fail on this node alone.");

    condition->retry_usec = clock_now() + usec_doubled(RETRY_FIRST_USEC, condition->n_tries++, RETRY_MAX_USEC);
    request.done = on_patched;
    request.userdata = condition;
    api_start(manager->api, &condition->call, &request);
}

static void on_timer(void *userdata) {
    NodeCondition *condition = userdata;
    Manager *manager = condition->manager;
    const Node *node = manager->node;
    uint64_t revision = manager->limiter.revision;
    usec_t now = clock_now();

    /* With a wrong NodeName=, the condition is that of another machine's daemon. */
    if (condition->call || condition->is_withdrawn || !node || node_host(node) == NODE_HOST_OTHER)
        return;

    FailingNode review = failing_node_review(&manager->limiter, node->name, now);
    _cleanup_free_ char *failing = review.workloads.n >= FAILING_WORKLOADS_MIN ? describe(&review.workloads) : NULL;
    usec_t wake = review.wake_usec;

    strv_done(&review.workloads);
    sharing_touch(manager->sharing);
    if (manager->limiter.revision != revision)
        store_put_node(manager->store);

    if (streq(failing, node->pods_fail_here ? string_or(node->pods_fail_here_message, "") : NULL))
        condition->n_tries = condition->retry_usec = 0;
    else if (now >= condition->retry_usec)
        write_condition(condition, failing);
    else
        wake = MIN(wake, condition->retry_usec);
    if (wake != USEC_INFINITY)
        timer_set(&condition->timer, wake - now);
}

void node_condition_withdraw(NodeCondition *condition) {
    const Node *node = condition->manager->node;

    condition->is_withdrawn = true;
    if (!node || !node->pods_fail_here || node_host(node) == NODE_HOST_OTHER)
        return;

    _cleanup_json_ cJSON *patch = node_patch_pods_fail_here(NULL, true);
    ApiRequest request = patch_request(patch);
    Error error;

    request.timeout_usec = WITHDRAW_USEC;
    if (api_call(condition->manager->api, &request, NULL, &error) / 100 != 2)
        report_failure(error.message);
}

void node_condition_touch(NodeCondition *condition) {
    timer_advance(&condition->timer, 0);
}

NodeCondition *node_condition_new(Manager *manager) {
    NodeCondition *condition = NEW(NodeCondition);

    condition->manager = manager;
    timer_init(&condition->timer, on_timer, condition);
    return condition;
}

void node_condition_free(NodeCondition *condition) {
    api_cancel(&condition->call);
    timer_done(&condition->timer);
    free(condition);
}
