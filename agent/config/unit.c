#include "agent/config/unit.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <systemd/sd-bus.h>

#include "agent/base/file.h"
#include "agent/base/loop.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SERVICE SYSTEMD ".Service"
#define UNIT SYSTEMD ".Unit"
/* The kubelet's start waits for this, so a bus that hangs must not. */
#define BUS_TIMEOUT_USEC (3 * USEC_PER_SEC)

typedef struct Query {
    sd_bus *bus;
    char *path;
    usec_t deadline_usec;
} Query;

static void query_done(Query *query) {
    sd_bus_close_unref(query->bus);
    free(query->path);
}

void unit_done(Unit *unit) {
    strv_done(&unit->writable);
    strv_done(&unit->pre_start_words);
    strv_done(&unit->start_words);
    strv_done(&unit->environment);
    strv_done(&unit->environment_files);
    strv_done(&unit->dependents);
}

/* For the next call, which gets the time that is left. */
static sd_bus *query_bus(const Query *query) {
    (void)sd_bus_set_method_call_timeout(query->bus, MAX(usec_sub(query->deadline_usec, clock_monotonic()), 1));
    return query->bus;
}

static int take_strings(sd_bus_message *message, const char *prefixes, Strv *list) {
    const char *text = NULL;
    int r = sd_bus_message_enter_container(message, 'a', "s");

    while (r >= 0 && (r = sd_bus_message_read(message, "s", &text)) > 0)
        strv_push(list, text + strspn(text, prefixes));
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_strings(const Query *query, const char *interface, const char *name, const char *prefixes, Strv *list) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    int r = sd_bus_get_property(query_bus(query), SYSTEMD, query->path, interface, name, NULL, &reply, "as");

    return r < 0 ? r : take_strings(reply, prefixes, list);
}

static int read_environment_files(const Query *query, Strv *paths) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    const char *path = NULL;
    int r =
        sd_bus_get_property(query_bus(query), SYSTEMD, query->path, SERVICE, "EnvironmentFiles", NULL, &reply, "a(sb)");

    if (r >= 0)
        r = sd_bus_message_enter_container(reply, 'a', "(sb)");
    while (r >= 0 && (r = sd_bus_message_read(reply, "(sb)", &path, NULL)) > 0)
        strv_push(paths, path);
    return r;
}

static int read_commands(const Query *query, const char *name, Strv *words) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    int r = sd_bus_get_property(query_bus(query), SYSTEMD, query->path, SERVICE, name, NULL, &reply, "a(sasbttttuii)");

    if (r >= 0)
        r = sd_bus_message_enter_container(reply, 'a', "(sasbttttuii)");
    while (r >= 0 && (r = sd_bus_message_enter_container(reply, 'r', "sasbttttuii")) > 0)
        if (sd_bus_message_skip(reply, "s") < 0 || take_strings(reply, "", words) < 0 ||
            sd_bus_message_skip(reply, "bttttuii") < 0 || sd_bus_message_exit_container(reply) < 0)
            return -EBADMSG;
    return r;
}

static int read_trivial(const Query *query, const char *name, char type, void *ret) {
    return sd_bus_get_property_trivial(query_bus(query), SYSTEMD, query->path, SERVICE, name, NULL, type, ret);
}

static int read_properties(const Query *query, Unit *unit) {
    _cleanup_free_ char *protection = NULL;
    int private_tmp = 0;
    int r =
        sd_bus_get_property_string(query_bus(query), SYSTEMD, query->path, SERVICE, "ProtectSystem", NULL, &protection);

    if (r >= 0)
        r = read_trivial(query, "MainPID", 'u', &unit->pid);
    if (r >= 0)
        r = read_trivial(query, "CapabilityBoundingSet", 't', &unit->capabilities);
    if (r >= 0)
        r = read_trivial(query, "PrivateTmp", 'b', &private_tmp);
    if (r >= 0)
        r = read_strings(query, SERVICE, "ReadWritePaths", "-+", &unit->writable);
    unit->strict = streq(protection, "strict");
    unit->private_tmp = private_tmp;
    return r;
}

static int read_start(const Query *query, Unit *unit) {
    static const char *const dependencies[] = {"RequiredBy", "BoundBy", "ConsistsOf"};
    int r = read_commands(query, "ExecStartPre", &unit->pre_start_words);

    if (r >= 0)
        r = read_commands(query, "ExecStart", &unit->start_words);
    if (r >= 0)
        r = read_strings(query, SERVICE, "Environment", "", &unit->environment);
    if (r >= 0)
        r = read_environment_files(query, &unit->environment_files);
    FOREACH(name, dependencies, ELEMENTSOF(dependencies))
        if (r >= 0)
            r = read_strings(query, UNIT, *name, "", &unit->dependents);
    return r;
}

/* The time-out of calls does not cover the greeting. */
static int query_connect(Query *query) {
    int r = sd_bus_open_system(&query->bus);

    while (r >= 0 && sd_bus_is_ready(query->bus) <= 0) {
        r = sd_bus_process(query->bus, NULL);
        if (r == 0 && (r = sd_bus_wait(query->bus, usec_sub(query->deadline_usec, clock_monotonic()))) == 0)
            r = -ETIMEDOUT;
    }
    return r;
}

/* The unit's file may have changed since the process started. */
static void read_process(Unit *unit) {
    _cleanup_free_ char *path = xasprintf("/proc/%" PRIu32 "/status", unit->pid), *status = NULL;
    Error error;
    const char *line = file_read(path, 64 * KIB, &status, NULL, &error) < 0 ? NULL : strstr(status, "\nCapEff:");

    if (line)
        unit->capabilities = strtoull(strchr(line, ':') + 1, NULL, 16);
    else
        unit->pid = 0;
}

bool unit_is_restarting(void) {
    _cleanup_(query_done) Query query = {.deadline_usec = clock_monotonic() + BUS_TIMEOUT_USEC};
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    _cleanup_free_ char *type = NULL;
    const char *job = NULL;

    return query_connect(&query) >= 0 &&
           sd_bus_get_property(query_bus(&query), SYSTEMD, "/org/freedesktop/systemd1/unit/self", UNIT, "Job", NULL,
                               &reply, "(uo)") >= 0 &&
           sd_bus_message_read(reply, "(uo)", NULL, &job) >= 0 &&
           sd_bus_get_property_string(query_bus(&query), SYSTEMD, job, SYSTEMD ".Job", "JobType", NULL, &type) >= 0 &&
           streq(type, "restart");
}

int unit_read(const char *name, Unit *unit, Error *error) {
    _cleanup_(query_done) Query query = {.deadline_usec = clock_monotonic() + BUS_TIMEOUT_USEC};
    _cleanup_free_ char *state = NULL;
    int r = query_connect(&query);

    if (r >= 0)
        r = sd_bus_path_encode("/org/freedesktop/systemd1/unit", name, &query.path);
    if (r >= 0)
        r = sd_bus_get_property_string(query_bus(&query), SYSTEMD, query.path, UNIT, "LoadState", NULL, &state);
    if (r >= 0 && !streq(state, "loaded"))
        return error_set(error, -ENOENT, "systemd has %s as %s", name, state);
    if (r >= 0)
        r = read_properties(&query, unit);
    if (r >= 0)
        r = read_start(&query, unit);
    if (r < 0)
        return error_set(error, -EIO, "cannot ask systemd about %s over D-Bus: %s", name, strerror(-r));
    if (unit->pid > 0)
        read_process(unit);
    return 0;
}

static bool is_within(const char *path, const char *top) {
    const char *rest = startswith(path, top);

    return rest && (!*rest || *rest == '/' || endswith(top, "/"));
}

static bool process_can_write(uint32_t pid, const char *directory) {
    _cleanup_free_ char *inside = xasprintf("/proc/%" PRIu32 "/root%s", pid, directory);
    struct stat ours, theirs;
    struct statvfs filesystem;

    return stat(directory, &ours) == 0 && stat(inside, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino && statvfs(inside, &filesystem) == 0 && !(filesystem.f_flag & ST_RDONLY);
}

bool unit_can_write(const Unit *unit, const char *directory) {
    _cleanup_free_ char *real = realpath(directory, NULL);

    if (!real)
        return false;
    if (unit->pid > 0)
        return process_can_write(unit->pid, real);
    if (unit->private_tmp && (is_within(real, "/tmp") || is_within(real, "/var/tmp")))
        return false;
    FOREACH(path, unit->writable.items, unit->writable.n) {
        _cleanup_free_ char *top = realpath(*path, NULL);
        if (top && is_within(real, top))
            return true;
    }
    return !unit->strict || is_within(real, STATE_DIR) || is_within(real, RUNTIME_DIR);
}
