/* Reads a file of Kubernetes objects, in JSON or YAML, one object at a time. It may hold several documents, each an
 * object or a list of objects. Memory does not grow with the file, which may be a pipe. */
#pragma once

#include "agent/base/json.h"

#define MANIFEST_FILE_MAX (UINT64_C(4096) * MIB)
/* Of one object. */
#define MANIFEST_OBJECT_MAX (16 * MIB)
#define MANIFEST_VALUES_MAX 500000
#define MANIFEST_DEPTH_MAX 128
/* Of one YAML mapping, and of one YAML document. */
#define MANIFEST_KEYS_MAX 10000
#define MANIFEST_ANCHORS_MAX 10000

typedef struct ManifestHandler {
    /* kind is the object's own or else that of its list's items, such as Pod in a PodList, or NULL. The object is
     * borrowed. An error ends the reading. */
    int (*object)(void *userdata, const char *kind, const cJSON *object, Error *error);
    void *userdata;
} ManifestHandler;

/* An error names the file, and the line where that is known. Objects before it have been handled by then. */
int manifest_read(const char *path, const ManifestHandler *handler, Error *error);
/* path serves only for errors. */
int manifest_read_fd(int fd, const char *path, const ManifestHandler *handler, Error *error);
