#include "agent/base/socket.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent/base/file.h"
#include "basic/text.h"

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

int socket_connect(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path));

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) >= 0)
        return fd;

    int r = -errno;
    closep(&fd);
    return r;
}

pid_t socket_server_pid(const char *path) {
    _cleanup_close_ int fd = socket_connect(path);
    struct ucred peer = {0};
    socklen_t size = sizeof peer;

    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return 0;
    return peer.uid == 0 ? peer.pid : 0;
}

/* Adds them as the links in /proc/PID/fd name them. */
static void add_listeners(const char *table, int64_t port, Strv *links) {
    _cleanup_(fclosep) FILE *file = fopen(table, "re");
    char line[256], local_port[5], state[3], inode[21];

    while (file && fgets(line, sizeof line, file))
        if (sscanf(line, "%*s %*[0-9A-F]:%4s %*s %2s %*s %*s %*s %*s %*s %20s", local_port, state, inode) == 3 &&
            strtol(local_port, NULL, 16) == port && strtol(state, NULL, 16) == TCP_LISTEN)
            *APPEND(links->items, links->n) = xasprintf("socket:[%s]", inode);
}

static bool process_holds(const char *pid, const Strv *links) {
    _cleanup_free_ char *directory = xasprintf("/proc/%s/fd", pid);
    _cleanup_(strv_done) Strv fds = {0};

    (void)directory_list(directory, &fds, &(Error){0});
    FOREACH(fd, fds.items, fds.n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", directory, *fd);
        char link[64] = "";

        if (readlink(path, link, sizeof link - 1) > 0 && strv_contains(links, link))
            return true;
    }
    return false;
}

/* Only an address of this machine can be bound to. One that is elsewhere would serve when the others do not. */
static bool host_is_only_here(const char *host) {
    _cleanup_(freeaddrinfop) struct addrinfo *addresses = NULL;

    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &addresses) != 0)
        return false;
    for (const struct addrinfo *each = addresses; each; each = each->ai_next) {
        _cleanup_close_ int fd = socket(each->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

        if (fd >= 0 && bind(fd, each->ai_addr, each->ai_addrlen) < 0)
            return false;
    }
    return true;
}

bool socket_is_served_by(const char *address, bool (*filter)(const void *userdata, pid_t pid), const void *userdata) {
    const char *start = address + (*address == '[');
    _cleanup_free_ char *host = xstrndup(start, strcspn(start, *address == '[' ? "]" : ":"));
    _cleanup_(strv_done) Strv links = {0}, names = {0};
    int64_t port = 0, pid = 0;

    if (!text_to_int64(strrchr(address, ':') + 1, &port) || !host_is_only_here(host))
        return false;
    add_listeners("/proc/net/tcp", port, &links);
    add_listeners("/proc/net/tcp6", port, &links);
    (void)directory_list("/proc", &names, &(Error){0});
    FOREACH(name, names.items, names.n)
        if (text_to_int64(*name, &pid) && filter(userdata, (pid_t)pid) && process_holds(*name, &links))
            return true;
    return false;
}
