/* What is concluded from the exits and signals that the probes see. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/base/loop.h"
#include "agent/kernel/witness.h"
#include "test/unit/support/scratch.h"

#define EIGHT(text) text text text text text text text text
#define ID EIGHT("aaaaaaaa")
#define EXITED_WITH(code) ((code) << 8)
#define MAIN_PID 100

static Witness witness;
static usec_t now;

static void start(void) {
    now = clock_monotonic();
}

static void stop(void) {
    witness_done(&witness);
}

static Sighting sighting_of(SightingKind kind, uint32_t pid, bool is_init) {
    return (Sighting){
        .time_nsec = now * NSEC_PER_USEC,
        .kind = kind,
        .pid = pid,
        .is_init = is_init,
        .n_cgroups = 1,
        .cgroups = {{.name = ID, .peak_pages = 3, .limit_pages = 8}},
    };
}

static void see_signal(uint32_t pid, bool is_init, SightedSignal signal) {
    Sighting sighting = sighting_of(SIGHTING_SIGNAL, pid, is_init);

    sighting.signal = signal;
    ck_assert_pstr_eq(witness_note(&witness, &sighting), ID);
}

static void see_exit(uint32_t pid, bool is_init, SightedExit exit) {
    Sighting sighting = sighting_of(SIGHTING_EXIT, pid, is_init);

    sighting.exit = exit;
    if (WIFSIGNALED((int)exit.status))
        sighting.exit.fatal_signal = (uint32_t)WTERMSIG((int)exit.status);
    ck_assert_pstr_eq(witness_note(&witness, &sighting), ID);
}

/* The container was started one second after the boot. */
static Death death_of(InstanceState state, int32_t exit_code) {
    Instance instance = {
        .id = (char *)ID,
        .state = state,
        .exit_code = exit_code,
        .started_usec = clock_from_monotonic(USEC_PER_SEC),
        .exited_usec = clock_from_monotonic(now) + USEC_PER_SEC,
    };

    witness_annotate(&witness, &instance, PID_NAMESPACE_CONTAINER);
    return instance.death;
}

static const struct {
    SightedSignal signals[2];
    SightedExit exit;
    int32_t code;
    uint32_t signal;
    Killer killer;
    const char *sender;
} ends[] = {
    {{{0}}, {.status = SIGSEGV}, 139, SIGSEGV, KILLER_NONE, ""},
    {{{0}}, {.status = EXITED_WITH(139)}, 139, 0, KILLER_NONE, ""},
    {{{0}}, {.status = SIGKILL}, 137, SIGKILL, KILLER_NONE, ""},
    {{{0}}, {.status = SIGKILL, .is_oom_victim = 1}, 137, SIGKILL, KILLER_OOM, ""},
    {{{SIGKILL, 7, 0, "kill"}}, {.status = SIGKILL}, 137, SIGKILL, KILLER_PROCESS, "kill (PID 7)"},
    {{{SIGKILL, 7, 0, "kill"}}, {.status = SIGKILL, .is_oom_victim = 1}, 137, SIGKILL, KILLER_PROCESS, "kill (PID 7)"},
    {{{SIGKILL, 0, 0, "outer"}}, {.status = SIGKILL}, 137, SIGKILL, KILLER_PROCESS, "outer"},
    {{{SIGKILL, 1, 0, "systemd"}}, {.status = SIGKILL}, 137, SIGKILL, KILLER_INIT, "systemd (PID 1)"},
    {{{SIGKILL, 7, 0, "kill"}, {SIGKILL, 8, 1, "runc"}},
     {.status = SIGKILL},
     137,
     SIGKILL,
     KILLER_PROCESS,
     "kill (PID 7)"},
    {{{SIGTERM, 8, 1, "runsc"}}, {.status = EXITED_WITH(0)}, 0, 0, KILLER_RUNTIME, ""},
    {{{SIGKILL, 8, 0, "crun"}}, {.status = SIGKILL}, 137, SIGKILL, KILLER_RUNTIME, ""},
    {{{SIGHUP, 7, 0, "reloader"}}, {.status = SIGSEGV}, 139, SIGSEGV, KILLER_NONE, ""},
};

START_TEST(signal_and_sender) {
    FOREACH(signal, ends[_i].signals, ELEMENTSOF(ends[_i].signals))
        if (signal->number != 0)
            see_signal(MAIN_PID, true, *signal);
    see_exit(MAIN_PID, true, ends[_i].exit);

    Death death = death_of(INSTANCE_RUNNING, 0);
    ck_assert_int_eq(death.code, ends[_i].code);
    ck_assert_uint_eq(death.signal, ends[_i].signal);
    ck_assert_int_eq(death.killer, ends[_i].killer);
    ck_assert_str_eq(death.sender, ends[_i].sender);
    ck_assert_uint_eq(death.memory.peak, 3 * (uint64_t)getpagesize());
    ck_assert_uint_eq(death.memory.limit, 8 * (uint64_t)getpagesize());
}

START_TEST(signal_that_was_survived_names_no_sender) {
    see_signal(MAIN_PID, true, (SightedSignal){SIGABRT, 7, 0, "kill"});
    now += USEC_PER_MINUTE;
    see_exit(MAIN_PID, true, (SightedExit){.status = SIGABRT});
    ck_assert_int_eq(death_of(INSTANCE_EXITED, 134).killer, KILLER_NONE);
}

START_TEST(runtime_is_not_blamed_long_after_its_signal) {
    see_signal(MAIN_PID, true, (SightedSignal){SIGHUP, 8, 1, "runc"});
    now += (_i == 0 ? 4 : 6) * USEC_PER_MINUTE;
    see_exit(MAIN_PID, true, (SightedExit){.status = SIGSEGV});
    ck_assert_int_eq(death_of(INSTANCE_EXITED, 139).killer, _i == 0 ? KILLER_RUNTIME : KILLER_NONE);
}

START_TEST(death_that_the_runtime_contradicts_is_left_out) {
    see_exit(MAIN_PID, _i, (SightedExit){.status = SIGSEGV});
    ck_assert_uint_eq(death_of(INSTANCE_EXITED, 1).usec, 0);
}

START_TEST(in_a_shared_namespace_an_exec_is_not_the_container) {
    SightedExit of_exec = {.start_nsec = 2 * USEC_PER_SEC * NSEC_PER_USEC, .status = SIGSEGV};

    see_exit(MAIN_PID, false, (SightedExit){.status = EXITED_WITH(139)});
    for (uint32_t pid = MAIN_PID + 1; pid < MAIN_PID + 20; pid++) {
        see_signal(pid, false, (SightedSignal){SIGKILL, 8, 1, "runc"});
        see_exit(pid, false, of_exec);
    }
    ck_assert_uint_eq(death_of(INSTANCE_RUNNING, 0).usec, 0);

    Death death = death_of(INSTANCE_EXITED, 139);
    ck_assert_int_eq(death.code, 139);
    ck_assert_uint_eq(death.signal, 0);
    ck_assert_int_eq(death.killer, KILLER_NONE);
}

/* An old child is killed after the main process has exited, and a helper has a PID namespace of its own. */
START_TEST(under_host_pid_only_the_main_process_counts) {
    Instance instance = {
        .id = (char *)ID, .state = INSTANCE_RUNNING, .started_usec = clock_from_monotonic(USEC_PER_SEC)};

    see_exit(MAIN_PID + 1, true, (SightedExit){.start_nsec = 2000, .status = SIGKILL});
    witness_annotate(&witness, &instance, PID_NAMESPACE_NODE);
    ck_assert_uint_eq(instance.death.usec, 0);

    see_exit(MAIN_PID, false, (SightedExit){.start_nsec = 1000, .status = EXITED_WITH(137)});
    now += USEC_PER_MSEC;
    see_exit(MAIN_PID + 2, false, (SightedExit){.start_nsec = 3000, .status = SIGKILL});
    instance.state = INSTANCE_EXITED;
    instance.exit_code = 137;
    instance.exited_usec = clock_from_monotonic(now) + USEC_PER_SEC;
    witness_annotate(&witness, &instance, PID_NAMESPACE_NODE);
    ck_assert(instance.death.usec != 0 && instance.death.signal == 0);
}

START_TEST(forgotten_signal_is_known_to_be_missing) {
    Instance instance = {.id = (char *)ID};

    see_signal(MAIN_PID, true, (SightedSignal){SIGTERM, 8, 1, "runc"});
    for (unsigned i = 0; i < 2 * WITNESS_CONTAINERS_MAX; i++) {
        Sighting sighting = sighting_of(SIGHTING_EXIT, i, true);

        (void)snprintf(sighting.cgroups[0].name, SIGHTING_NAME_SIZE, "%064x", i);
        ck_assert_ptr_nonnull(witness_note(&witness, &sighting));
    }
    ck_assert_uint_eq(witness.n_testimonies, WITNESS_CONTAINERS_MAX);
    ck_assert_uint_eq(witness.since_usec, now);
    witness_annotate(&witness, &instance, PID_NAMESPACE_CONTAINER);
    ck_assert_uint_ne(instance.signalled_usec, 0);
}

int main(void) {
    TCase *tests = tcase_create("witness");

    tcase_add_checked_fixture(tests, start, stop);
    tcase_add_loop_test(tests, signal_and_sender, 0, ELEMENTSOF(ends));
    tcase_add_test(tests, signal_that_was_survived_names_no_sender);
    tcase_add_loop_test(tests, runtime_is_not_blamed_long_after_its_signal, 0, 2);
    tcase_add_loop_test(tests, death_that_the_runtime_contradicts_is_left_out, 0, 2);
    tcase_add_test(tests, in_a_shared_namespace_an_exec_is_not_the_container);
    tcase_add_test(tests, under_host_pid_only_the_main_process_counts);
    tcase_add_test(tests, forgotten_signal_is_known_to_be_missing);
    return scratch_run("witness", tests);
}
