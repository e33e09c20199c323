/* One seed: a small cluster whose workloads fail, first among faults and then without. Then the workloads are fixed,
 * and the groups are put to their trials. */
#include "test/fleet/fleet.h"

#define FAULTS_USEC MINUTES(10)
#define FAILURES_USEC MINUTES(28)
#define INSPECTION_USEC SECONDS(20)

static Rate random_limit(void) {
    Rate limit = {.count = between(2, 4)};

    limit.span_usec = SECONDS(between(30, 240));
    return limit;
}

static void on_break(const Alarm *alarm) {
    const Workload *workload = alarm->subject;

    FOREACH(pod, workload->pods, workload->n_pods)
        pod_break(*pod);
}

static SimPod *pick_recent_pod(const Workload *workload) {
    return workload->pods[workload->n_pods - 1 - below(workload->size)];
}

static void on_move(const Alarm *alarm) {
    SimPod *pod = pick_recent_pod(alarm->subject);

    if (pod->api.is_terminating)
        return;
    note_episode(pod->uid, EPISODE_MOVE);
    server_delete_pod(pod);
}

static void on_crash(const Alarm *alarm) {
    Workload *workload = alarm->subject;
    const SimPod *pod = pick_recent_pod(workload);
    Run *run = box_newest(&pod->boxes[below(workload->n_boxes)]);

    if (workload->kind == KIND_UNCOVERED)
        note_episode(pod->uid, EPISODE_UNCOVERED_CRASH);
    else if (one_in(4))
        alarm_in(below(SECONDS(10)), (Alarm){on_move, .subject = workload});
    if (run)
        run_end(run, END_CRASH, one_in(4) ? 137 : 1);
    if (world.now < world.born_usec + FAULTS_USEC)
        alarm_in(below(MINUTES(one_in(3) ? 1 : 5)), *alarm);
}

static Workload random_workload(Kind kind) {
    Workload model = {.kind = kind, .n_boxes = 1};

    model.warmup_usec = between(MSEC(100), SECONDS(3));
    model.stop_usec = one_in(4) ? GRACE_USEC : between(MSEC(10), SECONDS(2));
    model.replaces_at_once = one_in(2);
    model.is_hopeless = one_in(3);
    if (world.cluster_limit.count == 0 || one_in(2))
        model.owner_limit = random_limit();
    if (one_in(3))
        model.refuses_until_usec = world.now + below(one_in(2) ? FAULTS_USEC : FAILURES_USEC);
    return model;
}

static Workload *deploy(Workload model) {
    Workload *workload = workload_add(model);

    trace(workload->name, "is of kind %u with bond %u, OwnerDeleteLimit=%" PRIu64 "/%" PRIu64 " FailureLimit=%" PRIu64,
          model.kind, model.bond, model.owner_limit.count, model.owner_limit.span_usec / USEC_PER_SEC,
          model.failure_limit.count);
    for (size_t i = 0; i < model.size; i++)
        (void)pod_create(workload, i, model.kind == KIND_UNCOVERED ? world.nodes : node_pick());
    return workload;
}

static void add_replicas(void) {
    Workload model = random_workload(KIND_REPLICAS);

    model.size = between(2, 7);
    model.replace_limit = one_in(2) ? between(1, 4) : 0;

    Workload *workload = deploy(model);
    if (!model.is_hopeless)
        alarm_in(between(SECONDS(5), MINUTES(3)), (Alarm){on_break, .subject = workload});
}

static void add_group(void) {
    Workload model = random_workload(one_in(4) ? KIND_DELETE_GROUP : KIND_RESTART_GROUP);

    model.size = between(2, 5);
    model.n_boxes = between(1, BOXES_MAX);
    model.bond = (Bond)below(N_BONDS);
    model.cannot_freeze = one_in(6);
    model.reads_generation = one_in(3);
    if (model.kind == KIND_RESTART_GROUP && one_in(2)) {
        model.failure_limit.count = between(2, 4);
        model.failure_limit.span_usec = one_in(3) ? MINUTES(4) : USEC_PER_DAY;
    }

    Workload *group = deploy(model);
    alarm_in(below(MINUTES(3)), (Alarm){on_crash, .subject = group});
}

static void on_inspection(const Alarm *alarm) {
    check_limits_are_used();
    server_sweep();
    alarm_in(INSPECTION_USEC, *alarm);
}

static void fix(Workload *workload) {
    check_replacements_go_on(workload);
    workload->is_hopeless = false;
    FOREACH(pod, workload->pods, workload->n_pods) {
        Run *run = box_newest((*pod)->boxes);

        /* That run would never get ready. */
        if ((*pod)->broken_usec != 0 && run)
            run_end(run, END_CRASH, 1);
        (*pod)->broken_usec = 0;
    }
}

static void populate(void) {
    uint64_t n_groups = below(3), n_replicas = n_groups == 0 ? between(1, 3) : below(2);
    Workload *uncovered = deploy((Workload){.kind = KIND_UNCOVERED, .size = 1, .n_boxes = 1});

    alarm_in(below(MINUTES(3)), (Alarm){on_crash, .subject = uncovered});
    while (n_replicas-- > 0)
        add_replicas();
    while (n_groups-- > 0)
        add_group();
}

void scenario_run(uint64_t seed) {
    world_begin(seed, 4 + seed % 4);
    if (!one_in(3))
        world.cluster_limit = random_limit();
    if (one_in(4))
        node_pick()->is_dry_run = true;
    world.has_wrong_clock = one_in(4);
    if (world.has_wrong_clock)
        node_pick()->clock_ahead_usec = 2 * USEC_PER_HOUR;
    if (!one_in(4)) {
        world.calm_usec = world.now + FAULTS_USEC;
        faults_begin();
    }
    populate();
    alarm_in(INSPECTION_USEC, (Alarm){.handler = on_inspection});
    run_for(FAILURES_USEC);

    trace("fleet", "the workloads are fixed");
    FOREACH(workload, world.workloads, world.n_workloads)
        fix(*workload);
    run_until_settled();
    FOREACH(workload, world.workloads, world.n_workloads)
        check_group_is_whole(*workload);
    FOREACH(workload, world.workloads, world.n_workloads)
        if (workload_is_group(*workload))
            trials_run(*workload);
    world_end();
}
