#include "agent/wipe/freezer.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/base/cgroup.h"
#include "agent/base/loop.h"
#include "basic/text.h"

#define FREEZE_TIMEOUT_USEC (10 * USEC_PER_SEC)

DEFINE_CLEANUP(FILE *, fclose)

int freezer_request(const char *path, bool frozen) {
    if (cgroup_is_v2())
        return cgroup_write(path, "cgroup.freeze", frozen ? "1" : "0");
    return cgroup_write(path, "freezer.state", frozen ? "FROZEN" : "THAWED");
}

bool freezer_is_requested(const char *path) {
    const char *attribute = cgroup_is_v2() ? "cgroup.freeze" : "freezer.self_freezing";
    uint64_t value = 0;

    return cgroup_read_number(path, attribute, NULL, &value) == 0 && value == 1;
}

static bool is_frozen(const char *path) {
    char state[16];
    uint64_t value = 0;

    if (cgroup_is_v2())
        return cgroup_read_number(path, "cgroup.events", "frozen", &value) == 0 && value == 1;
    return cgroup_read(path, "freezer.state", state, sizeof(state)) == 0 && streq(state, "FROZEN\n");
}

/* It waits, because a process that joins the cgroup, such as an exec probe, takes a moment to stop. */
int freezer_check(const char *path, Error *error) {
    usec_t deadline = clock_monotonic() + FREEZE_TIMEOUT_USEC;

    for (unsigned round = 0; freezer_is_requested(path); round++) {
        if (is_frozen(path))
            return 0;
        if (clock_monotonic() > deadline)
            return error_set(error, -ETIMEDOUT, "its processes did not freeze within %" PRIu64 " s",
                             FREEZE_TIMEOUT_USEC / USEC_PER_SEC);
        (void)usleep((useconds_t)usec_doubled(200, round, 20 * USEC_PER_MSEC));
        /* v1 tries each task once per request, and misses one that was about to wait for its vfork() child. */
        if (!cgroup_is_v2() && freezer_is_requested(path))
            (void)freezer_request(path, true);
    }
    return error_set(error, -ECANCELED, "something else thawed it during the wipe");
}

int freezer_freeze(const char *path, Error *error) {
    int r = freezer_request(path, true);

    return r < 0 ? error_set(error, r, "cannot freeze %s: %s", path, strerror(-r)) : freezer_check(path, error);
}

static bool is_gone(int r) {
    return r == -ENOENT || r == -ENODEV;
}

int freezer_thaw(const char *path, Error *error) {
    int r = freezer_request(path, false);

    return r < 0 && !is_gone(r) ? error_set(error, r, "cannot thaw %s: %s", path, strerror(-r)) : 0;
}

/* A frozen process neither forks nor exits, so the list holds. */
static int kill_members(const char *path) {
    _cleanup_free_ char *file = xasprintf("%s/cgroup.procs", path);
    _cleanup_(fclosep) FILE *members = fopen(file, "re");
    char line[32];
    int64_t pid = 0;

    if (!members)
        return -errno;
    while (fgets(line, sizeof(line), members)) {
        /* A process outside our PID namespace is listed as 0, which kill() would take for our own group. */
        if (!text_to_int64(text_strip(line), &pid) || pid <= 1 || pid > INT_MAX)
            return -EREMOTE;
        if (kill((pid_t)pid, SIGKILL) < 0 && errno != ESRCH)
            return -errno;
    }
    return ferror(members) ? -errno : 0;
}

static int kill_tree(const char *path) {
    _cleanup_(strv_done) Strv tree = {0};

    /* From Linux 5.14 on, v2 does the whole subtree in one step. */
    if (cgroup_write(path, "cgroup.kill", "1") == 0)
        return 0;

    int r = cgroup_list_tree(path, &tree);
    for (size_t i = 0; (r == 0 || is_gone(r)) && i < tree.n; i++)
        r = kill_members(tree.items[i]);
    return is_gone(r) ? 0 : r;
}

int freezer_kill_containers(const char *path, Error *error) {
    _cleanup_(strv_done) Strv names = {0};
    char id[CONTAINER_ID_LENGTH + 1];

    int r = cgroup_children(path, &names);
    for (size_t i = 0; r == 0 && i < names.n; i++)
        if (cgroup_name_to_id(names.items[i], id)) {
            _cleanup_free_ char *container = xasprintf("%s/%s", path, names.items[i]);

            r = kill_tree(container);
        }
    return r < 0 ? error_set(error, r, "cannot kill its processes: %s", strerror(-r)) : 0;
}
