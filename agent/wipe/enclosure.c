#include "agent/wipe/enclosure.h"

#include "agent/base/cgroup.h"

#define SANDBOXED ", as under a sandboxed runtime"

/* These two return 1 or 0, or a negative errno. A cgroup that has gone is empty. */
static int has_members(const char *path) {
    char start[2];

    int r = cgroup_read(path, "cgroup.procs", start, sizeof(start));
    if (r == -ENOENT || r == -ENODEV)
        return 0;
    return r < 0 ? r : !isempty(start);
}

static int is_populated(const char *path) {
    _cleanup_(strv_done) Strv paths = {0};
    uint64_t populated = 0;

    /* Only v2 answers for the whole subtree. */
    if (cgroup_read_number(path, "cgroup.events", "populated", &populated) == 0)
        return populated != 0;

    int r = cgroup_list_tree(path, &paths);
    for (size_t i = 0; r == 0 && i < paths.n; i++)
        r = has_members(paths.items[i]);
    return r;
}

/* Only the containers and the sandbox are killed. CRI-O's monitors are no tenant's, and end with their containers. */
static int check_no_strays(const char *path, bool *ret_has_processes, Error *error) {
    _cleanup_(strv_done) Strv names = {0};
    char id[CONTAINER_ID_LENGTH + 1];
    bool has_processes = false;

    int r = has_members(path);
    if (r > 0)
        return error_set(error, -EREMOTE, "it has processes outside its containers' cgroups" SANDBOXED);
    if (r == 0)
        r = cgroup_children(path, &names);

    for (size_t i = 0; i < names.n && r >= 0; i++) {
        const char *name = names.items[i];
        _cleanup_free_ char *child = xasprintf("%s/%s", path, name);

        r = startswith(name, "crio-conmon-") ? 0 : is_populated(child);
        if (r > 0 && !cgroup_name_to_id(name, id))
            return error_set(error, -EREMOTE, "it has processes outside its containers' cgroups, in %s" SANDBOXED,
                             name);
        has_processes |= r > 0;
    }
    if (r < 0)
        return error_set(error, r, "cannot list the processes in %s: %s", path, strerror(-r));

    *ret_has_processes = has_processes;
    return 0;
}

int enclosure_check(const char *path, const RuntimeView *view, Error *error) {
    bool has_processes = false;

    int r = check_no_strays(path, &has_processes, error);
    if (r < 0)
        return r;

    FOREACH(instance, view->instances, view->n_instances) {
        if (instance->state != INSTANCE_RUNNING)
            continue;

        _cleanup_free_ char *own = cgroup_find_container(path, instance->id);
        if (!own)
            return error_set(error, -EAGAIN, "container %s has no cgroup within the pod's", instance->name);
        /* One empty cgroup proves nothing: its container may have exited a moment ago. */
        if (!has_processes)
            return error_set(error, -EAGAIN, "container %s runs, but the pod's cgroup has no process" SANDBOXED,
                             instance->name);
    }
    return 0;
}
