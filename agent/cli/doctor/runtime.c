/* The kubelet that was found, and whether the runtime is that kubelet's. */
#include "agent/cli/doctor/doctor.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/config/discover.h"
#include "agent/runtime/probe.h"

#define ENDPOINT_REMEDY "Set RuntimeEndpoint= to the kubelet's containerRuntimeEndpoint, or leave it out."

void doctor_check_kubelet(Doctor *doctor) {
    const KubeletFacts *kubelet = &doctor->config->kubelet;

    if (kubelet->pid > 0)
        doctor_note(doctor, "kubelet", FINDING_OK, NULL, "%s, process %d%s%s", kubelet->program, kubelet->pid,
                    kubelet->unit ? " in " : "", string_or(kubelet->unit, ""));
    else
        doctor_note(doctor, "kubelet", FINDING_WARNING,
                    "Start the kubelet. For one that runs in a container, set Kubeconfig=, RuntimeEndpoint= and "
                    "KubeletRoot= unless the paths below are right.",
                    "no running kubelet is found, so the paths are %s",
                    kubelet->program ? "those that it had last" : "the usual ones");
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Asked after the statuses were read, so a container that ran then has a record, unless it has been restarted. */
static bool knows_none(const char *socket, const Strv *running_ids) {
    _cleanup_(strv_done) Strv ids = {0};

    if (running_ids->n == 0 || probe_container_ids(socket, DOCTOR_TIMEOUT_USEC, &ids, &(Error){0}) < 0)
        return false;
    FOREACH(id, running_ids->items, running_ids->n)
        if (strv_contains(&ids, *id))
            return false;
    return true;
}

static void check_match(Doctor *doctor, const char *socket, const char *version) {
    const KubeletFacts *kubelet = &doctor->config->kubelet;
    _cleanup_free_ char *name = xstrndup(version, strcspn(version, " "));
    const char *kubelets = kubelet->pid > 0 ? kubelet->runtime_endpoint : NULL;

    if (doctor->node_runtime && !streq(doctor->node_runtime, name))
        doctor_note(doctor, "runtime", FINDING_FAILED, ENDPOINT_REMEDY, "%s is %s, but the kubelet uses %s", socket,
                    version, doctor->node_runtime);
    else if (knows_none(socket, &doctor->running_ids))
        doctor_note(doctor, "runtime", FINDING_FAILED, ENDPOINT_REMEDY, "%s at %s knows none of the pods' containers",
                    version, socket);
    /* It may be a proxy. Only pods can tell. */
    else if (doctor->running_ids.n == 0 && kubelets && !is_same_file(socket, kubelets))
        doctor_note(doctor, "runtime", FINDING_WARNING, ENDPOINT_REMEDY, "%s at %s, but the kubelet uses %s", version,
                    socket, kubelets);
    else
        doctor_note(doctor, "runtime", FINDING_OK, NULL, "%s at %s", version, socket);
}

void doctor_check_runtime(Doctor *doctor) {
    const char *socket = discover_runtime_endpoint(doctor->config);
    _cleanup_free_ char *version = NULL;
    Error error;

    if (access(socket, F_OK) < 0)
        error_format(&error, "%s", strerror(errno));
    else if (probe_runtime_version(socket, DOCTOR_TIMEOUT_USEC, &version, &error) >= 0) {
        check_match(doctor, socket, version);
        return;
    }
    doctor_note(
        doctor, "runtime", FINDING_FAILED,
        "Start the runtime with CRI enabled, or set RuntimeEndpoint= to the kubelet's containerRuntimeEndpoint.",
        "no CRI runtime answers at %s: %s", socket, error.message);
}
