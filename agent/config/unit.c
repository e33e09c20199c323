#include "agent/config/unit.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <systemd/sd-bus.h>

#include "agent/base/file.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SERVICE SYSTEMD ".Service"

typedef struct Query {
    sd_bus *bus;
    char *path;
} Query;

static void query_done(Query *query) {
    sd_bus_flush_close_unref(query->bus);
    free(query->path);
}

void unit_done(Unit *unit) {
    strv_done(&unit->writable);
    strv_done(&unit->pre_start_words);
}

static int take_strings(sd_bus_message *message, const char *prefixes, Strv *list) {
    const char *text = NULL;
    int r = sd_bus_message_enter_container(message, 'a', "s");

    while (r >= 0 && (r = sd_bus_message_read(message, "s", &text)) > 0)
        strv_push(list, text + strspn(text, prefixes));
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_writable(const Query *query, Unit *unit) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    int r = sd_bus_get_property(query->bus, SYSTEMD, query->path, SERVICE, "ReadWritePaths", NULL, &reply, "as");

    return r < 0 ? r : take_strings(reply, "-+", &unit->writable);
}

static int read_pre_start(const Query *query, Unit *unit) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    int r =
        sd_bus_get_property(query->bus, SYSTEMD, query->path, SERVICE, "ExecStartPre", NULL, &reply, "a(sasbttttuii)");

    if (r >= 0)
        r = sd_bus_message_enter_container(reply, 'a', "(sasbttttuii)");
    while (r >= 0 && (r = sd_bus_message_enter_container(reply, 'r', "sasbttttuii")) > 0)
        if (sd_bus_message_skip(reply, "s") < 0 || take_strings(reply, "", &unit->pre_start_words) < 0 ||
            sd_bus_message_skip(reply, "bttttuii") < 0 || sd_bus_message_exit_container(reply) < 0)
            return -EBADMSG;
    return r;
}

static int read_trivial(const Query *query, const char *name, char type, void *ret) {
    return sd_bus_get_property_trivial(query->bus, SYSTEMD, query->path, SERVICE, name, NULL, type, ret);
}

static int read_properties(const Query *query, Unit *unit) {
    _cleanup_free_ char *protection = NULL;
    int private_tmp = 0;
    int r = sd_bus_get_property_string(query->bus, SYSTEMD, query->path, SERVICE, "ProtectSystem", NULL, &protection);

    if (r >= 0)
        r = read_trivial(query, "MainPID", 'u', &unit->pid);
    if (r >= 0)
        r = read_trivial(query, "CapabilityBoundingSet", 't', &unit->capabilities);
    if (r >= 0)
        r = read_trivial(query, "PrivateTmp", 'b', &private_tmp);
    if (r >= 0)
        r = read_writable(query, unit);
    unit->strict = streq(protection, "strict");
    unit->private_tmp = private_tmp;
    return r < 0 ? r : read_pre_start(query, unit);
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

int unit_read(const char *name, Unit *unit, Error *error) {
    _cleanup_(query_done) Query query = {0};
    _cleanup_free_ char *state = NULL;
    int r = sd_bus_open_system(&query.bus);

    if (r >= 0)
        r = sd_bus_path_encode("/org/freedesktop/systemd1/unit", name, &query.path);
    if (r >= 0)
        r = sd_bus_get_property_string(query.bus, SYSTEMD, query.path, SYSTEMD ".Unit", "LoadState", NULL, &state);
    if (r >= 0 && !streq(state, "loaded"))
        return error_set(error, -ENOENT, "systemd has %s as %s", name, state);
    if (r >= 0)
        r = read_properties(&query, unit);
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
