/* What is taken from the kubelet's and the runtime's logs. The run has lasted from second 10 to second 40. */
#include "agent/runtime/node-log.h"
#include "test/unit/support/scratch.h"

#define AT(second) "I1231 10:00:" #second ".000000      77 file.go:1] "
#define FAILED(type, container)                                                                          \
    "\"Probe failed\" probeType=\"" type "\" pod=\"shop/web\" podUID=\"uid\" containerName=\"" container \
    "\" probeResult=\"failure\" output="
#define UNHEALTHY(probe) "\"SyncLoop (probe)\" probe=\"" probe "\" status=\"unhealthy\" pod=\"shop/web\""

static const NodeLogQuery query = {.namespace = "shop",
                                   .pod = "web",
                                   .uid = "uid",
                                   .container = "app",
                                   .id = "id",
                                   .since_usec = USEC_PER_DAY + 10 * USEC_PER_SEC,
                                   .exited_usec = USEC_PER_DAY + 40 * USEC_PER_SEC};

static const struct {
    const char *lines[5]; /* oldest first */
    ProbeKind probe;
    const char *output;
} logs[] = {
    {{AT(30) FAILED("Liveness", "app") "\"old\"", AT(32) FAILED("Liveness", "app") "\"Get \\\"/\\\": EOF\"",
      AT(32) UNHEALTHY("liveness")},
     PROBE_KIND_LIVENESS,
     "Get \"/\": EOF"},
    {{AT(32) FAILED("Startup", "app") "<", "\tno", "\t\033[2Jdb", " >", AT(32) UNHEALTHY("startup")},
     PROBE_KIND_STARTUP,
     "no \\x1b[2Jdb"},
    {{AT(39) FAILED("Liveness", "app") "\"x\"", AT(41) UNHEALTHY("liveness")}, PROBE_KIND_LIVENESS, "x"},
    {{AT(39) "\"Failed to execute PostStartHook\" err=\"command 'a' exited with 3: -pHUNTER2\" containerID=\"id\""},
     PROBE_KIND_NONE,
     "exit code 3"},
    {{AT(41) "\"Failed to execute PostStartHook\" err=\"command 'a' exited with 137: \" containerID=\"id\""},
     PROBE_KIND_NONE,
     NULL},
    /* Below the threshold; another container; readiness; the run before; after the exit; a startup probe's first state.
     */
    {{AT(32) FAILED("Liveness", "app") "\"x\""}, PROBE_KIND_NONE, NULL},
    {{AT(32) FAILED("Liveness", "other") "\"x\"", AT(32) UNHEALTHY("liveness")}, PROBE_KIND_NONE, NULL},
    {{AT(32) FAILED("Readiness", "app") "\"x\"", AT(32) UNHEALTHY("liveness")}, PROBE_KIND_NONE, NULL},
    {{AT(08) FAILED("Liveness", "app") "\"x\"", AT(08) UNHEALTHY("liveness")}, PROBE_KIND_NONE, NULL},
    {{AT(41) FAILED("Liveness", "app") "\"x\"", AT(41) UNHEALTHY("liveness")}, PROBE_KIND_NONE, NULL},
    {{AT(11) UNHEALTHY("startup"), AT(12) FAILED("Startup", "app") "\"x\""}, PROBE_KIND_NONE, NULL},
    /* Another pod's probe prints what the kubelet would. */
    {{AT(32) "\"Probe failed\" podUID=\"other\" output=<", "\t" AT(32) FAILED("Liveness", "app") "\"x\"",
      "\t" AT(32) UNHEALTHY("liveness"), " >", AT(33) UNHEALTHY("liveness")},
     PROBE_KIND_NONE,
     NULL},
};

/* journald has been slow, and dates them all after the exit. */
START_TEST(probe_is_named_only_on_the_kubelets_verdict) {
    _cleanup_(node_log_reader_done) NodeLogReader reader = {.query = &query};

    for (size_t n = ELEMENTSOF(logs[_i].lines); n-- > 0;)
        if (logs[_i].lines[n])
            node_log_read_kubelet(&reader, logs[_i].lines[n], USEC_PER_DAY + 45 * USEC_PER_SEC);
    ck_assert_int_eq(reader.end.failed_probe, logs[_i].probe);
    ck_assert_pstr_eq(reader.end.output, logs[_i].output);
}

static const struct {
    const char *line;
    bool is_stop;
} runtime_lines[] = {
    {"time=\"x\" level=info msg=\"StopContainer for \\\"id\\\" with timeout 0 (s)\"", true},
    {"time=\"x\" level=info msg=\"Stopping container: id (timeout: 30s)\" name=/runtime.v1", true},
    {"time=\"x\" level=info msg=\"StopContainer for \\\"other\\\" with timeout 0 (s)\"", false},
    {"time=\"x\" level=info msg=\"StartContainer for \\\"id\\\"\"", false},
};

START_TEST(runtime_tells_of_a_stop) {
    _cleanup_(node_log_reader_done) NodeLogReader reader = {.query = &query};

    node_log_read_runtime(&reader, runtime_lines[_i].line, query.exited_usec + USEC_PER_SEC);
    ck_assert(!reader.end.was_asked_to_stop);
    node_log_read_runtime(&reader, runtime_lines[_i].line, query.exited_usec);
    ck_assert_int_eq(reader.end.was_asked_to_stop, runtime_lines[_i].is_stop);
}

int main(void) {
    TCase *tests = tcase_create("node-log");

    tcase_add_loop_test(tests, probe_is_named_only_on_the_kubelets_verdict, 0, ELEMENTSOF(logs));
    tcase_add_loop_test(tests, runtime_tells_of_a_stop, 0, ELEMENTSOF(runtime_lines));
    return scratch_run("node-log", tests);
}
