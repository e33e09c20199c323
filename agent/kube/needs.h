/* What a pod takes from the API server and from registries when it is made, or when one of its containers starts. */
#pragma once

#include "agent/base/json.h"

#define NEEDS_MAX 256

typedef enum NeedKind {
    NEED_CONFIG_MAP,
    NEED_SECRET,
    NEED_SERVICE_ACCOUNT,
    NEED_RUNTIME_CLASS,
    NEED_RESOURCE_CLAIM,
    NEED_CLAIM,
    NEED_VOLUME, /* the one that a claim is bound to */
    NEED_PULL_SECRET,
    NEED_IMAGE,
    N_NEED_KINDS,
} NeedKind;

typedef struct Need {
    NeedKind kind;
    char *name;
    Strv keys;         /* that a ConfigMap or a Secret must have */
    bool is_kept_here; /* an image that this node would not pull again */
} Need;

typedef struct Needs {
    Need *items; /* by kind */
    size_t n;
    bool is_cut_short; /* there are more than NEEDS_MAX */
} Needs;

void needs_done(Needs *needs);
/* Of that container's next run, whose volumes stay mounted; or, for NULL, of a new pod like this one. */
Needs needs_decode(const cJSON *pod, const char *container);
/* Names that could not be an object's are left out. Returns NULL then. */
Need *needs_add(Needs *needs, NeedKind kind, const char *name);

/* The caller frees both. The title is such as "ConfigMap settings". */
char *need_path(const Need *need, const char *namespace);
char *need_title(const Need *need);
/* What is wrong with the object that the API server has, or NULL. The caller frees it. */
char *need_find_flaw(const Need *need, const cJSON *object);
bool volume_is_bound_to_node(const cJSON *volume);
/* By the runtime's message. */
bool pull_error_asks_for_credentials(const char *message);
