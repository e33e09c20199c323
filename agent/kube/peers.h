/* Finds out whether a StatefulSet would recreate one of its pods, which it does only while all pods with lower numbers
 * are Ready. A node may read its own pods and a Service's Endpoints, but not the set or other nodes' pods. */
#pragma once

#include "agent/kube/api.h"
#include "policy/model/pod.h"

typedef struct PeersCheck PeersCheck;

/* obstacle is NULL if they are all known to be Ready. */
typedef void (*PeersDone)(void *userdata, const char *obstacle);

/* done() is always called later, with *slot NULL again. */
void peers_check(Api *api, PeersCheck **slot, const Pod *pod, PeersDone done, void *userdata);
void peers_cancel(PeersCheck **slot);
