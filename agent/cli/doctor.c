#include "agent/cli/doctor.h"

#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

#include "agent/base/loop.h"
#include "agent/cli/client.h"
#include "agent/cli/verbs.h"
#include "agent/config/discover.h"
#include "agent/kernel/kernel.h"
#include "agent/runtime/probe.h"

#define DETAIL_MAX (2 * KIB)

void doctor_note(Doctor *doctor, const char *check, Finding finding, const char *remedy, const char *format, ...) {
    static const char *const words[] = {"ok", "warning", "failed"};
    cJSON *item = json_append_object(doctor->checks);
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *raw = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *detail = text_escape(raw, DETAIL_MAX), *mend = remedy ? text_escape(remedy, DETAIL_MAX) : NULL;
    json_add_string(item, "name", check);
    json_add_string(item, "result", words[finding]);
    json_add_string(item, "detail", detail);
    json_add_string(item, "remedy", mend);
    doctor->failed |= finding == FINDING_FAILED;
    if (doctor->as_json)
        return;

    printf("%-8s %-15s %s\n", finding == FINDING_FAILED ? "FAILED" : words[finding], check, detail);
    if (mend)
        printf("%-24s %s\n", "", mend);
    (void)fflush(stdout); /* the next check may wait for a time-out */
}

static Config *check_configuration(Doctor *doctor) {
    Config *config = NULL;
    Error error;

    if (config_load(NULL, &config, &error) < 0) {
        doctor_note(doctor, "configuration", FINDING_FAILED, "Fix that line. The checks below use the defaults.", "%s",
                    error.message);
        return config_new();
    }
    doctor_note(doctor, "configuration", FINDING_OK, NULL, "files: %zu, [Policy] sections: %zu", config->files.n,
                config->n_sections);
    return config;
}

static void check_runtime(Doctor *doctor) {
    const char *socket = discover_runtime_endpoint(doctor->config);
    _cleanup_free_ char *version = NULL;
    Error error;

    if (access(socket, F_OK) < 0)
        error_format(&error, "%s", strerror(errno));
    else if (probe_runtime_version(socket, DOCTOR_TIMEOUT_USEC, &version, &error) >= 0) {
        doctor_note(doctor, "runtime", FINDING_OK, NULL, "%s at %s", version, socket);
        return;
    }
    doctor_note(
        doctor, "runtime", FINDING_FAILED,
        "Start the runtime with CRI enabled, or set RuntimeEndpoint= to the kubelet's containerRuntimeEndpoint.",
        "no CRI runtime answers at %s: %s", socket, error.message);
}

static void check_ebpf(Doctor *doctor) {
    Kernel *kernel = kernel_new(&(KernelHandlers){0}); /* it is freed before the loop runs */
    const char *reason = kernel_fallback_reason(kernel);

    if (reason)
        doctor_note(doctor, "ebpf", FINDING_WARNING,
                    "OOM kills are read from the cgroups' counters: later, and without the process. Exits come "
                    "without their signal, sender and memory. eBPF needs Linux 5.8 or later, built with "
                    "CONFIG_DEBUG_INFO_BTF and CONFIG_BPF_EVENTS, and not in lockdown mode \"confidentiality\".",
                    "%s", reason);
    else
        doctor_note(doctor, "ebpf", FINDING_OK, NULL, "the kernel takes the probes for OOM kills, exits and signals");
    kernel_free(kernel);
}

/* The other checks run outside the unit's sandbox and environment, so only the daemon knows what works inside. */
static void check_daemon(Doctor *doctor) {
    _cleanup_json_ cJSON *status = NULL;
    bool all_up = true;
    Error error;
    int r = client_ask("status", &status, &error);

    if (r < 0) {
        doctor_note(doctor, "daemon", r == -ESRCH ? FINDING_WARNING : FINDING_FAILED,
                    r == -ESRCH ? "Start it: systemctl enable --now podmend" : "See journalctl -u podmend", "%s",
                    error.message);
        return;
    }
    JSON_FOREACH(source, json_get(status, "sources")) {
        const char *name = string_or(source->string, client_text(source, "name"));

        if (json_true(source, "up"))
            continue;
        all_up = false;
        doctor_note(doctor, "daemon", FINDING_WARNING,
                    "It keeps trying. If all else passes, look at the unit's sandbox and environment: systemctl cat "
                    "podmend",
                    "its source \"%s\" is down: %s", name, string_or(json_string(source, "detail"), "not there yet"));
    }
    if (all_up)
        doctor_note(doctor, "daemon", FINDING_OK, NULL, "it runs, and all of its sources are up");
}

int verb_doctor(int argc, char **argv) {
    _cleanup_json_ cJSON *report = cJSON_CreateObject();
    Doctor doctor = {.checks = cJSON_AddArrayToObject(report, "checks")};

    if (!client_parse_arguments(argc, argv, &doctor.as_json, NULL))
        return EX_USAGE;
    if (geteuid() != 0)
        return client_fail(&(Error){"doctor tries what the daemon does, so it must run as root"}, EX_NOPERM);

    _cleanup_(config_freep) Config *config = check_configuration(&doctor);
    doctor.config = config;
    check_runtime(&doctor);
    doctor_check_api(&doctor);
    check_ebpf(&doctor);
    doctor_check_unit(&doctor);
    if (config->hold_labels)
        doctor_check_hold(&doctor);
    check_daemon(&doctor);
    loop_free();

    cJSON_AddBoolToObject(report, "ok", !doctor.failed);
    if (doctor.as_json)
        client_print_json(report);
    return doctor.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
