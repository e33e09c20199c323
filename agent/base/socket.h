/* Which process is behind a socket on this machine. */
#pragma once

#include <sys/types.h>

#include "basic/base.h"

/* The process that listens on a Unix socket, or 0. */
pid_t socket_server_pid(const char *path);
/* Whether one of the processes that the filter accepts listens on this TCP port. */
bool socket_has_listener(uint16_t port, bool (*filter)(const void *userdata, pid_t pid), const void *userdata);
