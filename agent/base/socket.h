/* Sockets on this machine, and which process is behind one. */
#pragma once

#include <sys/types.h>

#include "basic/base.h"

/* A non-blocking descriptor, connected to a Unix socket. It never waits: a full backlog gives -EAGAIN. */
int socket_connect(const char *path);
/* The process that listens on a Unix socket, if it began to as root; else 0. */
pid_t socket_server_pid(const char *path);
/* Whether HOST:PORT is on this machine, and one of the processes that the filter accepts listens on that TCP port. */
bool socket_is_served_by(const char *address, bool (*filter)(const void *userdata, pid_t pid), const void *userdata);
