#include "agent/cli/doctor/doctor.h"

#include <libgen.h>
#include <linux/capability.h>
#include <sys/statvfs.h>

#include "agent/base/file.h"
#include "agent/config/discover.h"
#include "agent/config/unit.h"

#define STATE_FREE_MIN MIB

typedef struct Capability {
    unsigned number;
    const char *name;
} Capability;

static const Capability for_ebpf[] = {{CAP_BPF, "CAP_BPF"}, {CAP_PERFMON, "CAP_PERFMON"}};
static const Capability for_recycling[] = {
    {CAP_CHOWN, "CAP_CHOWN"},   {CAP_DAC_OVERRIDE, "CAP_DAC_OVERRIDE"},
    {CAP_FOWNER, "CAP_FOWNER"}, {CAP_FSETID, "CAP_FSETID"},
    {CAP_KILL, "CAP_KILL"},     {CAP_SYS_PTRACE, "CAP_SYS_PTRACE"},
};

static bool has_capability(const Unit *unit, unsigned number) {
    return unit->capabilities >> number & 1U;
}

static bool check_group(Doctor *doctor, const Unit *unit, const Capability *group, size_t n, const char *purpose) {
    _cleanup_free_ char *missing = NULL;

    FOREACH(capability, group, n)
        if (!has_capability(unit, capability->number))
            string_extend(&missing, " ", "%s", capability->name);
    if (!missing)
        return true;

    _cleanup_free_ char *remedy =
        xasprintf("Add CapabilityBoundingSet=%s with `systemctl edit podmend`, and restart it.", missing);
    doctor_note(doctor, "capabilities", FINDING_FAILED, remedy, "%s lacks %s, which it needs %s",
                unit->pid > 0 ? "the daemon" : "podmend.service", missing, purpose);
    return false;
}

static void check_capabilities(Doctor *doctor, const Unit *unit) {
    bool sees = has_capability(unit, CAP_SYS_ADMIN) ||
                check_group(doctor, unit, for_ebpf, ELEMENTSOF(for_ebpf), "to see OOM kills with eBPF");
    bool recycles = check_group(doctor, unit, for_recycling, ELEMENTSOF(for_recycling), "to recycle pods");

    if (sees && recycles)
        doctor_note(doctor, "capabilities", FINDING_OK, NULL, "%s has all that it needs",
                    unit->pid > 0 ? "the daemon" : "podmend.service");
}

static void check_writable(Doctor *doctor, const Unit *unit, const char *check, Finding otherwise, const char *path) {
    _cleanup_free_ char *remedy =
        xasprintf("Add ReadWritePaths=%s with `systemctl edit podmend`, and restart it. The daemon has a /tmp of its "
                  "own, and a directory that is made later counts only after a restart.",
                  path);

    if (access(path, W_OK) < 0)
        doctor_note(doctor, check, otherwise, "Make the directory, on a file system that is writable.", "%s: %s", path,
                    strerror(errno));
    else if (!unit_can_write(unit, path))
        doctor_note(doctor, check, otherwise, remedy, "the unit's sandbox keeps the daemon from writing to %s", path);
    else
        doctor_note(doctor, check, FINDING_OK, NULL, "%s is writable", path);
}

static void check_state(Doctor *doctor, const Unit *unit) {
    struct statvfs filesystem;
    int r = statvfs(STATE_DIR, &filesystem);

    if (r < 0 && errno == ENOENT && unit->pid == 0)
        doctor_note(doctor, "state", FINDING_OK, NULL, "systemd will make " STATE_DIR " at the first start");
    else if (r == 0 && ((filesystem.f_blocks > 0 && filesystem.f_bfree * filesystem.f_frsize < STATE_FREE_MIN) ||
                        (filesystem.f_files > 0 && filesystem.f_ffree == 0)))
        doctor_note(doctor, "state", FINDING_FAILED, "Free some space. Actions wait until they can be recorded.",
                    "the file system of " STATE_DIR " is full");
    else
        check_writable(doctor, unit, "state", FINDING_FAILED, STATE_DIR);
}

/* Only a request can start a recycle. */
static bool allows_requests(const Config *config) {
    FOREACH(section, config->sections, config->n_sections)
        FOREACH(assignment, section->assignments, section->n_assignments)
            if (assignment->key == KEY_ALLOW_ANNOTATIONS && *assignment->value && boolean_parse(assignment->value) != 0)
                return true;
    return false;
}

static void check_kubelets_directory(Doctor *doctor, const Unit *unit, const char *check, Finding otherwise,
                                     const char *path) {
    if (unit->pid == 0 && strv_contains(&unit->pre_start_words, "prepare") && access(path, W_OK) == 0)
        doctor_note(doctor, check, FINDING_OK, NULL, "%s is made writable when the daemon starts", path);
    else
        check_writable(doctor, unit, check, otherwise, path);
}

static void check_kubelet_root(Doctor *doctor, const Unit *unit) {
    const Config *config = doctor->config;
    const char *root = discover_kubelet_root(config);
    _cleanup_free_ char *pods = xasprintf("%s/pods", root);

    if (access(pods, F_OK) < 0)
        doctor_note(doctor, "kubelet-root",
                    allows_requests(config) || config->hold_labels ? FINDING_FAILED : FINDING_WARNING,
                    "Set KubeletRoot= to the kubelet's --root-dir. Recycling and label holds need it.", "%s: %s", pods,
                    strerror(errno));
    else
        check_kubelets_directory(doctor, unit, "kubelet-root",
                                 allows_requests(config) ? FINDING_FAILED : FINDING_WARNING, root);
}

static void check_pod_logs(Doctor *doctor, const Unit *unit) {
    const char *path = discover_pod_logs(doctor->config);

    if (access(path, F_OK) == 0)
        check_kubelets_directory(doctor, unit, "pod-logs", FINDING_WARNING, path);
}

static void check_metrics_file(Doctor *doctor, const Unit *unit) {
    _cleanup_free_ char *path = xstrdup(doctor->config->metrics_file);

    if (path)
        check_writable(doctor, unit, "metrics-file", FINDING_FAILED, dirname(path));
}

void doctor_check_unit(Doctor *doctor) {
    _cleanup_(unit_done) Unit unit = {0};
    Error error;
    int r = unit_read("podmend.service", &unit, &error);

    if (r == -ENOENT)
        doctor_note(doctor, "capabilities", FINDING_FAILED,
                    "Install the package, or unmask the unit, and run `systemctl daemon-reload`.", "%s", error.message);
    else if (r < 0)
        doctor_note(doctor, "capabilities", FINDING_WARNING,
                    "Start D-Bus. The directories below are checked without the unit's sandbox.", "%s", error.message);
    else
        check_capabilities(doctor, &unit);

    check_state(doctor, &unit);
    check_kubelet_root(doctor, &unit);
    check_pod_logs(doctor, &unit);
    check_metrics_file(doctor, &unit);
}
