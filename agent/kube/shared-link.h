/* Carries the reads and writes of the shared records to the API server. */
#pragma once

#include "agent/kube/api.h"
#include "policy/shared/shared.h"

typedef struct SharedLink SharedLink;

typedef struct SharedLinkHandlers {
    /* A request for this record has ended. */
    void (*finished)(void *userdata, const char *name);
    /* A record was made, or could not be. */
    void (*created)(void *userdata);
    void *userdata;
} SharedLinkHandlers;

/* Both are borrowed. */
SharedLink *shared_link_new(Api *api, Shared *shared, const SharedLinkHandlers *handlers);
void shared_link_free(SharedLink *link);
/* There may be new requests to make. */
void shared_link_touch(SharedLink *link);
/* As shared_recall(), also for the writes that are queued. */
void shared_link_recall(SharedLink *link);
