/* Counts the requests of many agents with a pod each, when all pods fail at once and when one group has an incident.
 * There are no faults, and a request takes 2 to 20 ms each way however many there are. */
#include <stdio.h>

#include "test/fleet/fleet.h"

#define SPAN_USEC MINUTES(10)
#define WAIT_MINUTES 20
/* Requests per agent may grow by this factor from the smallest fleet to any other. */
#define GROWTH_MAX 1.5

typedef struct Outage {
    const char *title;
    Rate owner_limit, cluster_limit;
    bool is_refused; /* by a disruption budget */
} Outage;

typedef struct GroupModel {
    const char *title;
    Bond bond;
    usec_t stop_usec;
} GroupModel;

static const size_t sizes[] = {50, 125, 250, 500};

static uint64_t total(const Traffic *traffic) {
    uint64_t n = 0;

    for (Verb verb = 0; verb < N_VERBS; verb++)
        n += traffic->requests[verb];
    return n;
}

static Traffic measure(usec_t span) {
    world.traffic = (Traffic){0};
    run_for(span);
    return world.traffic;
}

static void print_heading(const char *title) {
    printf("\n%s\n%6s %-13s %8s %7s %7s %10s %5s %8s %8s %6s %8s %8s %8s %9s\n", title, "agents", "", "get", "create",
           "update", "(conflict)", "list", "get pod", "get node", "evict", "dry run", "status", "all", "per agent");
}

/* Returns the requests per agent. */
static double print_row(size_t n_agents, const char *when, const Traffic *traffic, double minutes) {
    static const int widths[N_VERBS] = {8, 7, 7, 5, 8, 8, 6, 8, 8};
    int digits = minutes > 1;
    double all = (double)total(traffic) / minutes;

    printf("%6zu %-13s", n_agents, when);
    for (Verb verb = 0; verb < N_VERBS; verb++) {
        printf(" %*.*f", widths[verb], digits, (double)traffic->requests[verb] / minutes);
        if (verb == VERB_UPDATE_RECORD)
            printf(" %10.*f", digits, (double)traffic->conflicts / minutes);
    }
    printf(" %8.*f %9.2f\n", digits, all, all / (double)n_agents);
    return all / (double)n_agents;
}

static void require_linear(double *smallest, double per_agent) {
    if (*smallest == 0)
        *smallest = per_agent;
    require(per_agent > 0 && per_agent <= GROWTH_MAX * *smallest, "fleet", "requests grow linearly with the agents");
}

static void deploy(Workload model, size_t n_agents, bool has_one_owner) {
    Workload *workload = NULL;

    model.n_boxes = 1;
    model.size = has_one_owner ? n_agents : 1;
    model.warmup_usec = MSEC(500);
    model.stop_usec = MAX(model.stop_usec, MSEC(500));
    model.replaces_at_once = true;
    for (size_t i = 0; i < n_agents; i++) {
        if (!workload || !has_one_owner)
            workload = workload_add(model);
        (void)pod_create(workload, i, &world.nodes[1 + i]);
    }
    run_for(USEC_PER_MINUTE);
}

/* The replacements fail too, so that the number of waiting agents stays the same. */
static void run_outage(const Outage *outage, size_t n_agents, double smallest[2]) {
    Rate limit = outage->owner_limit.count != 0 ? outage->owner_limit : outage->cluster_limit;
    uint64_t n_allowed = outage->is_refused ? 0 : limit.count;

    world_begin(n_agents, 1 + n_agents);
    world.cluster_limit = outage->cluster_limit;
    deploy((Workload){.kind = KIND_REPLICAS, .owner_limit = outage->owner_limit}, n_agents,
           outage->owner_limit.count != 0);
    FOREACH(workload, world.workloads, world.n_workloads) {
        (*workload)->is_hopeless = true;
        (*workload)->is_never_evicted = outage->is_refused;
        (*workload)->refuses_until_usec = outage->is_refused ? world.now + USEC_PER_DAY : 0;
        FOREACH(pod, (*workload)->pods, (*workload)->n_pods)
            pod_break(*pod);
    }

    Traffic first = measure(USEC_PER_MINUTE);
    require(world.n_evictions == n_allowed, "fleet", "the limits get used");
    Traffic later = measure(MINUTES(WAIT_MINUTES));
    require(world.n_evictions >= 2 * n_allowed, "fleet", "the limits get used");
    require_linear(&smallest[0], print_row(n_agents, "first minute", &first, 1));
    require_linear(&smallest[1], print_row(n_agents, "then a minute", &later, WAIT_MINUTES));
    world_end();
}

static void run_incident(const GroupModel *model, size_t n_agents, double *smallest) {
    world_begin(n_agents, 1 + n_agents);
    deploy((Workload){.kind = KIND_RESTART_GROUP, .bond = model->bond, .stop_usec = model->stop_usec}, n_agents, true);

    run_for(MINUTES(2));

    const Workload *group = world.workloads[0];
    require(group->n_outbreaks == 0, group->name, "a group's first start opens no incident");
    (void)print_row(n_agents, "first start", &world.traffic, 1);

    usec_t crashed = world.now;
    run_end(box_newest(group->pods[0]->boxes), END_CRASH, 1);

    Traffic traffic = measure(MINUTES(3));
    require(group->n_outbreaks == 1, group->name, "one crash is one incident");
    check_group_is_whole(group);
    require_linear(smallest, print_row(n_agents, "one incident", &traffic, 1));
    printf("%6s the next generation began after %.1f s\n", "",
           (double)(group->generation_usec - crashed) / USEC_PER_SEC);
    world_end();
}

void scale_run(size_t most_agents) {
    static const Outage outages[] = {
        {"One owner under OwnerDeleteLimit=2/10min", .owner_limit = {2, SPAN_USEC}},
        {"An owner per pod under ClusterDeleteLimit=10/10min", .cluster_limit = {10, SPAN_USEC}},
        {"The same, while budgets refuse every eviction", .cluster_limit = {10, SPAN_USEC}, .is_refused = true},
    };
    static const GroupModel groups[] = {
        {"RestartGroup, with members that hang when a peer is gone", .bond = BOND_HANG},
        {"RestartGroup, with members that exit when a peer is gone", .bond = BOND_RING},
        {"RestartGroup, with members that take 30 s to stop", .stop_usec = GRACE_USEC},
    };
    static const size_t group_sizes[] = {6, 50, 500};

    FOREACH(outage, outages + 0, ELEMENTSOF(outages)) {
        double smallest[2] = {0};

        print_heading(outage->title);
        FOREACH(size, sizes + 0, ELEMENTSOF(sizes))
            run_outage(outage, *size, smallest);
        if (most_agents > sizes[ELEMENTSOF(sizes) - 1])
            run_outage(outage, most_agents, smallest);
    }
    FOREACH(group, groups + 0, ELEMENTSOF(groups)) {
        double smallest = 0;

        print_heading(group->title);
        FOREACH(size, group_sizes + 0, ELEMENTSOF(group_sizes))
            run_incident(group, *size, &smallest);
    }
}
