/* Usage: podmend-sim [--properties] [FIRST [COUNT]]. A single seed is traced. */
#include <stdio.h>

#include "basic/text.h"
#include "test/sim/sim.h"

#define DEFAULT_SEEDS 300
#define DEFAULT_PROPERTY_SEEDS 100
#define FAULTS_USEC (6 * USEC_PER_MINUTE)
#define CALM_MAX_USEC USEC_PER_HOUR
#define QUIET_USEC SECONDS(30)

Sim sim;
Tally tally;
bool checks_properties;
static bool tracing;

uint64_t below(uint64_t n) {
    sim.random = sim.random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (sim.random >> 33) % n;
}

bool one_in(uint64_t n) {
    return below(n) == 0;
}

bool every(unsigned seconds) {
    return !sim.calm && seconds > 0 && one_in(SECONDS(seconds) / TICK_USEC);
}

const char *pick(const char *const *choices, size_t n) {
    return choices[below(n)];
}

usec_t after_latency(void) {
    return sim.now + TICK_USEC * below(one_in(8) ? LATENCY_MAX_USEC / TICK_USEC : 2);
}

void name_format(Name name, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(name, sizeof(Name), format, arguments);
    va_end(arguments);
}

static double elapsed(void) {
    return (double)(sim.now - sim.born_usec) / USEC_PER_SEC;
}

void trace(const char *uid, const char *format, ...) {
    va_list arguments;

    if (!tracing)
        return;
    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);
    printf("%8.2f %-5s %s\n", elapsed(), string_or(uid, "node"), text);
}

void require(bool holds, const SimPod *pod, const char *promise) {
    if (holds)
        return;
    printf("FAILED: seed %" PRIu64 ", %s at %.2f s: %s\nTrace it with: podmend-sim %s%" PRIu64 "\n", sim.seed,
           pod ? pod->uid : "node", elapsed(), promise, checks_properties ? "--properties " : "", sim.seed);
    (void)fflush(stdout);
    _Exit(EXIT_FAILURE);
}

static void tick(void) {
    sim.now += TICK_USEC;
    sim.wall += TICK_USEC;
    faults_tick();
    cluster_tick();
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->pod) {
            runtime_tick(slot);
            kubelet_tick(slot);
            witness_tick(slot);
            guards_tick(slot);
            blame_tick(slot->pod);
        }
    agent_tick();
    FOREACH(slot, sim.slots + 0, N_SLOTS)
        if (slot->pod) {
            check_deadline_is_met(slot);
            check_owed_restarts(slot->pod);
        }
}

/* Once the faults stop, all that is owed gets done, and then the agent falls silent. */
static void run_until_settled(void) {
    usec_t end = sim.now + CALM_MAX_USEC;

    trace(NULL, "the faults stop");
    sim.calm = true;
    for (sim.busy_usec = sim.now; sim.now < sim.busy_usec + QUIET_USEC;) {
        for (usec_t until = sim.now + SECONDS(5); sim.now < until;)
            tick();
        FOREACH(slot, sim.slots + 0, N_SLOTS) {
            const char *debt = liveness_debt(slot);

            require(!debt || sim.now < end, slot->pod, debt);
            if (debt)
                sim.busy_usec = sim.now;
        }
        require(sim.now < end, NULL, "the agent falls silent on a quiet node");
    }
}

static void run_seed(uint64_t seed) {
    sim = (Sim){.seed = seed, .random = string_hash("podmend") * (seed + 1), .wall = 20000 * USEC_PER_DAY};
    sim.now = sim.born_usec = one_in(2) ? SECONDS(20) : USEC_PER_DAY;
    sim.has_ebpf = !one_in(3);
    cluster_init();
    disk_format();
    while (sim.now < sim.born_usec + FAULTS_USEC)
        tick();
    run_until_settled();
    agent_kill();
    cluster_done();
}

int main(int argc, char **argv) {
    checks_properties = argc > 1 && streq(argv[1], "--properties");
    argc -= checks_properties;
    argv += checks_properties;

    int64_t usual = checks_properties ? DEFAULT_PROPERTY_SEEDS : DEFAULT_SEEDS;
    int64_t first = 1, count = argc == 2 ? 1 : usual;
    if (argc > 3 || (argc > 1 && !text_to_int64(argv[1], &first)) || (argc > 2 && !text_to_int64(argv[2], &count)) ||
        first < 0 || count < 1) {
        (void)fputs("Usage: podmend-sim [--properties] [FIRST-SEED [COUNT]]\n", stderr);
        return 2;
    }

    tracing = argc == 2;
    for (uint64_t n = 0; n < (uint64_t)count; n++)
        run_seed((uint64_t)first + n);
    if (count >= usual && !(checks_properties ? every_property_was_at_stake() : everything_occurred()))
        return EXIT_FAILURE;
    printf("Every promise %sheld for %" PRIi64 " seeds.\n", checks_properties ? "and property " : "", count);
    return EXIT_SUCCESS;
}
