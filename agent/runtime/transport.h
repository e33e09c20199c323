/* gRPC over a Unix socket, on libcurl. */
#pragma once

#include "cri/cri.h"

/* The path is borrowed. */
CriTransport transport_make(const char *socket_path);
