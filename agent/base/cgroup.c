#include "agent/base/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "agent/base/file.h"
#include "basic/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
/* How far down the kubelet's cgroupRoot is looked for, and among how many cgroups. */
#define SEARCH_DEPTH_MAX 8
#define SEARCH_SIZE_MAX 4096
#define CHILDREN_MAX 65536
#define UID_MAX 128

bool cgroup_name_to_id(const char *name, char id[static CONTAINER_ID_LENGTH + 1]) {
    static const char *const prefixes[] = {"cri-containerd-", "crio-", "docker-"};
    const char *colon = strrchr(name, ':');
    const char *start = colon ? colon + 1 : name; /* SLICE:RUNTIME:ID, a systemd name given to the cgroupfs driver */

    for (size_t i = 0; i < ELEMENTSOF(prefixes) && start == name; i++)
        if (startswith(name, prefixes[i]))
            start = name + strlen(prefixes[i]);

    if (strspn(start, DIGITS "abcdef") != CONTAINER_ID_LENGTH)
        return false;
    if (!isempty(start + CONTAINER_ID_LENGTH) && !streq(start + CONTAINER_ID_LENGTH, ".scope"))
        return false;

    memcpy(id, start, CONTAINER_ID_LENGTH);
    id[CONTAINER_ID_LENGTH] = '\0';
    return true;
}

bool cgroup_is_v2(void) {
    struct statfs fs;

    return statfs(CGROUP_ROOT, &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC;
}

const char *cgroup_memory_root(void) {
    return cgroup_is_v2() ? CGROUP_ROOT : CGROUP_ROOT "/memory";
}

const char *cgroup_freezer_root(void) {
    return cgroup_is_v2() ? CGROUP_ROOT : CGROUP_ROOT "/freezer";
}

int cgroup_children(const char *path, Strv *ret) {
    DIR *directory = opendir(path);
    Strv names = {0};

    if (!directory)
        return -errno;
    for (const struct dirent *entry; names.n <= CHILDREN_MAX && (entry = readdir(directory));)
        if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            strv_push(&names, entry->d_name);
    (void)closedir(directory);

    if (names.n > CHILDREN_MAX) {
        strv_done(&names);
        return -E2BIG;
    }
    *ret = names;
    return 0;
}

/* A user with a delegated cgroup can make one of any name. */
static bool is_ours(const char *path) {
    struct stat st;

    return lstat(path, &st) == 0 && S_ISDIR(st.st_mode) && st.st_uid == geteuid();
}

/* Each name of a slice repeats its parent's, and a dash within one of its parts is an underscore. */
static char *slice_path(const char *kubepods, const char *qos, const char *uid) {
    const char *name = strrchr(kubepods, '/') + 1;
    _cleanup_free_ char *stem = xstrndup(name, strlen(name) - strlen(".slice"));
    _cleanup_free_ char *escaped = xstrdup(uid);

    for (char *dash = escaped; (dash = strchr(dash, '-'));)
        *dash = '_';
    if (isempty(qos))
        return xasprintf("%s/%s-pod%s.slice", kubepods, stem, escaped);
    return xasprintf("%s/%s-%s.slice/%s-%s-pod%s.slice", kubepods, stem, qos, stem, qos, escaped);
}

static char *find_in_kubepods(const char *kubepods, const char *uid) {
    static const char *const classes[] = {"burstable", "besteffort", ""};

    FOREACH(qos, classes, ELEMENTSOF(classes)) {
        _cleanup_free_ char *path = endswith(kubepods, ".slice")
                                        ? slice_path(kubepods, *qos, uid)
                                        : xasprintf("%s/%s%spod%s", kubepods, *qos, isempty(*qos) ? "" : "/", uid);
        if (is_ours(path))
            return TAKE_PTR(path);
    }
    return NULL;
}

static bool is_kubepods(const char *name) {
    return streq(name, "kubepods") || streq(name, "kubepods.slice") || endswith(name, "-kubepods.slice");
}

/* Looks in the kubepods cgroups right below path, and adds its other children to the next level. What lies within a
 * container is the tenant's, whatever it is called. */
static char *search_below(const char *path, const char *uid, Strv *next) {
    _cleanup_(strv_done) Strv names = {0};
    char id[CONTAINER_ID_LENGTH + 1];

    if (!is_ours(path) || cgroup_children(path, &names) < 0)
        return NULL;

    FOREACH(name, names.items, names.n) {
        _cleanup_free_ char *child = xasprintf("%s/%s", path, *name);

        if (is_kubepods(*name)) {
            char *found = find_in_kubepods(child, uid);
            if (found)
                return found;
        } else if (!cgroup_name_to_id(*name, id) && next->n < SEARCH_SIZE_MAX)
            strv_push(next, child);
    }
    return NULL;
}

char *cgroup_find_pod(const char *root, const char *runtime_uid) {
    _cleanup_(strv_done) Strv level = {0};
    char *found = NULL;

    if (!runtime_uid || !text_is_made_of(runtime_uid, LETTERS DIGITS "-", UID_MAX))
        return NULL;

    /* On v1 a controller's folder can be a link to one that it shares. */
    _cleanup_free_ char *top = realpath(root, NULL);
    if (top)
        strv_push(&level, top);

    for (unsigned depth = 0; depth < SEARCH_DEPTH_MAX && !found; depth++) {
        Strv next = {0};

        for (size_t i = 0; i < level.n && !found; i++)
            found = search_below(level.items[i], runtime_uid, &next);
        strv_done(&level);
        level = next;
    }
    return found;
}

char *cgroup_path_for(const char *controller, const char *memory_path) {
    const char *rest = startswith(memory_path, CGROUP_ROOT "/memory/");

    return rest && !cgroup_is_v2() ? xasprintf(CGROUP_ROOT "/%s/%s", controller, rest) : xstrdup(memory_path);
}

char *cgroup_parent(const char *path) {
    return xstrndup(path, (size_t)(strrchr(path, '/') - path));
}

char *cgroup_find_container(const char *pod_path, const char *id) {
    _cleanup_(strv_done) Strv names = {0};
    char found[CONTAINER_ID_LENGTH + 1];

    if (cgroup_children(pod_path, &names) < 0)
        return NULL;
    FOREACH(name, names.items, names.n)
        if (cgroup_name_to_id(*name, found) && streq(found, id))
            return xasprintf("%s/%s", pod_path, *name);
    return NULL;
}

int cgroup_open(const char *path) {
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

int cgroup_read_at(int cgroup_fd, const char *attribute, char *buffer, size_t size) {
    _cleanup_close_ int fd = openat(cgroup_fd, attribute, O_RDONLY | O_CLOEXEC);

    buffer[0] = '\0';
    if (fd < 0)
        return -errno;

    ssize_t n = read(fd, buffer, size - 1);
    if (n < 0)
        return -errno;
    buffer[n] = '\0';
    return 0;
}

int cgroup_read(const char *path, const char *attribute, char *buffer, size_t size) {
    _cleanup_free_ char *file = xasprintf("%s/%s", path, attribute);

    return cgroup_read_at(AT_FDCWD, file, buffer, size);
}

int cgroup_parse_number(const char *text, const char *key, uint64_t *ret) {
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *rest = key ? startswith(startswith(line, key), " ") : line;
        char *end = NULL;

        if (!rest)
            continue;

        uint64_t value = strtoull(rest, &end, 10);
        if (*rest < '0' || *rest > '9' || value > INT64_MAX || (*end && *end != '\n'))
            return -EBADMSG;
        *ret = value;
        return 0;
    }
    return -ENODATA;
}

int cgroup_read_number(const char *path, const char *attribute, const char *key, uint64_t *ret) {
    char text[512];

    int r = cgroup_read(path, attribute, text, sizeof(text));
    return r < 0 ? r : cgroup_parse_number(text, key, ret);
}

int cgroup_write(const char *path, const char *attribute, const char *value) {
    _cleanup_free_ char *file = xasprintf("%s/%s", path, attribute);
    _cleanup_close_ int fd = open(file, O_WRONLY | O_CLOEXEC);

    return fd < 0 || write(fd, value, strlen(value)) < 0 ? -errno : 0;
}

int cgroup_list_tree(const char *path, Strv *ret) {
    strv_push(ret, path);
    for (size_t i = 0; i < ret->n; i++) {
        _cleanup_(strv_done) Strv names = {0};

        int r = cgroup_children(ret->items[i], &names);
        if (r < 0 && r != -ENOENT)
            return r;
        if (ret->n + names.n > CGROUP_TREE_MAX)
            return -E2BIG;

        FOREACH(name, names.items, names.n) {
            _cleanup_free_ char *child = xasprintf("%s/%s", ret->items[i], *name);
            strv_push(ret, child);
        }
    }
    return 0;
}

int cgroup_read_cpu_time(const char *memory_path, usec_t *ret) {
    _cleanup_free_ char *path = cgroup_path_for("cpuacct", memory_path);
    uint64_t nsec = 0;

    if (cgroup_is_v2())
        return cgroup_read_number(path, "cpu.stat", "usage_usec", ret);

    int r = cgroup_read_number(path, "cpuacct.usage", NULL, &nsec);
    *ret = nsec / NSEC_PER_USEC;
    return r;
}
