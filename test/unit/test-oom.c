/* The orders of events, and the kernels, that a real node does not show on demand. */
#include <bpf/btf.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/kernel/counters.h"
#include "agent/kernel/oom-dedup.h"
#include "agent/kernel/tracer.h"
#include "test/unit/support/scratch.h"

#define EIGHT(text) text text text text text text text text
#define ID_A EIGHT("aaaaaaaa")
#define ID_B EIGHT("bbbbbbbb")
#define POD "kubepods/poduid"

static OomDedup dedup;
static OomKill passed;

typedef struct Victim {
    uint64_t cgroup, kills, time_nsec;
    uint32_t tgid, in_group;
} Victim;

static bool pass(const char *id, Victim victim) {
    Sighting sighting = {
        .time_nsec = victim.time_nsec,
        .pid = victim.tgid,
        .victim = {.cgroup = victim.cgroup, .kills = victim.kills, .in_group = victim.in_group},
        .n_cgroups = 1,
    };

    (void)snprintf(sighting.cgroups[0].name, SIGHTING_NAME_SIZE, "%s", id);
    return oom_dedup_is_new(&dedup, &sighting, &passed);
}

START_TEST(outermost_names_come_first) {
    Sighting sighting = {
        .pid = 7,
        .comm = "tail",
        .victim.kills = 1,
        .n_cgroups = 6,
        .cgroups = {{.name = "cri-containerd-" ID_A ".scope"}, {.name = "pod-" ID_B ".slice"}, [3] = {.name = ID_B}},
    };

    memset(sighting.cgroups[2].name, 'a', SIGHTING_NAME_SIZE);
    ck_assert(oom_dedup_is_new(&dedup, &sighting, &passed));
    ck_assert_uint_eq(passed.n_ids, 2);
    ck_assert_str_eq(passed.ids[0], ID_A);
    ck_assert_str_eq(passed.ids[1], ID_B);
    ck_assert_str_eq(passed.comm, "tail");
    ck_assert_uint_eq(passed.pid, 7);
}

/* The container is at depth 1, below crun's leaf, and so the pod at depth 2. */
static const struct {
    uint32_t suspect_depth, culprit_depth;
    bool container_is_full;
    OomScope scope;
} scopes[] = {
    {0, 0, true, OOM_SCOPE_CONTAINER},
    {1, 1, true, OOM_SCOPE_CONTAINER},
    {2, 2, true, OOM_SCOPE_CONTAINER},
    {2, 2, false, OOM_SCOPE_POD},
    {1, 2, false, OOM_SCOPE_POD},
    {1, 3, false, OOM_SCOPE_NODE},
    {DEPTH_NONE, DEPTH_NONE, false, OOM_SCOPE_NODE},
    {1, DEPTH_NONE, false, OOM_SCOPE_UNKNOWN},
};

START_TEST(whose_limit_was_hit) {
    Sighting sighting = {
        .victim = {.kills = 1, .suspect_depth = scopes[_i].suspect_depth, .culprit_depth = scopes[_i].culprit_depth},
        .n_cgroups = 1,
        .cgroups = {{.name = ID_A, .depth = 1, .is_full = scopes[_i].container_is_full}},
    };

    ck_assert(oom_dedup_is_new(&dedup, &sighting, &passed));
    ck_assert_int_eq(passed.shortages[0].scope, scopes[_i].scope);
}

START_TEST(marks_that_are_no_new_kill) {
    ck_assert(!pass("sshd.service", (Victim){.cgroup = 9, .kills = 1, .tgid = 9}));
    ck_assert(!pass(ID_A, (Victim){.cgroup = 1, .kills = 0, .tgid = 10}));

    ck_assert(pass(ID_A, (Victim){.cgroup = 1, .kills = 1, .tgid = 11}));
    ck_assert(!pass(ID_A, (Victim){.cgroup = 1, .kills = 1, .tgid = 12}));
    ck_assert(!pass(ID_A, (Victim){.cgroup = 1, .kills = 2, .tgid = 11}));
    ck_assert(pass(ID_A, (Victim){.cgroup = 1, .kills = 3, .tgid = 13}));
    ck_assert(pass(ID_A, (Victim){.cgroup = 1, .kills = 4, .tgid = 13, .time_nsec = 1000 * USEC_PER_MINUTE}));

    ck_assert(pass(ID_B, (Victim){.cgroup = 2, .kills = VICTIM_KILLS_UNKNOWN, .tgid = 20}));
    ck_assert(pass(ID_B, (Victim){.cgroup = 2, .kills = VICTIM_KILLS_UNKNOWN, .tgid = 21}));
}

START_TEST(a_group_kill_is_one_per_container) {
    for (uint32_t i = 1; i <= 3 * OOM_DEDUP_SIZE; i++) {
        ck_assert(pass(ID_A, (Victim){.cgroup = 1, .kills = i, .tgid = i, .in_group = 1}) == (i == 1));
        ck_assert(pass(ID_B, (Victim){.cgroup = 2, .kills = i, .tgid = 1000 + i, .in_group = 1}) == (i == 1));
    }
}

static void add_tracepoint(struct btf *btf, bool gives_task) {
    int data = btf__add_ptr(btf, 0);
    int victim = gives_task ? btf__add_ptr(btf, btf__add_struct(btf, "task_struct", 0))
                            : btf__add_typedef(btf, "pid_t", btf__add_int(btf, "int", 4, BTF_INT_SIGNED));
    int probe = btf__add_func_proto(btf, 0);

    ck_assert_int_eq(btf__add_func_param(btf, NULL, data) | btf__add_func_param(btf, NULL, victim), 0);
    ck_assert_int_gt(btf__add_typedef(btf, "btf_trace_mark_victim", btf__add_ptr(btf, probe)), 0);
}

static const int verdicts[] = {1, 0, -EOPNOTSUPP};

START_TEST(forms_of_the_tracepoint) {
    struct btf *btf = btf__new_empty();
    Error error = {0};

    if (_i < 2)
        add_tracepoint(btf, _i == 0);
    ck_assert_int_eq(tracer_check_kernel(btf, &error), verdicts[_i]);
    btf__free(btf);
}

static Counters *counters;
static bool on_v2;
static uint64_t n_kills[2]; /* of A and of B */
static char id_a[] = ID_A, id_b[] = ID_B, oom_killed[] = "OOMKilled";
static Instance instances[] = {{.id = id_a, .state = INSTANCE_RUNNING}, {.id = id_b, .state = INSTANCE_RUNNING}};

static void on_killed(_unused_ void *userdata, const OomKill *kill) {
    n_kills[streq(kill->ids[0], ID_B)] += kill->count;
}

static void start(bool v2) {
    static const KernelHandlers handlers = {.killed = on_killed};

    on_v2 = v2;
    counters = counters_new(&handlers, "/mnt", v2);
}

static void stop(void) {
    counters_free(counters);
}

/* A negative number takes the counter away, as the end of its cgroup does. */
static void set_counter(const char *cgroup, int n) {
    _cleanup_free_ char *path = xasprintf("%s/%s", cgroup, on_v2 ? "memory.events" : "memory.oom_control");
    _cleanup_free_ char *text = xasprintf("oom_kill %i\n", n);

    scratch_write(path, text);
    if (n < 0)
        ck_assert_int_eq(unlink(path), 0);
}

static void set_counters(int pod, int a, int b) {
    set_counter(POD, pod);
    set_counter(POD "/" ID_A, a);
    set_counter(POD "/" ID_B, b);
}

static void show(size_t n_instances, bool baseline) {
    counters_pod_changed(counters, "uid", &(RuntimeView){.instances = instances, .n_instances = n_instances}, baseline);
}

static void end(size_t index, int32_t exit_code, char *reason) {
    instances[index].state = INSTANCE_EXITED;
    instances[index].exit_code = exit_code;
    instances[index].exit_reason = reason;
}

#define assert_kills(a, b)                \
    do {                                  \
        ck_assert_uint_eq(n_kills[0], a); \
        ck_assert_uint_eq(n_kills[1], b); \
    } while (0)

START_TEST(earlier_kills_are_history) {
    start(_i);
    set_counters(9, 2, 0);
    show(2, true);
    assert_kills(0, 0);

    set_counters(12, 5, -1);
    end(1, 137, NULL);
    show(2, false);
    assert_kills(3, 0);
}

START_TEST(an_absence_recounts_nothing) {
    start(_i);
    set_counters(1, 1, 0);
    show(2, false);
    show(0, false);
    show(2, false);
    assert_kills(1, 0);
}

START_TEST(an_exit_before_any_view_is_read) {
    start(_i);
    set_counters(0, 0, 0);
    show(1, false);
    set_counters(1, 0, 1);
    counters_container_exiting(counters, ID_B);
    assert_kills(0, 1);

    set_counters(1, 0, -1);
    end(1, 137, oom_killed);
    show(2, false);
    assert_kills(0, 1);
}

START_TEST(a_missed_kill_goes_to_the_likeliest) {
    start(_i);
    set_counters(3, -1, -1);
    end(0, 137, NULL);
    end(1, 137, oom_killed);
    show(2, false);
    show(2, false);
    assert_kills(0, 1);
}

START_TEST(a_last_read_outranks_the_runtime) {
    start(_i);
    set_counters(0, 0, 0);
    show(2, false);
    counters_container_exiting(counters, ID_A);
    set_counters(0, -1, 0);
    end(0, 137, oom_killed);
    show(2, false);
    assert_kills(0, 0);
}

START_TEST(counters_take_a_group_for_one) {
    start(true);
    scratch_write(POD "/" ID_A "/memory.oom.group", "1\n");
    set_counters(2, 2, 0);
    show(2, false);
    set_counters(5, -1, 0);
    end(0, 137, oom_killed);
    show(2, false);
    assert_kills(1, 0);
}

START_TEST(cruns_leaf_counts_on_v1) {
    start(false);
    set_counters(0, 0, 0);
    set_counter(POD "/" ID_A "/container", 2);
    show(2, false);
    assert_kills(2, 0);
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_checked_fixture(tests, NULL, stop);
    tcase_add_test(tests, outermost_names_come_first);
    tcase_add_loop_test(tests, whose_limit_was_hit, 0, ELEMENTSOF(scopes));
    tcase_add_test(tests, marks_that_are_no_new_kill);
    tcase_add_test(tests, a_group_kill_is_one_per_container);
    tcase_add_loop_test(tests, forms_of_the_tracepoint, 0, ELEMENTSOF(verdicts));
    tcase_add_loop_test(tests, earlier_kills_are_history, 0, 2);
    tcase_add_loop_test(tests, an_absence_recounts_nothing, 0, 2);
    tcase_add_loop_test(tests, an_exit_before_any_view_is_read, 0, 2);
    tcase_add_loop_test(tests, a_missed_kill_goes_to_the_likeliest, 0, 2);
    tcase_add_loop_test(tests, a_last_read_outranks_the_runtime, 0, 2);
    tcase_add_test(tests, counters_take_a_group_for_one);
    tcase_add_test(tests, cruns_leaf_counts_on_v1);
    return scratch_run("oom", tests);
}
