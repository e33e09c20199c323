/* The pods that a manifest would lead to. */
#pragma once

#include "agent/base/json.h"
#include "policy/model/pod.h"

/* A leader and a worker. */
#define MANIFEST_PODS_MAX 2

typedef struct ManifestPods {
    Pod *items[MANIFEST_PODS_MAX];
    size_t n;
} ManifestPods;

void manifest_pods_done(ManifestPods *pods);
/* Its name, else the prefix of one that is to be generated, or NULL. */
const char *manifest_object_name(const cJSON *object);
/* A Pod, or the first pod of each role in a workload, as the node would get it before it starts: with an owner and
 * without a status. Its rules for placement are left out. There is none for other kinds. */
int pods_from_manifest(const char *kind, const cJSON *object, ManifestPods *ret, Error *error);
