#include "agent/daemon/discovery.h"

#include "agent/base/journal.h"
#include "agent/config/discover.h"
#include "agent/config/kubelet-process.h"
#include "agent/config/sandbox.h"
#include "agent/runtime/runtime.h"

#define CHECK_USEC (10 * USEC_PER_SEC)
/* A search reads the name of every process, so a kubelet that stays away is looked for less and less often. */
#define SEARCH_FIRST_USEC USEC_PER_SEC
#define GUESS_PATIENCE_USEC USEC_PER_MINUTE
#define SOURCE_NAME "kubelet"

struct Discovery {
    Manager *manager;
    Timer timer;
    usec_t born_usec;
    uint64_t n_misses;
    Sandbox sandbox;
    bool saved, reported_closed;
};

static bool is_connected_elsewhere(const Manager *manager, const char *kubeconfig, const char *hostname) {
    const Config *config = manager->config;
    const char *new_hostname = config->kubelet.hostname_override;

    /* A runtime that has never answered is looked for anew at each attempt. */
    if (runtime_name(manager->runtime) && !streq(runtime_socket(manager->runtime), discover_runtime_endpoint(config)))
        return true;
    if (!api_node_name(manager->api))
        return false;
    return !streq(kubeconfig, discover_kubeconfig(config)) ||
           (!streq(hostname, new_hostname) && !streq(api_node_name(manager->api), new_hostname));
}

static void search(Discovery *discovery) {
    Manager *manager = discovery->manager;
    Config *config = manager->config;
    _cleanup_free_ char *kubeconfig = xstrdup(discover_kubeconfig(config)),
                        *hostname = xstrdup(config->kubelet.hostname_override);

    if (!discover_running_kubelet(config)) {
        timer_set(&discovery->timer, usec_doubled(SEARCH_FIRST_USEC, discovery->n_misses++, CHECK_USEC));
        return;
    }
    discovery->n_misses = 0;
    discovery->saved = false;
    manager->reconnect |= is_connected_elsewhere(manager, kubeconfig, hostname);
    journal_debug(NULL, "The kubelet is process %d, with the kubeconfig %s and the runtime at %s.", config->kubelet.pid,
                  discover_kubeconfig(config), discover_runtime_endpoint(config));
}

static void save(Discovery *discovery) {
    const Manager *manager = discovery->manager;
    KubeletFacts *facts = &manager->config->kubelet;
    Error error;

    if (manager->node && !streq(manager->node->name, facts->node_name)) {
        string_set(&facts->node_name, manager->node->name);
        discovery->saved = false;
    }
    if (discovery->saved)
        return;
    discovery->saved = kubelet_facts_save(facts, &error) >= 0;
    if (!discovery->saved)
        journal_debug(NULL, "The kubelet's paths are not saved: %s", error.message);
}

static void open_sandbox(Discovery *discovery) {
    const char *closed = sandbox_find_closed(&discovery->sandbox, discovery->manager->config);
    Error error;

    if (!closed)
        discovery->reported_closed = false;
    else if (manager_can_restart(&error) >= 0) {
        journal_event(EVENT_DEGRADED, SOURCE_NAME,
                      "The kubelet uses %s. podmend restarts so that systemd lets it write there, and keeps its state.",
                      closed);
        discovery->manager->must_restart = true;
    } else if (!discovery->reported_closed) {
        journal_event(
            EVENT_DEGRADED, SOURCE_NAME,
            "The kubelet uses %s, where podmend cannot write. It restarts to get access once this is fixed: %s", closed,
            error.message);
        discovery->reported_closed = true;
    }
}

/* The server may have refused to name the node only for a moment. */
static bool has_guessed_wrong(const Discovery *discovery) {
    const Manager *manager = discovery->manager;

    return manager->sources[SOURCE_NODE].reported_down && !manager->node && api_node_name_is_guessed(manager->api) &&
           clock_monotonic() >= discovery->born_usec + GUESS_PATIENCE_USEC;
}

static void on_timer(void *userdata) {
    Discovery *discovery = userdata;

    timer_set(&discovery->timer, tick_within(CHECK_USEC));
    if (!kubelet_process_is_running(&discovery->manager->config->kubelet))
        search(discovery);
    discovery->manager->reconnect |= has_guessed_wrong(discovery);
    save(discovery);
    /* Without the saved paths, `podmend prepare` might open other directories than those wanted here. */
    if (discovery->saved || kubelet_process_is_running(&discovery->manager->config->kubelet))
        open_sandbox(discovery);
}

Discovery *discovery_new(Manager *manager) {
    Discovery *discovery = NEW(Discovery);

    discovery->manager = manager;
    discovery->born_usec = clock_monotonic();
    timer_init(&discovery->timer, on_timer, discovery);
    timer_set(&discovery->timer, 0);
    return discovery;
}

void discovery_free(Discovery *discovery) {
    if (!discovery)
        return;
    timer_done(&discovery->timer);
    free(discovery);
}

void discovery_touch(Discovery *discovery) {
    timer_advance(&discovery->timer, 0);
}
