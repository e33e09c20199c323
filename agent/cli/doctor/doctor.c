#include "agent/cli/doctor/doctor.h"

#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "agent/cli/client.h"
#include "agent/cli/verbs.h"
#include "agent/config/discover.h"
#include "agent/kernel/kernel.h"
#include "agent/store/last-config.h"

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
    Config *config = config_load_or_fall_back(NULL, STATE_DIR);

    if (config->refusal) {
        doctor_note(
            doctor, "configuration", FINDING_FAILED,
            config->only_reports
                ? "Fix that line. Until then a daemon that starts only reports."
                : "Fix that line. Until then the daemon and the checks below use the last configuration that loaded.",
            "%s", config->refusal);
        return config;
    }
    doctor_note(doctor, "configuration", FINDING_OK, NULL, "files: %zu, [Policy] sections: %zu", config->files.n,
                config->n_sections);
    return config;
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

int verb_doctor(int argc, char **argv) {
    _cleanup_json_ cJSON *report = cJSON_CreateObject();
    Doctor doctor = {.checks = cJSON_AddArrayToObject(report, "checks")};

    if (!client_parse_arguments(argc, argv, &doctor.as_json, NULL))
        return EX_USAGE;
    if (geteuid() != 0)
        return client_fail(&(Error){"doctor tries what the daemon does, so it must run as root"}, EX_NOPERM);

    _cleanup_(config_freep) Config *config = check_configuration(&doctor);
    discover_kubelet(config);
    doctor.config = config;
    doctor_check_kubelet(&doctor);
    doctor_check_api(&doctor);
    doctor_check_runtime(&doctor);
    check_ebpf(&doctor);
    doctor_check_unit(&doctor);
    if (config->hold_labels)
        doctor_check_hold(&doctor);
    doctor_check_daemon(&doctor);
    free(doctor.node_runtime);
    strv_done(&doctor.running_ids);
    loop_free();

    cJSON_AddBoolToObject(report, "ok", !doctor.failed);
    if (doctor.as_json)
        client_print_json(report);
    return doctor.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
