#include "agent/wipe/start-hold.h"

#include "agent/base/cgroup.h"
#include "agent/wipe/freezer.h"

/* The runtime makes a container's cgroup before its first process, and tells of it only after the start. */
static int check_is_idle(const char *path, const RuntimeView *view, Error *error) {
    _cleanup_(strv_done) Strv names = {0};
    char id[CONTAINER_ID_LENGTH + 1];

    int r = cgroup_children(path, &names);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %s", path, strerror(-r));

    FOREACH(name, names.items, names.n) {
        if (!cgroup_name_to_id(*name, id) || streq(id, view->sandbox_id))
            continue;

        const Instance *instance = runtime_view_find(view, id);
        if (!instance || instance->state != INSTANCE_EXITED)
            return error_set(error, -EBUSY, "container %s runs or is starting", id);
    }
    return 0;
}

int start_hold_begin(const char *runtime_uid, const RuntimeView *view, Error *error) {
    _cleanup_free_ char *path = cgroup_find_pod(cgroup_freezer_root(), runtime_uid);

    if (!path)
        return error_set(error, -ENOENT, "it has no cgroup under %s", cgroup_freezer_root());

    int r = check_is_idle(path, view, error);
    if (r < 0)
        return r;
    r = freezer_request(path, true);
    if (r < 0)
        return error_set(error, r, "cannot freeze %s: %s", path, strerror(-r));

    /* A start may have come in between. */
    r = check_is_idle(path, view, error);
    if (r < 0)
        (void)freezer_request(path, false);
    return r;
}

int start_hold_end(const char *runtime_uid, Error *error) {
    _cleanup_free_ char *path = cgroup_find_pod(cgroup_freezer_root(), runtime_uid);

    return path && freezer_is_requested(path) ? freezer_thaw(path, error) : 0;
}
