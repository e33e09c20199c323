#include "agent/config/kubelet-process.h"

#include <systemd/sd-login.h>

#include "agent/base/cgroup.h"
#include "agent/base/file.h"
#include "agent/base/socket.h"
#include "agent/config/layout.h"
#include "basic/text.h"
#include "policy/model/death.h"

#define PROC_FILE_MAX (256 * KIB)
/* In /proc/PID/stat, counted from the end of the name. */
#define START_TIME_FIELD 20

/* NULL where the process is gone. ret_size may be NULL. */
static char *process_read(pid_t pid, const char *name, size_t *ret_size) {
    _cleanup_free_ char *path = xasprintf("/proc/%d/%s", pid, name);
    char *text = NULL;

    (void)file_read(path, PROC_FILE_MAX, &text, ret_size, &(Error){0});
    return text;
}

static uint64_t process_start_ticks(pid_t pid) {
    _cleanup_free_ char *stat = process_read(pid, "stat", NULL);
    const char *field = stat ? strrchr(stat, ')') : NULL;

    for (unsigned i = 0; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

static Strv process_arguments(pid_t pid) {
    size_t size = 0;
    _cleanup_free_ char *text = process_read(pid, "cmdline", &size);
    Strv arguments = {0};

    for (size_t i = 0; i < size; i += strlen(text + i) + 1)
        strv_push(&arguments, text + i);
    return arguments;
}

/* NSpid has a number for each PID namespace from ours down to the process's. */
static bool shares_our_pids(pid_t pid) {
    _cleanup_free_ char *status = process_read(pid, "status", NULL), *line = xasprintf("\nNSpid:\t%d\n", pid);

    return status && strstr(status, line);
}

/* A container with hostPID still has a cgroup of its own. */
static bool is_outside_containers(pid_t pid) {
    _cleanup_free_ char *cgroups = process_read(pid, "cgroup", NULL);
    char id[CONTAINER_ID_LENGTH + 1];

    for (char *rest = cgroups; rest;) {
        const char *name = strsep(&rest, "/\n");

        if (strstr(name, "kubepods") || cgroup_name_to_id(name, id))
            return false;
    }
    return cgroups && shares_our_pids(pid);
}

pid_t kubelet_process_at(const char *root) {
    _cleanup_free_ char *socket = xasprintf("%s/pod-resources/kubelet.sock", root);

    return socket_server_pid(socket);
}

/* k3s hides its arguments once it runs, and can take --data-dir from a file too. But it runs from
 * DATA_DIR/data/HASH/bin/. */
static char *find_k3s_kubeconfig(pid_t pid, const Strv *arguments) {
    _cleanup_free_ char *link = xasprintf("/proc/%d/exe", pid), *program = link_read(link);
    const char *directory = kubelet_flag(arguments, "data-dir");

    for (char *data = program; !directory && data && (data = strstr(data, "/data/")); data++)
        if (startswith(data + strlen("/data/") + strcspn(data + strlen("/data/"), "/"), "/bin/k3s")) {
            *data = '\0';
            directory = program;
        }
    return directory && *directory == '/' ? xasprintf("%s/agent/kubelet.kubeconfig", directory) : NULL;
}

static bool examine(pid_t pid, KubeletFacts *facts) {
    _cleanup_free_ char *name = process_read(pid, "comm", NULL);
    const Layout *built_in = layout_of_program(name);

    if (!program_is_kubelet(name) || !is_outside_containers(pid))
        return false;

    _cleanup_(strv_done) Strv arguments = process_arguments(pid);
    const char *root =
        string_or(kubelet_flag(&arguments, "root-dir"), built_in ? built_in->root : KUBELET_DEFAULT_ROOT);
    if (*root != '/' || kubelet_process_at(root) != pid)
        return false;

    *facts = (KubeletFacts){
        .pid = pid,
        .start_ticks = process_start_ticks(pid),
        .program = xstrdup(text_strip(name)),
        .root = xstrdup(root),
    };
    (void)sd_pid_get_unit(pid, &facts->unit);
    if (startswith(name, "k3s"))
        facts->kubeconfig = find_k3s_kubeconfig(pid, &arguments);
    kubelet_facts_read(facts, &arguments);
    return true;
}

bool kubelet_process_find(KubeletFacts *facts) {
    _cleanup_(strv_done) Strv names = {0};
    int64_t pid = 0;

    (void)directory_list("/proc", &names, &(Error){0});
    FOREACH(name, names.items, names.n)
        if (text_to_int64(*name, &pid) && examine((pid_t)pid, facts))
            return true;
    return false;
}

bool kubelet_process_is_running(const KubeletFacts *facts) {
    return facts->pid > 0 && process_start_ticks(facts->pid) == facts->start_ticks;
}
