/* How to reach the API server: by which name, at which address and through which proxy. */
#pragma once

#include "agent/kube/kubeconfig.h"

typedef struct Route {
    char *url;     /* without a final slash; its host is the name that the server's certificate must have */
    char *address; /* HOST:PORT, as the kubeconfig has it */
    bool renamed;  /* the URL has the tls-server-name instead */
    char *proxy;   /* may be NULL, and may hold a password */
} Route;

/* Fills a zeroed struct, which the caller frees whatever the result. Proxies are chosen as the kubelet chooses them:
 * proxy-url, else HTTPS_PROXY unless the server is on loopback or in NO_PROXY. */
int route_plan(const Kubeconfig *kubeconfig, Route *route, Error *error);
void route_done(Route *route);
