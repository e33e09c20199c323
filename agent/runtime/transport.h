/* gRPC over a Unix socket. Calls share one connection, which is opened when a call needs it. */
#pragma once

#include <sys/types.h>

#include "agent/base/http2.h"
#include "cri/cri.h"

/* Under the kubelet's root. It needs no credentials. */
#define KUBELET_PODS_SOCKET "pod-resources/kubelet.sock"

/* It must not move in memory between transport_init() and transport_done(). */
typedef struct Transport {
    CriTransport cri;
    char *socket_path;
    Http2Connection *connection;
    ino_t socket_inode;
} Transport;

void transport_init(Transport *transport, const char *socket_path);
/* If the path has come to name another socket, later calls go there, even though the old server still answers. */
void transport_follow_socket(Transport *transport);
/* Takes a zeroed one too. Calls under way go on, and the connection is closed after the last. */
void transport_done(Transport *transport);
