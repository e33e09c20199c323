#include "agent/daemon/runtime-check.h"

#include "agent/daemon/discovery.h"
#include "agent/runtime/runtime.h"
#include "policy/model/runtime-match.h"

#define RECHECK_USEC USEC_PER_SEC
/* A status can be ahead of the runtime's list, or behind it. A runtime that has passed gets longer to agree again. */
#define PATIENCE_USEC (3 * USEC_PER_SEC)
#define PASSED_PATIENCE_USEC (20 * USEC_PER_SEC)

struct RuntimeCheck {
    Manager *manager;
    Timer timer;
    char *detail; /* what the runtime is; NULL while it does not answer */
    bool passed;
    usec_t differs_since_usec;
};

static RuntimeMatch match_pods(const Manager *manager) {
    RuntimeMatch match = RUNTIME_MATCH_UNKNOWN;
    const Entry *entry = NULL;

    LIST_FOREACH(entry, &manager->entries, link) {
        /* podmend removes the records of the containers that it restarts. */
        if (!entry->driver.pod || history_is_restarting(&entry->driver.history))
            continue;

        RuntimeMatch of_pod = runtime_match_pod(entry->driver.pod, entry_view(entry));
        if (of_pod == RUNTIME_MATCH_YES)
            return of_pod;
        match = MAX(match, of_pod);
    }
    return match;
}

/* NULL where nothing speaks against the runtime. */
static char *find_difference(const Manager *manager) {
    const Node *node = manager->node;
    const char *socket = runtime_socket(manager->runtime), *name = runtime_name(manager->runtime);
    RuntimeMatch match = match_pods(manager);
    NodeHost host = node_host(node);

    /* After a reboot the statuses are those of the last boot, until the kubelet reports. */
    if (match == RUNTIME_MATCH_YES || host == NODE_HOST_EARLIER_BOOT)
        return NULL;
    if (match == RUNTIME_MATCH_NO && host == NODE_HOST_OTHER)
        return xasprintf("the pods of Node %s run on another machine; set NodeName= and Kubeconfig= for this one",
                         node->name);
    if (node->runtime_name && !streq(node->runtime_name, name))
        return xasprintf("%s is %s, but the kubelet uses %s; set RuntimeEndpoint= to the kubelet's socket", socket,
                         name, node->runtime_name);
    if (match == RUNTIME_MATCH_NO)
        return xasprintf("%s knows none of the pods' containers; set RuntimeEndpoint= to the kubelet's socket", socket);
    return NULL;
}

static void pass(RuntimeCheck *check) {
    if (!check->passed)
        manager_wake_all(check->manager);
    check->passed = true;
    check->differs_since_usec = 0;
    manager_set_source(check->manager, SOURCE_RUNTIME, true, check->detail);
}

static void doubt(RuntimeCheck *check, const char *difference) {
    Manager *manager = check->manager;
    usec_t now = clock_monotonic();

    timer_set(&check->timer, RECHECK_USEC);
    if (check->differs_since_usec == 0) {
        check->differs_since_usec = now;
        runtime_refresh_all(manager->runtime);
        discovery_touch(manager->discovery);
    }
    if (now - check->differs_since_usec < (check->passed ? PASSED_PATIENCE_USEC : PATIENCE_USEC))
        return;
    check->passed = false;
    manager_set_source(manager, SOURCE_RUNTIME, false, difference);
}

void runtime_check_run(RuntimeCheck *check) {
    Manager *manager = check->manager;

    if (!check->detail)
        return;
    if (!manager->node || !manager->sources[SOURCE_PODS].synced) {
        manager_set_source(manager, SOURCE_RUNTIME, true, check->detail);
        return;
    }

    _cleanup_free_ char *difference = find_difference(manager);
    if (difference)
        doubt(check, difference);
    else
        pass(check);
}

void runtime_check_set_state(RuntimeCheck *check, bool up, const char *detail) {
    /* What answers after a failure may be another runtime. */
    if (up && !check->detail) {
        check->passed = false;
        check->differs_since_usec = 0;
    }
    string_set(&check->detail, up ? detail : NULL);
    if (up)
        runtime_check_run(check);
    else
        manager_set_source(check->manager, SOURCE_RUNTIME, false, detail);
}

bool runtime_check_has_passed(const RuntimeCheck *check) {
    return check->passed;
}

static void on_timer(void *userdata) {
    runtime_check_run(userdata);
}

RuntimeCheck *runtime_check_new(Manager *manager) {
    RuntimeCheck *check = NEW(RuntimeCheck);

    check->manager = manager;
    timer_init(&check->timer, on_timer, check);
    return check;
}

void runtime_check_free(RuntimeCheck *check) {
    if (!check)
        return;
    timer_done(&check->timer);
    free(check->detail);
    free(check);
}
