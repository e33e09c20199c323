/* The runtime's pods, by key and by the IDs of their containers. A new view is staged and then committed whole. */
#pragma once

#include <sys/queue.h>

#include "agent/base/map.h"
#include "cri/cri.h"
#include "policy/model/pod.h"

typedef struct RuntimePod {
    char *key, *namespace, *name, *uid;
    void *owner; /* a pod with one stays in the table when the runtime has nothing of it */
    RuntimeView view, staged;
    usec_t refreshed_usec; /* the view is no older than this */
    LIST_ENTRY(RuntimePod) link;

    /* For runtime.c's queue. */
    bool queued, asked_for;
    usec_t due_usec;
    char *exiting_id;
    uint64_t n_tries;
    TAILQ_ENTRY(RuntimePod) queue_link;
} RuntimePod;

typedef struct PodTable {
    Map by_key, by_id;
    LIST_HEAD(, RuntimePod) pods;
} PodTable;

/* A UID alone would do, were it not that a mirror pod may claim any. The caller frees the key. */
char *pod_key(const char *namespace, const char *name, const char *runtime_uid);

RuntimePod *table_find(const PodTable *table, const CriPod *name);
/* NULL for names that the kubelet cannot have given. */
RuntimePod *table_ensure(PodTable *table, const CriPod *name);
void table_remove(PodTable *table, RuntimePod *pod);

void pod_stage_container(RuntimePod *pod, const CriContainer *container);
/* Adds the running instances that the list left out, so that their status is asked for. */
void pod_stage_missing(RuntimePod *pod);
/* A staged instance whose status is needed, or NULL. */
Instance *pod_next_unsettled(const RuntimePod *pod);
/* status is NULL where the runtime does not know the instance. Returns false if it shows that the list was wrong. */
bool pod_settle(RuntimePod *pod, Instance *instance, const CriStatus *status);
/* Returns whether the view has changed. */
bool table_commit(PodTable *table, RuntimePod *pod);
